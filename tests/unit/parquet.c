/* parquet.c: Parquet's encodings and statistics, and the spool. Other programs read whole files in
 * the integration tests. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "common/base/cursor.h"
#include "sinks/file/spool.h"
#include "sinks/format/parquet/chunk.h"
#include "sinks/format/parquet/thrift.h"
#include "tests/unit/fixtures.h"

static uint64_t take_varint(struct cursor *in)
{
    uint64_t value = 0, byte;
    for (unsigned shift = 0;
         (byte = cursor_uint(in, 1)), value |= (byte & 0x7F) << shift, byte & 0x80;)
        shift += 7;
    return value;
}

static uint64_t bits_at(const uint8_t *bytes, size_t index, unsigned bits)
{
    uint64_t value = 0;
    for (unsigned bit = 0; bit < bits; bit++)
        value |= (uint64_t)bit_is_set(bytes, index * bits + bit) << bit;
    return value;
}

static void check_rle(const uint32_t *numbers, size_t count, unsigned bits)
{
    struct buffer out = {0};
    rle_add(&out, numbers, count, bits);
    struct cursor in = cursor_over(buffer_text(&out), out.length);
    for (size_t at = 0; at < count;) {
        uint64_t header = take_varint(&in), length = header >> 1;
        bool is_packed = header & 1;
        const uint8_t *bytes = cursor_bytes(&in, is_packed ? length * bits : (bits + 7) / 8);
        assert_true(length && !in.failed && (is_packed || at + length <= count));
        for (size_t i = 0; i < (is_packed ? 8 * length : length) && at < count; i++)
            assert_int_equal(bits_at(bytes, is_packed ? i : 0, bits), numbers[at++]);
    }
    assert_int_equal(in.left, 0);
    buffer_free(&out);
}

TEST(runs_and_packed_numbers_read_back_at_every_width)
{
    uint32_t numbers[200] = {0};
    for (unsigned round = 0; round < 2000; round++) {
        unsigned bits = 1 + round % 32;
        size_t count = random_below(COUNT_OF(numbers)), run = 1 + random_below(40);
        for (size_t i = 0; i < count; i++)
            numbers[i] =
                i && random_below(run) ? numbers[i - 1] : (uint32_t)(random_bits() >> (64 - bits));
        check_rle(numbers, count, bits);
    }
}

TEST(thrift_has_steps_between_fields_and_long_lists)
{
    struct buffer out = {0};
    struct thrift thrift = {.out = &out};
    thrift_i32(&thrift, 1, -65);
    thrift_begin(&thrift, 4);
    thrift_bool(&thrift, 2, false);
    thrift_end(&thrift);
    thrift_list(&thrift, 5, THRIFT_STRUCT, 15);
    assert_string_equal(buffer_text(&out), "\x15\x81\x01\x3C\x22");
    assert_memory_equal(out.data + 6, "\x19\xFC\x0F", 3);
    buffer_free(&out);
}

static void add_string_value(struct buffer *values, const char *text)
{
    buffer_add(values, &(uint32_t){htole32((uint32_t)strlen(text))}, sizeof(uint32_t));
    buffer_add_text(values, text);
}

TEST(a_dictionary_is_built_only_where_it_pays)
{
    enum { COUNT = 40000 };
    struct dictionary dictionary = {0};
    struct buffer few = {0}, unique = {0};
    for (uint64_t i = 0; i < COUNT; i++) {
        add_string_value(&few, &"some text that has thirty-five bytes"[i % 36 * 7 % 36]);
        buffer_add(&unique, &i, sizeof i);
    }
    assert_false(dictionary_build(&dictionary, &unique, COUNT, sizeof(uint64_t)));
    assert_true(dictionary.values.length < unique.length / 2);
    assert_true(dictionary_build(&dictionary, &few, COUNT, 0));
    assert_int_equal(dictionary.count, 36);
    assert_memory_equal(dictionary.values.data, few.data, dictionary.values.length);
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(((uint32_t *)(void *)dictionary.indexes.data)[i], i % 36);
    dictionary_free(&dictionary);
    buffer_free(&few);
    buffer_free(&unique);
}

static struct bounds bounds_for(const char *type, void *values, size_t length)
{
    char *definition = string_printf("c %s", type);
    struct parquet_field field = parquet_field_of(fixture_table("t", definition)->columns);
    free(definition);
    return bounds_of(&field, &(struct buffer){values, length, length});
}

static void check_reals(double *values, size_t count, double least, double most)
{
    struct bounds bounds = bounds_for("DOUBLE", values, count * sizeof *values);
    assert_true(bounds.exist);
    assert_memory_equal(bounds.min.bytes, &least, sizeof least);
    assert_memory_equal(bounds.max.bytes, &most, sizeof most);
}

TEST(bounds_of_reals_cover_both_zeros_and_leave_out_nans)
{
    check_reals((double[]){0.0, 2}, 2, -0.0, 2);
    check_reals((double[]){-3, -0.0, -1}, 3, -3, 0.0);
    check_reals((double[]){NAN, 1, -NAN}, 3, 1, 1);
    assert_false(bounds_for("FLOAT", (float[]){NAN}, sizeof(float)).exist);
}

static void check_cut(const char *type, const char *unit, const char *end_of_max)
{
    struct buffer text = {0}, values = {0};
    for (buffer_add_text(&text, *end_of_max ? "a" : ""); text.length < 100;)
        buffer_add_text(&text, unit);
    add_string_value(&values, buffer_text(&text));
    struct bounds bounds = bounds_for(type, values.data, values.length);
    assert_int_equal(bounds.exist, *end_of_max != 0);
    assert_false(bounds.min.is_exact || bounds.max.is_exact);
    assert_int_equal((bounds.min.length - (*end_of_max != 0)) % strlen(unit), 0);
    assert_memory_equal(bounds.max.bytes + bounds.max.length - strlen(end_of_max), end_of_max,
                        strlen(end_of_max));
    buffer_free(&text);
    buffer_free(&values);
}

TEST(bounds_of_long_strings_are_cut_between_characters_and_rounded_up)
{
    check_cut("TEXT", "x", "xy");
    check_cut("TEXT", "é", "éê");
    check_cut("TEXT", "\xF4\x8F\xBF\xBF", "b");
    check_cut("BLOB", "\xFF", "b");
    check_cut("BLOB", "\xFF", "");
}

static struct row_group *group_for(struct table *table)
{
    char *ids = NULL;
    parquet_assign_ids(&ids, table, false);
    struct row_group *group = row_group_new(parquet_heading(table, false), ids, &(struct error){0});
    free(ids);
    assert_non_null(group);
    return group;
}

TEST(a_row_that_does_not_fit_leaves_nothing_in_its_group)
{
    struct table *table = fixture_table("t", "a INT, s TEXT, d DECIMAL(4,2)");
    struct row_group *group = group_for(table);
    struct value *values = fixture_row(fixture_batch(NULL, NULL), table, "NULL,x,-1.5");
    struct parquet_row row = {.table = table, .values = values};
    struct error err;
    assert_true(row_group_add(group, &row, &err));
    for (const char *const *text = (const char *[]){"100.00", "1.234", NULL}; *text; text++) {
        values[2] =
            (struct value){.bytes = (const uint8_t *)*text, .length = (uint32_t)strlen(*text)};
        assert_false(row_group_add(group, &row, &err));
        assert_contains(err.message, "column d has more digits");
    }
    assert_int_equal(group->rows, 1);
    assert_int_equal(row_group_nulls(group, 0)->length, 4);
    assert_int_equal(row_group_values(group, 1)->length, 5);
    assert_int_equal((int32_t)half_word_load(row_group_values(group, 2)->data), -150);
    row_group_free(group);
}

TEST(a_saved_schema_that_is_damaged_is_refused)
{
    struct error err;
    const char *heading = parquet_heading(fixture_table("t", "a INT"), true);
    assert_null(row_group_new(heading, "{\"ids\": {\"a\": 1}}", &err));
    assert_null(row_group_new("{\"fields\": [{\"name\": \"a\"}]}", "{\"ids\": {\"a\": 1}}", &err));
    assert_null(row_group_new(NULL, NULL, &err));
    assert_contains(err.message, "is damaged");
}

TEST(a_spool_is_cut_back_to_its_checkpoint_and_notices_damage)
{
    static char filler[2000];
    char *path = fixture_keep(string_printf("%s/spool", fixture_directory()), free);
    struct spool spool = {0};
    struct buffer read[2] = {0};
    struct error err;
    assert_true(spool_append(&spool, path, (struct spool_piece[]){{"m", 1}, {"ab", 2}}, 2, &err));
    assert_true(spool_append(&spool, path,
                             (struct spool_piece[]){{filler, sizeof filler}, {"c", 1}, {"x", 1}}, 3,
                             &err));
    struct spool saved = spool;
    assert_true(spool_append(&spool, path, (struct spool_piece[]){{0}, {"lost", 4}}, 2, &err));
    assert_true(spool_cut(&saved, path, &err) && spool_read(&saved, path, 0, 1, read, 2, &err));
    assert_string_equal(buffer_text(&read[0]), "abc");
    assert_string_equal(buffer_text(&read[1]), "x");
    assert_false(spool_cut(&spool, path, &err));

    int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, "A", 1, 25), 1);
    close(fd);
    assert_false(spool_read(&saved, path, 0, 1, read, 2, &err));
    assert_contains(err.message, "changed");
    buffer_free(&read[0]);
    buffer_free(&read[1]);
}
