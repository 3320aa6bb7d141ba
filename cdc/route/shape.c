#include "cdc/route/shape.h"

#include "cdc/route/masking.h"
#include "common/base/text.h"

enum { ADDED_CHARS = 255 };

static struct table *name_table(const struct job *job, const struct route *route,
                                const struct table *from)
{
    char *db = template_fill(route->to_db, from->db, from->name);
    char *name = template_fill(route->to_table, from->db, from->name);
    const char *home = job->sink.home ? job->sink.home : from->db;
    struct table *to = table_new(db ? db : home, name ? name : from->name);
    to->topic = template_fill(route->topic, from->db, from->name);
    to->key_may_be_null = job->sink.format->allows_null_keys;
    collation_copy(&to->collation, &from->collation);
    free(db);
    free(name);
    return to;
}

static bool is_among(const struct strings *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (same_name(names->items[i], name))
            return true;
    return false;
}

static bool lacks(const char *key, const char *name, struct error *err)
{
    return error_set(err, ERROR_SETUP, "%s names %s, and there is no such column. Change the route",
                     key, name);
}

static bool check_free(const struct table *to, const char *name, struct error *err)
{
    return !table_find_column(to, name) ||
           error_set(err, ERROR_SETUP, "there would be two columns named %s. Change the route",
                     name);
}

static bool choose_columns(struct shape *shape, const struct route *route, struct error *err)
{
    const struct table *from = shape->from;
    const struct strings *chosen = &route->columns, *excluded = &route->exclude_columns;
    /* A misspelt name in excludeColumns would deliver the column that was meant. */
    for (size_t i = 0; i < excluded->count; i++)
        if (!exclusion_is_regex(excluded->items[i]) && !table_find_column(from, excluded->items[i]))
            return lacks("excludeColumns", excluded->items[i], err);
    for (size_t i = 0; i < (chosen->count ? chosen->count : from->column_count); i++) {
        const char *name = chosen->count ? chosen->items[i] : from->columns[i].name;
        const struct column *column =
            chosen->count ? table_find_column(from, name) : &from->columns[i];
        if (!column)
            return lacks("columns", name, err);
        if (route_excludes(route, column->name))
            continue;
        if (!check_free(shape->to, column->name, err))
            return false;
        shape->sources[shape->to->column_count] = (size_t)(column - from->columns);
        *APPEND(shape->to->columns, shape->to->column_count) = column_copy_bound(column);
    }
    return shape->to->column_count ||
           error_set(err, ERROR_SETUP, "no column is left. Leave the table out with --exclude");
}

static bool add_columns(struct shape *shape, const struct route *route, struct error *err)
{
    struct table *to = shape->to;
    MAP_EACH(added, &route->add_columns) {
        if (!check_free(to, added->key, err))
            return false;
        struct column *column = APPEND(to->columns, to->column_count);
        *column = (struct column){
            .name = string_copy(added->key),
            .length = ADDED_CHARS,
            .constant = template_fill(added->value, shape->from->db, shape->from->name),
            .charset = &charset_utf8};
        collation_set(&column->collation, "utf8mb4", "utf8mb4_bin");
        column_set_type(column, "varchar");
        if (strlen(column->constant) > ADDED_CHARS)
            return error_set(err, ERROR_SETUP, "addColumns.%s can have at most %d bytes",
                             added->key, ADDED_CHARS);
    }
    return true;
}

static bool give_key(struct table *to, const struct strings *names, struct index *key,
                     struct error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        struct column *column = table_find_column(to, names->items[i]);
        if (!column)
            return lacks("key", names->items[i], err);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (same_name(names->items[earlier], column->name))
                return error_set(err, ERROR_SETUP, "key names %s twice", column->name);
        index_add_part(key, column->name, 0);
        column->nullable &= to->key_may_be_null;
    }
    return true;
}

/* The routed table keeps the source's key if it keeps all those columns. Added columns that tell
 * merged tables apart come first. */
