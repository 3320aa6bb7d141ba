#include "common/config/queries.h"

#include "common/base/map.h"
#include "common/config/members.h"
#include "common/config/url.h"
#include "common/model/table.h"

static bool read_member(void *item, int key, const cJSON *value, struct error *err)
{
    struct inquiry *inquiry = item;
    char **texts[] = {&inquiry->db,    &inquiry->sql,      &inquiry->from,    &inquiry->select,
                      &inquiry->where, &inquiry->split_by, &inquiry->database};
    return (size_t)key < COUNT_OF(texts) ? member_text(value, false, texts[key], err)
                                         : member_names(value, &inquiry->servers, err);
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

const char *const inquiry_keys[] = {"name",    "sql",      "from",    "select", "where",
                                    "splitBy", "database", "servers", NULL};

static bool read_inquiry(void *all, const cJSON *object, const char *path, struct error *err)
{
    struct inquiries *inquiries = all;
    if (inquiries->count == MOST_INQUIRIES)
        return error_set(err, ERROR_SETUP, "a job can have at most 10,000 queries. Split it");
    struct inquiry *inquiry = APPEND(inquiries->items, inquiries->count);
    if (!members_read(object, path, inquiry_keys, read_member, inquiry, err))
        return false;
    char *dot = inquiry->db ? strchr(inquiry->db, '.') : NULL;
    if (!dot || dot == inquiry->db || !dot[1])
        return error_set(err, ERROR_SETUP, "%s needs a name of the form db.table", path);
    inquiry->name = string_copy(dot + 1);
    *dot = '\0';
    if (!inquiry->sql == !inquiry->from ||
        (inquiry->sql && (inquiry->select || inquiry->where || inquiry->split_by)))
        return error_set(err, ERROR_SETUP,
                         "%s needs either sql, or from with any of select, where and splitBy",
                         path);
    return check_servers(&inquiry->servers, path, err);
}

bool inquiries_read(void *all, const cJSON *json, struct error *err)
{
    struct inquiries *inquiries = all;
    struct map names = {0};
    inquiries_free(inquiries);
    bool ok = items_read(json, "source.queries", read_inquiry, inquiries, err);
    for (size_t i = 0; ok && i < inquiries->count; i++) {
        char *id = table_id(inquiries->items[i].db, inquiries->items[i].name);
        ok = !map_put(&names, id, inquiries) ||
             error_set(err, ERROR_SETUP, "source.queries[%zu] needs a name of its own", i);
        free(id);
    }
    map_free(&names, NULL);
    return ok;
}

void inquiries_free(void *freed)
{
    struct inquiries *inquiries = freed;
    for (size_t i = 0; i < inquiries->count; i++) {
        struct inquiry *inquiry = &inquiries->items[i];
        char *texts[] = {inquiry->db,     inquiry->name,  inquiry->sql,      inquiry->from,
                         inquiry->select, inquiry->where, inquiry->split_by, inquiry->database};
        for (size_t k = 0; k < COUNT_OF(texts); k++)
            free(texts[k]);
        strings_free(&inquiry->servers);
    }
    free(inquiries->items);
    *inquiries = (struct inquiries){0};
}
