#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/base/escape.h"
#include "common/base/json.h"
#include "common/base/text.h"

TEST(simd_and_portable_code_agree_with_each_other_and_with_bytes)
{
    for (int round = 0; round < 200000; round++) {
        uint8_t bytes[SIMD_BYTES], limit = (uint8_t)round, other = (uint8_t)random_bits();
        unsigned high = 0, at_most = 0, either = 0;
        for (unsigned i = 0; i < SIMD_BYTES; i++) {
            bytes[i] = (uint8_t)(random_below(2) ? random_bits() : limit - 1 + random_below(3));
            high |= (unsigned)(bytes[i] >= 0x80) << i;
            at_most |= (unsigned)(bytes[i] <= limit) << i;
            either |= (unsigned)(bytes[i] == limit || bytes[i] == other) << i;
        }
        simd_bytes fast = simd_load(bytes);
        assert_int_equal(simd_bits(fast), high);
        assert_int_equal(simd_bits(simd_at_most(fast, limit)), at_most);
        assert_int_equal(simd_bits(simd_or(simd_equal(fast, limit), simd_equal(fast, other))),
                         either);
        struct portable_simd plain = portable_load(bytes);
        assert_int_equal(portable_bits(plain), high);
        assert_int_equal(portable_bits(portable_at_most(plain, limit)), at_most);
        assert_int_equal(
            portable_bits(portable_or(portable_equal(plain, limit), portable_equal(plain, other))),
            either);
        char stored[SIMD_BYTES], expected[SIMD_BYTES] = {0};
        size_t length = (size_t)round % (SIMD_BYTES + 1);
        simd_store(stored, simd_load_within(bytes, length));
        assert_memory_equal(stored, memcpy(expected, bytes, length), SIMD_BYTES);
        portable_store(stored, plain);
        assert_memory_equal(stored, bytes, SIMD_BYTES);
    }
}

/* Characters at the edges of each length of UTF-8, and those that JSON escapes. */
static void add_awkward_text(struct buffer *text, size_t characters)
{
    static const uint32_t edges[] = {1,      '\n',   0x1F,    ' ',     '"',      '"',     '\\',
                                     0x7F,   0x80,   0x7FF,   0x800,   0xFFF,    0xD7FF,  0xD800,
                                     0xDFFF, 0xFFFF, 0x10000, 0x3FFFF, 0x100000, 0x10FFFF};
    for (uint64_t rarity = 1 + random_below(20); characters--;)
        add_utf8(text, random_below(rarity) ? 'a' : edges[random_below(COUNT_OF(edges))]);
}

/* Of exactly that size, so that a read past the end is noticed. */
static uint8_t *tight_copy(const struct buffer *text)
{
    return memcpy(memory_resize(NULL, text->length, 1), text->data, text->length);
}

TEST(utf8_is_judged_alike_by_vectors_and_by_characters)
{
    static const uint8_t damage[] = {'a',  0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1,
                                     0xC2, 0xDF, 0xE0, 0xEF, 0xF0, 0xF4, 0xF5, 0xFF};
    struct buffer text = {0};
    int valid = 0, rounds = 300000;
    for (int round = 0; round < rounds; round++) {
        text.length = 0;
        add_awkward_text(&text, 1 + random_below(40));
        for (uint64_t faults = random_below(3); faults; faults--)
            text.data[random_below(text.length)] = (char)damage[random_below(sizeof damage)];
        text.length -= !random_below(4);
        size_t ascii = 0;
        while (ascii < text.length && (uint8_t)text.data[ascii] < 0x80)
            ascii++;
        bool expected = utf8_valid_length(buffer_text(&text)) == text.length;
        uint8_t *bytes = tight_copy(&text);
        assert_int_equal(is_utf8_text(bytes, text.length), expected);
        assert_int_equal(is_ascii(bytes, text.length), ascii == text.length);
        valid += expected;
        free(bytes);
    }
    assert_in_range(valid, rounds / 5, rounds * 4 / 5);
    buffer_free(&text);
}

TEST(a_text_is_escaped_as_its_characters_are_one_by_one)
{
    struct buffer text = {0}, whole = {0}, pieces = {0};
    for (int round = 0; round < 30000; round++) {
        text.length = whole.length = pieces.length = 0;
        add_awkward_text(&text, round % 1000 ? random_below(100) : 40000);
        for (const char *c = buffer_text(&text); *c; c += utf8_char_length(c))
            add_json_escaped(&pieces, c, utf8_char_length(c));
        uint8_t *bytes = tight_copy(&text);
        add_json_escaped(&whole, bytes, text.length);
        assert_string_equal(buffer_text(&whole), buffer_text(&pieces));
        free(bytes);
    }
    buffer_free(&text);
    buffer_free(&whole);
    buffer_free(&pieces);
}

TEST(escaped_strings_parse_back)
{
    struct buffer json = {0};
    for (int round = 0; round < 5000; round++) {
        char text[80] = {0};
        for (size_t i = random_below(sizeof text); i--;)
            text[i] = (char)(random_below(6) ? 'a' + i % 26 : 1 + random_below(255));
        for (char *lead; (lead = strchr(text, UTF8_SURROGATE_LEAD));) /* cJSON refuses these */
            *lead = 'x';
        json.length = 0;
        add_json_string(&json, text);
        for (size_t i = 0; i < json.length; i++)
            assert_true((uint8_t)json.data[i] >= 0x20);
        cJSON *parsed = cJSON_ParseWithOpts(buffer_text(&json), NULL, true);
        assert_string_equal(cJSON_GetStringValue(parsed), text);
        cJSON_Delete(parsed);
    }
    buffer_free(&json);
}

TEST(only_surrogates_among_wide_characters_are_escaped)
{
    struct buffer json = {0};
    add_json_string(&json, "\xED\x9F\xBF\xED\xA0\x80\xED\xBF\xBF\xEE\x80\x80");
    assert_string_equal(buffer_text(&json), "\"\xED\x9F\xBF\\ud800\\udfff\xEE\x80\x80\"");
    buffer_free(&json);
}

TEST(base64_pads_each_length)
{
    static const char *const expected[] = {"", "/w==", "/wA=", "/wD7", "/wD7YQ=="};
    for (size_t length = 0; length < COUNT_OF(expected); length++) {
        struct buffer out = {0};
        add_base64(&out,
                   "\xff\0\xfb"
                   "a",
                   length);
        assert_string_equal(buffer_text(&out), expected[length]);
        buffer_free(&out);
    }
}
