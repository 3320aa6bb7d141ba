#include "binlog/effects.h"

#include "binlog/cascade_ddl.h"
#include "binlog/merge.h"
#include "binlog/online_change.h"
#include "binlog/verdict.h"
#include "common/base/text.h"
#include "common/config/job.h"

static struct table_state *find(const struct table_registry *registry,
                                const struct table_name *table)
{
    return registry_find_any(registry, table->db, table->name);
}

static bool is_listed(const struct table_registry *registry, const char *db)
{
    const struct database *database = map_get(&registry->databases, db);
    return database && database->is_listed;
}

bool effect_hides_rows(const struct table_registry *registry, const struct effect *effect)
{
    if (effect->kind != EFFECT_DELETE_ALL)
        return effect->kind == EFFECT_WRITE;
    /* After a restart, a server logs a DELETE without WHERE for each MEMORY table, which has lost
     * its rows. That is as good as a TRUNCATE. */
    const struct table_state *table_state = find(registry, &effect->table);
    return !table_state || !table_state->definition ||
           !text_equal(table_state->definition->engine, "memory");
}

bool effect_is_void(const struct table_registry *registry, const struct effect *effect)
{
    if (!effect->conditional || effect->kind > EFFECT_CREATE_OTHER)
        return false;
    const struct table_state *table_state = find(registry, &effect->table);
    return table_state && table_state->object_kind != OBJECT_NONE;
}

static void mark_stale(const struct ddl_context *ddl, struct table_state *table_state,
                       unsigned kinds, const char *why)
{
    if (kinds && ddl->partition_loss == PARTITION_LOSS_JUDGED)
        return table_state_mark_stale(table_state, kinds, why, logged_sql_excerpt(ddl->sql).text,
                                      ddl->batch);
    source_mark_stale(ddl->source, table_state, kinds, ddl->origin, why,
                      logged_sql_excerpt(ddl->sql).text, ddl->batch);
}

static bool is_being_copied(const struct table_state *table_state)
{
    return table_state->is_captured && !coverage_is_whole(&table_state->copied);
}

/* Whether the sink has no rows of the table but those of an unfinished copy. */
static bool is_in_first_copy(const struct table_state *table_state)
{
    return is_being_copied(table_state) && !table_state->repair.method && !table_state->is_partial;
}

/* Whether a copy is under way that will leave the sink with just the source's rows. */
static bool is_being_replaced(const struct table_state *table_state)
{
    return is_being_copied(table_state) && !table_state_is_overlaid(table_state);
}

static bool sink_has_rows(const struct table_state *table_state)
{
    return table_state_was_delivered(table_state) && !table_state->sink_is_empty;
}

/* Whether it is an outbox with rows whose events only the rest of its copy would publish. */
static bool owes_events(const struct table_state *table_state)
{
    return table_state->is_outbox && is_being_copied(table_state) &&
           table_state->repair.method != REPAIR_OVERLAY;
}

static void mark_events_missed(const struct ddl_context *ddl, struct table_state *table_state)
{
    table_state_mark_stale(table_state, STALE_ROWS,
                           "DDL came before its copy had reached every row",
                           logged_sql_excerpt(ddl->sql).text, ddl->batch);
}

/* Ends an outbox's copy that cannot go on. To start it again would repeat events. */
static void give_up_events(const struct ddl_context *ddl, struct table_state *table_state)
{
    if (!owes_events(table_state))
        return;
    table_state_give_up_copy(table_state);
    mark_events_missed(ddl, table_state);
}

/* Whether the sink will keep rows that the source has lost, though the user never chose that. */
static bool keeps_lost_rows(const struct ddl_context *ddl, const struct table_state *table_state)
{
    if (table_state->is_outbox) /* its events stay published, or stay missing */
        return sink_has_rows(table_state) || table_state->stale;
    if (is_in_first_copy(table_state))
        return source_leaves_copied_rows(ddl->source, table_state);
    return ddl->source->skips_truncates_unasked && sink_has_rows(table_state);
}

