/* start.h: what the steps of an attempt's start share. startup.c has their order. */
#pragma once

#include "cdc/capture/capture.h"
#include "cdc/engine/job_record.h"
#include "cdc/engine/session.h"
#include "cdc/engine/start_plan.h"
#include "cdc/engine/state_recovery.h"
#include "cdc/freeze/freeze_request.h"

struct start {
    const struct job *job;
    struct session *session;
    struct capture *capture;
    struct source *source;
    struct pipeline *pipeline;
    struct pipeline_attempt *attempt;
    struct state_recovery recovery;
    struct map listing;
    cJSON *saved; /* the saved record `job`; NULL for a new job */
    struct start_plan plan;
    enum earlier_loads earlier_loads;
    struct output_comparison *outputs; /* for the first `output_count` tables of the table plan */
    size_t output_count;
    bool has_gap;           /* the binlog after the saved position has been purged */
    bool has_pending_claim; /* a new job claims its sink only once it has passed its checks */
    struct freeze_context context;
    bool wants_restart; /* a running job has dropped a request, or the start plan no longer holds */
    struct batch *batch;
};

static inline bool start_is_afresh(const struct start *start)
{
    return start->plan.kind == START_AFRESH;
}

/* start_state.c */

/* Connects the source, and loads the state records and requests. Refuses another job's state. */
bool start_find_state(struct start *start, struct error *err);
/* Makes the state directory, if the job has none yet. */
bool start_open_new_state(struct start *start, struct error *err);
/* Makes the claim that start_find_state has put off, if any. */
bool start_claim_sink(struct start *start, struct error *err);

/* start_source.c */

bool start_prepare_source(struct start *start, struct error *err);
/* Handles a step that has failed on behalf of a request. A request that cannot be met must not end
 * a running job, or keep one from starting for good. So after a setup error the requests of that
 * kind are dropped, and a running job makes a new attempt. Returns false. */
bool start_refuse(struct start *start, enum request_kind kind, struct error *err);

/* start_stale.c, in the order of their calls. */

/* Works out which tables' output an edit of the job has changed, and refuses a route that does not
 * fit such a table. */
bool start_compare_outputs(struct start *start, struct table_plan *table_plan, struct error *err);
/* Adds the tables to the plan that the server no longer lists, and whose rows a repair could
 * delete or a rename could move. */
bool start_plan_unlisted(struct start *start, struct table_plan *table_plan, struct error *err);
/* Marks the tables stale whose rows the sink has lost. The sink must be open and claimed. */
bool start_find_lost(struct start *start, struct table_plan *table_plan, struct error *err);
/* Marks the tables stale whose output has changed. The sink must be prepared. */
void start_mark_changed(struct start *start, const struct table_plan *table_plan);
/* Begins their repairs at once in a database, where a change in the new form could not find its row
 * in the old, and those of lost tables, which a change would make again with only its row. An event
 * sink first gets the changes that wait in the binlog. */
bool start_replace_changed(struct start *start, const struct table_plan *table_plan,
                           struct error *err);
void start_free_outputs(struct start *start);

/* start_reload.c, whose functions act only at the beginning of a snapshot job's next load. */

/* Adds the tables to the plan that the last load had and the server no longer has, and notes whose
 * earlier rows the user has accepted. */
bool start_plan_reload(struct start *start, struct table_plan *table_plan, struct error *err);
/* Adds a `t` for each table, or marks it stale. The sink must be prepared. */
void start_reload(struct start *start, const struct table_plan *table_plan);

/* freezing.c, in the order of their calls. */

/* Loads the pools and applies the freeze requests. Tables that a thaw wants copied again are added
 * to the resnapshot requests. */
bool freezing_begin(struct start *start, struct error *err);
/* Writes off the held changes that a thaw has dropped, takes the baseline count, and fixes the set
 * of frozen tables. The table registry and the row accounting must be ready. */
bool freezing_finish(struct start *start, struct error *err);

/* start_cascades.c: call it once the state directory exists, and the table registry is loaded. */
bool start_open_cascade_store(struct start *start, struct error *err);
