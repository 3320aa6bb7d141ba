#include "tests/unit/unit.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/clickhouse/step.h"
#include "sinks/clickhouse/wide_integer.h"
#include "sinks/clickhouse/zone.h"
#include "tests/unit/fixtures.h"

static struct ch_type type_of(const char *name)
{
    struct ch_type type = ch_type_parse(name);
    fixture_keep(type.base, free);
    return type;
}

TEST(clickhouse_types_widen_to_one_that_holds_both)
{
    static const char *const cases[][3] = {
        {"Int32", "UInt32", "Int64"},
        {"Int64", "UInt64", "Decimal(20, 0)"},
        {"UInt8", "Nullable(Int16)", "Nullable(Int16)"},
        {"Decimal(5, 2)", "Decimal(5, 3)", "Decimal(6, 3)"},
        {"Decimal(9, 0)", "Int32", "Int32"},
        {"Decimal(65, 0)", "Decimal(65, 30)", "String"},
        {"Int32", "Float64", "Float64"},
        {"Int64", "Float64", "String"},
        {"Date32", "DateTime64(0, 'UTC')", "DateTime64(0, 'UTC')"},
        {"Date", "DateTime", "String"},
        {"Time64(3)", "LowCardinality(Nullable(String))", "LowCardinality(Nullable(String))"},
        {"Array(Float32)", "Nullable(Int8)", "Nullable(String)"}};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        struct ch_type a = type_of(cases[i / 2][i % 2]), b = type_of(cases[i / 2][1 - i % 2]),
                       common = ch_type_common(&a, &b);
        assert_string_equal(fixture_keep(ch_type_name(&common), free), cases[i / 2][2]);
        assert_true(ch_type_holds(&common, &a) && ch_type_holds(&common, &b));
        ch_type_free(&common);
    }
}

/* Gives the text that the type reads back as, or NULL if it does not hold the number. */
static const char *read_back(const char *type_name, const char *text)
{
    struct ch_type type = type_of(type_name);
    struct buffer bytes = {0}, printed = {0};
    bool fits = wide_integer_add(&bytes, &type, text, strlen(text));
    if (fits)
        wide_integer_print(&printed, &type, bytes.data);
    buffer_free(&bytes);
    return fits ? fixture_keep(buffer_take(&printed), free) : NULL;
}

TEST(clickhouse_numbers_are_exact_or_refused)
{
    for (int round = 0; round < 500; round++) {
        unsigned digits = 1 + (unsigned)random_below(76),
                 scale = (unsigned)random_below(digits + 1);
        struct buffer text = {0};
        buffer_add_text(&text, random_below(2) ? "-" : "");
        buffer_add_text(&text, scale == digits ? "0" : "");
        for (unsigned i = 0; i < digits; i++)
            buffer_printf(&text, "%s%" PRIu64, i == digits - scale ? "." : "", 1 + random_below(9));
        char *type = fixture_keep(string_printf("Decimal(%u, %u)", digits, scale), free);
        assert_string_equal(read_back(type, buffer_text(&text)), text.data);
        buffer_add_char(&text, '1');
        assert_null(read_back(type, buffer_text(&text)));
        buffer_free(&text);
    }
    assert_string_equal(read_back("Int8", "-128"), "-128");
    assert_null(read_back("Int8", "128"));
    assert_null(read_back("Int8", "-129"));
    assert_null(read_back("UInt256", "-1"));
    assert_null(read_back("UInt256", "2e77"));
    assert_null(read_back("Bool", "2"));
    assert_string_equal(read_back("Decimal(3, 2)", "0"), "0.00");
}

TEST(clickhouse_names_stay_data)
{
    assert_string_equal(fixture_keep(ch_sql("%N = %T", "a`\\ b", "it's\n\xFF"), free),
                        "`a\\`\\\\ b` = 'it\\'s\\x0A\\xFF'");
    assert_string_equal(fixture_keep(ch_rename_in("(a(a), 'a', `a`, aa)", "a", "b"), free),
                        "(a(`b`), 'a', `b`, aa)");
    struct strings names = {0};
    ch_split_names("(`a, \\`b`, f(x, ')'), c DESC, d + 1, 'e', g)", &names);
    assert_string_equal(fixture_keep(strings_join(&names, "|"), free), "a, `b||c|||g");
    strings_free(&names);
}

TEST(clickhouse_zones_skip_and_repeat_local_times)
{
    struct ch_zone zone = {(struct zone_period[]){{0, 10}, {100, 20}, {200, 10}}, 3};
    static const int64_t cases[][2] = {{9, -1},   {10, 0},    {109, 99},  {110, -1},
                                       {119, -1}, {120, 100}, {215, 195}, {220, 210}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t seconds = cases[i][0];
        assert_int_equal(ch_zone_to_utc(&zone, &seconds) ? seconds : -1, cases[i][1]);
    }
}

TEST(clickhouse_steps_are_read_back_whole_or_not_at_all)
{
    struct buffer stored = {0};
    struct ch_step step = {"INSERT", "SELECT 1", {"\0rows", 5, 0}, true};
    ch_step_add_heading(&stored, &step);
    buffer_add(&stored, step.body.data, step.body.length);
    for (size_t length = 1; length <= stored.length; length++) {
        struct ch_steps steps = {0};
        assert_int_equal(ch_steps_parse(&steps, stored.data, length), length == stored.length);
        assert_true(!steps.count || (text_equal(steps.items->only_if, "SELECT 1") &&
                                     steps.items->is_long && steps.items->body.length == 5));
        ch_steps_free(&steps);
    }
    buffer_free(&stored);
}
