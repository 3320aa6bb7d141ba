#include "tests/unit/unit.h"

#include "cdc/dirty/budget.h"
#include "cdc/dirty/dirty.h"
#include "common/base/crypto.h"
#include "common/config/scalars.h"

TEST(a_sealed_text_opens_only_whole_and_under_its_own_key)
{
    struct buffer key = {0}, other = {0}, text = {0};
    buffer_add_text(&key, "one");
    buffer_add_text(&other, "another");
    for (int round = 0; round < 200; round++) {
        char *sealed = text_seal(&key, buffer_text(&text)), *opened = text_unseal(&key, sealed);
        assert_string_equal(opened, text.data);
        assert_null(text_unseal(&other, sealed));
        char *digit = sealed + strlen("sealed:") + random_below(strlen(sealed) - strlen("sealed:"));
        *digit = *digit == '0' ? '1' : '0';
        assert_null(text_unseal(&key, sealed));
        buffer_add_char(&text, (char)(1 + random_below(255)));
        free(sealed);
        free(opened);
    }
    buffer_free(&key);
    buffer_free(&other);
    buffer_free(&text);
}

TEST(a_window_agrees_with_counting_its_records_one_by_one)
{
    enum { RECORDS = 400 };
    for (int round = 0; round < 300; round++) {
        uint64_t percent = random_below(40), window = 1 + random_below(100);
        struct error_limit settings = {
            .common = {.record = NO_LIMIT, .share = (int64_t)percent * FRACTION_WHOLE / 100},
            .window = (int64_t)window};
        struct budget budget = {.settings = &settings, .limit = &settings.common};
        struct journal journal = {0};
        bool is_dirty[RECORDS + 1] = {0};
        while (budget.tailed < RECORDS) {
            journal_add(&journal, &budget.tailed, 1);
            uint64_t last = budget.tailed, dirty = 0;
            if ((is_dirty[last] = !random_below(5)))
                budget_add_ordinal(&budget, last, &journal);
            for (uint64_t back = 0; back < window && back < last; back++)
                dirty += is_dirty[last - back];
            assert_int_equal(budget_check_window(&budget, last, &journal, &(struct error){0}),
                             last < window || 100 * dirty <= percent * window);
            if (!random_below(10)) {
                journal_undo(&journal);
            } else if (!random_below(3)) {
                journal.count = 0;
                budget_compact(&budget);
            }
        }
        free(journal.postings);
        free(budget.ordinals);
    }
}

TEST(a_cause_keeps_names_and_drops_values)
{
    static const char *const cases[][2] = {
        {"Duplicate entry 'a' for b' for key 't.e' (MySQL error 1062)",
         "Duplicate entry ... for key 't.e' (MySQL error 1062)"},
        {"Incorrect string value: 'x' for column 'v1' at row 27 (MySQL error 1366)",
         "Incorrect string value: ... for column 'v1' at row ... (MySQL error 1366)"},
        {"invalid input syntax for type uuid: \"a\"b\" (PostgreSQL error 22P02)",
         "invalid input syntax for type uuid: ... (PostgreSQL error 22P02)"},
        {"the cast of the column v has failed on 'it's': it is no number",
         "the cast of the column v has failed on ...: it is no number"},
        {"Duplicate entry 'cut off", "Duplicate entry ..."}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer cause = {0};
        message_add_cause(cases[i][0], &cause);
        assert_string_equal(buffer_text(&cause), cases[i][1]);
        buffer_free(&cause);
    }
}
