/* dictionary.c: finds the distinct values of a column chunk, with a hash table of open addresses.
 */
#include "sinks/format/parquet/encodings.h"

enum {
    MOST_BYTES = 1 << 20,
    /* If nearly all of so many values differ, the column is taken to be unique. */
    TRIAL_VALUES = 16384,
    /* Values that were made to collide get no dictionary, and so cannot slow the job down. */
    MOST_PROBES = 256,
};

#define MULTIPLIER UINT64_C(0x9E3779B97F4A7C15)

static ALWAYS_INLINE uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * MULTIPLIER;
    return hash ^ hash >> 32;
}

/* A value has at least four bytes. */
static ALWAYS_INLINE uint64_t hash_value(const char *value, size_t size)
{
    if (size <= sizeof(uint64_t))
        return mix(0, word_load_part((const uint8_t *)value, size)) * MULTIPLIER;
    uint64_t hash = 0;
    for (size_t at = 0; at + sizeof hash < size; at += sizeof hash)
        hash = mix(hash, word_load(value + at));
    return mix(hash, word_load(value + size - sizeof hash)) * MULTIPLIER;
}

static ALWAYS_INLINE bool is_same(const char *known, const char *value, size_t size, size_t width)
{
    if (plain_size(known, width) != size)
        return false;
    if (size <= sizeof(uint64_t))
        return word_load_part((const uint8_t *)known, size) ==
               word_load_part((const uint8_t *)value, size);
    if (size <= 2 * sizeof(uint64_t))
        return word_load(known) == word_load(value) &&
               word_load(known + size - sizeof(uint64_t)) ==
                   word_load(value + size - sizeof(uint64_t));
    return !memcmp(known, value, size);
}

static uint32_t *make_room(struct buffer *buffer, size_t count)
{
    return (uint32_t *)(void *)buffer_reserve(buffer, count * sizeof(uint32_t));
}

/* A slot holds one more than an index, or 0. The table is at most half full. */
static ALWAYS_INLINE bool build(struct dictionary *dictionary, const char *value, size_t count,
                                size_t width)
{
    size_t most = MOST_BYTES / sizeof(uint32_t), distinct = 0;
    most = count < most ? count : most;
    unsigned bits = bits_for(most - 1) + 1;
    size_t mask = ((size_t)1 << bits) - 1;
    uint32_t *slots =
        memset(make_room(&dictionary->slots, mask + 1), 0, (mask + 1) * sizeof *slots);
    uint32_t *offsets = make_room(&dictionary->offsets, most);
    uint32_t *indexes = make_room(&dictionary->indexes, count);
    struct buffer *known = &dictionary->values;
    for (size_t i = 0, size; i < count; i++, value += size) {
        size = plain_size(value, width);
        if (size > MOST_BYTES || (i == TRIAL_VALUES && distinct > TRIAL_VALUES / 16 * 15))
            return false;
        size_t slot = hash_value(value, size) >> (64 - bits);
        for (size_t probes = 0;
             slots[slot] && !is_same(known->data + offsets[slots[slot] - 1], value, size, width);
             slot = (slot + 1) & mask)
            if (++probes == MOST_PROBES)
                return false;
        if (!slots[slot]) {
            if (known->length + size > MOST_BYTES)
                return false;
            offsets[distinct] = (uint32_t)known->length;
            buffer_add(known, value, size);
            slots[slot] = (uint32_t)++distinct;
        }
        indexes[i] = slots[slot] - 1;
    }
    dictionary->count = distinct;
    return true;
}

bool dictionary_build(struct dictionary *dictionary, const struct buffer *values, size_t count,
                      size_t width)
{
    dictionary->values.length = 0;
    bool is_built = count && (width == 4   ? build(dictionary, values->data, count, 4)
                              : width == 8 ? build(dictionary, values->data, count, 8)
                                           : build(dictionary, values->data, count, width));
    return is_built &&
           dictionary->values.length + count * bits_for(dictionary->count) / 8 < values->length;
}

void dictionary_free(struct dictionary *dictionary)
{
    buffer_free(&dictionary->values);
    buffer_free(&dictionary->indexes);
    buffer_free(&dictionary->slots);
    buffer_free(&dictionary->offsets);
}
