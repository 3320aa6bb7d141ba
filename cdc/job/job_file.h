/* job_file.h: reads JSON as people and editors save it.
 *
 * A byte-order mark, UTF-16, any line ends, comments and trailing commas read as the clean file.
 * An error gives the line and column but never the text there, which may be a password. */
#pragma once

#include "cdc/base/error.h"
#include "cdc/base/json.h"

/* Both give NULL on failure. */
cJSON *job_file_read(const char *path, struct error *err);
cJSON *job_file_parse(const char *bytes, size_t length, struct error *err);
