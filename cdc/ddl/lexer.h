/* lexer.h: splits one SQL statement, in UTF-8, into tokens as the server that ran it did. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cdc/base/buffer.h"

struct dialect {
    uint32_t version; /* 80402 for 8.4.2; decides which versioned comments are code */
    bool mariadb, ansi_quotes, no_backslash_escapes;
    bool fold_names; /* table and database names are stored in lower case */
};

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
    bool in_code_comment;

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

/* Steps over a phrase, such as "IF NOT EXISTS", if all of it comes next. */
bool lexer_accept(struct lexer *lexer, const char *phrase);

/* Steps over a name and returns it for the caller to free; NULL if none comes next. */
char *lexer_take_name(struct lexer *lexer);

/* Steps over one token, or over a whole group if it opens one. */
void lexer_skip(struct lexer *lexer);
