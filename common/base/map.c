#include "common/base/map.h"

#include <stdint.h>
#include <string.h>

#include "common/base/memory.h"

static size_t *bucket_of(const struct map *map, const char *key)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (; *key; key++)
        hash = (hash ^ (uint8_t)*key) * 0x100000001b3;
    return &map->buckets[(hash ^ hash >> 32) & (map->capacity - 1)];
}

/* The link that leads to the key's entry, or the zero that ends its bucket. */
static size_t *link_to(const struct map *map, const char *key)
{
    size_t *link = bucket_of(map, key);
    while (*link && strcmp(map->entries[*link - 1].key, key) != 0)
        link = &map->entries[*link - 1].chain;
    return link;
}

static void grow(struct map *map)
{
    map->capacity = map->capacity ? 2 * map->capacity : 8;
    map->entries = memory_resize(map->entries, map->capacity, sizeof *map->entries);
    free(map->buckets);
    map->buckets = memory_zeroed(map->capacity, sizeof *map->buckets);
    for (size_t i = 0; i < map->count; i++) {
        size_t *bucket = bucket_of(map, map->entries[i].key);
        map->entries[i].chain = *bucket;
        *bucket = i + 1;
    }
}

void *map_get(const struct map *map, const char *key)
{
    size_t found = map->count ? *link_to(map, key) : 0;
    return found ? map->entries[found - 1].value : NULL;
}

void *map_put(struct map *map, const char *key, void *value)
{
    if (map->count == map->capacity)
        grow(map);
    size_t *link = link_to(map, key);
    if (!*link) {
        map->entries[map->count] = (struct map_entry){.key = string_copy(key)};
        *link = ++map->count;
    }
    void *previous = map->entries[*link - 1].value;
    map->entries[*link - 1].value = value;
    return previous;
}

void *map_remove(struct map *map, const char *key)
{
    size_t *link = map->count ? link_to(map, key) : NULL;
    if (!link || !*link)
        return NULL;
    size_t index = *link - 1;
    struct map_entry removed = map->entries[index];
    *link = removed.chain;
    if (index != --map->count) {
        *link_to(map, map->entries[map->count].key) = index + 1;
        map->entries[index] = map->entries[map->count];
    }
    free(removed.key);
    return removed.value;
}

void map_free(struct map *map, void (*release)(void *value))
{
    for (size_t i = 0; i < map->count; i++) {
        free(map->entries[i].key);
        if (release)
            release(map->entries[i].value);
    }
    free(map->entries);
    free(map->buckets);
    *map = (struct map){0};
}