static void empty_in_sink(const struct ddl_context *ddl, struct table_state *table_state,
                          bool drops)
{
    give_up_events(ddl, table_state);
    struct origin origin = *ddl->origin;
    origin.drops = drops;
    bool keeps_rows = keeps_lost_rows(ddl, table_state);
    origin.emptying = !is_in_first_copy(table_state) ? EMPTIED_AT_SOURCE
                      : keeps_rows                   ? EMPTIED_TO_OVERLAY
                                                     : EMPTIED_TO_RESTART;
    if (table_state_was_delivered(table_state))
        table_state_add_truncate(table_state, &origin, ddl->batch);
    if (origin.emptying == EMPTIED_TO_OVERLAY && !table_state->is_outbox)
        return table_state_mark_surplus(
            table_state, "it was emptied, and no event takes back its unfinished copy", ddl->batch);
    if (keeps_rows)
        return table_state_mark_stale(
            table_state, STALE_HISTORY,
            "it was emptied, and this format says so only if sink.onTruncate is emit",
            logged_sql_excerpt(ddl->sql).text, ddl->batch);
    table_state_note_emptied(table_state,
                             ddl->source->skips_truncates_asked && !is_in_first_copy(table_state));
}

static void restart_copy(const struct ddl_context *ddl, struct table_state *table_state)
{
    source_restart_copy(ddl->source, table_state, ddl->origin, ddl->batch);
    table_state_define(table_state, NULL, ddl->batch);
}

/* Whether the copied ranges still mean what they did, and hold the rows that they should. */
static bool keeps_copy(const struct ddl_context *ddl, const struct effect *effect,
                       const struct table_state *table_state)
{
    const struct table *altered = ddl->altered.table;
    return !ddl->is_opaque && effect->kind == EFFECT_ALTER && table_state->copied.count &&
           table_state->definition && altered && !consequences_exist(&ddl->altered.consequences) &&
           table_keys_agree(table_state->definition, altered);
}

/* Remembers that the sink has rows under a name that no table has now. */
static void leave_rows(const struct ddl_context *ddl, struct table_state *table_state)
{
    table_state->object_kind = OBJECT_NONE;
    coverage_set_whole(&table_state->copied); /* which ends a repair's copy */
    table_state_define(table_state, NULL, ddl->batch);
    table_state_save(table_state, ddl->batch);
}

/* A repair empties such a name in the sink, unless a table has taken it by then. Guards judge that
 * repair as they would a DROP. */
static void mark_left(const struct ddl_context *ddl, struct table_state *table_state)
{
    static const char why[] = "its name no longer stands for a table, and the sink has its rows";
    leave_rows(ddl, table_state);
    if (ddl->source->skips_truncates_asked)
        mark_stale(ddl, table_state, STALE_HISTORY, why);
    else
        table_state_mark_stale(table_state, STALE_HISTORY, why, logged_sql_excerpt(ddl->sql).text,
                               ddl->batch);
}

static void remove_entry(const struct ddl_context *ddl, struct table_state *table_state)
{
    struct table_registry *registry = &ddl->source->registry;
    struct table_state *original = online_change_waiting_original(registry, table_state);
    if (original) /* the swap that it waited for will not come */
        mark_left(ddl, original);
    registry_remove(registry, table_state, ddl->batch);
}

static void drop(const struct ddl_context *ddl, struct table_state *table_state)
{
    online_change_abandon(ddl, table_state);
    empty_in_sink(ddl, table_state, true);
    if (keeps_lost_rows(ddl, table_state))
        leave_rows(ddl, table_state);
    else
        remove_entry(ddl, table_state);
}

/* Frees the name, but keeps the entry as it is for a table that may take the name next. */
static void step_aside(const struct ddl_context *ddl, struct table_state *table_state)
{
    table_state->object_kind = OBJECT_NONE;
    table_state_save(table_state, ddl->batch);
}

/* Frees the old name of a renamed table. The entry stays if the sink has rows under that name, and
 * settle_name deals with those once the whole statement is applied. */
static void release_name(const struct ddl_context *ddl, struct table_state *table_state)
{
    give_up_events(ddl, table_state);
    if (is_in_first_copy(table_state))
        drop(ddl, table_state);
    else if (online_change_start_swap(ddl, table_state) || sink_has_rows(table_state))
        step_aside(ddl, table_state);
    else
        remove_entry(ddl, table_state);
}

