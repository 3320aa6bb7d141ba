#include "sinks/tables/user_sql.h"

#include <ctype.h>

#include "common/base/memory.h"
#include "common/base/text.h"

#define PLACEHOLDER "@table"

bool user_sql_is_for_each(const char *statement)
{
    return strstr(statement, PLACEHOLDER) != NULL;
}

static void add_to_string(struct buffer *sql, const struct user_sql_table *table)
{
    for (const char *name = table->stored_name; *name; name++) {
        if (*name == '\'' || (*name == '\\' && table->reads_like_mysql))
            buffer_add_char(sql, *name);
        buffer_add_char(sql, *name);
    }
}

/* Gives what follows the placeholder and its letters. */
static const char *add_table(struct buffer *sql, const struct user_sql_table *table,
                             const char *suffix)
{
    int length = 0;
    while (isalnum((uint8_t)suffix[length]) || suffix[length] == '_')
        length++;
    if (!length) {
        buffer_add_text(sql, table->id);
        return suffix;
    }
    char *name = string_printf("%s%.*s", table->name, length, suffix);
    table->add_name(sql, table->db);
    buffer_add_char(sql, '.');
    table->add_name(sql, name);
    free(name);
    return suffix + length;
}

static size_t length_through(const char *text, size_t skipped, const char *end)
{
    const char *found = strstr(text + skipped, end);
    return found ? (size_t)(found - text) + strlen(end) : strlen(text);
}

/* Of the comment or the quoted name that begins here, in which an apostrophe opens no string; else
 * 1. MySQL runs what is in a comment with an exclamation mark. */
static size_t length_of_token(const char *text, bool is_mysql)
{
    if ((text_after(text, "--") && (!is_mysql || isspace((uint8_t)text[2]))) ||
        (is_mysql && *text == '#'))
        return length_through(text, 1, "\n");
    if (text_after(text, "/*") && !(is_mysql && text[2] == '!'))
        return length_through(text, 2, "*/");
    return *text == '"' || *text == '`' ? length_through(text, 1, (char[]){*text, '\0'}) : 1;
}

char *user_sql_fill(const char *statement, const struct user_sql_table *table)
{
    if (!table)
        return string_copy(statement);
    struct buffer sql = {0};
    bool in_string = false, in_dollars = false;
    for (const char *next = statement; *next;) {
        bool is_quoted = !in_string && (*next == '`' || *next == '"');
        const char *rest = text_after(next + is_quoted, PLACEHOLDER);
        if (rest && in_string) {
            add_to_string(&sql, table);
            next = rest;
        } else if (rest) {
            rest = add_table(&sql, table, rest);
            next = rest + (is_quoted && *rest == *next);
        } else {
            /* What is between them may be code, or text with a lone apostrophe. */
            bool is_dollars =
                !table->reads_like_mysql && (in_dollars || !in_string) && text_after(next, "$$");
            bool is_escape = in_string && table->reads_like_mysql && *next == '\\' && next[1];
            size_t length = is_dollars || is_escape ? 2
                            : in_string             ? 1
                                        : length_of_token(next, table->reads_like_mysql);
            in_dollars ^= is_dollars;
            in_string = !is_dollars && in_string != (*next == '\'');
            buffer_add(&sql, next, length);
            next += length;
        }
    }
    return buffer_take(&sql);
}
