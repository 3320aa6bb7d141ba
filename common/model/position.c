#include "common/model/position.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/number.h"

bool position_set(struct position *position, const char *file, size_t length, uint64_t offset)
{
    if (!length || length >= sizeof position->file || memchr(file, '\0', length))
        return false;
    memmove(position->file, file, length);
    position->file[length] = '\0';
    const char *dot = strrchr(position->file, '.');
    if (!dot || !parse_unsigned(dot + 1, &position->file_number))
        position->file_number = 0;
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

static void gtid_from_json(char gtid[GTID_MAX_CHARS], const cJSON *json)
{
    const char *text = json_get_string(json, "gtid");
    snprintf(gtid, GTID_MAX_CHARS, "%s", text ? text : "");
}

cJSON *overlap_to_json(const struct failover_overlap *overlap)
{
    if (!overlap->settled.file[0])
        return NULL;
    cJSON *json = cJSON_CreateObject();
    position_to_json(&overlap->settled, json);
    json_put_string(json, "gtid", overlap->gtid);
    json_put_u64(json, "rows", overlap->rows);
    return json;
}

struct failover_overlap overlap_from_json(const cJSON *json)
{
    struct failover_overlap overlap = {.settled = position_from_json(json),
                                       .rows = json_get_u64(json, "rows")};
    gtid_from_json(overlap.gtid, json);
    return overlap;
}

cJSON *resume_offset_to_json(const struct resume_offset *resume_offset, const struct gtids *gtids)
{
    cJSON *json = cJSON_CreateObject();
    position_to_json(&resume_offset->transaction, json);
    json_put_u64(json, "eventsDone", resume_offset->events_done);
    json_put_u64(json, "fileTime", resume_offset->file_time_s);
    json_put_u64(json, "eventRowsDone", resume_offset->event_rows_done);
    json_put_u64(json, "rowsDone", resume_offset->rows_done);
    if (resume_offset->cascaded_done || resume_offset->event_rows_done) {
        json_put_u64(json, "cascadedDone", resume_offset->cascaded_done);
        json_put_u64(json, "cascadeDigest", resume_offset->cascade_digest);
    }
    char *text = gtids ? gtids_text(gtids) : NULL;
    if (text) {
        json_put_string(json, "gtids", text);
        json_put_string(json, "gtid", gtids->open);
    }
    free(text);
    return json;
}

struct resume_offset resume_offset_from_json(const cJSON *json, struct gtids *gtids)
{
    const char *text = json_get_string(json, "gtids");
    if (gtids) {
        gtids_free(gtids);
        gtids->is_known = text && gtids_add(gtids, text);
        gtid_from_json(gtids->open, json);
    }
    return (struct resume_offset){.transaction = position_from_json(json),
                                  .events_done = json_get_u64(json, "eventsDone"),
                                  .event_rows_done = json_get_u64(json, "eventRowsDone"),
                                  .rows_done = json_get_u64(json, "rowsDone"),
                                  .cascaded_done = json_get_u64(json, "cascadedDone"),
                                  .cascade_digest = json_get_u64(json, "cascadeDigest"),
                                  .file_time_s = (uint32_t)json_get_u64(json, "fileTime")};
}
