/* regex_syntax.c: classifies a pattern, item by item.
 *
 * PCRE2 does the parsing. It puts an automatic callout before each item, such as `\d+`, `(?=` or
 * `)*`, and each callout says where its item lies in the pattern. */
#include "common/base/regex_syntax.h"

#include <ctype.h>

#include "common/base/text.h"

/* A group with a count is compiled several times over, so the callouts are not in order. */
static int note_length(pcre2_callout_enumerate_block *callout, void *lengths)
{
    ((size_t *)lengths)[callout->pattern_position] = callout->next_item_length;
    return 0;
}

static bool starts_with_any(const char *item, const char *const *prefixes)
{
    while (*prefixes && !text_after(item, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static void classify_group(struct regex_syntax *syntax, const char *item)
{
    static const char *const assertions[] = {"(?=", "(?!", "(?<=", "(?<!", NULL};
    static const char *const named[] = {"(?P<", "(?'", NULL};
    if (starts_with_any(item, assertions)) {
        syntax->looks_around = true;
    } else if (item[1] == '?') {
        const char *after_flags = item + 2 + strspn(item + 2, "imnsUJ^-");
        bool has_name = starts_with_any(item, named) || (item[2] == '<' && item[3] != '*');
        /* The flag x lands here too: its spaces and comments could hide a possessive `+`. */
        syntax->needs_backtracking |= !has_name && *after_flags != ':' && *after_flags != ')';
    } else {
        syntax->needs_backtracking |= item[1] == '*';
    }
}

/* Where the item's quantifier starts, or its end if it has none. */
static const char *find_quantifier(const char *item)
{
    if (*item == '[')
        return strrchr(item, ']') ? strrchr(item, ']') + 1 : item + 1;
    if (*item != '\\' || !item[1])
        return item + utf8_char_length(item);
    const char *end = item + 1 + utf8_char_length(item + 1);
    if (strchr("pPxo", item[1]) && *end == '{' && strchr(end, '}'))
        return strchr(end, '}') + 1;
    return end + strcspn(end, "*+?{");
}

static void add_item(struct regex_syntax *syntax, const char *item, struct buffer *out)
{
    const char *quantifier = find_quantifier(item);
    if (*item == '(') {
        classify_group(syntax, item);
        return buffer_add_text(out, item);
    }
    syntax->alternatives += *item == '|';
    syntax->needs_backtracking |=
        (*item == '\\' && item[1] && (isdigit((uint8_t)item[1]) || strchr("gkKCRX", item[1]))) ||
        (*quantifier && strchr(quantifier + 1, '+'));
    bool repeats = strpbrk(quantifier, "*+{") != NULL;
    syntax->repeats += repeats;
    syntax->repeats_group |= repeats && *item == ')';
    /* For `x+` the DFA matcher keeps a state for each count so far, and for `(?:x)+` just one. */
    bool is_counted = *quantifier == '+' || (*quantifier == '{' && strstr(quantifier, ",}"));
    if (is_counted && *item != ')' && !strstr(item, "\\E") && !strstr(item, "\\Q"))
        buffer_printf(out, "(?:%.*s)%s", (int)(quantifier - item), item, quantifier);
    else
        buffer_add_text(out, item);
}

struct regex_syntax regex_syntax_of(const char *pattern, const pcre2_code *code)
{
    size_t size = strlen(pattern), *lengths = memory_zeroed(size + 1, sizeof *lengths);
    struct regex_syntax syntax = {0};
    struct buffer out = {0};
    syntax.needs_backtracking = pcre2_callout_enumerate(code, note_length, lengths) != 0;
    for (size_t at = 0; at < size; at += lengths[at] ? lengths[at] : 1) {
        char *item = string_slice(pattern + at, lengths[at] ? lengths[at] : 1);
        if (lengths[at])
            add_item(&syntax, item, &out);
        else /* PCRE2 has no item for `\Q`, nor for a flag that changes nothing */
            buffer_add_text(&out, item);
        free(item);
    }
    free(lengths);
    syntax.for_dfa = buffer_take(&out);
    return syntax;
}
