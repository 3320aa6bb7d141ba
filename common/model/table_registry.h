/* table_registry.h: the server's tables as of the job's resume offset, and how much of each the
 * sink holds.
 *
 * The registry has an entry, a *table state*, for each captured table: its definition, the key
 * ranges that have been copied, and whether it is stale. Uncaptured tables have entries too, for
 * their definitions. The registry is loaded from the state records at each start, completed from
 * the catalog (binlog/catalog_load.h), and kept up to date by logged DDL (binlog/effects.h). It
 * runs ahead of the sink by what is in the queue, so every change to it travels as a record in the
 * batch that makes it true.
 *
 * Invariant: for every copied range, the sink holds the rows as they were at the job's resume
 * offset; or at the table's `since`, if that is later; or, for a deferred table, at the deferred
 * tables' own resume offset. */
#pragma once

#include "common/model/batch.h"
#include "common/model/coverage.h"
#include "common/model/row_count.h"
#include "common/model/shadow.h"
#include "common/model/staleness.h"
#include "common/model/stored_table.h"

/* What a name stands for on the server. */
enum object_kind {
    OBJECT_TABLE,
    OBJECT_EMPTY_TABLE, /* no row has been logged since it was made or emptied */
    OBJECT_OTHER,       /* a view or a sequence */
    OBJECT_NONE,        /* the table was renamed away, and the sink still has its rows */
};

struct job;

struct table_state {
    char *db, *name, *id;
    struct table *definition; /* NULL while it is not known */
    enum object_kind object_kind;
    bool is_captured;
    bool is_outbox; /* its new rows are events, and the sink mirrors nothing of it; not saved */
    uint32_t hidden_from; /* the session whose temporary table has this name; or 0 */
    struct shadow shadow;
    struct stored_table *stored; /* its rows in the cascade store, or NULL */
    /* While it has no definition: the foreign keys that the server has for it now, or NULL; and
     * whether the user may not read it. Neither is saved. */
    struct foreign_keys *presumed_keys;
    bool is_unreadable;
    bool has_uncertain_keys;  /* the server may not be running the cascades that it declares */
    bool has_cascaded_update; /* an update of a parent's key has been seen to reach it */
    /* An exchange may have put rows outside their partition's bounds. This outlasts the definition,
     * which every repair reads anew. */
    bool has_misplaced_rows;
    bool
        is_deferred; /* the tail has gone ahead without it, while it or a linked table is scanned */

    /* The rest apply only to a captured table. */
    struct coverage copied;
    /* A filter has left rows or values out of its copy, as the user wants. The sink gets every
     * change all the same, even during that copy. */
    bool is_partial;
    bool is_copied_again; /* a resnapshot has begun, so its first copy is over */
    struct row_count row_count;
    uint64_t rows_scanned, rows_expected; /* of its latest copy, to show progress */
    bool sink_is_empty;                   /* the sink is known to have no rows of it */
    /* For a table that was copied under its own lock, that lock's position. Earlier changes are in
     * the copy, so the tail skips them. */
    struct position since;
    char *stale;        /* why the sink may differ from the source, or NULL */
    bool skips_misfits; /* the user has agreed to skip rows that do not fit its definition */
    /* The wall time when the sink's rows were last taken as they are: by `tailrace accept`, or from
     * another name by a rename. An earlier comparison says nothing of them. 0 for never. */
    int64_t accepted_ms;
    /* Columns that the table no longer has, though the sink's rows may still have values for them.
     */
    struct strings former_columns;
    struct repair repair;
};

struct database {
    char *name;
    struct collation collation; /* for new tables */
    bool is_listed;             /* the table registry has every table in it */
};

/* A table that was taken out of the job while the sink may have had rows of it. */
struct removed_table {
    struct table *name; /* has no columns */
    bool is_inherited;  /* it was still stale from version 0.1.0 */
    bool keeps_history; /* as in its `struct repair` */
};

struct table_registry {
    struct map tables;     /* the captured ones, by id */
    struct map uncaptured; /* the rest, since any may be copied or renamed into a captured name */
    struct map databases;  /* by name */
    /* Each `struct removed_table`, by id. DDL does not change this list, since it does not change
     * the sink's rows of them. */
    struct map removed;
    struct map nets; /* of each entry that is or was captured, by id; see row_count.h */
    struct signal_queue signals;

