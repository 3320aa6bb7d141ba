#include "cdc/base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "cdc/base/buffer.h"
#include "cdc/base/memory.h"

struct regex {
    pcre2_code *code;
    pcre2_match_data *match;
};

struct regex *regex_new(const char *pattern, bool folds_case, struct error *err)
{
    int fault;
    size_t place;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_ANCHORED |
                                         PCRE2_ENDANCHORED | (folds_case ? PCRE2_CASELESS : 0),
                                     &fault, &place, NULL);
    if (!code) {
        PCRE2_UCHAR why[128];
        pcre2_get_error_message(fault, why, sizeof why);
        error_set(err, ERROR_SETUP, "'%.300s' is no regular expression: %s, at character %zu",
                  pattern, (char *)why, place);
        return NULL;
    }
    struct regex *regex = memory_zeroed(1, sizeof *regex);
    *regex = (struct regex){code, pcre2_match_data_create_from_pattern(code, NULL)};
    return regex;
}

void regex_free(struct regex *regex)
{
    if (!regex)
        return;
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
    free(regex);
}

bool regex_matches(struct regex *regex, const char *text, size_t length)
{
    return pcre2_match(regex->code, (PCRE2_SPTR)text, length, 0, 0, regex->match, NULL) > 0;
}

bool regex_check(const char *pattern, struct error *err)
{
    struct regex *regex = regex_new(pattern, false, err);
    bool is_valid = regex != NULL;
    regex_free(regex);
    return is_valid;
}

bool regex_names(const char *pattern, const char *name)
{
    struct regex *regex = regex_new(pattern, true, &(struct error){0});
    bool matches = regex && regex_matches(regex, name, strlen(name));
    regex_free(regex);
    return matches;
}

char *regex_replace(const char *pattern, const char *text, const char *replacement)
{
    PCRE2_UCHAR result[4096];
    size_t length = sizeof result;
    struct regex *regex = regex_new(pattern, false, &(struct error){0});
    int count =
        regex ? pcre2_substitute(regex->code, (PCRE2_SPTR)text, strlen(text), 0,
                                 PCRE2_SUBSTITUTE_UNSET_EMPTY, regex->match, NULL,
                                 (PCRE2_SPTR)replacement, strlen(replacement), result, &length)
              : 0;
    regex_free(regex);
    return count > 0 ? string_slice(result, length) : NULL;
}

bool regex_check_replacement(const char *pattern, const char *replacement, struct error *err)
{
    struct buffer lenient = {0};
    buffer_printf(&lenient, "|%s", pattern); /* so that the empty text matches */
    char *replaced = regex_replace(buffer_text(&lenient), "", replacement);
    bool is_valid = replaced != NULL;
    free(replaced);
    buffer_free(&lenient);
    return regex_check(pattern, err) &&
           (is_valid || error_set(err, ERROR_SETUP, "'%.300s' names a group that '%.300s' lacks",
                                  replacement, pattern));
}