/* For a name that the statement has freed, and that nothing has taken. */
static void settle_name(const struct ddl_context *ddl, const struct table_name *name)
{
    struct table_state *left = registry_find(&ddl->source->registry, name->db, name->name);
    if (!left || left->object_kind != OBJECT_NONE ||
        (!left->repair.method && online_change_is_swapping(&ddl->source->registry, left)))
        return;
    if (left->repair.method == REPAIR_REPLACE)
        return drop(ddl, left);
    online_change_abandon(ddl, left);
    mark_left(ddl, left);
}

/* A table or view that takes a name, by CREATE or RENAME. */
struct incoming_table {
    const struct table_name *name;
    struct table *definition; /* passes to the table registry */
    enum object_kind object_kind;
    bool is_captured, has_misplaced_rows;
};

static struct incoming_table incoming_at(const struct ddl_context *ddl,
                                         const struct table_name *name,
                                         enum object_kind object_kind, const struct table *like)
{
    const struct source *source = ddl->source;
    return (struct incoming_table){
        .name = name,
        .definition = table_copy(like, name->db, name->name),
        .object_kind = object_kind,
        .is_captured =
            registry_find(&source->registry, name->db, name->name) ||
            (object_kind != OBJECT_OTHER && source_captures(source, name->db, name->name))};
}

static struct table_state *assign_name(const struct ddl_context *ddl,
                                       const struct incoming_table *incoming)
{
    struct table_state *table_state = registry_add(&ddl->source->registry, incoming->name->db,
                                                   incoming->name->name, incoming->is_captured);
    online_change_abandon(ddl, table_state);
    /* An entry without a definition can be for a table that is only now being made. */
    bool has_leftovers = sink_has_rows(table_state) &&
                         (table_state->definition || !table_state_is_table(table_state));
    bool brings_rows = incoming->object_kind == OBJECT_TABLE;
    table_state->object_kind = incoming->object_kind;
    table_state->has_misplaced_rows = incoming->has_misplaced_rows;
    table_state_store(table_state, NULL, ddl->batch);
    table_state_define(table_state, incoming->definition, ddl->batch);
    if (table_state->is_captured && brings_rows && !has_leftovers && ddl->source->is_copying) {
        /* The definition stays, since a rename can take it on to a name whose rows are followed. */
        coverage_clear(&table_state->copied);
        source_restart_copy(ddl->source, table_state, ddl->origin, ddl->batch);
        return table_state;
    }
    bool is_repairing = has_leftovers && table_state->repair.method;
    if (table_state->is_captured && !is_repairing) {
        coverage_set_whole(&table_state->copied);
        table_state->sink_is_empty = !has_leftovers && !brings_rows;
        row_count_set(&table_state->row_count, 0);
    }
    table_state_save(table_state, ddl->batch);
    if (brings_rows)
        mark_stale(ddl, table_state, STALE_VALUES | (has_leftovers ? STALE_HISTORY : 0),
                   "a table with rows has taken its name");
    else if (has_leftovers)
        mark_stale(ddl, table_state, STALE_HISTORY,
                   "the sink still has the rows of the last table of that name");
    if (is_repairing && table_state_is_table(table_state))
        source_restart_copy(ddl->source, table_state, ddl->origin, ddl->batch);
    else if (is_repairing)
        empty_in_sink(ddl, table_state, true);
    return table_state;
}

static void create(const struct ddl_context *ddl, const struct effect *effect)
{
    const struct table_registry *registry = &ddl->source->registry;
    if (effect_is_void(registry, effect))
        return;
    const struct table_state *model =
        effect->kind == EFFECT_CREATE_LIKE ? find(registry, &effect->other) : NULL;
    bool is_other =
        effect->kind == EFFECT_CREATE_OTHER || (model && model->object_kind == OBJECT_OTHER);
    struct incoming_table incoming =
        incoming_at(ddl, &effect->table, is_other ? OBJECT_OTHER : OBJECT_EMPTY_TABLE,
                    model ? model->definition : ddl->altered.table);
    /* If the database's tables are not all known, IF NOT EXISTS may have found the table there
     * already, with rows and another definition. */
    if (effect->conditional && !incoming.is_captured && !is_other &&
        !is_listed(registry, effect->table.db)) {
        table_release(incoming.definition);
        incoming = incoming_at(ddl, &effect->table, OBJECT_TABLE, NULL);
    }
    online_change_begin(ddl, assign_name(ddl, &incoming));
}

