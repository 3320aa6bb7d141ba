/* simd.h: tests sixteen bytes at once.
 *
 * A test sets the top bit of each lane where it holds, and simd_bits gathers those. SSE2, which
 * every x86-64 has, does that in an instruction. The portable form does it with arithmetic. */
#pragma once

#include "common/base/word.h"

enum { SIMD_BYTES = 16 };

struct portable_simd {
    uint64_t low, high;
};

static inline struct portable_simd portable_of(uint64_t low, uint64_t high)
{
    return (struct portable_simd){low, high};
}

static inline struct portable_simd portable_load(const uint8_t *bytes)
{
    return portable_of(word_load(bytes), word_load(bytes + 8));
}

static inline void portable_store(char *bytes, struct portable_simd each)
{
    word_store(bytes, each.low);
    word_store(bytes + 8, each.high);
}

/* Compares the low seven bits by a subtraction that cannot borrow from the next byte. */
static inline uint64_t word_at_most(uint64_t word, uint8_t limit)
{
    uint64_t low_fits = EACH_BYTE(limit | 0x80) - (word & EACH_BYTE(0x7F));
    return limit & 0x80 ? ~word | low_fits : ~word & low_fits;
}

static inline struct portable_simd portable_at_most(struct portable_simd each, uint8_t limit)
{
    return portable_of(word_at_most(each.low, limit), word_at_most(each.high, limit));
}

static inline struct portable_simd portable_equal(struct portable_simd each, uint8_t byte)
{
    uint64_t all = EACH_BYTE(byte);
    return portable_at_most(portable_of(each.low ^ all, each.high ^ all), 0);
}

static inline struct portable_simd portable_or(struct portable_simd a, struct portable_simd b)
{
    return portable_of(a.low | b.low, a.high | b.high);
}

/* The product has each byte's top bit in its own top byte. */
static inline unsigned word_bits(uint64_t word)
{
    return (unsigned)((word & EACH_BYTE(0x80)) * UINT64_C(0x0002040810204081) >> 56);
}

static inline unsigned portable_bits(struct portable_simd each)
{
    return word_bits(each.low) | word_bits(each.high) << 8;
}

#if defined __SSE2__ && !defined PORTABLE_SIMD

#include <emmintrin.h>

typedef __m128i simd_bytes;

// NOLINTBEGIN(portability-simd-intrinsics): the other branch is the portable one
#define simd_or _mm_or_si128

static inline simd_bytes simd_of(uint64_t low, uint64_t high)
{
    return _mm_set_epi64x((long long)high, (long long)low);
}

static inline simd_bytes simd_load(const uint8_t *bytes)
{
    return _mm_loadu_si128((const void *)bytes);
}

static inline void simd_store(char *bytes, simd_bytes each)
{
    _mm_storeu_si128((void *)bytes, each);
}

static inline simd_bytes simd_at_most(simd_bytes each, uint8_t limit)
{
    return _mm_cmpeq_epi8(_mm_min_epu8(each, _mm_set1_epi8((char)limit)), each);
}

static inline simd_bytes simd_equal(simd_bytes each, uint8_t byte)
{
    return _mm_cmpeq_epi8(each, _mm_set1_epi8((char)byte));
}

static inline unsigned simd_bits(simd_bytes each)
{
    return (unsigned)_mm_movemask_epi8(each);
}
// NOLINTEND(portability-simd-intrinsics)

#else

typedef struct portable_simd simd_bytes;
#define simd_of portable_of
#define simd_load portable_load
#define simd_store portable_store
#define simd_at_most portable_at_most
#define simd_equal portable_equal
#define simd_or portable_or
#define simd_bits portable_bits

#endif

/* Reads no further than `length`, and fills any other lanes with zeros. */
static ALWAYS_INLINE simd_bytes simd_load_within(const uint8_t *bytes, size_t length)
{
    if (length >= SIMD_BYTES)
        return simd_load(bytes);
    if (length > 8)
        return simd_of(word_load(bytes),
                       word_load(bytes + length - 8) >> 8 * (SIMD_BYTES - length));
    return simd_of(word_load_part(bytes, length), 0);
}
