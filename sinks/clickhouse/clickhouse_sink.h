/* clickhouse_sink.h: an open ClickHouse sink, as its files share it.
 *
 * Each target table is a ReplacingMergeTree. Every change is an insert with a version above all
 * earlier ones, and a delete is a *tombstone*: a row with the deleted flag set. */
#pragma once

#include "sinks/clickhouse/note.h"
#include "sinks/clickhouse/sender.h"
#include "sinks/sinks.h"
#include "sinks/tables/earlier_rows.h"

/* This note has the highest version that the job has given out. */
#define CH_VERSION_NOTE CH_NOTE "version"

struct ch_sink {
    struct sink sink;
    const struct job *job;
    struct ownership *ownership;
    bool keeps_state, is_reset, folds_source_names;
    uint64_t mirrored; /* the checkpoint that the state directory has */

    struct ch_client client; /* for the pipeline's thread */
    struct ch_store store;
    struct ch_sender sender;
    struct ch_catalog catalog;
    struct map zones;

    struct ch_notes notes;
    struct map other_notes;  /* those that are not of a table's rows, as text by their keys */
    struct kept_tables kept; /* as of the claim, for a reset */
    char *position;          /* the record of that name, as last committed; or NULL */
    uint64_t version;        /* the highest that the job has given out */

    /* The next commit. Its inserts (insert.h) are added to its steps when it is sent. */
    struct ch_commit open;
    struct map inserts;
    size_t open_rows, open_bytes;
    size_t most_rows, most_bytes; /* at which it is due */
    uint64_t commits;
    bool has_unsaved_changes;
    struct strings settled_notes; /* the keys of other notes that the next checkpoint removes */

    struct map loaded;        /* by id: the targets of the last start, for preSql and postSql */
    struct table **unaligned; /* the definitions that need DDL before the next write */
    size_t unaligned_count;
    /* A table has to be copied again, which only a start can arrange. The attempt ends once the
     * next checkpoint has committed. */
    enum { CH_RESTART_NONE, CH_RESTART_WANTED, CH_RESTART_DUE } restart;
    int64_t looked_ms; /* when an idle job last looked at the target */
    size_t next_to_look_at;
    struct buffer scratch;
};

/* Gives out a version. */
static inline uint64_t ch_next_version(struct ch_sink *ch)
{
    return ++ch->version;
}

/* Sets one of the other notes, or with NULL removes it, in the next commit. */
void ch_put_note(struct ch_sink *ch, const char *key, const char *value);
/* Adds a step on a table to the next commit. It takes over what the step points to. */
void ch_add_step(struct ch_sink *ch, struct ch_target *target, struct ch_step step);

/* Sends the next commit, with a checkpoint's records unless those are NULL. */
bool ch_send(struct ch_sink *ch, const struct map *records, struct error *err);
/* Commits the notes and the steps so far ahead of their checkpoint, and waits for them. No rows may
 * be waiting. This also proves the claim, and leaves no earlier step that a later start could run
 * again, so it precedes all DDL. */
bool ch_commit_now(struct ch_sink *ch, struct error *err);

/* Describes a table, once any steps that change it have run. */
bool ch_describe(struct ch_sink *ch, struct ch_target *target, struct error *err);
/* Gives a name for a table that the job needs for a while, for the caller to free. */
char *ch_temporary_name(struct ch_sink *ch);
/* What each such name of this job begins with, for the caller to free. */
char *ch_temporary_prefix(const struct ch_sink *ch);

/* Has the table copied again, unless the sink has none of its rows that a copy would not replace.
 * Commits that at once. `moves_rows` if the copy will not overwrite the rows that are there. */
bool ch_request_repair(struct ch_sink *ch, struct ch_note *note, bool moves_rows,
                       struct error *err);