static bool is_named(const struct table_name *a, const struct table_name *b)
{
    return text_equal(a->db, b->db) && text_equal(a->name, b->name);
}

/* Whether a rename is no part of a swap or a chain. A sink cannot repeat those, because after a
 * crash it could not tell whether it has already done so. */
static bool is_lone_rename(const struct statement *statement, const struct effect *effect)
{
    for (size_t i = 0; i < statement->effect_count; i++) {
        const struct effect *other = &statement->effects[i];
        if (other->kind == EFFECT_RENAME &&
            (is_named(&other->table, &effect->other) || is_named(&other->other, &effect->table)))
            return false;
    }
    return effect->kind == EFFECT_RENAME;
}

bool effect_carries_rows(const struct ddl_context *ddl, const struct effect *effect)
{
    const struct source *source = ddl->source;
    const struct table_name *old = &effect->other, *new = &effect->table;
    if (!source->renames_tables || ddl->is_opaque || !is_lone_rename(&ddl->sql->statement, effect))
        return false;
    const struct table_state *leaving = registry_find(&source->registry, old->db, old->name);
    bool fold = source->selection.fold_case;
    struct position place = origin_place(ddl->origin);
    return leaving && table_state_is_table(leaving) && leaving->definition &&
           !is_in_first_copy(leaving) && position_compare(&leaving->since, &place) <= 0 &&
           !find(&source->registry, new) && source_captures(source, new->db, new->name) &&
           !source_is_frozen(source, old->db, old->name) &&
           !source_is_frozen(source, new->db, new->name) &&
           !patterns_match(source->routed, old->db, old->name, fold) &&
           !patterns_match(source->routed, new->db, new->name, fold);
}

static void follow_rename(const struct ddl_context *ddl, struct table_state *leaving,
                          const struct table_name *name)
{
    /* The sink's table goes along with the user's views on it, and is repaired under its new name.
     */
    if (is_being_copied(leaving)) {
        bool replaces = leaving->repair.method == REPAIR_REPLACE;
        table_state_give_up_copy(leaving);
        table_state_mark_stale(leaving, replaces ? STALE_ROWS : STALE_VALUES,
                               "it was renamed while it was being copied again",
                               logged_sql_excerpt(ddl->sql).text, ddl->batch);
    }
    struct table_state *table_state =
        registry_add(&ddl->source->registry, name->db, name->name, true);
    table_state->object_kind = leaving->object_kind;
    table_state->sink_is_empty = leaving->sink_is_empty;
    table_state->has_misplaced_rows = leaving->has_misplaced_rows;
    table_state_inherit_staleness(table_state, leaving);
    if (leaving->row_count.is_known)
        row_count_set(&table_state->row_count, row_count_get(&leaving->row_count));
    coverage_set_whole(&table_state->copied);
    table_state_define(table_state, table_copy(leaving->definition, name->db, name->name),
                       ddl->batch);
    table_state_save(table_state, ddl->batch);
    online_change_abandon(ddl, leaving);
    registry_remove(&ddl->source->registry, leaving, ddl->batch);
}

/* A sink that is told of no schema change would take a dropped column's values for those of a later
 * column of that name. Call this before the table gets its new definition. */
static void follow_column_names(const struct ddl_context *ddl, struct table_state *table_state,
                                const struct table *table)
{
    enum { MOST_NAMES = 1000 }; /* beyond these, a repair empties the list */
    const struct table *old = table_state->definition;
    struct strings *former = &table_state->former_columns;
    if (!ddl->source->hides_schema_changes || !old || !table || !sink_has_rows(table_state))
        return;
    bool is_reused = former->count > MOST_NAMES;
    for (size_t i = 0; i < table->column_count; i++)
        for (size_t n = 0; n < former->count;
             n++) /* some readers ignore case, as the server does */
            is_reused |= same_name(former->items[n], table->columns[i].name) &&
                         !table_find_ancestor(old, table, &table->columns[i]);
    for (size_t i = 0; former->count <= MOST_NAMES && i < old->column_count; i++)
        if (!table_find_column(table, old->columns[i].name))
            strings_include(former, old->columns[i].name);
    if (former->count)
        table_state_save(table_state, ddl->batch);
    if (is_reused && !table_state->is_outbox)
        mark_stale(ddl, table_state, STALE_VALUES,
                   "a new column has the name of an earlier one, whose values the sink has");
}

