#include "binlog/effects.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/shadow.h"

static struct tracked *find(const struct roster *roster, const struct table_name *table)
{
    return roster_find_any(roster, table->db, table->name);
}

static bool is_listed(const struct roster *roster, const char *db)
{
    const struct database *database = map_get(&roster->databases, db);
    return database && database->is_listed;
}

bool effect_hides_rows(const struct roster *roster, const struct effect *effect)
{
    if (effect->kind != EFFECT_DELETE_ALL)
        return effect->kind == EFFECT_WRITE;
    /* This is how a server that has restarted says that such a table has lost its rows. */
    const struct tracked *tracked = find(roster, &effect->table);
    return !tracked || !tracked->definition || !text_equal(tracked->definition->engine, "memory");
}

bool effect_is_void(const struct roster *roster, const struct effect *effect)
{
    if (!effect->conditional || effect->kind > EFFECT_CREATE_OTHER)
        return false;
    const struct tracked *tracked = find(roster, &effect->table);
    return tracked && tracked->occupant != OCCUPANT_NONE;
}

static void mark_stale(const struct application *ddl, struct tracked *tracked, const char *why)
{
    tracked_mark_stale(tracked, why, logged_sql_excerpt(ddl->sql).text, ddl->batch);
}

static bool is_being_copied(const struct tracked *tracked)
{
    return tracked->is_captured && !coverage_is_whole(&tracked->copied);
}

static bool sink_has_rows(const struct tracked *tracked)
{
    return !coverage_is_empty(&tracked->copied) && !tracked->sink_is_empty;
}

/* Whether the sink will keep rows that the source has lost, though the user never chose that. */
static bool keeps_lost_rows(const struct application *ddl, const struct tracked *tracked)
{
    return ddl->source->skips_truncates_unasked && !is_being_copied(tracked) &&
           sink_has_rows(tracked);
}

static void empty_in_sink(const struct application *ddl, struct tracked *tracked, bool drops)
{
    struct origin origin = *ddl->origin;
    origin.drops = drops;
    origin.emptying = is_being_copied(tracked) ? EMPTIED_TO_RESTART : EMPTIED_AT_SOURCE;
    if (!coverage_is_empty(&tracked->copied))
        tracked_add_truncate(tracked, &origin, ddl->batch);
    if (keeps_lost_rows(ddl, tracked))
        return mark_stale(
            ddl, tracked,
            "it was emptied, and this format says so only if sink.onTruncate is emit");
    string_replace(&tracked->stale, NULL);
    tracked->sink_is_empty = coverage_is_whole(&tracked->copied);
}

static void restart_copy(const struct application *ddl, struct tracked *tracked)
{
    struct origin origin = *ddl->origin;
    origin.emptying = EMPTIED_TO_RESTART;
    tracked_start_again(tracked, &origin, ddl->batch);
    tracked_define(tracked, NULL, ddl->batch);
}

/* Whether the copied ranges still mean what they did, and hold the rows that they should. */
static bool keeps_copy(const struct application *ddl, const struct effect *effect,
                       const struct tracked *tracked)
{
    const struct table *altered = ddl->altered.table;
    return !ddl->is_opaque && effect->kind == EFFECT_ALTER && tracked->copied.count &&
           tracked->definition && altered && !ddl->altered.rewrites &&
           table_keys_agree(tracked->definition, altered);
}

/* Remembers that the sink has rows under a name that no table has now. */
static void leave_rows(const struct application *ddl, struct tracked *tracked)
{
    tracked->occupant = OCCUPANT_NONE;
    tracked_define(tracked, NULL, ddl->batch);
    tracked_save(tracked, ddl->batch);
}

static void drop(const struct application *ddl, struct tracked *tracked)
{
    empty_in_sink(ddl, tracked, true);
    if (keeps_lost_rows(ddl, tracked))
        leave_rows(ddl, tracked);
    else
        roster_remove(&ddl->source->roster, tracked, ddl->batch);
}

