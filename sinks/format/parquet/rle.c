/* rle.c: the hybrid of run lengths and bit packing, for levels and a dictionary's indexes. */
#include "sinks/format/parquet/encodings.h"
#include "sinks/format/parquet/thrift.h"

enum { GROUP = 8 };

/* Zeros fill the last group, which must then be the end of the data. */
static void add_packed(struct buffer *out, const uint32_t *numbers, size_t count, unsigned bits)
{
    size_t groups = (count + GROUP - 1) / GROUP;
    if (!groups)
        return;
    add_varint(out, groups << 1 | 1);
    char *next = buffer_reserve(out, groups * bits + sizeof(uint64_t)), *end = next + groups * bits;
    uint64_t word = 0;
    unsigned used = 0;
    for (size_t i = 0; i < count; i++) {
        word |= (uint64_t)numbers[i] << used;
        used += bits;
        word_store(next, word);
        next += used / 8;
        word >>= used & ~7U;
        used %= 8;
    }
    next += used > 0;
    memset(next, 0, (size_t)(end - next));
    buffer_advance(out, end);
}

/* Runs are looked for only where a group would begin, since packed numbers come in whole groups.
 * A short run would cost more in headers than it saves. */
void rle_add(struct buffer *out, const uint32_t *numbers, size_t count, unsigned bits)
{
    size_t packed_from = 0, least_run = bits < 4 ? 3 * GROUP : GROUP;
    for (size_t at = 0; at < count;) {
        size_t end = at + 1;
        while (end < count && numbers[end] == numbers[at])
            end++;
        if (end - at < least_run) {
            at += GROUP;
            continue;
        }
        add_packed(out, numbers + packed_from, at - packed_from, bits);
        add_varint(out, (end - at) << 1);
        word_store(buffer_reserve(out, sizeof(uint64_t)), numbers[at]);
        out->length += (bits + 7) / 8;
        packed_from = at = end;
    }
    add_packed(out, numbers + packed_from, count - packed_from, bits);
}
