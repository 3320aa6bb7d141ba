#include "cdc/route/drop.h"

#include <strings.h>
#include <time.h>

#include "common/base/number.h"
#include "common/base/numeral.h"
#include "common/model/plain.h"

static bool is_moment(const struct column *column)
{
    return column->form == FORM_DATE || column->form == FORM_DATETIME ||
           column->form == FORM_TIMESTAMP;
}

static bool is_number(const struct column *column)
{
    return (column->form <= FORM_DOUBLE && column->type->storage != STORAGE_BIT) ||
           is_moment(column);
}

static bool names_null(const struct transform *transform)
{
    return strcasecmp(transform->with, "null") == 0;
}

bool drop_plan(struct rewrite *rewrite, struct error *err)
{
    const struct transform *transform = rewrite->transform;
    const char *value = transform->with;
    if (transform->variant <= DROP_UNLIKE)
        return (rewrite->regex = regex_new(value, false, err)) != NULL;
    return !is_number(&rewrite->in) ||
           (transform->variant >= DROP_EQUAL && names_null(transform)) ||
           numeral_parse(&(struct numeral){0}, value, strlen(value)) ||
           error_set(err, ERROR_SETUP, "%s is compared as %s, and '%s' is none", rewrite->in.name,
                     is_moment(&rewrite->in) ? "a number of milliseconds since 1970" : "a number",
                     value);
}

/* Converts a date to milliseconds since 1970 as DataX does, in the process's time zone. */
static int64_t milliseconds_of(const struct column *column, const struct value *value)
{
    struct civil civil = value->civil;
    struct tm local = {civil.second,    civil.minute,      civil.hour,    civil.day,
                       civil.month - 1, civil.year - 1900, .tm_isdst = -1};
    return (column->form == FORM_TIMESTAMP ? civil_to_epoch(civil) : (int64_t)mktime(&local)) *
               1000 +
           value->micros / 1000;
}

static int compare(struct rewrite *rewrite, const struct value *value)
{
    struct buffer *text = &rewrite->text;
    const char *other = rewrite->transform->with;
    struct numeral left, right;
    if (is_moment(&rewrite->in)) {
        text->length = 0;
        buffer_advance(text, put_signed(buffer_reserve(text, NUMBER_MAX_CHARS + 1),
                                        milliseconds_of(&rewrite->in, value)));
    }
    if (is_number(&rewrite->in) && numeral_parse(&left, text->data, text->length) &&
        numeral_parse(&right, other, strlen(other)))
        return numeral_compare(&left, &right);
    return strcmp(buffer_text(text), other);
}

static bool test_pattern(struct rewrite *rewrite, const struct buffer *text, bool *drops,
                         struct error *err)
{
    struct error cause;
    bool matches;
    if (!regex_test(rewrite->regex, text->data, text->length, &matches, &cause))
        return error_dirty(err, action_names[ACTION_DROP],
                           "the drop on the column %s has failed on a value of %zu bytes: %s",
                           rewrite->in.name, text->length, cause.message);
    *drops = matches == (rewrite->transform->variant == DROP_LIKE);
    return true;
}

bool drop_test(struct rewrite *rewrite, const struct value *value, bool *drops, struct error *err)
{
    const struct transform *transform = rewrite->transform;
    int test = transform->variant;
    if (value->state == VALUE_NULL || is_zero_date(&rewrite->in, value)) {
        *drops = test == DROP_UNLIKE ||
                 (test >= DROP_EQUAL && names_null(transform) == (test == DROP_EQUAL));
        return true;
    }
    const struct buffer *text = rewrite_read(rewrite, value);
    if (test <= DROP_UNLIKE)
        return test_pattern(rewrite, text, drops, err);
    int order = compare(rewrite, value);
    bool outcomes[] = {
        [DROP_LESS] = order < 0,      [DROP_AT_MOST] = order <= 0, [DROP_MORE] = 0 < order,
        [DROP_AT_LEAST] = order >= 0, [DROP_EQUAL] = !order,       [DROP_UNEQUAL] = order != 0};
    *drops = outcomes[test];
    return true;
}
