#include "sinks/clickhouse/sql.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/base/escape.h"

static void add_quoted(struct buffer *sql, char quote, const uint8_t *bytes, size_t length)
{
    buffer_add_char(sql, quote);
    for (size_t i = 0; i < length; i++) {
        /* A text may be no UTF-8, which a proxy before the server need not pass. */
        if (bytes[i] < ' ' || (bytes[i] > '~' && quote == '\'')) {
            buffer_printf(sql, "\\x%02X", bytes[i]);
            continue;
        }
        if (bytes[i] == (uint8_t)quote || bytes[i] == '\\')
            buffer_add_char(sql, '\\');
        buffer_add_char(sql, (char)bytes[i]);
    }
    buffer_add_char(sql, quote);
}

void ch_add_name(struct buffer *sql, const char *name)
{
    add_quoted(sql, '`', (const uint8_t *)name, strlen(name));
}

void ch_add_bytes(struct buffer *sql, const void *bytes, size_t length)
{
    add_quoted(sql, '\'', bytes, length);
}

void ch_add_text(struct buffer *sql, const char *text)
{
    ch_add_bytes(sql, text, strlen(text));
}

void ch_add_names(struct buffer *sql, const struct strings *names)
{
    for (size_t i = 0; i < names->count; i++)
        ch_add_sql(sql, i ? ", %N" : "%N", names->items[i]);
}

char *ch_table_id(const char *db, const char *name)
{
    return ch_sql("%N.%N", db, name);
}

void ch_add_sql_list(struct buffer *sql, const char *format, va_list arguments)
{
    for (; *format; format++) {
        if (*format != '%')
            buffer_add_char(sql, *format);
        else if (*++format == 'N')
            ch_add_name(sql, va_arg(arguments, const char *));
        else if (*format == 'T')
            ch_add_text(sql, va_arg(arguments, const char *));
        else if (*format == 'U')
            buffer_printf(sql, "%" PRIu64, va_arg(arguments, uint64_t));
        else
            buffer_add_text(sql, va_arg(arguments, const char *));
    }
}

void ch_add_sql(struct buffer *sql, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ch_add_sql_list(sql, format, arguments);
    va_end(arguments);
}

char *ch_sql(const char *format, ...)
{
    struct buffer sql = {0};
    va_list arguments;
    va_start(arguments, format);
    ch_add_sql_list(&sql, format, arguments);
    va_end(arguments);
    return buffer_take(&sql);
}

/* `escape` follows a backslash, and is not the end of its text. */
static char unescape(char escape)
{
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    const char *letter = strchr(letters, escape);
    return (char)(letter ? controls[letter - letters] : escape);
}

char *ch_take_word(const char **next)
{
    const char *at = *next;
    char quote = (char)(*at == '`' || *at == '\'' ? *at++ : '\0');
    struct buffer word = {0};
    for (; *at && (quote ? *at != quote : isalnum((uint8_t)*at) || *at == '_'); at++)
        buffer_add_char(&word, (char)(*at == '\\' && at[1] ? unescape(*++at) : *at));
    if (quote ? *at++ != quote : !word.length) {
        buffer_free(&word);
        return NULL;
    }
    *next = at;
    return buffer_take(&word);
}

/* Gives the comma that ends the expression, or the end of the list. */
static const char *skip_expression(const char *at)
{
    for (int depth = 0; *at && (depth || (*at != ',' && *at != ')'));) {
        char *word = ch_take_word(&at);
        if (!word) {
            depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
            at++;
        }
        free(word);
    }
    return at;
}

void ch_split_names(const char *list, struct strings *names)
{
    const char *at = list + (*list == '(');
    while (*at && *at != ')') {
        const char *end = skip_expression(at);
        char *name = *at == '\'' ? NULL : ch_take_word(&at);
        /* A sorting key can be descending. */
        bool is_alone = name && (at == end || (end - at == 5 && !strncmp(at, " DESC", 5)));
        strings_printf(names, "%s", is_alone ? name : "");
        free(name);
        at = end + strspn(end, ", ");
    }
}

char *ch_rename_in(const char *expression, const char *name, const char *new_name)
{
    struct buffer renamed = {0};
    for (const char *next = expression; *next;) {
        const char *start = next;
        char *word = ch_take_word(&next);
        next += !word;
        if (word && *start != '\'' && *next != '(' && !strcmp(word, name))
            ch_add_name(&renamed, new_name);
        else
            buffer_add(&renamed, start, (size_t)(next - start));
        free(word);
    }
    return buffer_take(&renamed);
}