/* A format can write unchanged rows in another way under a new definition. Call this before the
 * table gets that definition. */
static void follow_encoding(const struct ddl_context *ddl, struct table_state *table_state,
                            struct table *table)
{
    const struct source *source = ddl->source;
    if (!table_state->is_captured || table_state->is_outbox || !table_state->definition || !table ||
        !sink_has_rows(table_state))
        return;
    unsigned staleness =
        source->recodes(source->job, table_state->definition, table, source->server.fold_names);
    mark_stale(
        ddl, table_state, staleness,
        staleness & STALE_SURPLUS
            ? "its rows now have other Kafka keys, and the topic keeps them under the old ones"
        : source->job->sink.format->is_read_by_name
            ? "its earlier files no longer agree with its columns or its key"
            : "the format now writes its values in another way");
}

/* The working table of an online schema change takes the original's place, and its rows in the
 * sink. */
static void finish_swap(const struct ddl_context *ddl, struct table_state *original,
                        struct table_state *working)
{
    unsigned staleness = sink_has_rows(original) ? working->shadow.staleness : 0;
    /* If only one of the two has had rows, the binlog does not show a whole copy. */
    bool has_rows = working->object_kind == OBJECT_TABLE;
    if (has_rows != sink_has_rows(original))
        staleness |= has_rows ? STALE_VALUES : STALE_VALUES | STALE_HISTORY;
    /* A cascade sets off no trigger and is not logged, so neither tool repeats it. */
    if (has_rows && working->definition &&
        !foreign_keys_act_alike(&original->definition->foreign_keys,
                                &working->definition->foreign_keys))
        staleness |= STALE_ROWS;
    /* A copy counts the rows anew, unless a signal has asked for only some of them. */
    if (is_being_copied(original) && !original->repair.signal.where)
        original->row_count.is_known = false;
    if (has_rows && sink_has_rows(original) && !is_being_replaced(original) &&
        !(staleness & STALE_HISTORY))
        staleness |= online_change_judge_copy(ddl->source, original, working);
    original->object_kind = working->object_kind;
    original->sink_is_empty &= !has_rows;
    struct table *replacement = table_copy(working->definition, original->db, original->name);
    cascade_ddl_follow_swap(ddl, original, replacement, !staleness && has_rows);
    follow_column_names(ddl, original, replacement);
    follow_encoding(ddl, original, replacement);
    table_state_define(original, replacement, ddl->batch);
    table_state_save(original, ddl->batch);
    registry_remove(&ddl->source->registry, working, ddl->batch);
    mark_stale(ddl, original, original->is_outbox ? 0 : staleness,
               staleness & STALE_HISTORY ? "an online schema change may have left rows out"
               : staleness & STALE_ROWS ? "an online schema change may have left rows or values out"
                                        : "an online schema change may have changed its values");
    if (is_being_copied(original))
        restart_copy(ddl, original);
}

static void rename_table(const struct ddl_context *ddl, const struct effect *effect)
{
    const struct table_registry *registry = &ddl->source->registry;
    const struct table_name *old = &effect->other, *new = &effect->table;
    struct table_state *leaving = find(registry, old);
    bool exists = leaving && leaving->object_kind != OBJECT_NONE;
    if (is_named(old, new) || (!exists && effect->conditional && is_listed(registry, old->db)))
        return;
    if (exists && effect_carries_rows(ddl, effect))
        return follow_rename(ddl, leaving, new);
    struct table_state *original = online_change_waiting_original(registry, leaving);
    if (exists && original && original == find(registry, new))
        return finish_swap(ddl, original, leaving);
    struct incoming_table incoming =
        incoming_at(ddl, new, exists ? leaving->object_kind : OBJECT_TABLE,
                    exists ? leaving->definition : NULL);
    incoming.has_misplaced_rows = exists && leaving->has_misplaced_rows;
    if (leaving)
        release_name(ddl, leaving);
    assign_name(ddl, &incoming);
}