/* A rename empties nothing, so the sink's rows have to be remembered. */
static void vacate(const struct application *ddl, struct tracked *tracked)
{
    if (is_being_copied(tracked)) {
        drop(ddl, tracked);
    } else if (!sink_has_rows(tracked)) {
        roster_remove(&ddl->source->roster, tracked, ddl->batch);
    } else {
        leave_rows(ddl, tracked);
    }
}

struct arrival {
    const struct table_name *name;
    struct table *definition; /* is taken over */
    enum occupant occupant;
    bool is_captured;
    bool is_swap; /* it has the rows of the table that has left */
};

static struct arrival arrival_at(const struct application *ddl, const struct table_name *name,
                                 enum occupant occupant, const struct table *like)
{
    const struct source *source = ddl->source;
    return (struct arrival){.name = name,
                            .definition = table_copy(like, name->db, name->name),
                            .occupant = occupant,
                            .is_captured = roster_find(&source->roster, name->db, name->name) ||
                                           (occupant != OCCUPANT_OTHER &&
                                            source_captures(source, name->db, name->name))};
}

static void occupy(const struct application *ddl, const struct arrival *arrival)
{
    struct tracked *tracked = roster_add(&ddl->source->roster, arrival->name->db,
                                         arrival->name->name, arrival->is_captured);
    /* An entry without a definition can be for a table that is only now being made. */
    bool has_leftovers =
        sink_has_rows(tracked) && (tracked->definition || !tracked_is_table(tracked));
    bool brings_rows = arrival->occupant == OCCUPANT_TABLE;
    tracked->occupant = arrival->occupant;
    tracked_define(tracked, arrival->definition, ddl->batch);
    if (tracked->is_captured && brings_rows && !has_leftovers && ddl->source->is_copying) {
        coverage_clear(&tracked->copied);
        restart_copy(ddl, tracked);
        return;
    }
    if (tracked->is_captured) {
        coverage_set_whole(&tracked->copied);
        tracked->sink_is_empty = !has_leftovers && !brings_rows;
    }
    tracked_save(tracked, ddl->batch);
    if (!tracked_is_table(tracked) || (has_leftovers && arrival->is_swap))
        return;
    if (brings_rows)
        mark_stale(ddl, tracked, "a table with rows has taken its name");
    else if (has_leftovers)
        mark_stale(ddl, tracked, "the sink still has the rows of the last table of that name");
}

static void create(const struct application *ddl, const struct effect *effect)
{
    const struct roster *roster = &ddl->source->roster;
    if (effect_is_void(roster, effect))
        return;
    const struct tracked *model =
        effect->kind == EFFECT_CREATE_LIKE ? find(roster, &effect->other) : NULL;
    bool is_other =
        effect->kind == EFFECT_CREATE_OTHER || (model && model->occupant == OCCUPANT_OTHER);
    struct arrival arrival =
        arrival_at(ddl, &effect->table, is_other ? OCCUPANT_OTHER : OCCUPANT_EMPTY_TABLE,
                   model ? model->definition : ddl->altered.table);
    /* Where the tables are not all known, it may have been there already. */
    if (effect->conditional && !arrival.is_captured && !is_other &&
        !is_listed(roster, effect->table.db)) {
        table_release(arrival.definition);
        arrival = arrival_at(ddl, &effect->table, OCCUPANT_TABLE, NULL);
    }
    occupy(ddl, &arrival);
}

static bool is_named(const struct table_name *a, const struct table_name *b)
{
    return text_equal(a->db, b->db) && text_equal(a->name, b->name);
}

/* Of a swap or a chain, a sink could not tell after a crash whether it has been done. */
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

bool effect_carries_rows(const struct application *ddl, const struct effect *effect)
{
    const struct source *source = ddl->source;
    const struct table_name *old = &effect->other, *new = &effect->table;
    if (!source->renames_tables || ddl->is_opaque || !is_lone_rename(&ddl->sql->statement, effect))
        return false;
    const struct tracked *leaving = roster_find(&source->roster, old->db, old->name);
    bool fold = source->selection.fold_case;
    return leaving && tracked_is_table(leaving) && leaving->definition &&
           !is_being_copied(leaving) && !leaving->since.file[0] && !find(&source->roster, new) &&
           source_captures(source, new->db, new->name) &&
           !source_is_frozen(source, old->db, old->name) &&
           !source_is_frozen(source, new->db, new->name) &&
           !patterns_match(source->routed, old->db, old->name, fold) &&
           !patterns_match(source->routed, new->db, new->name, fold);
}

