#include "common/state/counts.h"

#include "common/base/number.h"

static const struct json_counter counters[] = {
    {"snapshot", offsetof(struct counts, snapshot)},
    {"inserts", offsetof(struct counts, inserts)},
    {"updates", offsetof(struct counts, updates)},
    {"deletes", offsetof(struct counts, deletes)},
    {"truncates", offsetof(struct counts, truncates)},
    {"schemaChanges", offsetof(struct counts, schema_changes)},
    {"filtered", offsetof(struct counts, filtered)},
    {"held", offsetof(struct counts, held)},
    {"discarded", offsetof(struct counts, discarded)},
    {"dirtyRead", offsetof(struct counts, dirty[STAGE_READ])},
    {"dirtyTransform", offsetof(struct counts, dirty[STAGE_TRANSFORM])},
    {"dirtyWrite", offsetof(struct counts, dirty[STAGE_WRITE])},
    {0},
};

uint64_t *counts_of_op(struct counts *counts, enum op op)
{
    switch (op) {
    case OP_READ:
        return &counts->snapshot;
    case OP_INSERT:
        return &counts->inserts;
    case OP_UPDATE:
        return &counts->updates;
    case OP_DELETE:
        return &counts->deletes;
    default:
        return op == OP_TRUNCATE ? &counts->truncates : &counts->schema_changes;
    }
}

uint64_t counts_dirty(const struct counts *counts)
{
    return counts->dirty[STAGE_READ] + counts->dirty[STAGE_TRANSFORM] + counts->dirty[STAGE_WRITE];
}

uint64_t counts_written(const struct counts *counts)
{
    return counts->snapshot + counts->inserts + counts->updates + counts->deletes +
           counts->truncates + counts->schema_changes;
}

uint64_t counts_read(const struct counts *counts)
{
    return counts_written(counts) + counts->filtered + counts->held + counts_dirty(counts) +
           counts->discarded;
}

uint64_t counts_for_op(const struct counts *counts, char op)
{
    return *counts_of_op((struct counts *)counts, (enum op)op);
}

void counts_add(struct counts *sum, const struct counts *counts)
{
    for (const struct json_counter *counter = counters; counter->key; counter++)
        *(uint64_t *)((char *)sum + counter->offset) +=
            *(const uint64_t *)((const char *)counts + counter->offset);
}

void counts_describe(const struct counts *counts, struct buffer *out)
{
    buffer_printf(out, "%s copied, %s inserted, %s updated, %s deleted",
                  group_digits(counts->snapshot).text, group_digits(counts->inserts).text,
                  group_digits(counts->updates).text, group_digits(counts->deletes).text);
    if (counts->truncates)
        buffer_printf(out, ", %s truncated", group_digits(counts->truncates).text);
    if (counts->schema_changes)
        buffer_printf(out, ", %s schema changes", group_digits(counts->schema_changes).text);
}

void counts_to_json(const struct counts *counts, cJSON *json)
{
    json_put_counters(json, counters, counts, true);
}

struct counts counts_from_json(const cJSON *json)
{
    struct counts counts = {0};
    json_get_counters(json, counters, &counts);
    return counts;
}
