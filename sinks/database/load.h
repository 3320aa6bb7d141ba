/* load.h: a load is a job's first copy into a database, with the steps around it: preSql, postSql,
 * indexes and publishing.
 *
 * A note (see store.h) records the stage. Each step commits together with that note wherever the
 * server allows, so a resumed load repeats none. */
#pragma once

#include "common/model/sink.h"
#include "sinks/database/indexer.h"
#include "sinks/database/target_database.h"
#include "sinks/database/transaction.h"

enum stage { STAGE_NONE, STAGE_PRE_SQL, STAGE_ROWS, STAGE_POST_SQL, STAGE_PUBLISH, STAGE_TIDY };

struct load {
    struct target_database *target_db;
    enum stage stage;
    uint64_t sequence;         /* of the last checkpoint before the load */
    uint64_t statement, table; /* that comes next in this stage */
    struct map targets;        /* by label; borrowed */
};

void load_init(struct load *load, struct target_database *target_db);
/* Resumes the load that the notes record, if any. */
void load_recall(struct load *load);
/* `sequence` is that of the last checkpoint. Runs preSql, and makes every table fit its source. */
bool load_begin(struct load *load, const struct table_plan *table_plan, uint64_t sequence,
                struct error *err);
/* Follows load_begin and provenance_settle. Decides what becomes of the rows that the tables have:
 * those of the job's earlier loads are replaced by way of staging tables. */
bool load_meet_rows(struct load *load, struct target_transaction *transaction,
                    const struct table_plan *table_plan, struct error *err);
/* Call it for each table that is created or gets rows, whether or not a load is under way. */
bool load_include(struct load *load, struct target *target, struct error *err);
/* Runs postSql, has the indexes built, and publishes. */
bool load_end(struct load *load, struct indexer *indexer, struct error *err);
void load_free(struct load *load);

/* Gives a statement of preSql or postSql for the target, which may be NULL. The caller frees it. */
char *load_fill_statement(const struct target_database *target_db, const char *statement,
                          const struct target *target);

/* Fails if the table has rows of its own, which nothing tells from those of its unfinished copy. */
bool load_check_restart(const struct load *load, const struct target *target, struct error *err);
/* The first tells whether loading the table again would duplicate its rows. The second then fails
 * if the target has any. */
bool load_would_repeat(const struct job *job, const struct table *table);
bool load_check_empty(struct target_database *target_db, const struct target *target,
                      const struct table *table, struct error *err);
/* Finds whether the target has rows in the table's part of it. */
bool load_find_rows(struct target_database *target_db, const struct target *target,
                    const struct table *table, bool *has_rows, struct error *err);
