/* reader.h: what `verify` needs of a sink that writes tables. It reduces each row to its key and a
 * hash, which are the same for a source's row and for its copy in the target. */
#pragma once

#include "common/model/batch.h"

struct digest {
    struct buffer key; /* a JSON object; for a table without one, its first values and the hash */
    uint64_t hash;
};

/* The first and the last of these begin and end a row, which has at least one value. */
void digest_begin(struct digest *digest);
/* `bytes` is NULL for NULL. */
void digest_add_value(struct digest *digest, const void *bytes, size_t length);
/* Whether the row's value of that number goes into the digest's key. */
bool digest_shows(size_t number, size_t key_count);
/* Adds such a value to the key, with NULL for NULL. */
void digest_show_value(struct digest *digest, size_t key_count, const char *name,
                       struct buffer *text, bool is_numeric);
void digest_end(struct digest *digest, size_t key_count);

typedef void digest_taker(void *context, const struct digest *digest);

/* One target table, and the routed definitions whose rows go there. It is the first member of a
 * sink's private struct. */
struct digester {
    const struct digester_ops *ops;
    const char *id, *label;
    bool exists;
};

/* All but `close` need the table to exist. Columns that the target lacks are left out. */
struct digester_ops {
    bool (*has_column)(struct digester *digester, const char *name);
    /* Comes before `row` for the rows of these changes, which must be of one table. */
    bool (*prepare)(struct digester *digester, const struct change *changes, size_t count,
                    struct error *err);
    /* The digest is valid until the next call. A value that a partial image lacks equals none. */
    const struct digest *(*row)(struct digester *digester, struct table *table,
                                const struct value *row);
    /* Streams every row of the target that is this job's. */
    bool (*scan)(struct digester *digester, digest_taker *take, void *context, struct error *err);
    void (*close)(struct digester *digester);
};

/* The first member of a sink's private struct. It changes nothing in the target. */
struct table_reader {
    const struct table_reader_ops *ops;
};

struct table_reader_ops {
    /* Puts the job's committed state records in the map, as text to free. It is the first call. */
    bool (*read_state)(struct table_reader *reader, struct map *records, struct error *err);
    /* The definitions must have one name. NULL on failure. */
    struct digester *(*open_table)(struct table_reader *reader, struct table *const *tables,
                                   size_t count, struct error *err);
    void (*close)(struct table_reader *reader); /* after its digesters */
};