    /* Says which captured tables are outboxes, for this job. Both may be NULL. */
    bool (*is_outbox)(const struct job *job, const char *db, const char *name);
    const struct job *job;
};

/* registry_find looks only among the captured tables, and registry_find_any among all. */
struct table_state *registry_find(const struct table_registry *registry, const char *db,
                                  const char *name);
struct table_state *registry_find_any(const struct table_registry *registry, const char *db,
                                      const char *name);

/* Returns the entry, which is created if need be. A newly captured table has no copied ranges. */
struct table_state *registry_add(struct table_registry *registry, const char *db, const char *name,
                                 bool captured);
/* Returns the captured table's entry. One that it has to create says that the source has no such
 * table, and the sink still has its rows. */
struct table_state *registry_find_or_add_gone(struct table_registry *registry,
                                              const struct table *name);
/* Returns the net of the table with this id (row_count.h), which is created if need be. */
uint64_t *registry_net(struct table_registry *registry, const char *id);
struct database *registry_add_database(struct table_registry *registry, const char *name);

/* These free the entry, and remove its records with the batch. */
void registry_remove(struct table_registry *registry, struct table_state *table_state,
                     struct batch *batch);
void registry_remove_database(struct table_registry *registry, const char *name,
                              struct batch *batch);

/* These add a table to `removed` and take it out again, and record that with the batch. */
void registry_note_removed(struct table_registry *registry, const struct table_state *table_state,
                           struct batch *batch);
void registry_forget_removed(struct table_registry *registry, const char *id, struct batch *batch);

size_t registry_count_unfinished(const struct table_registry *registry);
/* For --tables: fails unless the pattern matches a captured table. */
bool registry_check_pattern(const struct table_registry *registry, const char *pattern,
                            struct error *err);

/* Whether this is the name of a working table of gh-ost or pt-online-schema-change, and the table
 * that it serves is in the table registry. */
bool registry_has_original_of(const struct table_registry *registry, const char *db,
                              const char *name);

/* Call it when changes to unknown tables have been missed. `detail` is only logged. */
void registry_mark_all_stale(struct table_registry *registry, const char *detail,
                             struct batch *batch);
/* Adds a line for each stale table, with the cause and the remedy. */
void registry_describe_stale(const struct table_registry *registry, struct strings *lines);
/* Gives up every table's rows in the cascade store. */
void registry_forget_stored(struct table_registry *registry, struct batch *batch);
/* Fills the registry from a map of state records. */
bool registry_load(struct table_registry *registry, const struct map *records, struct error *err);
void registry_free(struct table_registry *registry);

static inline bool table_state_is_table(const struct table_state *table_state)
{
    return table_state->object_kind == OBJECT_TABLE ||
           table_state->object_kind == OBJECT_EMPTY_TABLE;
}

/* Whether the table has given up its name to an online schema change, which has yet to take it. */
static inline bool table_state_awaits_swap(const struct table_state *table_state)
{
    return table_state->object_kind == OBJECT_NONE && table_state->definition;
}

/* Takes NULL. */
static inline bool table_state_is_unfinished(const struct table_state *table_state)
{
    return table_state && !coverage_is_whole(&table_state->copied);
}

/* Whether the next round is to copy some or all of the table. Takes NULL. */
static inline bool table_state_awaits_copy(const struct table_state *table_state)
{
    return table_state &&
           (table_state->repair.is_scheduled || table_state_is_unfinished(table_state));
}

/* Whether the sink may have rows of the table, from this copy or from before a repair. */
static inline bool table_state_was_delivered(const struct table_state *table_state)
{
    return !coverage_is_empty(&table_state->copied) || table_state->repair.method ||
           table_state->is_partial;
}

/* Whether its copy will not make up for a change that the tail leaves out. */
static inline bool table_state_is_overlaid(const struct table_state *table_state)
{
    return table_state->repair.method == REPAIR_OVERLAY || table_state->is_partial ||
           (table_state->is_outbox && table_discards_rows(table_state->definition));
}

