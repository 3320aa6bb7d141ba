#include "binlog/schema.h"

#include "binlog/obstacle.h"
#include "binlog/survey.h"
#include "common/base/text.h"
#include "common/model/plain.h"
#include "common/mysql/charsets.h"
#include "common/mysql/labels.h"

enum { SERVER_UNKNOWN_TABLE = 1051 };

/* A write to a view goes to some table. One that is not copied yet will have it in its copy. */
static const struct tracked *hidden_write_to(const struct source *source,
                                             const struct effect *effect)
{
    if (!effect_hides_rows(&source->roster, effect))
        return NULL;
    const struct tracked *tracked =
        roster_find_any(&source->roster, effect->table.db, effect->table.name);
    bool matters = tracked && (tracked->occupant == OCCUPANT_OTHER ||
                               (tracked_is_table(tracked) && !coverage_is_empty(&tracked->copied)));
    return matters ? tracked : NULL;
}

void schema_note_temporary(struct roster *roster, const struct logged_sql *sql, struct batch *batch)
{
    bool creates = sql->statement.kind == STATEMENT_CREATE_TEMPORARY;
    for (size_t i = 0; i < sql->statement.effect_count; i++) {
        const struct table_name *name = &sql->statement.effects[i].table;
        struct tracked *tracked = roster_find_any(roster, name->db, name->name);
        if (tracked && (creates || tracked->hidden_from == sql->query.thread)) {
            tracked->hidden_from = creates ? sql->query.thread : 0;
            tracked_save(tracked, batch);
        }
    }
}

bool schema_is_about_temporary(const struct roster *roster, const struct logged_sql *sql)
{
    const struct effect *effect = &sql->statement.effects[0];
    /* The server words a DROP itself, and says TEMPORARY where it means that. */
    if (!sql->query.uses_session || !effect->table.name || effect->kind < EFFECT_ALTER ||
        effect->kind == EFFECT_DROP ||
        (effect->kind == EFFECT_WRITE && sql->statement.effect_count > 1))
        return false;
    const struct tracked *tracked = roster_find_any(roster, effect->table.db, effect->table.name);
    return tracked && tracked->hidden_from && tracked->hidden_from == sql->query.thread;
}

static bool is_parked(const struct roster *roster, const struct table_name *table)
{
    if (table->name) {
        const struct tracked *tracked = roster_find(roster, table->db, table->name);
        return tracked && tracked->is_parked;
    }
    MAP_EACH(entry, &roster->tables) {
        const struct tracked *tracked = entry->value;
        if (tracked->is_parked && text_equal(tracked->db, table->db))
            return true;
    }
    return false;
}

bool schema_touches_parked(const struct roster *roster, const struct statement *statement)
{
    for (size_t i = 0; i < statement->effect_count; i++) {
        const struct effect *effect = &statement->effects[i];
        if (is_parked(roster, &effect->table) ||
            (effect->other.name && is_parked(roster, &effect->other)))
            return true;
    }
    return false;
}

bool schema_only_writes(const struct roster *roster, const struct statement *statement)
{
    return effect_hides_rows(roster, &statement->effects[0]);
}

static bool is_or_becomes_captured(const struct source *source, const struct effect *effect)
{
    const struct table_name *table = &effect->table;
    if (!table->name || effect_is_void(&source->roster, effect))
        return false;
    bool arrives = effect->kind < EFFECT_CREATE_OTHER || effect->kind == EFFECT_RENAME;
    return roster_find(&source->roster, table->db, table->name) ||
           (arrives && source_captures(source, table->db, table->name));
}

static const struct table_name *first_captured(const struct application *ddl)
{
    const struct statement *statement = &ddl->sql->statement;
    for (size_t i = 0; i < statement->effect_count; i++)
        if (is_or_becomes_captured(ddl->source, &statement->effects[i]))
            return &statement->effects[i].table;
    return NULL;
}

static bool pass(const struct application *ddl, const char *consequence, struct error *err)
{
    struct position place = origin_place(ddl->origin);
    return obstacle_pass(ddl->source, &place, consequence, err);
}

static bool judge_writes(const struct application *ddl, struct error *err)
{
    const struct statement *statement = &ddl->sql->statement;
    for (size_t i = 0; i < statement->effect_count; i++) {
        const struct effect *effect = &statement->effects[i];
        bool fills_new =
            statement->effects[0].kind == EFFECT_CREATE_UNKNOWN && effect->kind == EFFECT_WRITE;
        const struct tracked *written = hidden_write_to(ddl->source, effect);
        if (!written && !(fills_new && first_captured(ddl)))
            continue;
        error_set(err, ERROR_FATAL,
                  "a change to %s.%s was logged as a statement, so its rows are not in the binlog. "
                  "Have every session use binlog_format ROW",
                  effect->table.db, effect->table.name);
        bool is_view = written && !tracked_is_table(written);
        return pass(ddl, is_view ? "mark every table stale" : "mark the table stale", err);
    }
    return true;
}

