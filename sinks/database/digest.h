/* digest.h: reads a MySQL or PostgreSQL target for `verify`. */
#pragma once

#include "common/base/cancel.h"
#include "common/config/job.h"
#include "sinks/tables/reader.h"

struct table_reader *database_reader_new(const struct job *job, struct cancel *cancel);
