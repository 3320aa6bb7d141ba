#include "binlog/schema.h"

#include "cdc/base/log.h"
#include "cdc/base/text.h"

struct application {
    struct source *source;
    const struct logged_sql *sql;
    const struct origin *origin;
    struct batch *batch;
};

static bool has_tables_in(const struct roster *roster, const char *db)
{
    MAP_EACH(entry, &roster->tables)
        if (text_equal(((struct tracked *)entry->value)->db, db))
            return true;
    return false;
}

bool schema_judge(const struct source *source, const struct statement *statement, bool *concerns,
                  struct error *err)
{
    *concerns = false;
    for (size_t i = 0; i < statement->effect_count; i++) {
        const struct effect *effect = &statement->effects[i];
        if (!effect->name)
            *concerns |= has_tables_in(&source->roster, effect->db);
        else if (effect->kind != EFFECT_WRITE)
            *concerns |= selection_has(&source->selection, effect->db, effect->name);
        else if (*concerns || roster_find(&source->roster, effect->db, effect->name))
            return error_set(err, ERROR_FATAL,
                             "a change to %s.%s was logged as a statement, so its rows are not in "
                             "the binlog. Have every session use binlog_format ROW, and start "
                             "again with a new state directory",
                             effect->db, effect->name);
    }
    return true;
}

static void empty_in_sink(const struct application *ddl, struct tracked *tracked)
{
    struct origin origin = *ddl->origin;
    origin.restarts_copy = !coverage_is_whole(&tracked->copied);
    if (!coverage_is_empty(&tracked->copied))
        tracked_add_truncate(tracked, &origin, ddl->batch);
    string_replace(&tracked->stale, NULL);
}

static void drop(const struct application *ddl, struct tracked *tracked)
{
    empty_in_sink(ddl, tracked);
    roster_remove(&ddl->source->roster, tracked, ddl->batch);
}

static void drop_database(const struct application *ddl, const char *db)
{
    const struct map *tables = &ddl->source->roster.tables;
    for (size_t i = tables->count; i--;)
        if (text_equal(((struct tracked *)tables->entries[i].value)->db, db))
            drop(ddl, tables->entries[i].value);
}

/* `doubt` says why the sink's rows may no longer be the table's, if that is so. */
static void reshape(const struct application *ddl, struct tracked *tracked, const char *doubt)
{
    tracked_define(tracked, NULL, ddl->batch);
    if (!coverage_is_whole(&tracked->copied)) {
        /* The key may have changed, and with it the meaning of the copied ranges. */
        empty_in_sink(ddl, tracked);
        coverage_clear(&tracked->copied);
    } else if (doubt) {
        log_warning("%s.%s is stale: %s, and the binlog has no rows for that: %s", tracked->db,
                    tracked->name, doubt, ddl->sql->excerpt);
        string_replace(&tracked->stale, doubt);
    }
}

/* A table that is born in the binlog needs no copy. One that arrives with rows gets a copy if
 * there is still time. */
static struct tracked *adopt(const struct application *ddl, const struct effect *effect)
{
    struct tracked *tracked = roster_add(&ddl->source->roster, effect->db, effect->name);
    if (effect->kind != EFFECT_RENAME_IN || !ddl->source->is_copying)
        coverage_set_whole(&tracked->copied);
    return tracked;
}

static void apply_effect(const struct application *ddl, const struct effect *effect)
{
    struct tracked *tracked = roster_find(&ddl->source->roster, effect->db, effect->name);
    if (effect->kind == EFFECT_CREATE || (!tracked && (effect->kind == EFFECT_CREATE_IF_MISSING ||
                                                       effect->kind == EFFECT_RENAME_IN)))
        tracked = adopt(ddl, effect);
    if (!tracked)
        return;
    if (effect->kind == EFFECT_DROP ||
        (effect->kind == EFFECT_RENAME_OUT && !coverage_is_whole(&tracked->copied))) {
        drop(ddl, tracked);
        return;
    }
    switch (effect->kind) {
    case EFFECT_TRUNCATE:
        empty_in_sink(ddl, tracked);
        break;
    case EFFECT_CREATE:
    case EFFECT_ALTER:
        reshape(ddl, tracked, NULL);
        break;
    case EFFECT_REWRITE:
        reshape(ddl, tracked, "an ALTER may have changed its rows");
        break;
    case EFFECT_RENAME_OUT:
        reshape(ddl, tracked, "it was renamed away");
        break;
    case EFFECT_RENAME_IN:
        reshape(ddl, tracked, "another table was renamed into its place");
        break;
    default:
        break;
    }
    tracked_save(tracked, ddl->batch);
}

void schema_apply(struct source *source, const struct logged_sql *sql, const struct origin *origin,
                  struct batch *batch)
{
    struct application ddl = {source, sql, origin, batch};
    for (size_t i = 0; i < sql->statement.effect_count; i++) {
        const struct effect *effect = &sql->statement.effects[i];
        if (!effect->name)
            drop_database(&ddl, effect->db);
        else if (selection_has(&source->selection, effect->db, effect->name))
            apply_effect(&ddl, effect);
    }
}
