#include "tests/unit/unit.h"

#include "cdc/freeze/chunk.h"
#include "cdc/guard/window.h"

TEST(a_window_spans_its_window_and_at_most_a_sixtieth_more)
{
    enum { EVENTS = 300 };
    for (int round = 0; round < 200; round++) {
        int64_t window_ms = 1000 * (1 + (int64_t)random_below(200)), times[EVENTS],
                now = 1700000000000;
        struct sliding_window window = {0};
        struct journal journal = {0};
        for (size_t count = 0; count < EVENTS;) {
            int64_t next = now + (int64_t)random_below((uint64_t)window_ms * 3 >> random_below(9));
            window_advance(&window, window_ms / 1000, times[count] = next, &journal);
            window_add(&window, (struct measurement){UINT64_MAX, 1}, &journal);
            uint64_t least = 0, most = 0;
            for (size_t i = 0; i <= count; i++) {
                least += next - times[i] <= window_ms;
                most += (next - times[i]) * WINDOW_STEPS < window_ms * (WINDOW_STEPS + 1);
            }
            assert_in_range(window.sum.among, least, most);
            assert_int_equal(window.sum.amount + window.sum.among, 0);
            if (!random_below(5)) {
                journal_undo(&journal);
                continue;
            }
            cJSON *json = window_to_json(&window);
            window_from_json(&window, json);
            cJSON_Delete(json);
            journal.count = 0;
            now = times[count++];
        }
        free(journal.postings);
    }
}

static struct table *make_table(void)
{
    static const char *const types[] = {"bigint", "blob", "datetime", "double", "float"};
    struct table *table = table_new("db", "t");
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct column *column = APPEND(table->columns, table->column_count);
        column->name = string_copy(types[i]);
        column_set_type(column, types[i]);
    }
    table_finish(table);
    return table;
}

static const struct value *make_row(const struct table *table, struct batch *batch)
{
    static const uint8_t bytes[70000] = {1, 2, 3};
    struct value *row = batch_new_row(batch, table);
    row[0] = (struct value){.natural = random_bits() >> random_below(64)};
    row[1] = (struct value){.bytes = bytes,
                            .length = (uint32_t)random_below(sizeof bytes) >> random_below(17)};
    row[2] = (struct value){.civil = {9999, 12, 31, 23, 59, (uint8_t)random_below(60)},
                            .micros = (uint32_t)random_below(1000000)};
    row[3] = (struct value){.real = -0.0};
    row[4] = (struct value){.single = (float)random_bits()};
    row[random_below(table->column_count)].state =
        (enum value_state)random_below(VALUE_UNSOUND + 1);
    return row;
}

static void assert_same_row(const struct table *table, const struct value *a, const struct value *b)
{
    assert_int_equal(!a, !b);
    for (size_t i = 0; a && b && i < table->column_count; i++)
        assert_true(value_equal(table->columns[i].form, &a[i], &b[i]));
}

TEST(a_chunk_reads_back_whole_and_never_past_its_end)
{
    struct held_definition definition = {make_table(), (bool[]){false, true, false, false, true},
                                         1};
    struct batch *written = batch_new(), *read = batch_new();
    for (int round = 0; round < 300; round++) {
        struct origin origin = {.file = "binlog.000001", .offset = random_bits()};
        struct buffer plain = {0}, secret = {0};
        batch_reset(written);
        batch_reset(read);
        for (uint32_t row = 0; row < 3; row++)
            batch_add(written, (struct change){definition.table, &origin,
                                               make_row(definition.table, written),
                                               row ? make_row(definition.table, written) : NULL,
                                               row, .op = row ? OP_UPDATE : OP_DELETE});
        chunk_write(&definition, written->changes, written->count, &plain, &secret);
        struct cursor apart = cursor_over(secret.data, secret.length);
        assert_true(
            chunk_read(&definition, NULL, cursor_over(plain.data, plain.length), &apart, read));
        assert_int_equal(read->count, written->count);
        for (size_t i = 0; i < read->count; i++) {
            assert_same_row(definition.table, read->changes[i].before, written->changes[i].before);
            assert_same_row(definition.table, read->changes[i].after, written->changes[i].after);
            assert_int_equal(read->changes[i].origin->offset, origin.offset);
        }
        batch_reset(read);
        chunk_read(&definition, NULL, cursor_over(plain.data, random_below(plain.length)), NULL,
                   read);
        assert_true(read->count < written->count);
        buffer_free(&plain);
        buffer_free(&secret);
    }
    batch_free(written);
    batch_free(read);
    table_release(definition.table);
}
