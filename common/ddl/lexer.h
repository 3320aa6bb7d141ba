/* lexer.h: splits one SQL statement into tokens, in UTF-8, as the server that ran it did. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/ddl/dialect.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,   /* a keyword, a bare name or a number */
    TOKEN_NAME,   /* a quoted name */
    TOKEN_STRING, /* with its escapes resolved */
    TOKEN_SYMBOL, /* one character */
};

struct lexer {
    struct dialect dialect;
    const char *next, *end;
    bool in_code_comment, has_open_quote;

    /* The current token. Its text ends with a zero byte, and a string may hold others. */
    enum token_kind kind;
    struct buffer text;
};

/* Stands on the first token. Borrows the statement. */
void lexer_open(struct lexer *lexer, const char *sql, size_t length, const struct dialect *dialect);
void lexer_close(struct lexer *lexer);
void lexer_advance(struct lexer *lexer);

/* Whether the current token is this keyword or symbol, or one of a list that ends with NULL. */
bool lexer_is(const struct lexer *lexer, const char *word);
bool lexer_is_any(const struct lexer *lexer, const char *const *words);

bool lexer_has_name(const struct lexer *lexer);
bool lexer_is_followed_by(const struct lexer *lexer, const char *word);

/* Whether all of a phrase, such as "IF NOT EXISTS", comes next. Accepting also steps over it. */
bool lexer_sees(const struct lexer *lexer, const char *phrase);
bool lexer_accept(struct lexer *lexer, const char *phrase);
/* Whether the phrase comes anywhere after the current token. */
bool lexer_will_see(const struct lexer *lexer, const char *phrase);

/* Steps over a name and returns it for the caller to free; NULL if none comes next. */
char *lexer_take_name(struct lexer *lexer);

/* Steps over a number, with any sign, and returns it for the caller to free. TRUE and FALSE give 1
 * and 0. NULL if none comes next. */
char *lexer_take_number(struct lexer *lexer);

/* The group that comes next, without its outer brackets, and spelt the same whatever its spacing,
 * case and quoting. For the caller to free. The lexer stays where it is. */
char *lexer_spell_group(const struct lexer *lexer);

/* Steps over one token, or over a whole group if it opens one. */
void lexer_skip(struct lexer *lexer);
