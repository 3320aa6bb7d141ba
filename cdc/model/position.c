#include "cdc/model/position.h"

#include <inttypes.h>
#include <stdio.h>

#include "cdc/base/number.h"

bool position_set(struct position *position, const char *file, size_t length, uint64_t offset)
{
    if (!length || length >= sizeof position->file || memchr(file, '\0', length))
        return false;
    memmove(position->file, file, length);
    position->file[length] = '\0';
    position->offset = offset;
    return true;
}

bool position_parse(struct position *position, const char *text)
{
    const char *colon = strrchr(text, ':');
    uint64_t offset;
    return colon && parse_unsigned(colon + 1, &offset) && offset >= FIRST_EVENT_OFFSET &&
           position_set(position, text, (size_t)(colon - text), offset);
}

/* By number, because binlog.1000000 follows binlog.999999. */
static uint64_t file_number(const char *file)
{
    const char *dot = strrchr(file, '.');
    uint64_t number;
    return dot && parse_unsigned(dot + 1, &number) ? number : 0;
}

static int order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

int position_compare(const struct position *a, const struct position *b)
{
    int by_file = strcmp(a->file, b->file) ? order(file_number(a->file), file_number(b->file)) : 0;
    return by_file ? by_file : order(a->offset, b->offset);
}

struct position_text position_text(const struct position *position)
{
    struct position_text out;
    snprintf(out.text, sizeof out.text, "%s:%" PRIu64, position->file, position->offset);
    return out;
}

void position_to_json(const struct position *position, cJSON *json)
{
    json_put_string(json, "file", position->file);
    json_put_u64(json, "pos", position->offset);
}

struct position position_from_json(const cJSON *json)
{
    struct position position = {0};
    const char *file = json_get_string(json, "file");
    if (file)
        position_set(&position, file, strlen(file), json_get_u64(json, "pos"));
    return position;
}

cJSON *bookmark_to_json(const struct bookmark *bookmark)
{
    cJSON *json = cJSON_CreateObject();
    position_to_json(&bookmark->transaction, json);
    json_put_u64(json, "eventsDone", bookmark->events_done);
    json_put_u64(json, "fileTime", bookmark->file_time_s);
    json_put_u64(json, "rowsDone", bookmark->rows_done);
    return json;
}

struct bookmark bookmark_from_json(const cJSON *json)
{
    return (struct bookmark){.transaction = position_from_json(json),
                             .events_done = json_get_u64(json, "eventsDone"),
                             .rows_done = json_get_u64(json, "rowsDone"),
                             .file_time_s = (uint32_t)json_get_u64(json, "fileTime")};
}