static void inherit_key(const struct shape *shape, const struct route *route, struct index *key)
{
    const struct table *from = shape->from;
    for (size_t i = 0; i < from->key_count; i++) {
        const struct column *kept = table_find_column(shape->to, from->columns[from->key[i]].name);
        if (!kept || kept->constant)
            return;
    }
    bool may_merge = route->to_table && !(route->to_db && strstr(route->to_db, "{db}") &&
                                          strstr(route->to_table, "{table}"));
    MAP_EACH(added, &route->add_columns)
        if (from->key_count && ((may_merge && template_varies(added->value)) ||
                                strings_have(&route->keyed_additions, added->key)))
            index_add_part(key, added->key, 0);
    for (size_t i = 0; i < from->key_count; i++)
        index_add_part(key, from->columns[from->key[i]].name, 0);
}

static uint32_t prefix_of(const struct shape *shape, const char *name)
{
    for (size_t i = 0; i < shape->rewrite_count; i++)
        if (same_name(shape->rewrites[i].in.name, name))
            return 0;
    return table_key_prefix(shape->from, name);
}

static bool choose_key(struct shape *shape, const struct route *route, struct error *err)
{
    struct index key = {.name = string_copy(PRIMARY_KEY_NAME), .kind = INDEX_UNIQUE};
    bool ok = !route->has_key || give_key(shape->to, &route->key, &key, err);
    if (!route->has_key)
        inherit_key(shape, route, &key);
    for (size_t i = 0; i < key.part_count; i++)
        key.parts[i].prefix = prefix_of(shape, key.parts[i].column);
    if (ok && key.part_count)
        *APPEND(shape->to->indexes, shape->to->index_count) = key;
    else
        index_free(&key);
    return ok;
}

static bool rename_columns(struct table *to, const struct strings *names, struct error *err)
{
    if (names->count && names->count != to->column_count)
        return error_set(err, ERROR_SETUP,
                         "it gives %zu column%s, and %zu %s named for them in %s.%s. They are "
                         "paired in order, so make the two agree",
                         to->column_count, to->column_count == 1 ? "" : "s", names->count,
                         names->count == 1 ? "is" : "are", to->db, to->name);
    for (size_t i = 0; names->count && to->index_count && i < to->indexes->part_count; i++) {
        char **name = &to->indexes->parts[i].column;
        string_replace(name, names->items[table_find_column(to, *name) - to->columns]);
    }
    for (size_t i = 0; i < names->count; i++) {
        if (is_among(&(struct strings){names->items, i}, names->items[i]))
            return error_set(err, ERROR_SETUP, "the column %s is named twice", names->items[i]);
        string_replace(&to->columns[i].name, names->items[i]);
        string_replace(&to->columns[i].lineage, NULL);
    }
    return true;
}

/* The column of `to` that is made from that one of `from`; or NULL. */
static const struct column *find_routed(const struct shape *shape, const char *name)
{
    for (size_t i = 0; i < shape->to->column_count; i++)
        if (!shape->to->columns[i].constant &&
            same_name(shape->from->columns[shape->sources[i]].name, name))
            return &shape->to->columns[i];
    return NULL;
}

static void route_indexes(struct shape *shape)
{
    struct table *to = shape->to;
    to->source_id = string_copy(shape->from->id);
    for (size_t i = 0; i < shape->from->index_count; i++) {
        struct index *index = APPEND(to->source_indexes, to->source_index_count);
        *index = index_copy(&shape->from->indexes[i]);
        for (size_t n = 0; n < index->part_count; n++) {
            const struct column *routed = find_routed(shape, index->parts[n].column);
            string_replace(&index->parts[n].column, routed ? routed->name : NULL);
        }
    }
}

static void finish(struct shape *shape, const struct job *job)
{
    const struct table *to = shape->to;
    table_finish(shape->to);
    route_indexes(shape);
    shape->constants = memory_zeroed(to->column_count, sizeof *shape->constants);
    shape->keeps_rows = to->column_count == shape->from->column_count;
    for (size_t i = 0; i < to->column_count; i++) {
        const char *text = to->columns[i].constant;
        shape->constants[i] = (struct value){.bytes = (const uint8_t *)text,
                                             .length = text ? (uint32_t)strlen(text) : 0,
                                             .state = text ? VALUE_PRESENT : VALUE_ABSENT};
        shape->keeps_rows &= !text && shape->sources[i] == i;
    }
    for (size_t i = 0; i < shape->rewrite_count; i++)
        shape->rewrites[i].is_secret |=
            job_column_visibility(job, to, &to->columns[shape->rewrites[i].number]) != COLUMN_SHOWN;
}

