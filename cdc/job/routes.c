#include "cdc/job/routes.h"

#include "cdc/base/text.h"
#include "cdc/job/scalars.h"
#include "cdc/model/selection.h"

enum key { TABLES, TO, TOPIC, WHERE, COLUMNS, EXCLUDE_COLUMNS, KEY, ADD_COLUMNS };

static const char *const key_names[] = {"tables",         "to",  "topic",      "where", "columns",
                                        "excludeColumns", "key", "addColumns", NULL};

bool template_varies(const char *template)
{
    return strstr(template, "{db}") || strstr(template, "{table}");
}

char *template_fill(const char *template, const char *db, const char *name)
{
    if (!template)
        return NULL;
    struct buffer text = {0};
    while (*template) {
        const char *after_db = text_after(template, "{db}");
        const char *after = after_db ? after_db : text_after(template, "{table}");
        if (after)
            buffer_add_text(&text, after_db ? db : name);
        else
            buffer_add_char(&text, *template);
        template = after ? after : template + 1;
    }
    return buffer_take(&text);
}

static bool read_text(const cJSON *value, bool may_be_empty, char **text, struct error *err)
{
    struct buffer buffer = {0};
    bool ok = scalar_text(value, &buffer, err);
    free(*text);
    *text = buffer_take(&buffer);
    return ok &&
           (**text || may_be_empty ||
            error_set(err, ERROR_SETUP, "the value is empty. Give one, or leave the key out"));
}

static bool read_template(const cJSON *value, bool may_be_empty, char **text, struct error *err)
{
    if (!read_text(value, may_be_empty, text, err))
        return false;
    char *rest = template_fill(*text, "", "");
    bool ok = !strpbrk(rest, "{}") ||
              error_set(err, ERROR_SETUP, "only {db} and {table} can be in braces, in '%s'", *text);
    free(rest);
    return ok;
}

static bool read_names(const cJSON *value, struct strings *names, struct error *err)
{
    char *text = NULL;
    bool ok = true, is_list = cJSON_IsArray(value);
    for (const cJSON *item = is_list ? value->child : value; ok && item;
         item = is_list ? item->next : NULL) {
        ok = read_text(item, false, &text, err);
        if (is_list)
            strings_add(names, text, strlen(text));
        else
            split_list(text, names);
    }
    free(text);
    return ok;
}

static bool read_destination(struct route *route, const cJSON *value, struct error *err)
{
    if (!read_template(value, false, &route->to_table, err))
        return false;
    char *dot = strchr(route->to_table, '.');
    if (!dot)
        return true;
    route->to_db = route->to_table;
    route->to_table = string_copy(dot + 1);
    *dot = '\0';
    return (*route->to_db && *route->to_table) ||
           error_set(err, ERROR_SETUP, "write it as db.table, or as a table's name alone");
}

static bool read_added(struct route *route, const cJSON *object, struct error *err)
{
    if (!cJSON_IsObject(object))
        return error_set(err, ERROR_SETUP, "an object is needed, such as {\"shard\": \"{db}\"}");
    for (const cJSON *member = object->child; member; member = member->next) {
        char *template = NULL;
        bool ok = read_template(member, true, &template, err);
        char *earlier = map_put(&route->add_columns, member->string, template);
        if (ok && (earlier || !*member->string))
            ok = error_set(err, ERROR_SETUP, "each column needs a name of its own");
        free(earlier);
        if (!ok)
            return false;
    }
    return true;
}

static bool read_member(struct route *route, enum key key, const cJSON *value, struct error *err)
{
    switch (key) {
    case TABLES:
        return read_names(value, &route->tables, err);
    case TO:
        return read_destination(route, value, err);
    case TOPIC:
        return read_template(value, false, &route->topic, err);
    case WHERE:
        return read_text(value, false, &route->where, err);
    case COLUMNS:
        return read_names(value, &route->columns, err) &&
               (route->columns.count ||
                error_set(err, ERROR_SETUP, "name a column at least, or leave the key out"));
    case EXCLUDE_COLUMNS:
        return read_names(value, &route->exclude_columns, err);
    case KEY:
        route->has_key = true;
        return read_names(value, &route->key, err);
    default:
        return read_added(route, value, err);
    }
}

