/* row_store.h: one table's rows in the cascade store, and their indexes by foreign key.
 *
 * A row is kept under its primary key; or without one, under a hash of its values and a serial
 * number. An index entry is the foreign key's values followed by that key. A text is indexed by a
 * hash of its weights (common/mysql/collator.h), and where a masked column is part of a key, an
 * HMAC stands for it. So an index finds candidates, whose values are then compared.
 *
 * The list of indexes is itself in the store, so that it is undone together with their entries. */
#pragma once

#include "common/cascade/kv_store.h"
#include "common/model/stored_table.h"
#include "common/mysql/collator.h"

struct row_store;

struct stored_row {
    struct span key;
    const struct value *values; /* NULL for no row; a column that is not stored is absent */
};

/* Borrows its arguments. Rows are in the definition `table`, whose character sets must be bound.
 * NULL on failure. */
struct row_store *row_store_open(struct kv_store *store, struct collator *collator,
                                 const struct stored_table *stored, const struct table *table,
                                 struct error *err);
void row_store_close(struct row_store *rows); /* takes NULL */

/* Whether some row has lacked a value that its key or an index needs, as a partial row image can.
 * The stored rows are of no use from then on. */
bool row_store_is_incomplete(const struct row_store *rows);

/* Gives the number of the index on these columns, which is built first if need be. */
bool row_store_index(struct row_store *rows, const struct strings *columns,
                     struct kv_version version, size_t *index, struct error *err);

/* Asks the server, in few queries, for what indexing the batch's rows will need. */
bool row_store_prepare(struct row_store *rows, const struct batch *batch, struct error *err);

/* These find the row that a before image shows. Locating trusts the image, and reads the store only
 * if that is not enough. */
bool row_store_find(struct row_store *rows, const struct value *image, struct arena *arena,
                    struct stored_row *row, struct error *err);
bool row_store_locate(struct row_store *rows, const struct value *image, struct arena *arena,
                      struct stored_row *row, struct error *err);
/* Replaces a row, inserts one if `old` has no values, or deletes one if `new` is NULL. */
bool row_store_replace(struct row_store *rows, const struct stored_row *old,
                       const struct value *new, struct kv_version version, struct error *err);

/* Walks the rows that may have certain values in an index. All zeros is ready for use. */
struct row_search {
    size_t index, group_length;
    const struct value *wanted; /* borrowed: a present value for each of the index's columns */
    struct buffer from, entries;
    struct cursor unread;
    bool is_last_page;
};

bool row_search_begin(struct row_search *search, struct row_store *rows, size_t index,
                      const struct value *wanted, struct error *err);
/* Gives the next row that has those values now, in the arena; or no row at the end. The store may
 * be changed between calls. */
bool row_search_next(struct row_search *search, struct row_store *rows, struct arena *arena,
                     struct stored_row *row, struct error *err);
void row_search_free(struct row_search *search);
