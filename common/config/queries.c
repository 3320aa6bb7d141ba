#include "common/config/queries.h"

#include "common/base/map.h"
#include "common/config/members.h"
#include "common/config/url.h"
#include "common/model/table.h"

static bool read_member(void *item, int key, const cJSON *value, struct error *err)
{
    struct query *query = item;
    char **texts[] = {&query->db,    &query->sql,      &query->from,    &query->select,
                      &query->where, &query->split_by, &query->database};
    return (size_t)key < COUNT_OF(texts) ? member_text(value, false, texts[key], err)
                                         : member_names(value, &query->servers, err);
}

static bool check_servers(const struct strings *servers, const char *path, struct error *err)
{
    for (size_t i = 0; i < servers->count; i++) {
        struct endpoint endpoint = {0};
        bool ok = url_read_address(servers->items[i], &endpoint, err);
        free(endpoint.host);
        if (!ok)
            return error_wrap(err, "%s", path);
    }
    return true;
}

const char *const query_keys[] = {"name",    "sql",      "from",    "select", "where",
                                  "splitBy", "database", "servers", NULL};

static bool read_query(void *all, const cJSON *object, const char *path, struct error *err)
{
    struct queries *queries = all;
    if (queries->count == MOST_QUERIES)
        return error_set(err, ERROR_SETUP, "a job can have at most 10,000 queries. Split it");
    struct query *query = APPEND(queries->items, queries->count);
    if (!members_read(object, path, query_keys, read_member, query, err))
        return false;
    char *dot = query->db ? strchr(query->db, '.') : NULL;
    if (!dot || dot == query->db || !dot[1])
        return error_set(err, ERROR_SETUP, "%s needs a name of the form db.table", path);
    query->name = string_copy(dot + 1);
    *dot = '\0';
    if (!query->sql == !query->from ||
        (query->sql && (query->select || query->where || query->split_by)))
        return error_set(err, ERROR_SETUP,
                         "%s needs either sql, or from with any of select, where and splitBy",
                         path);
    return check_servers(&query->servers, path, err);
}

bool queries_read(void *all, const cJSON *json, struct error *err)
{
    struct queries *queries = all;
    struct map names = {0};
    queries_free(queries);
    bool ok = items_read(json, "source.queries", read_query, queries, err);
    for (size_t i = 0; ok && i < queries->count; i++) {
        char *id = table_id(queries->items[i].db, queries->items[i].name);
        ok = !map_put(&names, id, queries) ||
             error_set(err, ERROR_SETUP, "source.queries[%zu] needs a name of its own", i);
        free(id);
    }
    map_free(&names, NULL);
    return ok;
}

void queries_free(void *freed)
{
    struct queries *queries = freed;
    for (size_t i = 0; i < queries->count; i++) {
        struct query *query = &queries->items[i];
        char *texts[] = {query->db,     query->name,  query->sql,      query->from,
                         query->select, query->where, query->split_by, query->database};
        for (size_t k = 0; k < COUNT_OF(texts); k++)
            free(texts[k]);
        strings_free(&query->servers);
    }
    free(queries->items);
    *queries = (struct queries){0};
}