bool schema_follow_write(const struct application *dml, struct error *err)
{
    if (!judge_writes(dml, err))
        return false;
    effects_apply(dml);
    return true;
}

static bool alter(struct application *ddl, const struct effect *effect, struct error *err)
{
    const struct roster *roster = &ddl->source->roster;
    const struct table_name *name = &effect->table;
    const struct tracked *tracked = roster_find_any(roster, name->db, name->name);
    const struct database *database = map_get(&roster->databases, name->db);
    struct table *old = effect->kind == EFFECT_CREATE
                            ? table_new(name->db, name->name)
                            : table_retain(tracked ? tracked->definition : NULL);
    bool ok = !old || alteration_apply(&ddl->sql->statement.alteration, old,
                                       database ? &database->collation : &(struct collation){0},
                                       &ddl->altered, err);
    const struct query *query = &ddl->sql->query;
    if (ok && old && ddl->altered.table)
        ddl->altered.table->charset_is_guessed =
            query->dialect.is_printed &&
            !choice_is_made(&ddl->sql->statement.alteration.default_collation) &&
            (query->uses_session || query->dialect.sql_mode & MODE_NO_TABLE_OPTIONS);
    table_release(old);
    return ok;
}

static bool understand(struct application *ddl, struct error *err)
{
    const struct statement *statement = &ddl->sql->statement;
    unsigned failure = ddl->sql->query.error_number;
    if (statement->problem)
        return error_set(err, ERROR_FATAL, "%s", statement->problem);
    if (failure && failure != SERVER_UNKNOWN_TABLE)
        return error_set(err, ERROR_FATAL, "it failed part way, with error %u", failure);
    for (size_t i = 0; i < statement->effect_count; i++) {
        const struct effect *effect = &statement->effects[i];
        if (effect->kind == EFFECT_ALTER ||
            (effect->kind == EFFECT_CREATE && !effect_is_void(&ddl->source->roster, effect)))
            return alter(ddl, effect, err);
    }
    return true;
}

static bool look_up_server_default(struct application *ddl, struct error *err)
{
    static const struct collation unknown = {0};
    unsigned id = ddl->sql->query.server_collation;
    bool is_needed = id && !ddl->sql->statement.effects[0].table.name;
    ddl->of_server = is_needed ? charsets_collation(ddl->source, id, err) : &unknown;
    return ddl->of_server != NULL;
}

bool schema_judge(struct application *ddl, struct error *err)
{
    if (!judge_writes(ddl, err) || !look_up_server_default(ddl, err))
        return false;
    if (understand(ddl, err)) {
        if (!ddl->altered.table || labels_settle(ddl->source, ddl->altered.table, err))
            return true;
        table_release(ddl->altered.table);
        return false;
    }
    ddl->is_opaque = true;
    const struct table_name *table = first_captured(ddl);
    if (!table)
        return true;
    error_set(err, ERROR_FATAL, "cannot follow a statement about %s.%s, because %s: %s", table->db,
              table->name, err->message, logged_sql_excerpt(ddl->sql).text);
    return pass(ddl, "take the table's definition from the catalog and mark it stale", err);
}

/* A name that the statement may give to another table or definition. */
struct subject {
    struct table *old; /* without columns if there was none, or they were not known */
    bool was_captured;
    struct table *forebear; /* of another name, if the sink's rows come from that; borrowed */
};

static void subject_free(void *subject)
{
    table_release(((struct subject *)subject)->old);
    free(subject);
}

static const struct tracked *captured_table(const struct roster *roster, const char *db,
                                            const char *name)
{
    const struct tracked *tracked = roster_find(roster, db, name);
    return tracked && tracked_is_table(tracked) ? tracked : NULL;
}

static struct table *definition_or_name(const struct tracked *tracked, const char *db,
                                        const char *name)
{
    return tracked && tracked->definition ? table_retain(tracked->definition) : table_new(db, name);
}

static void add_subject(struct map *subjects, const struct roster *roster, const char *db,
                        const char *name)
{
    if (find_by_name(subjects, db, name))
        return;
    const struct tracked *tracked = captured_table(roster, db, name);
    struct subject *subject = memory_zeroed(1, sizeof *subject);
    *subject = (struct subject){definition_or_name(tracked, db, name), tracked != NULL, NULL};
    map_put(subjects, subject->old->id, subject);
}