static void carry(const struct application *ddl, struct tracked *leaving,
                  const struct table_name *name)
{
    struct tracked *tracked = roster_add(&ddl->source->roster, name->db, name->name, true);
    tracked->occupant = leaving->occupant;
    tracked->sink_is_empty = leaving->sink_is_empty;
    tracked->stale = string_copy(leaving->stale);
    coverage_set_whole(&tracked->copied);
    tracked_define(tracked, table_copy(leaving->definition, name->db, name->name), ddl->batch);
    tracked_save(tracked, ddl->batch);
    roster_remove(&ddl->source->roster, leaving, ddl->batch);
}

static void rename_table(const struct application *ddl, const struct effect *effect)
{
    const struct roster *roster = &ddl->source->roster;
    const struct table_name *old = &effect->other, *new = &effect->table;
    struct tracked *leaving = find(roster, old);
    bool exists = leaving && leaving->occupant != OCCUPANT_NONE;
    bool same_database = text_equal(old->db, new->db);
    if ((same_database && text_equal(old->name, new->name)) ||
        (!exists && effect->conditional && is_listed(roster, old->db)))
        return;
    if (exists && effect_carries_rows(ddl, effect))
        return carry(ddl, leaving, new);
    struct arrival arrival = arrival_at(ddl, new, exists ? leaving->occupant : OCCUPANT_TABLE,
                                        exists ? leaving->definition : NULL);
    arrival.is_swap = same_database && shadow_replaces(old->name, new->name);
    if (leaving)
        vacate(ddl, leaving);
    occupy(ddl, &arrival);
}

static bool may_rewrite(const struct alteration *alteration)
{
    for (size_t i = 0; i < alteration->column_count; i++)
        if (alteration->columns[i].kind == EDIT_CHANGE)
            return true;
    return choice_is_made(&alteration->conversion);
}

static void alter(const struct application *ddl, struct tracked *tracked)
{
    bool rewrites =
        tracked->definition ? ddl->altered.rewrites : may_rewrite(&ddl->sql->statement.alteration);
    tracked_define(tracked, table_retain(ddl->altered.table), ddl->batch);
    if (rewrites && sink_has_rows(tracked))
        mark_stale(ddl, tracked, "an ALTER may have changed its values, which is not logged");
}

static void change_rows(const struct application *ddl, const struct effect *effect,
                        struct tracked *tracked)
{
    if (effect->kind == EFFECT_FILL) {
        tracked_note_rows(tracked, ddl->batch);
        mark_stale(ddl, tracked, "it has been given rows that are not logged");
    } else if (effect->kind == EFFECT_DRAIN && sink_has_rows(tracked)) {
        mark_stale(ddl, tracked, "it may have lost rows, which is not logged");
    }
}

static void apply_to_table(const struct application *ddl, const struct effect *effect,
                           struct tracked *tracked)
{
    bool empties = effect->kind == EFFECT_TRUNCATE || effect->kind == EFFECT_DELETE_ALL;
    if (effect->kind == EFFECT_REBUILD)
        return;
    if (effect_hides_rows(&ddl->source->roster, effect)) {
        tracked_note_rows(tracked, ddl->batch);
        if (!coverage_is_empty(&tracked->copied))
            tracked_mark_stale(tracked, "a change to it was logged as a statement",
                               "its rows are missing", ddl->batch);
        return;
    }
    if (!ddl->is_opaque && effect->kind == EFFECT_DROP) {
        drop(ddl, tracked);
    } else if (!ddl->is_opaque && empties) {
        empty_in_sink(ddl, tracked, false);
        tracked->occupant = OCCUPANT_EMPTY_TABLE;
        tracked_save(tracked, ddl->batch);
    } else if (is_being_copied(tracked) && !keeps_copy(ddl, effect, tracked)) {
        restart_copy(ddl, tracked);
    } else if (ddl->is_opaque) {
        tracked_define(tracked, NULL, ddl->batch);
        tracked_note_rows(tracked, ddl->batch);
        mark_stale(ddl, tracked, "what a statement did to it is not known");
    } else if (effect->kind == EFFECT_ALTER) {
        alter(ddl, tracked);
    } else {
        change_rows(ddl, effect, tracked);
    }
}

