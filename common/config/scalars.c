#include "common/config/scalars.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "common/base/number.h"
#include "common/base/numeral.h"
#include "common/base/text.h"

/* Replaces each ${NAME} by that variable. $${ stands for a literal ${. */
static bool expand(const char *text, struct buffer *out, struct error *err)
{
    while (*text) {
        size_t length = text_after(text, "${") ? 2 : 0;
        while (length && (isalnum((uint8_t)text[length]) || text[length] == '_'))
            length++;
        if (length <= 2 || text[length] != '}') {
            buffer_add_char(out, *text);
            text += text_after(text, "$${") ? 2 : 1;
            continue;
        }
        char *name = string_slice(text + 2, length - 2);
        const char *value = getenv(name);
        if (!value)
            error_set(err, ERROR_SETUP, "the environment variable %s is not set. Export it", name);
        free(name);
        if (!value)
            return false;
        buffer_add_text(out, value);
        text += length + 1;
    }
    return true;
}

bool scalar_text(const cJSON *value, struct buffer *out, struct error *err)
{
    if (cJSON_IsString(value))
        return expand(value->valuestring, out, err);
    if (!cJSON_IsNumber(value) && !cJSON_IsBool(value))
        return error_set(err, ERROR_SETUP, "one value is needed here, not %s",
                         cJSON_IsArray(value)    ? "a list"
                         : cJSON_IsObject(value) ? "an object"
                                                 : "null");
    static const double exact_below = 0x1p53;
    if (cJSON_IsNumber(value) && fabs(value->valuedouble) >= exact_below)
        return error_set(err, ERROR_SETUP, "a number this large is exact only in quotes");
    if (cJSON_IsNumber(value) && value->valuedouble == trunc(value->valuedouble)) {
        buffer_printf(out, "%.0f", value->valuedouble);
        return true;
    }
    char *printed = cJSON_PrintUnformatted(value);
    buffer_add_text(out, printed);
    free(printed);
    return true;
}

bool scalar_number(const char *text, int64_t least, int64_t most, int64_t *number,
                   struct error *err)
{
    uint64_t parsed;
    if (!parse_unsigned(text, &parsed) || parsed < (uint64_t)least || parsed > (uint64_t)most)
        return error_set(err, ERROR_SETUP,
                         "'%s' is not a whole number from %" PRId64 " to %" PRId64, text, least,
                         most);
    *number = (int64_t)parsed;
    return true;
}

bool scalar_fraction(const char *text, int64_t *parts, struct error *err)
{
    struct numeral numeral;
    double fraction = strtod(text, NULL);
    if (!numeral_parse(&numeral, text, strlen(text)) || fraction < 0 || fraction > 1)
        return error_set(err, ERROR_SETUP,
                         "'%s' is not a fraction from 0 to 1. For 2%%, write 0.02", text);
    *parts = llround(fraction * (double)FRACTION_WHOLE);
    return true;
}

bool scalar_choice(const char *text, const char *const *choices, int *choice, struct error *err)
{
    int index = text_index(choices, text);
    if (index >= 0) {
        *choice = index;
        return true;
    }
    struct buffer known = {0};
    for (size_t i = 0; choices[i]; i++)
        buffer_printf(&known, "%s%s", i ? ", " : "", choices[i]);
    error_set(err, ERROR_SETUP, "'%s' is not one of: %s", text, buffer_text(&known));
    buffer_free(&known);
    return false;
}

char *trim(char *text)
{
    size_t length = strlen(text);
    while (length && isspace((uint8_t)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t\r\n");
}

/* A regular expression between slashes may hold commas. */
static char *skip_regex(char *text)
{
    char *start = text + strspn(text, " \t\r\n");
    for (char *slash = start; *start == '/' && (slash = strchr(slash + 1, '/'));) {
        const char *rest = text_after(slash, "/.*") ? slash + strlen("/.*") : slash + 1;
        rest += strspn(rest, " \t\r\n");
        if (!*rest || *rest == ',')
            return slash;
    }
    return text;
}

void split_list(char *text, struct strings *list)
{
    for (bool more = true; more;) {
        char *end = skip_regex(text);
        while (*end && *end != ',')
            end += end[0] == '\\' && end[1] ? 2 : 1;
        more = *end != '\0';
        *end = '\0';
        if (*(text = trim(text)))
            strings_add(list, text, strlen(text));
        text = end + 1;
    }
}