/* Whether the sink has changed rows that a filter leaves out, and a new copy can overwrite the
 * rest.
 */
static inline bool table_state_keeps_changed_rows(const struct table_state *table_state)
{
    return table_state->is_partial && table_state->definition && table_state->definition->key_count;
}

/* Whether the tail delivers the changes of every row, and not only those in the copied ranges. */
static inline bool table_state_follows_all(const struct table_state *table_state)
{
    return coverage_is_whole(&table_state->copied) || table_state_is_overlaid(table_state);
}

/* Whether the tail delivers the changes of any row. */
static inline bool table_state_follows_any(const struct table_state *table_state)
{
    return !coverage_is_empty(&table_state->copied) || table_state_is_overlaid(table_state) ||
           table_state->is_outbox;
}

/* Adds the table's state record to the batch. The definition has a record of its own. */
void table_state_save(const struct table_state *table_state, struct batch *batch);
void removed_table_save(const struct removed_table *removed, struct batch *batch);
void database_save(const struct database *database, struct batch *batch);

/* Takes over the definition, and adds its record to the batch. NULL gives up its stored rows too.
 */
void table_state_define(struct table_state *table_state, struct table *definition,
                        struct batch *batch);

/* Copies the keys that a table without a definition is presumed to have. Takes NULL. */
void table_state_presume_keys(struct table_state *table_state, const struct foreign_keys *keys);

/* Takes over the description of the table's rows in the cascade store. NULL gives those up. */
void table_state_store(struct table_state *table_state, struct stored_table *stored,
                       struct batch *batch);

/* Notes that a row may have been written to the table. */
void table_state_note_rows(struct table_state *table_state, struct batch *batch);

/* Warns, and records that the table is stale, unless none of it has been delivered. `kinds` is a
 * set of enum staleness, and `detail` is only logged. A mark that comes during a repair's copy
 * leads to another repair, but one with STALE_BY_CHOICE ends that copy unfinished. */
void table_state_mark_stale(struct table_state *table_state, unsigned kinds, const char *why,
                            const char *detail, struct batch *batch);
/* Takes the mark away, and ends any repair. The caller saves the table's state. */
void table_state_clear_stale(struct table_state *table_state);
/* Notes that the source's table is empty now, which ends any repair. `sink_keeps_rows` says that
 * the user has chosen not to tell the sink. The caller saves the table's state. */
void table_state_note_emptied(struct table_state *table_state, bool sink_keeps_rows);
/* For a table whose rows the sink moves to a new name. */
void table_state_inherit_staleness(struct table_state *heir, const struct table_state *leaving);

/* Ends an unfinished copy, so that the tail delivers all changes again. The caller must then mark
 * the table stale. */
void table_state_give_up_copy(struct table_state *table_state);
/* Forgets what has been copied and any stale mark, and tells the sink nothing. */
void table_state_forget_sink(struct table_state *table_state);
/* Marks it stale for rows that the sink has kept from before its present copy. */
void table_state_mark_surplus(struct table_state *table_state, const char *why,
                              struct batch *batch);
/* Forgets what has been copied of the table, and adds a `t` event if the sink has any of it. A
 * repair's copy starts again by the same method, with the `t` event that it began with. */
void table_state_start_again(struct table_state *table_state, const struct origin *origin,
                             struct batch *batch);
/* The same, but with no `t` event if that would also remove the changed rows that a filter leaves
 * out of the copy. Any stale mark then stays. */
void table_state_restart_copy(struct table_state *table_state, const struct origin *origin,
                              struct batch *batch);
/* Starts a repair's copy, with its `t` event. The copy mends all that is pending, unless the
 * repair's signal has a condition. */
void table_state_begin_repair(struct table_state *table_state, enum repair_method method,
                              bool is_asked, const struct origin *origin, struct batch *batch);
/* Adds a `t` event for the rows with the repair's `former_columns`, if any, and forgets those. */
void table_state_empty_former(struct table_state *table_state, const struct origin *origin,
                              struct batch *batch);
/* Adds a `t` event. Only other `t` events may precede it in the batch, so that all earlier changes
 * can commit first. */
void table_state_add_truncate(const struct table_state *table_state, const struct origin *origin,
                              struct batch *batch);
