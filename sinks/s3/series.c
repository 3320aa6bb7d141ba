#include "sinks/s3/series.h"

#include <ctype.h>

#include "common/base/text.h"
#include "sinks/file/names.h"

#define DATE_SHAPE "0000-00-00"

enum {
    MOST_PARTS = 10000000, /* a larger number is someone's date */
    MOST_DATES = 6,
    KEYS_A_PREFIX = 30 /* listing that many keys takes about as long as a request of its own */
};

struct series *series_new(const char *name)
{
    struct series *series = memory_zeroed(1, sizeof *series);
    series->name = string_copy(name);
    return series;
}

static void forget_scan(struct series *series)
{
    series->highest = 0;
    string_replace(&series->highest_key, NULL);
    strings_free(&series->replaced);
}

void series_free(void *freed)
{
    struct series *series = freed;
    forget_scan(series);
    free(series->name);
    free(series->db);
    free(series->table);
    free(series);
}

struct series *series_from_record(const char *name, const char *record)
{
    cJSON *json = cJSON_Parse(record);
    struct series *series = series_new(name);
    series->next = json_get_u64(json, "next");
    series->replaces_below = json_get_u64(json, "replacesBelow");
    series->is_held = json_get_bool(json, "held");
    series->has_lost_upload = json_get_bool(json, "lost");
    series->is_former = json_get_bool(json, "former");
    series->db = string_copy(json_get_string(json, "db"));
    series->table = string_copy(json_get_string(json, "table"));
    cJSON_Delete(json);
    return series;
}

char *series_to_record(const struct series *series)
{
    cJSON *json = cJSON_CreateObject();
    json_put_u64(json, "next", series->next);
    if (series->replaces_below)
        json_put_u64(json, "replacesBelow", series->replaces_below);
    if (series->is_held)
        cJSON_AddTrueToObject(json, "held");
    if (series->has_lost_upload)
        cJSON_AddTrueToObject(json, "lost");
    if (series->is_former)
        cJSON_AddTrueToObject(json, "former");
    if (series->table) {
        json_put_string(json, "db", series->db);
        json_put_string(json, "table", series->table);
    }
    return json_finish(json);
}

static bool begins_with_date(const char *text)
{
    for (const char *shape = DATE_SHAPE; *shape; shape++, text++)
        if (*shape == '0' ? !isdigit((uint8_t)*text) : *text != *shape)
            return false;
    return true;
}

/* A table's name can look like a date too, so each date is tried both as it is and as a {date}. */
static struct series *find_undated(const struct map *all, const char *path)
{
    struct series *series = NULL;
    struct buffer name = {0};
    for (unsigned choice = 0, dates = 0; !series && choice < 1U << dates; choice++) {
        name.length = dates = 0;
        for (const char *rest = path; *rest;) {
            bool is_place = dates < MOST_DATES && begins_with_date(rest) && choice >> dates++ & 1;
            buffer_add(&name, is_place ? DATE_PLACE : rest, is_place ? strlen(DATE_PLACE) : 1);
            rest += is_place ? strlen(DATE_SHAPE) : 1;
        }
        series = map_get(all, buffer_text(&name));
    }
    buffer_free(&name);
    return series;
}

char *series_key(const char *folder, const char *name, uint64_t number)
{
    char *path = string_printf("/%s%s", folder, name), *part = path_of_part(path, number, false);
    free(path);
    return memmove(part, part + 1, strlen(part));
}

struct series *series_of_path(const struct map *all, const char *path, uint64_t *number)
{
    struct series *series = NULL;
    const char *slash = strrchr(path, '/');
    for (const char *mark = slash ? slash : path; !series && (mark = strchr(mark, '_')); mark++) {
        char *rest;
        if (!isdigit((uint8_t)mark[1]) || !(*number = strtoull(mark + 1, &rest, 10)))
            continue;
        char *name = string_printf("%.*s%s", (int)(mark - path), path, rest);
        char *again = series_key("", name, *number);
        series = text_equal(again, path) ? find_undated(all, name) : NULL;
        free(again);
        free(name);
    }
    return series;
}

/* One listing, for the series whose keys have its prefix. */
struct scan {
    const char *folder;
    char *prefix;
    struct map series;
    uint64_t keys_left;
};

static void scan_free(void *freed)
{
    struct scan *scan = freed;
    free(scan->prefix);
    map_free(&scan->series, NULL);
    free(scan);
}

static bool note_key(void *context, const char *key)
{
    struct scan *scan = context;
    uint64_t number;
    struct series *series = series_of_path(&scan->series, key + strlen(scan->folder), &number);
    if (series && number < series->replaces_below)
        strings_printf(&series->replaced, "%s", key);
    if (series && number > series->highest && number < MOST_PARTS) {
        series->highest = number;
        string_replace(&series->highest_key, key);
    }
    return --scan->keys_left;
}

static bool run_scan(void *client, void *item, struct error *err)
{
    struct scan *scan = item;
    MAP_EACH(entry, &scan->series)
        forget_scan(entry->value);
    return bucket_list(client, scan->prefix, NULL, note_key, scan, err);
}

/* Returns what all keys of the series begin with, for the caller to free. */
static char *prefix_of(const char *folder, const struct series *series)
{
    char *one = series_key("", series->name, 1), *other = series_key("", series->name, 999999);
    int length = 0;
    while (one[length] == other[length] && !text_after(one + length, DATE_PLACE))
        length++;
    char *prefix = string_printf("%s%.*s", folder, length, one);
    free(one);
    free(other);
    return prefix;
}

static void plan_scans(const struct map *wanted, const char *folder, struct map *scans)
{
    MAP_EACH(entry, wanted) {
        char *prefix = prefix_of(folder, entry->value);
        struct scan *scan = map_get(scans, prefix);
        if (!scan) {
            map_put(scans, prefix, scan = memory_zeroed(1, sizeof *scan));
            *scan = (struct scan){folder, string_copy(prefix), .keys_left = UINT64_MAX};
        }
        map_put(&scan->series, entry->key, entry->value);
        free(prefix);
    }
}

/* For many series, one listing of the whole folder is cheaper, unless that has very many keys. */
bool series_scan(const struct map *wanted, const char *folder, struct s3_client *client,
                 struct request_pool *pool, struct error *err)
{
    struct map scans = {0};
    plan_scans(wanted, folder, &scans);
    struct scan whole = {folder, (char *)folder, *wanted,
                         scans.count > 1 ? KEYS_A_PREFIX * scans.count : 0};
    bool ok = !whole.keys_left || run_scan(client, &whole, err);
    if (ok && !whole.keys_left && scans.count) {
        MAP_EACH(entry, &scans)
            request_pool_add(pool, run_scan, client, entry->value, 0);
        ok = request_pool_await(pool, err);
    }
    map_free(&scans, scan_free);
    return ok;
}
