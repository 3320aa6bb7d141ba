/* variables.c: DataX's -p "-Dname=value ...". */
#include <ctype.h>

#include "cdc/import/draft.h"
#include "common/base/text.h"

/* Reads a word as a shell would, since DataX passes variables through one. The caller frees it. */
static char *take_word(const char **text)
{
    struct buffer word = {0};
    for (char quote = '\0'; **text && (quote || !isspace((uint8_t) * *text)); ++*text) {
        char c = **text;
        if (c == '\\' && (*text)[1] && (!quote || (quote == '"' && strchr("\"\\$", (*text)[1]))))
            buffer_add_char(&word, *++*text);
        else if (quote ? c == quote : c == '"' || c == '\'')
            quote = (char)(quote ? '\0' : c);
        else
            buffer_add_char(&word, c);
    }
    return buffer_take(&word);
}

static void read_variables(struct draft *draft, const char *text, struct map *variables)
{
    while (text && *(text += strspn(text, " \t\r\n"))) {
        char *word = take_word(&text), *equals = strchr(word, '=');
        if (text_after(word, "-D") && equals) {
            *equals = '\0';
            free(map_put(variables, word + strlen("-D"), string_copy(equals + 1)));
        } else {
            draft_refuse(draft, "-p takes words of the form -Dname=value. Put a value with spaces "
                                "in quotes of its own");
        }
        free(word);
    }
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((uint8_t)text[length]) || text[length] == '_')
        length++;
    return length;
}

/* Whether the text so far ends inside a password, where a dollar sign draws no warning. */
static bool is_in_password(struct buffer *before)
{
    enum { FURTHEST = 300 };
    const char *text = buffer_text(before);
    const char *key = strcasestr(text + (before->length > FURTHEST ? before->length - FURTHEST : 0),
                                 "\"password\"");
    const char *quote = key ? strchr(key + strlen("\"password\""), '"') : NULL;
    return quote && !strchr(quote + 1, '"');
}

void variables_fill(struct draft *draft, const char *text, struct buffer *out)
{
    struct map variables = {0};
    struct strings unset = {0};
    read_variables(draft, draft->hints->variables, &variables);
    while (*text) {
        bool is_braced = text_after(text, "${") && text[2 + name_length(text + 2)] == '}';
        const char *start = text + 1 + is_braced;
        size_t length = *text == '$' ? name_length(start) : 0;
        char *name = length ? string_slice(start, length) : NULL;
        const char *value = name ? map_get(&variables, name) : NULL;
        if (value && value[strspn(value, " \t")]) {
            buffer_add_text(out, value);
            text = start + length + is_braced;
        } else {
            if (name && !isdigit((uint8_t)*name) && !is_in_password(out))
                strings_include(&unset, name);
            buffer_add_char(out, *text++);
        }
        free(name);
    }
    for (size_t i = 0; i < unset.count; i++)
        draft_warn(draft, "${%s} has no value in -p, so as in DataX it stays as it is written",
                   unset.items[i]);
    strings_free(&unset);
    map_free(&variables, free);
}