/* The tables of a database that is only now being made never were there, and need no `t`. */
static void clear_database(const struct application *ddl, const char *db, bool existed)
{
    struct roster *roster = &ddl->source->roster;
    struct map *maps[] = {&roster->tables, &roster->bystanders};
    for (size_t which = 0; which < COUNT_OF(maps); which++) {
        for (size_t i = maps[which]->count; i--;) {
            struct tracked *tracked = maps[which]->entries[i].value;
            if (!text_equal(tracked->db, db) || (existed && tracked->occupant == OCCUPANT_NONE))
                continue;
            if (existed)
                drop(ddl, tracked);
            else if (tracked->occupant != OCCUPANT_NONE && !tracked->definition)
                roster_remove(roster, tracked, ddl->batch);
        }
    }
    roster_remove_database(roster, db, ddl->batch);
}

static void apply_to_database(const struct application *ddl, const struct effect *effect)
{
    struct roster *roster = &ddl->source->roster;
    const char *db = effect->table.db;
    if (effect->conditional && map_get(&roster->databases, db))
        return;
    if (effect->kind != EFFECT_ALTER_DATABASE)
        clear_database(ddl, db, effect->kind == EFFECT_DROP_DATABASE);
    if (effect->kind == EFFECT_DROP_DATABASE)
        return;
    const struct collation_choice *choice = &ddl->sql->statement.alteration.default_collation;
    struct database *database = roster_add_database(roster, db);
    bool is_new = effect->kind == EFFECT_CREATE_DATABASE;
    collation_resolve(&database->collation, &choice->written,
                      is_new || choice->of_database ? ddl->of_server : &database->collation,
                      &ddl->sql->query.dialect);
    database->is_listed |= is_new;
    database_save(database, ddl->batch);
}

static void apply_to_other(const struct application *ddl, const struct effect *effect,
                           struct tracked *tracked)
{
    if (effect->kind == EFFECT_DROP || effect->kind == EFFECT_DROP_OTHER)
        vacate(ddl, tracked);
    else if (effect_hides_rows(&ddl->source->roster, effect))
        roster_mark_all_stale(&ddl->source->roster, "a write to a view was logged as a statement",
                              ddl->batch);
}

static void apply(const struct application *ddl, const struct effect *effect)
{
    struct tracked *tracked =
        effect->table.name ? find(&ddl->source->roster, &effect->table) : NULL;
    if (!effect->table.name)
        apply_to_database(ddl, effect);
    else if (effect->kind <= EFFECT_CREATE_OTHER)
        create(ddl, effect);
    else if (effect->kind == EFFECT_RENAME)
        rename_table(ddl, effect);
    else if (tracked && tracked_is_table(tracked) && effect->kind != EFFECT_DROP_OTHER)
        apply_to_table(ddl, effect, tracked);
    else if (tracked && tracked->occupant == OCCUPANT_OTHER)
        apply_to_other(ddl, effect, tracked);
}

void effects_apply(const struct application *ddl)
{
    const struct statement *statement = &ddl->sql->statement;
    for (size_t i = 0; i < statement->effect_count; i++)
        apply(ddl, &statement->effects[i]);
    for (size_t i = 0; i < statement->effect_count; i++) {
        const struct effect *effect = &statement->effects[i];
        const struct tracked *left =
            effect->kind == EFFECT_RENAME ? find(&ddl->source->roster, &effect->other) : NULL;
        if (left && left->occupant == OCCUPANT_NONE)
            log_warning(
                "%s.%s has been renamed to %s.%s, and the sink keeps its rows under the old name",
                left->db, left->name, effect->table.db, effect->table.name);
    }
}
