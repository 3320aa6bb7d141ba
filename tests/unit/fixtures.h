/* fixtures.h: jobs, tables and batches from short texts, for tests that need no server.
 *
 * Whatever these functions give is freed when the program ends, so a test frees none of it. A text
 * that they cannot read fails the test. */
#pragma once

#include "common/config/job.h"
#include "common/model/batch.h"

/* Gives the object back, and releases it at the end, latest first. */
void *fixture_keep(void *object, void (*release)(void *object));

/* A resolved job that captures d.*, with the given members of a job file on top. Single and double
 * quotes are swapped in the text: "'routes': [{'tables': ['d.t'], 'where': 's = \"x\"'}]". */
struct job *fixture_job(const char *members);
/* The message with which such a job is refused, or "" if it is not. */
const char *fixture_refusal(const char *members);

/* The table d.NAME, such as fixture_table("t", "id INT PRIMARY KEY, s TEXT"). Its text is UTF-8. */
struct table *fixture_table(const char *name, const char *definitions);

/* Values are plain text, joined by commas. `NULL` is NULL, `?` is absent and `!` is unsound. */
struct value *fixture_row(struct batch *batch, const struct table *table, const char *values);

/* Adds changes such as "r 1,a; c 2,b; u 2,b > 2,c; d 1,a; t", as one source transaction that can be
 * cut anywhere. Gives their origin, which the test may alter. */
struct origin *fixture_add(struct batch *batch, struct table *table, const char *changes);
/* A new batch, with such changes unless the table is NULL. */
struct batch *fixture_batch(struct table *table, const char *changes);

/* Appends a change as fixture_add reads it. */
void fixture_print(struct buffer *out, const struct change *change);

/* An empty directory, which is removed with its files at the end. */
const char *fixture_directory(void);