static void add_subjects(struct map *subjects, const struct roster *roster,
                         const struct effect *effect)
{
    if (effect->kind == EFFECT_DROP_DATABASE) {
        MAP_EACH(entry, &roster->tables) {
            const struct tracked *tracked = entry->value;
            if (text_equal(tracked->db, effect->table.db))
                add_subject(subjects, roster, tracked->db, tracked->name);
        }
    }
    if (effect->kind == EFFECT_RENAME)
        add_subject(subjects, roster, effect->other.db, effect->other.name);
    if (effect->kind <= EFFECT_DROP && !effect_is_void(roster, effect))
        add_subject(subjects, roster, effect->table.db, effect->table.name);
}

static void note_forebear(const struct map *subjects, const struct effect *rename)
{
    struct subject *old = find_by_name(subjects, rename->other.db, rename->other.name),
                   *new = find_by_name(subjects, rename->table.db, rename->table.name);
    new->forebear = old->old;
}

/* A sink that adds the column to its own table has to know what to fill it with. */
static void check_backfills(const struct application *ddl, const struct table *old,
                            const struct table *table)
{
    struct tracked *tracked = roster_find(&ddl->source->roster, table->db, table->name);
    if (!tracked || tracked->stale || tracked->sink_is_empty ||
        coverage_is_empty(&tracked->copied) || !old->column_count)
        return;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!table_find_ancestor(old, table, column) &&
            !column_backfill(column, &(struct value){0}))
            return tracked_mark_stale(tracked, "a new column's values are computed, and not logged",
                                      column->name, ddl->batch);
    }
}

static bool survey_subjects(const struct survey *survey, const struct map *subjects,
                            struct error *err)
{
    struct tracked **tables = NULL;
    size_t count = 0;
    MAP_EACH(entry, subjects) {
        struct tracked *tracked = map_get(&survey->source->roster.tables, entry->key);
        if (!tracked)
            continue;
        source_warn_of_cascade(survey->source, tracked);
        *APPEND(tables, count) = tracked;
    }
    bool ok = survey_tables(survey, tables, count, err);
    history_rest(survey->history);
    /* A definition must be complete before an event takes it to the sink's thread. */
    for (size_t i = 0; ok && survey->source->reports_schema_changes && i < count; i++) {
        struct table *table = tables[i]->definition;
        ok = !table || !table_check_supported(table, &(struct error){0}) ||
             charsets_bind(survey->source, table, err);
    }
    free(tables);
    return ok;
}

static void report(const struct application *ddl, const struct map *subjects)
{
    char *text = logged_sql_text(ddl->sql);
    struct origin origin = *ddl->origin;
    origin.statement = arena_string(&ddl->batch->arena, text);
    free(text);
    for (size_t i = 0; i < ddl->sql->statement.effect_count; i++)
        origin.renames |= ddl->sql->statement.effects[i].kind == EFFECT_RENAME;
    MAP_EACH(entry, subjects) {
        const struct subject *subject = entry->value;
        const char *db = subject->old->db, *name = subject->old->name;
        const struct tracked *tracked = captured_table(&ddl->source->roster, db, name);
        if (!tracked && !subject->was_captured)
            continue;
        struct table *table = definition_or_name(tracked, db, name);
        origin.old_table = subject->forebear ? subject->forebear : subject->old;
        if (ddl->source->routed)
            check_backfills(ddl, origin.old_table, table);
        batch_add(ddl->batch, (struct change){.table = table,
                                              .origin = batch_begin_run(ddl->batch, table, &origin),
                                              .op = OP_SCHEMA});
        table_release(table);
    }
}

bool schema_apply(struct application *ddl, struct history *history, const struct position *after,
                  struct error *err)
{
    const struct statement *statement = &ddl->sql->statement;
    struct map subjects = {0};
    for (size_t i = 0; i < statement->effect_count; i++) {
        add_subjects(&subjects, &ddl->source->roster, &statement->effects[i]);
        if (effect_carries_rows(ddl, &statement->effects[i]))
            note_forebear(&subjects, &statement->effects[i]);
    }
    effects_apply(ddl);
    table_release(ddl->altered.table);
    bool ok =
        survey_subjects(&(struct survey){ddl->source, history, after, ddl->batch}, &subjects, err);
    if (ddl->source->reports_schema_changes)
        report(ddl, &subjects);
    map_free(&subjects, subject_free);
    return ok;
}
