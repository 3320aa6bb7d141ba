/* regex.c: regular expressions give the right answer or none, on texts of any size. */
#include "tests/unit/unit.h"

#include "common/base/buffer.h"
#include "common/base/regex.h"
#include "common/base/regex_syntax.h"

enum answer { NO, YES, GAVE_UP };

static enum answer answer_of(const char *pattern, const char *text, size_t length)
{
    struct error err;
    struct regex *regex = regex_new(pattern, false, &err);
    bool matches;
    assert_non_null(regex);
    bool ok = regex_test(regex, text, length, &matches, &err);
    regex_free(regex);
    return !ok ? GAVE_UP : matches ? YES : NO;
}

static void add_filler(struct buffer *text, const char *filler, size_t bytes)
{
    for (size_t end = text->length + bytes; text->length < end;)
        buffer_add_text(text, filler);
}

TEST(ordinary_patterns_are_decided_on_large_texts)
{
    static const char *const cases[][3] = {
        {".*o.*secret.*", "lorem foo ", "secret"},
        {".+o.+secret.+", "lorem foo ", "secret"},
        {".{2,}?o[^#]{3,}secret.*", "lorem föö ", "secret"},
        {"(.|\\n)*secret(.|\\n)*", "a line\n", "secret"},
        {"(?s).*\\w+@\\p{L}+\\.com.*", "abcdef", "@b.com"},
        {"(?i)(\\w+\\s?)*SECRET(\\w|\\s)*", "some words ", "secret"},
        {"(?=.*o.*\\bsecret\\b)(?:(?!public).)*", "lorem foo ", " secret "},
        {".*(['\"])secret\\1.*", "lorem foo ", "'secret'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer text = {0};
        add_filler(&text, cases[i][1], 100);
        size_t start = text.length;
        buffer_add_text(&text, cases[i][2]);
        add_filler(&text, cases[i][1], 200000);
        enum answer with = answer_of(cases[i][0], text.data, text.length);
        memset(text.data + start, 'x', strlen(cases[i][2]));
        if (with != YES || answer_of(cases[i][0], text.data, text.length) != NO)
            fail_msg("%s", cases[i][0]);
        buffer_free(&text);
    }
}

TEST(a_pattern_that_gives_up_is_no_mismatch)
{
    struct buffer text = {0};
    add_filler(&text, "a", 400000);
    assert_int_equal(answer_of("(.|\\n)*(a)\\2", text.data, text.length), GAVE_UP);
    assert_int_equal(answer_of(".*\\w++[@#].*", text.data, text.length), GAVE_UP);
    buffer_free(&text);
}

TEST(a_surrogate_or_a_stray_byte_hides_no_match)
{
    static const char text[] = "\xED\xA0\x80\0\xFF secret";
    assert_int_equal(answer_of("... secret", text, sizeof text - 1), YES);
    assert_int_equal(answer_of(".*public", text, sizeof text - 1), NO);
}

TEST(patterns_for_names_are_decided_or_refused)
{
    static const char name[] = "shop.aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa_secret";
    struct error err;
    assert_true(regex_names("shop\\.(a+)+[bc]|.*_SECRET", name));
    assert_false(regex_names("shop\\.(a+)+[bc]", name));
    assert_null(regex_replace("shop\\.(a+)+[bc]", name, "$1"));
    assert_true(regex_check("(\\w+)\\.\\1_\\d++", &err));
    assert_false(regex_check("shop\\.(a+)+\\1b", &err));
    assert_contains(err.message, "could take too long on a name");

    struct buffer replacement = {0};
    add_filler(&replacement, "$1", 200);
    char *replaced = regex_replace("(.*)", name, buffer_text(&replacement));
    assert_int_equal(strlen(replaced), 100 * strlen(name));
    free(replaced);
    buffer_free(&replacement);
}

#define PICK(list) (list)[random_below(COUNT_OF(list))]

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
static void add_random_pattern(struct buffer *out, int depth)
{
    static const char *const atoms[] = {
        "a", "b",    "é",     ".",   "\\w",       "[ab]",     "[^a]",   "[]a+]",       "\\+",
        "A", "\\n",  "\\x61", "\\S", "\\p{Ll}",   "\\x{e9}",  "\\pL",   "[[:alpha:]]", "\\Qa+\\E",
        " ", "\\\\", "\\}",   "\\R", "\\Q(?>\\E", "a(?#+c+)", "\\Q[\\E"};
    static const char *const marks[] = {"^", "$", "\\b", "|", "(?i)", "(?s)", "(?m)", "(?<=a)"};
    static const char *const groups[] = {"(", "(?:", "(?=", "(?!", "(?i:", "(?>", "(?:", "("};
    static const char *const repeats[] = {"",   "",   "",     "*",     "+",     "?",   "+?",
                                          "*?", "*+", "{2,}", "{1,2}", "{1,}?", "{2}", "+"};
    for (uint64_t n = 1 + random_below(3); n; n--) {
        uint64_t kind = random_below(8);
        if (!kind) {
            buffer_add_text(out, PICK(marks));
            continue;
        }
        buffer_add_text(out, kind < 3 && depth ? PICK(groups) : PICK(atoms));
        if (kind < 3 && depth) {
            add_random_pattern(out, depth - 1);
            buffer_add_char(out, ')');
        }
        buffer_add_text(out, PICK(repeats));
    }
}

/* The first alternative never matches, but uses up the first attempt's memory. */
TEST(both_matchers_agree_on_random_patterns)
{
    static const char *const letters[] = {"a", "a", "a", "b", "é", "\n", "+", " ", "A"};
    for (int round = 0, undecided = 0, fault; round < 200; round++) {
        struct buffer pattern = {0}, costly = {0};
        add_random_pattern(&pattern, 2);
        buffer_printf(&costly, "(?:#|-)*[=<]|#*(?:%s)", buffer_text(&pattern));
        pcre2_code *oracle =
            pcre2_compile((PCRE2_SPTR)buffer_text(&costly), PCRE2_ZERO_TERMINATED,
                          PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_NO_AUTO_POSSESS,
                          &fault, &(size_t){0}, NULL);
        assert_non_null(oracle);
        pcre2_match_data *match = pcre2_match_data_create(1, NULL);
        struct buffer text = {0};
        add_filler(&text, "#", 1200);
        for (uint64_t n = random_below(4); n; n--)
            buffer_add_text(&text, PICK(letters));
        int expected = pcre2_match(oracle, (PCRE2_SPTR)text.data, text.length, 0, 0, match, NULL);
        enum answer answer = answer_of(costly.data, text.data, text.length);
        if (expected < PCRE2_ERROR_NOMATCH || answer == GAVE_UP)
            assert_true(++undecided < 5); /* some patterns are possessive, and cubic here */
        else if (answer != (expected >= 0 ? YES : NO))
            fail_msg("%s on '%s'", pattern.data, buffer_text(&text) + 1200);
        pcre2_match_data_free(match);
        pcre2_code_free(oracle);
        buffer_free(&text);
        buffer_free(&pattern);
        buffer_free(&costly);
    }
}
