/* validate.h: proves that a target database will take a job's tables, and changes nothing in it. */
#pragma once

#include "common/model/sink.h"
#include "sinks/database/target_database.h"

/* Returns whether the target is the source's own server. */
bool validate_database(struct target_database *target_db, const struct table_plan *table_plan,
                       struct source *source, bool is_thorough, struct findings *findings);

/* Fails unless the user may create and write a table of that id, which is not made. */
bool validate_creating(struct target_connection *conn, const char *db, const char *id,
                       const char *layout, struct error *err);