static void change_table(const struct ddl_context *ddl, const struct effect *effect,
                         struct table_state *table_state, struct verdict verdict)
{
    bool gains_rows = ddl->is_opaque || effect->kind == EFFECT_FILL ||
                      effect->kind == EFFECT_REFILL ||
                      (effect->kind == EFFECT_ALTER && ddl->altered.consequences.changes_rows);
    if (!sink_has_rows(table_state) || table_state->is_outbox)
        verdict.staleness = gains_rows ? STALE_VALUES : 0;
    if (!ddl->is_opaque && effect->kind == EFFECT_ALTER) {
        follow_column_names(ddl, table_state, ddl->altered.table);
        follow_encoding(ddl, table_state, ddl->altered.table);
    }
    if (ddl->is_opaque || effect->kind == EFFECT_ALTER)
        table_state_define(table_state, ddl->is_opaque ? NULL : table_retain(ddl->altered.table),
                           ddl->batch);
    if (gains_rows)
        table_state_note_rows(table_state, ddl->batch);
    if (effect->kind == EFFECT_DRAIN) { /* even if the sink has deleted those rows itself */
        table_state->row_count.is_known = false;
        table_state_save(table_state, ddl->batch);
    }
    mark_stale(ddl, table_state, verdict.staleness, verdict.cause);
}

/* New values do not matter to an outbox, so its copy goes on while its ranges keep their meaning.
 */
static void change_unfinished_outbox(const struct ddl_context *ddl, const struct effect *effect,
                                     struct table_state *table_state, struct verdict verdict)
{
    const struct table *old = table_state->definition, *altered = ddl->altered.table;
    bool keeps_key = !ddl->is_opaque && (effect->kind != EFFECT_ALTER ||
                                         (old && altered && table_keys_agree(old, altered) &&
                                          !ddl->altered.consequences.touches_key));
    if (table_state->copied.count && !keeps_key)
        give_up_events(ddl, table_state);
    else if (ddl->is_opaque || effect->kind == EFFECT_SALVAGE || verdict.staleness & STALE_HISTORY)
        mark_events_missed(ddl, table_state);
    change_table(ddl, effect, table_state, verdict);
}

static void apply_to_table(const struct ddl_context *ddl, const struct effect *effect,
                           struct table_state *table_state)
{
    bool empties = effect->kind == EFFECT_TRUNCATE || effect->kind == EFFECT_DELETE_ALL;
    struct verdict verdict = verdict_on(ddl, effect, table_state);
    online_change_follow(ddl, effect, table_state, verdict.staleness);
    merge_follow(ddl, effect, table_state);
    if (effect->kind == EFFECT_ALTER &&
        ddl->sql->statement.alteration.partitions.verb == PARTITIONS_EXCHANGE_UNCHECKED) {
        table_state->has_misplaced_rows = true;
        table_state_save(table_state, ddl->batch);
    }
    if (effect->kind == EFFECT_REBUILD || effect->kind == EFFECT_CREATE_RELAY ||
        (effect->kind == EFFECT_SALVAGE && !verdict.staleness))
        return;
    if (effect_hides_rows(&ddl->source->registry, effect)) {
        table_state_note_rows(table_state, ddl->batch);
        table_state_mark_stale(table_state, STALE_ROWS, "a change to it was logged as a statement",
                               "its rows are missing", ddl->batch);
        return;
    }
    if (!ddl->is_opaque && effect->kind == EFFECT_DROP) {
        /* For a table that foreign keys refer to, pt-online-schema-change can swap by a DROP. */
        if (!is_being_copied(table_state) && online_change_start_swap(ddl, table_state))
            step_aside(ddl, table_state);
        else
            drop(ddl, table_state);
    } else if (!ddl->is_opaque && empties) {
        empty_in_sink(ddl, table_state, false);
        table_state->object_kind = OBJECT_EMPTY_TABLE;
        table_state_save(table_state, ddl->batch);
    } else if (owes_events(table_state)) {
        change_unfinished_outbox(ddl, effect, table_state, verdict);
    } else if (is_being_copied(table_state) && !keeps_copy(ddl, effect, table_state)) {
        if (is_in_first_copy(table_state))
            return restart_copy(ddl, table_state);
        /* The sink keeps its table through a repair, and needs the definition to follow renames. */
        change_table(ddl, effect, table_state, verdict);
        source_restart_copy(ddl->source, table_state, ddl->origin, ddl->batch);
    } else {
        change_table(ddl, effect, table_state, verdict);
    }
}

