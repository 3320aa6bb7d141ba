/* key.h: a row's key as text, and the order that the server gives keys.
 *
 * The text is the key's parts joined by commas: numbers and dates as they print, strings in hex.
 * It is what the state stores as the bound of a copied range. */
#pragma once

#include "common/model/coverage.h"
#include "common/model/table.h"
#include "common/mysql/connection.h"

/* Whether the table can be scanned, split and resumed in key order. Ranges and comparisons of keys
 * need this. */
bool key_is_usable(const struct table *table);

/* Whether it is usable, and the server reads a range of it without reading the rest. */
bool key_has_ranges(const struct table *table);
bool key_has_set(const struct table *table);

/* The order in which the server reads a range of the key's index without sorting. MySQL does not
 * read one backwards if any part descends. */
struct key_order key_index_order(const struct table *table);

/* For the caller to free. NULL if a partial row image lacks some of the key. */
char *key_of_row(const struct table *table, const struct value *row);

/* Continues a WHERE clause with " AND ... ORDER BY ...", which reads the range in that order. */
void key_add_range_clause(struct buffer *sql, const struct table *table, struct key_order order,
                          const struct range *range);

/* Appends " WHERE ...", which selects the row with the same key. It works for a key of any
 * types. */
void key_add_match(struct buffer *sql, const struct table *table, const struct value *row);

/* Sets *sign like strcmp. Where a collation decides, the server is asked. */
bool key_compare(struct connection *connection, const struct table *table, struct key_order order,
                 const char *a, const char *b, int *sign, struct error *err);

bool key_is_covered(struct connection *connection, const struct table *table, const char *key,
                    const struct coverage *coverage, bool *covered, struct error *err);
