#include "common/ddl/lexer.h"

#include <ctype.h>
#include <strings.h>

#include "common/base/escape.h"
#include "common/base/numeral.h"
#include "common/base/text.h"

static bool looking_at(const struct lexer *lexer, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(lexer->end - lexer->next) >= length && memcmp(lexer->next, text, length) == 0;
}

static bool step_over(struct lexer *lexer, const char *text)
{
    if (!looking_at(lexer, text))
        return false;
    lexer->next += strlen(text);
    return true;
}

static void skip_past(struct lexer *lexer, const char *terminator)
{
    while (lexer->next < lexer->end && !step_over(lexer, terminator))
        lexer->next++;
}

/* Reads the version after a comment's "!", and says whether the server ran what follows. */
static bool version_applies(struct lexer *lexer, bool for_mariadb)
{
    /* Newer MySQL takes a sixth digit too, if a blank follows it. */
    bool takes_six = lexer->dialect.mariadb ||
                     (lexer->dialect.version >= 80034 && lexer->end - lexer->next > 6 &&
                      isspace((uint8_t)lexer->next[6]));
    size_t digits = 0, most = takes_six ? 6 : 5;
    uint32_t version = 0;
    for (; digits < most && lexer->next + digits < lexer->end; digits++) {
        if (!isdigit((uint8_t)lexer->next[digits]))
            break;
        version = version * 10 + (uint32_t)(lexer->next[digits] - '0');
    }
    if (digits < 5)
        return true;
    lexer->next += digits;
    /* MariaDB passes over what is meant for MySQL 5.7 and later. */
    if (lexer->dialect.mariadb && !for_mariadb && version >= 50700 && version <= 99999)
        return false;
    return version <= lexer->dialect.version;
}

/* Code for another version can hold a comment of its own. */
static void skip_unused_code(struct lexer *lexer)
{
    while (lexer->next < lexer->end && !step_over(lexer, "*/")) {
        if (step_over(lexer, "/*"))
            skip_past(lexer, "*/");
        else
            lexer->next++;
    }
}

static void enter_comment(struct lexer *lexer)
{
    bool for_mariadb = lexer->dialect.mariadb && step_over(lexer, "M!");
    if (!for_mariadb && !step_over(lexer, "!"))
        skip_past(lexer, "*/");
    else if (version_applies(lexer, for_mariadb))
        lexer->in_code_comment = true;
    else
        skip_unused_code(lexer);
}

static bool at_line_comment(const struct lexer *lexer)
{
    return *lexer->next == '#' || (looking_at(lexer, "--") && (lexer->next + 2 == lexer->end ||
                                                               (uint8_t)lexer->next[2] <= ' '));
}

static void skip_blanks(struct lexer *lexer)
{
    while (lexer->next < lexer->end) {
        if (isspace((uint8_t)*lexer->next))
            lexer->next++;
        else if (at_line_comment(lexer))
            skip_past(lexer, "\n");
        else if (step_over(lexer, "/*"))
            enter_comment(lexer);
        else if (lexer->in_code_comment && step_over(lexer, "*/"))
            lexer->in_code_comment = false;
        else
            return;
    }
}

static void add_escaped(struct buffer *text, char letter)
{
    static const char letters[] = "0bnrtZ", meanings[] = "\0\b\n\r\t\032";
    const char *known = letter ? strchr(letters, letter) : NULL;
    if (letter == '%' || letter == '_') /* these keep their backslash, for LIKE */
        buffer_add_char(text, '\\');
    buffer_add(text, known ? &meanings[known - letters] : &letter, 1);
}

/* Takes a multi-byte character whole, since a later byte of it can look like a quote or a
 * backslash. */
static void take_character(struct lexer *lexer)
{
    if (lexer->dialect.charset && (uint8_t)*lexer->next >= 0x80)
        lexer->next += charset_convert_one(lexer->dialect.charset, (const uint8_t *)lexer->next,
                                           (size_t)(lexer->end - lexer->next), &lexer->text);
    else
        buffer_add_char(&lexer->text, *lexer->next++);
}

/* MariaDB undoes a name's doubled quotes byte by byte, and so drops what follows a later byte of a
 * character that looks like one. The name that it stores is the one that counts. */