static bool find_key(const char *name, enum key *key, struct error *err)
{
    size_t nearest = 0;
    for (size_t i = 0; key_names[i]; i++)
        if (text_distance(name, key_names[i]) < text_distance(name, key_names[nearest]))
            nearest = i;
    *key = (enum key)nearest;
    return text_equal(name, key_names[nearest]) ||
           error_set(err, ERROR_SETUP, "unknown key; the nearest known one is %s",
                     key_names[nearest]);
}

static bool read_route(struct route *route, size_t number, const cJSON *object, struct error *err)
{
    if (!cJSON_IsObject(object))
        return error_set(err, ERROR_SETUP, "routes[%zu] must be an object, in braces", number);
    for (const cJSON *member = object->child; member; member = member->next) {
        enum key key;
        if (json_get(object, member->string) != member)
            return error_set(err, ERROR_SETUP, "routes[%zu].%s is given twice. Keep one", number,
                             member->string);
        if (!find_key(member->string, &key, err) ||
            (!cJSON_IsNull(member) && !read_member(route, key, member, err)))
            return error_wrap(err, "routes[%zu].%s", number, member->string);
    }
    bool are_valid = route->tables.count;
    for (size_t i = 0; i < route->tables.count; i++)
        are_valid &= pattern_is_valid(route->tables.items[i]);
    return are_valid || error_set(err, ERROR_SETUP,
                                  "routes[%zu].tables needs patterns of the form db.table", number);
}

/* As it was understood, so that neither its spelling nor a variable's name counts. */
static void describe(const struct route *route, cJSON *json)
{
    json_put_strings(json, "tables", &route->tables);
    json_put_string(json, "db", route->to_db);
    json_put_string(json, "table", route->to_table);
    json_put_string(json, "topic", route->topic);
    json_put_string(json, "where", route->where);
    json_put_strings(json, "columns", &route->columns);
    json_put_strings(json, "excludeColumns", &route->exclude_columns);
    if (route->has_key)
        json_put_strings(json, "key", &route->key);
    cJSON *added = cJSON_AddObjectToObject(json, "addColumns");
    MAP_EACH(column, &route->add_columns)
        json_put_string(added, column->key, column->value);
}

bool routes_read(struct routes *routes, const cJSON *json, struct error *err)
{
    routes_free(routes);
    if (!cJSON_IsArray(json))
        return error_set(err, ERROR_SETUP, "routes must be a list of objects, in square brackets");
    for (const cJSON *item = json->child; item; item = item->next) {
        struct route *route = APPEND(routes->items, routes->count);
        if (!read_route(route, routes->count - 1, item, err))
            return false;
        for (size_t i = 0; i < route->tables.count; i++)
            strings_add(&routes->patterns, route->tables.items[i], strlen(route->tables.items[i]));
    }
    cJSON *described = routes->count ? cJSON_CreateArray() : NULL;
    for (size_t i = 0; i < routes->count; i++)
        describe(&routes->items[i], json_append_object(described));
    routes->text = json_finish(described);
    return true;
}

void routes_free(struct routes *routes)
{
    for (size_t i = 0; i < routes->count; i++) {
        struct route *route = &routes->items[i];
        strings_free(&route->tables);
        strings_free(&route->columns);
        strings_free(&route->exclude_columns);
        strings_free(&route->key);
        map_free(&route->add_columns, free);
        free(route->to_db);
        free(route->to_table);
        free(route->topic);
        free(route->where);
    }
    free(routes->items);
    free(routes->text);
    strings_free(&routes->patterns);
    *routes = (struct routes){0};
}

const struct route *routes_find(const struct routes *routes, const char *db, const char *name,
                                bool fold_case)
{
    for (size_t i = 0; i < routes->count; i++)
        if (patterns_match(&routes->items[i].tables, db, name, fold_case))
            return &routes->items[i];
    return NULL;
}
