/* rows.h: turns rendered rows into a statement's tuples, or into the input of COPY.
 *
 * A rendered row is in COPY's text format, apart from its large `bytea` values. Those are *raw
 * fields*, which have the bytes themselves, since hexadecimal would double every copy of them. */
#pragma once

#include "sinks/database/driver.h"

void pg_add_raw_field(struct buffer *row, const char *bytes, size_t length);

/* The raw fields that a statement names as $1, $2 and so on. They point into the rows. */
struct parameters {
    struct cell *items;
    size_t count;
};

/* Adds each row as a list in parentheses. Without `parameters`, raw fields become literals too. */
void pg_add_tuples(struct buffer *sql, const struct insertion *insertion,
                   struct parameters *parameters);
void pg_add_insert_with(struct buffer *sql, const struct insertion *insertion,
                        struct parameters *parameters);
void pg_add_insert(struct buffer *sql, const struct insertion *insertion);

/* Takes the input of COPY in pieces, which are put together in the buffer. */
struct copy_output {
    struct buffer *piece;
    bool (*send)(void *context, const char *bytes, size_t length);
    void *context;
};

/* False if a piece could not be sent. */
bool pg_copy_rows(const struct insertion *insertion, const struct copy_output *output);
