/* note.h: what the sink knows of the rows that one source table has in one target table. The notes
 * are part of the job's state, and commit with the rows. */
#pragma once

#include "sinks/clickhouse/catalog.h"
#include "sinks/clickhouse/store.h"

#define CH_TABLE_NOTE CH_NOTE "table:"

/* Why the rows have to be copied again. Only a start can tell the job, so a note keeps it. */
enum ch_loss {
    CH_LOSS_NONE,
    CH_LOSS_TABLE,
    CH_LOSS_ROWS,
    CH_LOSS_COLUMN,
    CH_LOSS_VALUES, /* a copy over the rows mends this and the above, and deletes none */
    CH_LOSS_LATEST,
    CH_LOSS_AHEAD,
    CH_LOSS_COPY,
    CH_LOSS_ALTERED,
    CH_LOSS_SHARED,
    CH_LOSSES
};

enum ch_copy_reason { CH_COPY_REPAIR, CH_COPY_RESNAPSHOT, CH_COPY_LOAD, CH_COPY_REASONS };

struct ch_note {
    char *key, *source; /* the second is the source table's id */
    struct ch_target *target;
    /* The scope (sinks/tables/added_columns.h) of the rows, and then any that they had under
     * earlier routes, until a copy has replaced those. */
    cJSON *scopes;
    uint64_t first_version; /* none of the rows that the job has written has a lower one */
    uint64_t last_version;  /* the table has a row in the scope with this or a higher one; or 0 */
    struct strings uuids;   /* the table's, and that of one which is about to take its place */
    enum ch_loss loss;

    /* The job deletes rows unasked only if they are all its own. They are disputed if they were
     * before a reset, and the user may want those that the source has lost. */
    bool is_own, is_disputed, was_reset;
    char *server; /* the source's address */

    /* A new copy that is to replace the rows. */
    struct {
        uint64_t version; /* above those of all earlier rows; 0 if there is no such copy */
        enum ch_copy_reason reason;
        bool is_placed;            /* it has been decided which table gets the copy */
        struct ch_target *staging; /* or NULL, if the target does */
    } copy;

    /* The rest is not stored. */
    bool is_changed, is_new, is_planned, is_frozen;
    bool is_loss_reported; /* so the next checkpoint marks the table as stale */
    bool has_other_job;    /* one writes to the table, in any scope */
    bool has_rival; /* another job, or a table that has left this one, has rows in the scope */
    /* What a probe (survey.h) has found in the scope: a row, and the highest version. */
    bool has_rows;
    uint64_t top_version;
};

struct ch_notes {
    struct ch_catalog *catalog;
    struct map by_key;
    struct strings removed; /* the keys of those that the next commit is to remove */
};

/* Takes the notes out of the state's records, in place of those that it had. */
void ch_notes_load(struct ch_notes *notes, const struct map *records);
/* Adds the changes since the last call to a commit's records. */
void ch_notes_save(struct ch_notes *notes, struct map *records);
void ch_notes_free(struct ch_notes *notes);

/* Both take a routed definition. The first gives NULL if there is no such note. The second adds one
 * then, and otherwise brings its scope up to date. */
struct ch_note *ch_note_find(const struct ch_notes *notes, const struct table *table,
                             const char *source_id);
struct ch_note *ch_note_include(struct ch_notes *notes, const struct table *table,
                                const char *source_id);
void ch_note_remove(struct ch_notes *notes, struct ch_note *note);
/* Makes it the note of another definition, which must have none. */
void ch_note_move(struct ch_notes *notes, struct ch_note *note, const struct table *table);

#define CH_EACH_NOTE_OF(note, notes, of)                                                           \
    MAP_EACH(entry, &(notes)->by_key)                                                              \
        for (struct ch_note * (note) = entry->value; (note) && (note)->target == (of);             \
             (note) = NULL)

/* The table that the rows go to now. */
static inline struct ch_target *ch_note_destination(const struct ch_note *note)
{
    return note->copy.staging ? note->copy.staging : note->target;
}

static inline const cJSON *ch_note_scope(const struct ch_note *note)
{
    return note->scopes->child;
}

/* Makes the target's present uuid the only one. */
void ch_note_take_uuid(struct ch_note *note);

/* Appends a condition for a scope's rows. It is false if the target lacks an added column. */
void ch_add_scope(struct buffer *sql, const struct ch_target *target, const cJSON *scope);
