#include "common/state/lookup.h"

#include "common/base/text.h"
#include "common/model/records.h"
#include "common/model/sink.h"

bool records_check(const struct map *records, struct error *err)
{
    MAP_EACH(record, records) {
        cJSON *json = cJSON_ParseWithOpts(record->value, NULL, true);
        bool is_whole = json || !record->value;
        cJSON_Delete(json);
        if (!is_whole)
            return record_damaged(record->key, err);
    }
    return true;
}

cJSON *records_parse(const struct map *records, const char *key)
{
    const char *text = map_get(records, key);
    return text ? cJSON_Parse(text) : NULL;
}

void records_compare(const struct map *from, const struct map *to, struct map *changes)
{
    MAP_EACH(record, from)
        if (!map_get(to, record->key) && !text_after(record->key, RECORD_REQUEST))
            map_put(changes, record->key, NULL);
    MAP_EACH(record, to)
        if (!text_equal(map_get(from, record->key), record->value) &&
            !text_after(record->key, RECORD_REQUEST))
            map_put(changes, record->key, record->value);
}

bool records_are_of_queries(const struct map *records)
{
    cJSON *job = records_parse(records, RECORD_JOB);
    bool has_queries = json_get_bool(job, "queries");
    cJSON_Delete(job);
    return has_queries;
}

uint64_t records_sequence(const struct map *records)
{
    cJSON *checkpoint = records_parse(records, RECORD_SINK);
    uint64_t sequence = json_get_u64(checkpoint, CHECKPOINT_SEQUENCE);
    cJSON_Delete(checkpoint);
    return sequence;
}

struct resume_offset records_resume_offset(const struct map *records, const char *key,
                                           struct gtids *gtids)
{
    cJSON *json = records_parse(records, key);
    struct resume_offset resume_offset = resume_offset_from_json(json, gtids);
    cJSON_Delete(json);
    return resume_offset;
}