/* Removes a database's tables from the registry. `existed` is false for CREATE DATABASE: any
 * entries are then for tables that do not exist yet, and need no `t` event. */
static void clear_database(const struct ddl_context *ddl, const char *db, bool existed)
{
    struct table_registry *registry = &ddl->source->registry;
    struct map *maps[] = {&registry->tables, &registry->uncaptured};
    for (size_t which = 0; which < COUNT_OF(maps); which++) {
        for (size_t i = maps[which]->count; i--;) {
            struct table_state *table_state = maps[which]->entries[i].value;
            if (!text_equal(table_state->db, db) ||
                (existed && table_state->object_kind == OBJECT_NONE))
                continue;
            if (existed)
                drop(ddl, table_state);
            else if (table_state->object_kind != OBJECT_NONE && !table_state->definition)
                registry_remove(registry, table_state, ddl->batch);
        }
    }
    registry_remove_database(registry, db, ddl->batch);
}

static void apply_to_database(const struct ddl_context *ddl, const struct effect *effect)
{
    struct table_registry *registry = &ddl->source->registry;
    const char *db = effect->table.db;
    if (effect->conditional && map_get(&registry->databases, db))
        return;
    if (effect->kind != EFFECT_ALTER_DATABASE)
        clear_database(ddl, db, effect->kind == EFFECT_DROP_DATABASE);
    if (effect->kind == EFFECT_DROP_DATABASE)
        return;
    const struct collation_choice *choice = &ddl->sql->statement.alteration.default_collation;
    struct database *database = registry_add_database(registry, db);
    bool is_new = effect->kind == EFFECT_CREATE_DATABASE;
    collation_resolve(&database->collation, &choice->written,
                      is_new || choice->of_database ? ddl->of_server : &database->collation,
                      &ddl->sql->query.dialect);
    database->is_listed |= is_new;
    database_save(database, ddl->batch);
}

static void apply_to_other(const struct ddl_context *ddl, const struct effect *effect,
                           struct table_state *table_state)
{
    if (effect->kind == EFFECT_DROP || effect->kind == EFFECT_DROP_OTHER)
        release_name(ddl, table_state);
    else if (effect_hides_rows(&ddl->source->registry, effect))
        registry_mark_all_stale(&ddl->source->registry,
                                "a write to a view was logged as a statement", ddl->batch);
}

static void apply(const struct ddl_context *ddl, const struct effect *effect)
{
    struct table_state *table_state =
        effect->table.name ? find(&ddl->source->registry, &effect->table) : NULL;
    if (!effect->table.name)
        apply_to_database(ddl, effect);
    else if (effect->kind <= EFFECT_CREATE_OTHER)
        create(ddl, effect);
    else if (effect->kind == EFFECT_RENAME)
        rename_table(ddl, effect);
    else if (effect->kind == EFFECT_DROP_RELAY)
        online_change_drop_relay(ddl, &effect->table);
    else if (table_state && table_state_is_table(table_state) && effect->kind != EFFECT_DROP_OTHER)
        apply_to_table(ddl, effect, table_state);
    else if (table_state && table_state->object_kind == OBJECT_OTHER)
        apply_to_other(ddl, effect, table_state);
}

void effects_apply(const struct ddl_context *ddl)
{
    const struct statement *statement = &ddl->sql->statement;
    for (size_t i = 0; i < statement->effect_count; i++)
        apply(ddl, &statement->effects[i]);
    for (size_t i = 0; i < statement->effect_count; i++)
        if (statement->effects[i].kind == EFFECT_RENAME)
            settle_name(ddl, &statement->effects[i].other);
}
