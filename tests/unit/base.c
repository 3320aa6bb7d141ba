#include "tests/unit/unit.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/base/arena.h"
#include "common/base/cursor.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/map.h"
#include "common/base/number.h"
#include "common/base/real.h"
#include "common/base/text.h"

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

static void check_reads_back(double value, bool single)
{
    char text[REAL_MAX_CHARS + 1];
    if (!isfinite(value))
        return;
    *put_real(text, single ? shortest_float((float)value) : shortest_double(value)) = '\0';
    if (read_back(text, single) != value)
        fail_msg("%a is printed as %s", value, text);
}

TEST(millions_of_reals_read_back)
{
    for (uint64_t i = 0; i < 2000000; i++) {
        uint64_t bits = random_bits();
        double real;
        float single;
        memcpy(&real, &bits, sizeof real);
        memcpy(&single, &bits, sizeof single);
        check_reads_back(single, true);
        /* Random bits seldom give the sizes that are printed without an exponent. */
        check_reads_back(i % 2 ? real : ldexp((double)(bits >> 11), (int)(bits % 80) - 80), false);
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

TEST(a_cursor_reads_every_width_at_every_distance_from_the_end)
{
    for (int round = 0; round < 20000; round++) {
        size_t width = random_below(9), length = width + random_below(10);
        uint8_t *bytes = memory_resize(NULL, length, 1); /* so that a read past it is noticed */
        uint64_t little = 0, big = 0;
        for (size_t i = 0; i < length; i++)
            bytes[i] = (uint8_t)random_bits();
        for (size_t i = 0; i < width; i++) {
            little = little << 8 | bytes[width - 1 - i];
            big = big << 8 | bytes[i];
        }
        struct cursor in = cursor_over(bytes, length), same = in, again = in;
        assert_true(cursor_uint(&in, width) == little && cursor_big_endian(&same, width) == big);
        assert_true(!in.failed && in.left == length - width && in.next == bytes + width);
        uint64_t sign = width ? UINT64_C(1) << (8 * width - 1) : 0;
        assert_true(!width || (uint64_t)cursor_int(&again, width) == (little ^ sign) - sign);
        free(bytes);
    }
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

TEST(a_list_of_strings_can_grow_in_both_ways)
{
    struct strings list = {0};
    for (int i = 0; i < 3; i++)
        strings_add(&list, "ab", 1);
    for (int i = 0; i < 4; i++)
        strings_printf(&list, "%d", i);
    char *joined = strings_join(&list, "");
    assert_string_equal(joined, "aaa0123");
    free(joined);
    strings_free(&list);
}
