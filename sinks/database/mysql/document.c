/* document.c: MySQL's JSON parser reads every fraction as a double, and not always as the nearest.
 * So a document with a number that would suffer is built with functions, from SQL's own literals.
 */
#include "common/base/numeral.h"
#include "sinks/database/mysql/mysql.h"

#include <stdio.h>

static bool starts_number(char c)
{
    return c == '-' || (c >= '0' && c <= '9');
}

static size_t token_length(const char *text, const char *end)
{
    const char *next = text + 1;
    if (*text == '"') {
        while (next < end && *next != '"')
            next += *next == '\\' && next + 1 < end ? 2 : 1;
        return (size_t)(next + (next < end) - text);
    }
    while (!strchr("{}[],: ", *text) && next < end && !strchr("{}[],: ", *next))
        next++;
    return (size_t)(next - text);
}

/* The parser is exact for up to fifteen digits and a small power of ten. */
static bool would_lose_digits(const char *number, size_t length)
{
    enum { EXACT_DIGITS = 15, EXACT_POWER = 22, WHOLE_DIGITS = 18 };
    struct numeral numeral;
    const char *point = memchr(number, '.', length);
    if (!numeral_parse(&numeral, number, length))
        return false;
    if (!point && !memchr(number, 'e', length))
        return numeral.point > WHOLE_DIGITS;
    bool is_padded = number[length - 1] == '0' && point && point + 2 < number + length &&
                     !memchr(number, 'e', length);
    return is_padded || numeral.count > EXACT_DIGITS || numeral.point > EXACT_DIGITS ||
           numeral_scale(&numeral) > EXACT_POWER;
}

static bool has_inexact_number(const char *text, const char *end)
{
    for (size_t length; text < end; text += length) {
        length = token_length(text, end);
        if (starts_number(*text) && would_lose_digits(text, length))
            return true;
    }
    return false;
}

/* A number that is printed as a double would be is taken for a double, and any other for a
 * DECIMAL. */
static void add_number(struct buffer *sql, const char *number, size_t length)
{
    enum { DOUBLE_DIGITS = 17 };
    struct numeral numeral, back;
    char *text = string_slice(number, length), printed[64];
    numeral_parse(&numeral, number, length);
    int printed_length = snprintf(printed, sizeof printed, "%.*e",
                                  numeral.count ? numeral.count - 1 : 0, strtod(text, NULL));
    bool is_double = strchr(text, '.') && !strchr(text, 'e') && numeral.count <= DOUBLE_DIGITS &&
                     (text[length - 1] != '0' || text[length - 2] == '.') &&
                     numeral_parse(&back, printed, (size_t)printed_length) &&
                     !numeral_compare(&back, &numeral);
    buffer_printf(sql, "CAST(%s%s AS JSON)", text, is_double ? "e0" : "");
    free(text);
}

static void add_token(struct buffer *sql, const char *token, size_t length, bool is_key)
{
    static const char symbols[] = "{}[],: ";
    static const char *const meanings[] = {"JSON_OBJECT(", ")", "JSON_ARRAY(", ")", ",", ",", ""};
    const char *symbol = memchr(symbols, *token, sizeof symbols - 1);
    if (symbol)
        return buffer_add_text(sql, meanings[symbol - symbols]);
    if (starts_number(*token))
        return add_number(sql, token, length);
    buffer_add_text(sql, is_key ? "JSON_UNQUOTE(CAST(" : "CAST(");
    my_add_text(sql, token, length);
    buffer_add_text(sql, is_key ? " AS JSON))" : " AS JSON)");
}

void my_add_document(struct buffer *sql, const char *text, size_t length)
{
    const char *end = text + length;
    if (!has_inexact_number(text, end))
        return my_add_text(sql, text, length);
    for (; text < end; text += length) {
        length = token_length(text, end);
        add_token(sql, text, length, text + length < end && text[length] == ':');
    }
}
