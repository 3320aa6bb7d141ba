/* inspect.h: makes sure that a target table keeps the rows that are written to it.
 *
 * A server acknowledges writes to an unlogged table or a BLACKHOLE one, and a trigger changes rows
 * without a word. So the catalog is asked at the job's start, before a table's first row and after
 * DDL on it. The writers also ask as they go, since a table can be altered under a running job.
 * They cannot judge a trigger that is new, so they end the attempt, and the next one's start does.
 */
#pragma once

#include "common/base/findings.h"
#include "sinks/database/target_database.h"

/* Fails if the table has a defect, or a trigger that triggers_judge refuses. */
bool inspect_before_writing(struct target_database *target_db, struct target *target,
                            struct error *err);

/* Fails if the table has a defect, or other triggers than those whose hash is given. It only reads
 * the target's names, so any thread may call it. */
bool inspect_again(struct target_connection *conn, const struct target *target,
                   uint64_t triggers_hash, struct error *err);

/* Calls inspect_again for the tables that a writer has had no time for. */
bool inspect_overdue(struct target_database *target_db, struct target_connection *conn,
                     struct error *err);

/* Fails unless the state table, which must be described, is as durable as the rows. */
bool inspect_state(struct target_connection *conn, const struct target *table, struct error *err);

/* Reports on a table that the job is to write. With `may_be_mended`, sink.preSql is yet to run, so
 * faults are only warnings here, and inspect_before_writing has the last word. It is false if
 * a server is lost. */
bool inspect_at_start(struct target_database *target_db, struct connection *source,
                      struct target *target, bool may_be_mended, struct findings *findings);
