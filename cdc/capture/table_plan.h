/* table_plan.h: lists the tables that a job is about to deliver, as its sink will see them. */
#pragma once

#include "cdc/route/router.h"
#include "common/model/sink.h"
#include "common/mysql/catalog.h"

struct plan_input {
    const struct job *job;
    struct source *source; /* whose registry has the captured tables */
    struct router *router;
    const struct map *listing, *records;
    bool defines_all; /* read every definition, not only those that the sink or a route needs */
};

/* Adds to the table plan. A table that cannot be read or routed is a failure, and is left out.
 * Fails only if the source is lost. */
bool table_plan_take(struct table_plan *table_plan, const struct plan_input *from,
                     struct findings *findings, struct error *err);
/* Whether the job's stored records say that the sink may have rows of the table. */
bool table_plan_was_delivered(const struct table_plan *table_plan, const struct map *records,
                              const struct table_state *table_state);
/* Sets `is_replacing` and `is_frozen` as they are now. */
void planned_table_note_progress(struct planned_table *planned, struct source *source);
/* Adds a table that the server no longer has. */
bool table_plan_add_name(struct table_plan *table_plan, struct router *router,
                         const struct table_state *table_state, struct error *err);
/* Notes which tables share their destination with rows that nothing tells from theirs. */
void table_plan_find_merged(struct table_plan *table_plan, const struct job *job,
                            const struct source *source, struct router *router);
void table_plan_free(struct table_plan *table_plan);

/* Logs the warnings among a run's quick checks, and fails if any has. */
bool findings_enforce(const struct findings *findings, struct error *err);