static void respell_name(struct lexer *lexer, const char *from, const char *to, char quote)
{
    struct buffer bytes = {0};
    for (; from < to; from += *from == quote ? 2 : 1)
        buffer_add_char(&bytes, *from);
    lexer->text.length = 0;
    charset_convert(lexer->dialect.charset, (const uint8_t *)bytes.data, bytes.length,
                    &lexer->text);
    buffer_free(&bytes);
}

static void read_quoted(struct lexer *lexer)
{
    uint64_t mode = lexer->dialect.sql_mode;
    char quote = *lexer->next++;
    if (quote == '[')
        quote = ']';
    bool is_name = quote == '`' || quote == ']' || (quote == '"' && mode & MODE_ANSI_QUOTES);
    bool has_escapes =
        !is_name && (lexer->dialect.is_printed || !(mode & MODE_NO_BACKSLASH_ESCAPES));
    const char *start = lexer->next;
    lexer->kind = is_name ? TOKEN_NAME : TOKEN_STRING;
    lexer->has_open_quote = true;
    while (lexer->next < lexer->end) {
        bool more = lexer->next + 1 < lexer->end;
        if (*lexer->next == '\\' && has_escapes && more) {
            lexer->next++;
            if ((uint8_t)*lexer->next < 0x80)
                add_escaped(&lexer->text, *lexer->next++);
            continue;
        }
        if (*lexer->next == quote) {
            lexer->next++;
            if (!(lexer->has_open_quote = more && *lexer->next == quote))
                break;
        }
        take_character(lexer);
    }
    if (is_name && lexer->dialect.mariadb && lexer->dialect.charset)
        respell_name(lexer, start, lexer->next - 1, quote);
}

static bool at_quote(const struct lexer *lexer)
{
    char c = *lexer->next;
    return c == '\'' || c == '"' || c == '`' ||
           (c == '[' && lexer->dialect.mariadb && lexer->dialect.sql_mode & MODE_MSSQL);
}

static bool is_word_byte(char c)
{
    return isalnum((uint8_t)c) || c == '_' || c == '$' || (uint8_t)c >= 0x80;
}

void lexer_advance(struct lexer *lexer)
{
    skip_blanks(lexer);
    lexer->text.length = 0;
    if (lexer->next == lexer->end) {
        lexer->kind = TOKEN_END;
    } else if (at_quote(lexer)) {
        read_quoted(lexer);
    } else if (is_word_byte(*lexer->next)) {
        lexer->kind = TOKEN_WORD;
        while (lexer->next < lexer->end && is_word_byte(*lexer->next))
            take_character(lexer);
    } else {
        lexer->kind = TOKEN_SYMBOL;
        buffer_add_char(&lexer->text, *lexer->next++);
    }
    buffer_text(&lexer->text);
}

void lexer_open(struct lexer *lexer, const char *sql, size_t length, const struct dialect *dialect)
{
    *lexer = (struct lexer){.dialect = *dialect, .next = sql, .end = sql + length};
    lexer_advance(lexer);
}

void lexer_close(struct lexer *lexer)
{
    buffer_free(&lexer->text);
}

static bool is_spelt(const struct lexer *lexer, const char *word, size_t length)
{
    return (lexer->kind == TOKEN_WORD || lexer->kind == TOKEN_SYMBOL) &&
           lexer->text.length == length && strncasecmp(lexer->text.data, word, length) == 0;
}

bool lexer_is(const struct lexer *lexer, const char *word)
{
    return is_spelt(lexer, word, strlen(word));
}

bool lexer_is_any(const struct lexer *lexer, const char *const *words)
{
    return lexer->kind == TOKEN_WORD && text_index(words, lexer->text.data) >= 0;
}

bool lexer_has_name(const struct lexer *lexer)
{
    return lexer->kind == TOKEN_WORD || lexer->kind == TOKEN_NAME;
}

/* A lexer of its own, on the next token. */
static struct lexer look_ahead(const struct lexer *lexer)
{
    struct lexer ahead = *lexer;
    ahead.text = (struct buffer){0};
    lexer_advance(&ahead);
    return ahead;
}

bool lexer_is_followed_by(const struct lexer *lexer, const char *word)
{
    struct lexer ahead = look_ahead(lexer);
    bool follows = lexer_is(&ahead, word);
    lexer_close(&ahead);
    return follows;
}

