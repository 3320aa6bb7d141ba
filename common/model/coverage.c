#include "common/model/coverage.h"

#include "common/base/text.h"

void range_free(struct range *range)
{
    free(range->after);
    free(range->through);
    *range = (struct range){0};
}

void coverage_add(struct coverage *coverage, const char *after, const char *through)
{
    if (after && text_equal(after, through))
        return;
    struct range merged = {string_copy(after), string_copy(through)};
    for (size_t i = coverage->count; i--;) {
        struct range *range = &coverage->ranges[i];
        if (after && text_equal(range->through, after))
            string_replace(&merged.after, range->after);
        else if (through && text_equal(range->after, through))
            string_replace(&merged.through, range->through);
        else
            continue;
        range_free(range);
        *range = coverage->ranges[--coverage->count];
    }
    coverage->ranges = memory_resize(coverage->ranges, coverage->count + 1, sizeof merged);
    coverage->ranges[coverage->count++] = merged;
    coverage->unplaced &= !coverage_is_whole(coverage);
}

void coverage_set_whole(struct coverage *coverage)
{
    coverage_clear(coverage);
    coverage_add(coverage, NULL, NULL);
}

void coverage_clear(struct coverage *coverage)
{
    for (size_t i = 0; i < coverage->count; i++)
        range_free(&coverage->ranges[i]);
    free(coverage->ranges);
    *coverage = (struct coverage){0};
}

bool coverage_is_whole(const struct coverage *coverage)
{
    return coverage->count == 1 && !coverage->ranges[0].after && !coverage->ranges[0].through;
}

bool coverage_is_empty(const struct coverage *coverage)
{
    return !coverage->count && !coverage->unplaced;
}

void coverage_to_json(const struct coverage *coverage, cJSON *json)
{
    cJSON *ranges = cJSON_AddArrayToObject(json, "copied");
    for (size_t i = 0; i < coverage->count; i++) {
        cJSON *range = json_append_object(ranges);
        json_put_string(range, "after", coverage->ranges[i].after);
        json_put_string(range, "through", coverage->ranges[i].through);
    }
    if (coverage->order.descending && !coverage_is_whole(coverage))
        json_put_u64(json, "descending", coverage->order.descending);
    cJSON_AddBoolToObject(json, "unplaced", coverage->unplaced);
}

void coverage_from_json(struct coverage *coverage, const cJSON *json)
{
    const cJSON *ranges = json_get(json, "copied"), *range;
    cJSON_ArrayForEach(range, ranges)
        coverage_add(coverage, json_get_string(range, "after"), json_get_string(range, "through"));
    coverage->order.descending = json_get_u64(json, "descending");
    coverage->unplaced = json_get_bool(json, "unplaced");
}
