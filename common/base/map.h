/* map.h: a hash table from strings to pointers. All zeros is the empty map.
 *
 * It copies its keys and borrows its values. Entries stay in the order they were added, except
 * that removing one moves the last into its place. */
#pragma once

#include <stddef.h>

struct map_entry {
    char *key;
    void *value;
    size_t chain; /* one more than the index of the bucket's next entry, or 0 */
};

struct map {
    struct map_entry *entries;
    size_t count;
    size_t *buckets;
    size_t capacity;
};

#define MAP_EACH(entry, map)                                                                       \
    for (struct map_entry * (entry) = (map)->entries;                                              \
         (entry) && (entry) < (map)->entries + (map)->count; (entry)++)

/* NULL when the key is absent. */
void *map_get(const struct map *map, const char *key);

/* Both return the value that the key had, or NULL. */
void *map_put(struct map *map, const char *key, void *value);
void *map_remove(struct map *map, const char *key);

/* Leaves the map empty. `release` is called on each value, unless it is NULL. */
void map_free(struct map *map, void (*release)(void *value));
