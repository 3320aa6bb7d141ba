#include "sinks/database/postgresql/pooler.h"

#include <ctype.h>
#include <strings.h>

#include "common/base/text.h"

static const char *skip_blanks(const char *text)
{
    for (;;) {
        const char *end = text_after(text, "/*") ? strstr(text + 2, "*/") : NULL;
        if (end)
            text = end + 2;
        else if (text_after(text, "--"))
            text += strcspn(text, "\n");
        else if (isspace((uint8_t)*text))
            text++;
        else
            return text;
    }
}

/* Gives what follows the keywords, which are parted by spaces, or NULL if the text does not start
 * with them. */
static const char *after_words(const char *text, const char *words)
{
    for (text = skip_blanks(text); *words; words += *words == ' ') {
        size_t length = strcspn(words, " ");
        if (strncasecmp(text, words, length) != 0 || isalnum((uint8_t)text[length]) ||
            text[length] == '_' || text[length] == '.')
            return NULL;
        text = skip_blanks(text + length);
        words += length;
    }
    return text;
}

bool pooler_add_local(struct buffer *sql, const char *statement)
{
    const char *setting = after_words(statement, "SET"), *rest;
    if (!setting)
        return false;
    bool has_scope = !after_words(setting, "SESSION AUTHORIZATION") &&
                     !after_words(setting, "SESSION CHARACTERISTICS");
    if (has_scope &&
        ((rest = after_words(setting, "SESSION")) || (rest = after_words(setting, "LOCAL"))))
        setting = rest;
    /* A default for later transactions becomes the setting of this one. */
    if ((rest = after_words(setting, "SESSION CHARACTERISTICS AS")))
        setting = rest;
    else if (!strncasecmp(setting, "default_transaction_", strlen("default_transaction_")))
        setting += strlen("default_");
    buffer_printf(sql, "SET LOCAL %s\n;", setting); /* it may end with a comment */
    return true;
}

bool pooler_would_leak(const char *statement)
{
    static const char *const starts[] = {"PREPARE",
                                         "LISTEN",
                                         "CREATE TEMP",
                                         "CREATE TEMPORARY",
                                         "CREATE LOCAL",
                                         "CREATE GLOBAL",
                                         "CREATE OR REPLACE TEMP",
                                         "CREATE OR REPLACE TEMPORARY"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (after_words(statement, starts[i]))
            return true;
    const char *setting = after_words(statement, "SET");
    if (setting)
        return !after_words(setting, "LOCAL") && !after_words(setting, "CONSTRAINTS") &&
               !after_words(setting, "TRANSACTION");
    return after_words(statement, "SELECT") && (strcasestr(statement, "pg_advisory_lock") ||
                                                strcasestr(statement, "pg_try_advisory_lock"));
}
