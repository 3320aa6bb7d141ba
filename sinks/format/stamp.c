#include "sinks/format/stamp.h"

#include <ctype.h>

#include "common/base/number.h"

static const char letters[] = "yMdHhmsS";

/* Gives the pattern's first unknown letter, or NULL. Without `fields`, it writes nothing. */
static const char *walk(const char *pattern, const uint64_t *fields, struct buffer *out)
{
    for (bool is_quoted = false; *pattern;) {
        size_t run = strspn(pattern, (char[]){*pattern, '\0'});
        const char *letter = strchr(letters, *pattern);
        if (*pattern == '\'' && run == 1) {
            is_quoted = !is_quoted;
            pattern++;
        } else if (is_quoted || !isalpha((uint8_t)*pattern)) {
            buffer_add_char(out, *pattern);
            pattern += *pattern == '\'' ? 2 : 1;
        } else if (!letter || (*pattern == 'M' && run > 2)) {
            return pattern;
        } else {
            uint64_t number = fields ? fields[letter - letters] : 0;
            number = *pattern == 'y' && run == 2 ? number % 100 : number;
            for (size_t digits = count_digits(number); digits < run; digits++)
                buffer_add_char(out, '0');
            buffer_advance(out, put_unsigned(buffer_reserve(out, NUMBER_MAX_CHARS), number));
            pattern += run;
        }
    }
    return NULL;
}

bool stamp_check(const char *pattern, const char *key, struct error *err)
{
    struct buffer ignored = {0};
    const char *unknown = pattern ? walk(pattern, NULL, &ignored) : NULL;
    buffer_free(&ignored);
    return !unknown || error_set(err, ERROR_SETUP,
                                 "%s: '%s' has the letter %c. Use only y, M or MM, d, H, h, m, s "
                                 "and S, and quote other text",
                                 key, pattern, *unknown);
}

void stamp_add(struct buffer *out, const char *pattern, enum value_form form,
               const struct value *value)
{
    struct civil civil = {.year = 1970, .month = 1, .day = 1};
    uint64_t micros = (uint64_t)llabs(value->integer);
    if (form == FORM_TIME) {
        buffer_add_text(out, value->integer < 0 ? "-" : "");
    } else {
        civil = value->civil;
        micros = ((civil.hour * UINT64_C(60) + civil.minute) * 60 + civil.second) * 1000000 +
                 value->micros;
    }
    uint64_t seconds = micros / 1000000, hours = seconds / 3600;
    walk(pattern,
         (uint64_t[]){civil.year, civil.month, civil.day, hours, (hours + 11) % 12 + 1,
                      seconds / 60 % 60, seconds % 60, micros / 1000 % 1000},
         out);
}
