#include "binlog/mapping.h"

#include "cdc/base/text.h"

enum { KEPT_MAPPINGS = 4096 };

static struct mapping **bucket_of(struct mappings *mappings, uint64_t id)
{
    return &mappings->buckets[id % COUNT_OF(mappings->buckets)];
}

/* The newest mapping of an id comes first in its bucket. */
static struct mapping *latest(struct mappings *mappings, uint64_t id)
{
    struct mapping *mapping = *bucket_of(mappings, id);
    while (mapping && mapping->id != id)
        mapping = mapping->next;
    return mapping;
}

static bool resolve(struct mapping *mapping, const struct source *source, struct table_map *map,
                    struct error *err)
{
    if (source->server.fold_names) {
        utf8_lower(map->db);
        utf8_lower(map->name);
    }
    if (!selection_has(&source->selection, map->db, map->name))
        return true;
    struct tracked *tracked = roster_find(&source->roster, map->db, map->name);
    if (tracked && coverage_is_empty(&tracked->copied))
        return true; /* the copy that is still to come will hold these changes */
    if (!tracked || !tracked->definition)
        return error_set(err, ERROR_FATAL,
                         "the columns that %s.%s had here are not known: it has been altered, "
                         "renamed or dropped since, or the user lacks SELECT on it. Grant that, "
                         "leave the table out with --exclude, or start again with a new state "
                         "directory",
                         map->db, map->name);
    mapping->tracked = tracked;
    mapping->cells = memory_zeroed(tracked->definition->column_count, sizeof *mapping->cells);
    return table_map_lay_out(map, tracked->definition, mapping->cells, err);
}

bool mappings_learn(struct mappings *mappings, const struct source *source,
                    const struct event *table_map, struct error *err)
{
    struct cursor body = table_map->body;
    uint64_t id = table_map_id(table_map);
    struct mapping *mapping = latest(mappings, id);
    if (mapping && mapping->length == body.left && !memcmp(mapping->bytes, body.next, body.left)) {
        mapping->transaction = mappings->transaction;
        return true;
    }
    mapping = memory_zeroed(1, sizeof *mapping + body.left);
    *mapping = (struct mapping){.next = *bucket_of(mappings, id),
                                .id = id,
                                .transaction = mappings->transaction,
                                .length = body.left};
    memcpy(mapping->bytes, body.next, body.left);
    *bucket_of(mappings, id) = mapping;
    mappings->count++;
    struct table_map map;
    return table_map_read(&map, table_map, err) && resolve(mapping, source, &map, err);
}

const struct mapping *mappings_find(struct mappings *mappings, const struct event *rows,
                                    struct error *err)
{
    const struct mapping *mapping = latest(mappings, table_map_id(rows));
    if (mapping && mapping->transaction == mappings->transaction)
        return mapping;
    event_damaged("a rows event has no table map before it", err);
    return NULL;
}

void mappings_end_transaction(struct mappings *mappings)
{
    mappings->transaction++;
    if (mappings->count > KEPT_MAPPINGS)
        mappings_clear(mappings);
}

void mappings_clear(struct mappings *mappings)
{
    for (size_t i = 0; i < COUNT_OF(mappings->buckets); i++) {
        while (mappings->buckets[i]) {
            struct mapping *mapping = mappings->buckets[i];
            mappings->buckets[i] = mapping->next;
            free(mapping->cells);
            free(mapping);
        }
    }
    mappings->count = 0;
}
