#include "tests/unit/unit.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "cdc/base/arena.h"
#include "cdc/base/cursor.h"
#include "cdc/base/error.h"
#include "cdc/base/escape.h"
#include "cdc/base/json.h"
#include "cdc/base/map.h"
#include "cdc/base/number.h"
#include "cdc/base/real.h"
#include "cdc/base/text.h"

TEST(integers_print_as_printf_does)
{
    char ours[32], theirs[32];
    for (int i = 0; i < 200000; i++) {
        uint64_t value = i < 60 ? powers_of_ten[i / 3] - 1 + i % 3 : random_bits() >> i % 64;
        *put_unsigned(ours, value) = '\0';
        snprintf(theirs, sizeof theirs, "%" PRIu64, value);
        assert_string_equal(ours, theirs);
        *put_signed(ours, (int64_t)value) = '\0';
        snprintf(theirs, sizeof theirs, "%" PRId64, (int64_t)value);
        assert_string_equal(ours, theirs);
    }
    *put_signed(ours, INT64_MIN) = '\0';
    assert_string_equal(ours, "-9223372036854775808");
    assert_string_equal(group_digits(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

TEST(only_whole_numbers_that_fit_are_parsed)
{
    static const char *const bad[] = {"", "-1", "1 ", "1.0", "18446744073709551616", NULL};
    uint64_t value;
    assert_true(parse_unsigned("18446744073709551615", &value) && value == UINT64_MAX);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse_unsigned(bad[i], &value));
}

static double read_back(const char *text, bool single)
{
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

/* It reads back, neither neighbour with a digit less does, and it is the nearest of its length. */
static void check_shortest(double value, bool single)
{
    if (!isfinite(value) || value == 0)
        return;
    struct decimal_form form = single ? shortest_float((float)value) : shortest_double(value);
    char text[64], other[64];
    *put_real(text, form) = '\0';
    assert_true(read_back(text, single) == value);
    for (uint64_t up = 0; up <= 1 && form.count > 1; up++) {
        snprintf(other, sizeof other, "%" PRIu64 "e%d", form.digits / 10 + up,
                 form.point - form.count + 1);
        assert_false(read_back(other, single) == fabs(value));
    }
    snprintf(other, sizeof other, "%.*e", form.count - 1, value);
    if (read_back(other, single) == value)
        assert_true(strtold(other, NULL) == strtold(text, NULL));
}

TEST(reals_are_the_shortest_that_read_back)
{
    const char *asked = getenv("TAILRACE_ROUNDS");
    for (long left = asked ? strtol(asked, NULL, 10) : 100000; left > 0; left--) {
        uint64_t bits = random_bits();
        double real;
        float single;
        memcpy(&real, &bits, sizeof real);
        memcpy(&single, &bits, sizeof single);
        check_shortest(real, false);
        check_shortest(single, true);
        check_shortest((double)(bits % 100000000) / 1000, false);
    }
    for (int exponent = -1074; exponent < 1024; exponent++) {
        check_shortest(ldexp(1, exponent), false);
        check_shortest(nextafter(ldexp(1, exponent), 0), false);
        check_shortest(ldexpf(1, exponent), true);
    }
}

TEST(reals_use_an_exponent_only_at_the_extremes)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0, "0"},       {-0.0, "-0.0"},     {7, "7"},           {-12.5, "-12.5"},
                 {1e15, "1e15"}, {1e-6, "0.000001"}, {1.5e-7, "1.5e-7"}, {5e-324, "5e-324"}};
    char text[REAL_MAX_CHARS];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        *put_real(text, shortest_double(cases[i].value)) = '\0';
        assert_string_equal(text, cases[i].text);
    }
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

TEST(the_map_agrees_with_an_array)
{
    static char slots[300];
    void *expected[COUNT_OF(slots)] = {0};
    struct map map = {0};
    for (int round = 0; round < 50000; round++) {
        size_t i = random_below(COUNT_OF(slots));
        struct grouped key = group_digits(i);
        assert_ptr_equal(map_get(&map, key.text), expected[i]);
        void *value = random_below(2) ? &slots[i] : NULL;
        assert_ptr_equal(value ? map_put(&map, key.text, value) : map_remove(&map, key.text),
                         expected[i]);
        expected[i] = value;
    }
    size_t present = 0;
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        present += expected[i] != NULL;
    assert_int_equal(map.count, present);
    map_free(&map, NULL);
}

TEST(arena_pieces_do_not_overlap)
{
    struct arena arena = {0};
    for (int round = 0; round < 5; round++, arena_reset(&arena)) {
        uint8_t *pieces[200];
        size_t sizes[COUNT_OF(pieces)];
        for (size_t i = 0; i < COUNT_OF(pieces); i++) {
            sizes[i] = 1 + random_below(i % 20 ? 3000 : 200000);
            pieces[i] = memset(arena_alloc(&arena, sizes[i]), (int)i, sizes[i]);
        }
        for (size_t i = 0; i < COUNT_OF(pieces); i++)
            assert_true(pieces[i][0] == i && pieces[i][sizes[i] - 1] == i);
    }
    arena_free(&arena);
}

TEST(a_short_read_fails_the_cursor_for_good)
{
    static const uint8_t bytes[16] = {0xfe, 0xff, 0xfc, 0x34, 0x12, 1, 2, 3};
    struct cursor in = cursor_over(bytes, 7);
    assert_int_equal(cursor_int(&in, 2), -2);
    assert_int_equal(cursor_packed(&in), 0x1234);
    assert_false(in.failed);
    assert_int_equal(cursor_uint(&in, 3), 0);
    assert_int_equal(cursor_uint(&in, 1), 0);
    assert_true(in.failed);
}

TEST(a_long_error_is_cut_between_characters)
{
    struct error err;
    error_set(&err, ERROR_SETUP, "cause");
    for (int i = 0; i < 300; i++)
        error_wrap(&err, "水渠");
    assert_int_equal(err.kind, ERROR_SETUP);
    assert_int_equal(utf8_valid_length(err.message), strlen(err.message));
}
