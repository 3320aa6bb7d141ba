/* source_kind.h: the kinds of source that a job can read, and what each is capable of.
 *
 * Code that depends on the source asks for a capability, and never for the kind. The operations of
 * each kind are in cdc/capture/source_ops.c. */
#pragma once

#include "common/config/job.h"

struct source_kind {
    enum source_id { SOURCE_TABLES, SOURCE_QUERIES } id;
    /* A run goes on from the last checkpoint. Otherwise every attempt starts afresh, and the job
     * keeps no state in its sink, and so needs no right to. */
    bool can_resume;
    /* The rows are those of tables in the server's catalog, of which the sink becomes an exact
     * copy. Otherwise rows are only added to what the sink has: a target table's foreign keys,
     * triggers and policies stay in force, and nothing checks that it equals anything. */
    bool mirrors_tables;
    /* A target database converts the values by its own rules and its own session settings. */
    bool leaves_conversion;
};

const struct source_kind *job_source_kind(const struct job *job);