bool lexer_sees(const struct lexer *lexer, const char *phrase)
{
    size_t length = strcspn(phrase, " ");
    bool matches = is_spelt(lexer, phrase, length);
    if (!matches || !phrase[length])
        return matches;
    struct lexer ahead = look_ahead(lexer);
    for (; matches && phrase[length]; lexer_advance(&ahead)) {
        phrase += length + 1;
        length = strcspn(phrase, " ");
        matches = is_spelt(&ahead, phrase, length);
    }
    lexer_close(&ahead);
    return matches;
}

bool lexer_will_see(const struct lexer *lexer, const char *phrase)
{
    struct lexer ahead = look_ahead(lexer);
    while (ahead.kind != TOKEN_END && !lexer_sees(&ahead, phrase))
        lexer_advance(&ahead);
    bool sees = ahead.kind != TOKEN_END;
    lexer_close(&ahead);
    return sees;
}

bool lexer_accept(struct lexer *lexer, const char *phrase)
{
    if (!lexer_sees(lexer, phrase))
        return false;
    for (; phrase; phrase = strchr(phrase + 1, ' '))
        lexer_advance(lexer);
    return true;
}

char *lexer_take_name(struct lexer *lexer)
{
    if (!lexer_has_name(lexer))
        return NULL;
    char *name = string_copy(lexer->text.data);
    lexer_advance(lexer);
    return name;
}

static const char *end_of_number(const char *next, const char *end)
{
    for (char last = 'e'; next < end; last = *next++)
        if (!is_word_byte(*next) && *next != '.' &&
            !((*next == '-' || *next == '+') && (last | ' ') == 'e'))
            break;
    return next;
}

char *lexer_take_number(struct lexer *lexer)
{
    bool is_true = lexer_accept(lexer, "TRUE");
    if (is_true || lexer_accept(lexer, "FALSE"))
        return string_copy(is_true ? "1" : "0");
    if ((lexer->kind != TOKEN_WORD && lexer->kind != TOKEN_SYMBOL) ||
        !is_ascii(lexer->text.data, lexer->text.length))
        return NULL;
    const char *start = lexer->next - lexer->text.length, *end = end_of_number(start, lexer->end);
    if (!numeral_parse(&(struct numeral){0}, start, (size_t)(end - start)))
        return NULL;
    lexer->next = end;
    lexer_advance(lexer);
    start += *start == '+';
    return string_slice(start, (size_t)(end - start));
}

static void spell_token(const struct lexer *lexer, struct strings *tokens)
{
    struct buffer token = {0};
    if (lexer->kind == TOKEN_SYMBOL) {
        buffer_add_text(&token, lexer->text.data);
    } else if (lexer->kind == TOKEN_STRING) {
        buffer_add_char(&token, '\'');
        add_hex(&token, lexer->text.data, lexer->text.length);
    } else {
        buffer_printf(&token, "`%s", lexer->text.data);
        utf8_lower(buffer_text(&token));
    }
    strings_add(tokens, token.data, token.length);
    buffer_free(&token);
}

char *lexer_spell_group(const struct lexer *lexer)
{
    struct strings tokens = {0};
    struct lexer ahead = look_ahead(lexer);
    size_t depth = 1, least_depth = SIZE_MAX;
    for (; ahead.kind != TOKEN_END; lexer_advance(&ahead)) {
        bool opens = lexer_is(&ahead, "("), closes = lexer_is(&ahead, ")");
        if (!(depth += (size_t)opens - closes))
            break;
        if (!opens && !closes && depth < least_depth)
            least_depth = depth;
        spell_token(&ahead, &tokens);
    }
    /* The brackets that enclose every other token say nothing. */
    size_t outer = !depth && least_depth != SIZE_MAX ? least_depth - 1 : 0;
    struct buffer text = {0};
    for (size_t i = outer; i + outer < tokens.count; i++)
        buffer_printf(&text, "%s ", tokens.items[i]);
    lexer_close(&ahead);
    strings_free(&tokens);
    return buffer_take(&text);
}

void lexer_skip(struct lexer *lexer)
{
    size_t depth = 0;
    do {
        if (lexer_is(lexer, "("))
            depth++;
        else if (depth && lexer_is(lexer, ")"))
            depth--;
        lexer_advance(lexer);
    } while (depth && lexer->kind != TOKEN_END);
}
