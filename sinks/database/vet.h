/* vet.h: proves that a target database will take a job's tables, and changes nothing in it. */
#pragma once

#include "common/model/sink.h"
#include "sinks/database/warehouse.h"

/* Returns whether the target is the source's own server. */
bool vet_database(struct warehouse *house, const struct outlook *outlook, struct source *source,
                  bool is_thorough, struct findings *findings);