/* A rule names columns as the source does, and types as the transforms have left them. */
static void choose_types(struct shape *shape, const struct job *job, bool fold_case)
{
    for (size_t i = 0; i < shape->to->column_count; i++) {
        struct column *column = &shape->to->columns[i];
        const struct type_rule *rule =
            type_rules_find(&job->sink.types, shape->from, column, fold_case);
        string_replace(&column->chosen_type, rule ? rule->to : NULL);
    }
}

static bool wrap_with_route(const struct shape *shape, const struct route *route, struct error *err)
{
    return error_wrap(err, "%s, for %s.%s", route->label ? route->label : "routes", shape->from->db,
                      shape->from->name);
}

static bool apply(struct shape *shape, const struct job *job, const struct route *route,
                  bool fold_case, struct error *err)
{
    size_t added = route->as.count >= route->add_columns.count ? route->add_columns.count : 0;
    struct strings last_names = {added ? route->as.items + route->as.count - added : NULL, added};
    if (!shape->from->column_count)
        return (add_columns(shape, route, err) && rename_columns(shape->to, &last_names, err)) ||
               wrap_with_route(shape, route, err);
    if (!choose_columns(shape, route, err) || !add_columns(shape, route, err))
        return wrap_with_route(shape, route, err);
    if (!masking_plan(shape, &job->transforms, fold_case, err))
        return false;
    choose_types(shape, job, fold_case);
    return (choose_key(shape, route, err) && rename_columns(shape->to, &route->as, err) &&
            (!route->where ||
             (shape->where = condition_new(route->where, route->where_dialect, shape->from, err)) ||
             error_wrap(err, "where"))) ||
           wrap_with_route(shape, route, err);
}

struct shape *shape_new(const struct job *job, const struct route *route, struct table *from,
                        bool fold_case, struct error *err)
{
    static const struct route plain = {0};
    struct shape *shape = memory_zeroed(1, sizeof *shape);
    *shape = (struct shape){.from = table_retain(from),
                            .sources = memory_zeroed(from->column_count, sizeof(size_t))};
    if (job_keeps_shapes(job)) {
        shape->to = table_retain(from);
        shape->keeps_rows = true;
        for (size_t i = 0; i < from->column_count; i++)
            shape->sources[i] = i;
        return shape;
    }
    shape->to = name_table(job, route ? route : &plain, from);
    shape->to->layout = layout_rules_find(&job->sink.layouts, from->db, from->name, fold_case);
    if (apply(shape, job, route ? route : &plain, fold_case, err)) {
        finish(shape, job);
        if (masking_check_key(shape, &job->transforms, err))
            return shape;
    }
    shape_free(shape);
    return NULL;
}

void shape_free(void *freed)
{
    struct shape *shape = freed;
    if (!shape)
        return;
    condition_free(shape->where);
    for (size_t i = 0; i < shape->rewrite_count; i++)
        rewrite_free(&shape->rewrites[i]);
    free(shape->rewrites);
    table_release(shape->from);
    table_release(shape->to);
    free(shape->sources);
    free(shape->constants);
    free(shape);
}

const struct column *shape_unchanged_column(const struct shape *shape, const char *name)
{
    const struct column *routed = find_routed(shape, name);
    for (size_t i = 0; i < shape->rewrite_count; i++)
        if (&shape->to->columns[shape->rewrites[i].number] == routed &&
            shape->rewrites[i].transform->action != ACTION_DROP)
            return NULL;
    return routed;
}

const struct value *shape_row(const struct shape *shape, const struct value *row,
                              struct arena *arena)
{
    if (!row || shape->keeps_rows)
        return row;
    const struct table *to = shape->to;
    struct value *shaped = arena_alloc(arena, to->column_count * sizeof *shaped);
    for (size_t i = 0; i < to->column_count; i++)
        shaped[i] = to->columns[i].constant ? shape->constants[i] : row[shape->sources[i]];
    return shaped;
}
