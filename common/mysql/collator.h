/* collator.h: finds out which texts are equal under a column's collation, which only the server
 * knows.
 *
 * A text's *weight string* is the same as that of every text that equals it, so its hash can stand
 * for the text in an index. The weights of printable ASCII are read once for each collation, and
 * are used if a test of every pair shows that they simply add up. The server is asked for any other
 * text, and its latest answers are remembered. */
#pragma once

#include "common/mysql/source.h"

struct collator;
struct collation_rules;

/* It opens a connection of its own when it first needs one. One thread uses it at a time. */
struct collator *collator_new(const struct source *source);
void collator_free(struct collator *collator); /* takes NULL */

/* NULL if the column's values are equal only when their bytes are. Its character set must be bound.
 * The rules live as long as the collator. */
struct collation_rules *collator_rules(struct collator *collator, const struct column *column);

/* Equal texts have the same hash. A few unequal ones do too. */
bool collation_hash(struct collation_rules *rules, const struct value *text, uint64_t *hash,
                    struct error *err);
/* Asks for the weights of many texts at once, which collation_hash then remembers. */
bool collation_prefetch(struct collation_rules *rules, const struct value *const *texts,
                        size_t count, struct error *err);
bool collation_equal(struct collation_rules *rules, const struct value *a, const struct value *b,
                     bool *is_equal, struct error *err);
