/* table.h: a table's definition at one moment.
 *
 * Once a batch refers to a definition it never changes: DDL makes a new one, and each change
 * keeps the one it was written under. */
#pragma once

#include <stdatomic.h>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/map.h"
#include "common/model/column.h"
#include "common/model/foreign_key.h"
#include "common/model/partitioning.h"

#define PRIMARY_KEY_NAME "PRIMARY"

enum index_kind {
    INDEX_PLAIN,
    INDEX_UNIQUE,
    INDEX_IMPLIED, /* made for a foreign key, and dropped once another index serves it */
    INDEX_SPECIAL, /* full-text, spatial or vector */
    INDEX_PERIOD,  /* not an index, but MariaDB's named pair of end and start columns */
};

struct index_part {
    char *column;    /* NULL for an expression */
    uint32_t prefix; /* 0 for the whole value */
    bool is_descending;
};

struct index {
    char *name;
    enum index_kind kind;
    bool is_hash;
    struct index_part *parts;
    size_t part_count;
};

/* Each type of data that is attached to tables has one of these, whose address identifies it. */
struct attachment_type {
    void (*release)(void *attachment);
};

struct table {
    atomic_size_t references;
    char *db, *name;
    char *id; /* `db`.`name`: valid SQL, and distinct for distinct tables */
    struct column *columns;
    size_t column_count;
    struct index *indexes; /* in the server's order */
    size_t index_count;
    struct foreign_keys foreign_keys;
    struct partition_scheme partitioning;
    bool is_partitioned;        /* also by a method that the scheme does not describe */
    char *engine;               /* in lower case; NULL for the server's default */
    struct collation collation; /* for new columns */
    bool charset_is_guessed;    /* the binlog left it out, so the catalog should be asked */
    bool is_versioned;          /* MariaDB's system versioning keeps its past rows */

    /* The primary key, else the first unique one without nullable columns; else empty. */
    size_t *key; /* column numbers */
    size_t key_count;
    bool key_is_sorted;

    /* These are set only in a definition that a route has made. */
    char *topic;          /* in place of the usual one, or NULL */
    bool key_may_be_null; /* its one index is its key, though that has nullable columns */
    bool is_shared;       /* other tables' rows go to the same name */
    /* It is shared, and no added column tells the tables' rows apart. This is known only at a
     * schema change. */
    bool is_merged;
    const struct layout_rule *layout; /* the job's rule for it in sink.layouts, or NULL */
    char *source_id;                  /* of the table that it was made from */
    struct index *source_indexes;     /* see table_source_indexes */
    size_t source_index_count;

    /* What the sink has worked out for this definition; see table_attach. */
    const struct attachment_type *attachment_type;
    void *attachment;
};

/* Appends the name in backticks, as SQL. */
void add_quoted_name(struct buffer *out, const char *name);

/* `db`.`name`, for the caller to free. */
char *table_id(const char *db, const char *name);

/* db.name, for people and reports; for the caller to free. */
char *table_label(const char *db, const char *name);
void table_list_name(const struct table *table, struct strings *labels);
/* As the members "db" and "name" of a state record. */
void table_add_names(const struct table *table, cJSON *json);

/* The id of the source's table, whether or not a route has made the definition. */
static inline const char *table_source_id(const struct table *table)
{
    return table->source_id ? table->source_id : table->id;
}

/* Looks a table up in a map whose keys are ids. */
void *find_by_name(const struct map *by_id, const char *db, const char *name);

/* Starts with no columns and one reference. Add to it, then call table_finish. */
struct table *table_new(const char *db, const char *name);
void table_finish(struct table *table);

/* The same definition under another name. NULL passes through. */
struct table *table_copy(const struct table *table, const char *db, const char *name);

struct table *table_retain(struct table *table); /* takes NULL */
void table_release(void *table);                 /* takes NULL */

/* NULL if there is none of that name. */
struct column *table_find_column(const struct table *table, const char *name);

/* The column of an earlier definition that has become this one of `table`; NULL if it is new. */
const struct column *table_find_ancestor(const struct table *old, const struct table *table,
                                         const struct column *column);
/* How much of the column the key's index holds; 0 for all of it, or if it is not in the key. */
uint32_t table_key_prefix(const struct table *table, const char *column);
/* Whether the key's index has that column in descending order. */
bool table_key_descends(const struct table *table, const char *column);
bool table_key_has(const struct table *table, size_t column);

/* Whether the keys of the two have the same values in the same order, if their rows do. */
bool table_keys_agree(const struct table *a, const struct table *b);
bool table_is_merge(const struct table *table);
bool table_discards_rows(const struct table *table); /* takes NULL */
/* Whether its engine shows rows that are kept elsewhere, and can change with no event in its name.
 */
bool table_has_external_rows(const struct table *table);
bool table_has_garbled_labels(const struct table *table);

/* Fails, naming the column, if some value of this table could not be decoded. */
bool table_check_supported(const struct table *table, struct error *err);

/* The indexes that the table has in the source, even if a route has made this definition. Their
 * parts then have the routed columns' names, or none where the route leaves a column out. */
const struct index *table_source_indexes(const struct table *table, size_t *count);

/* Gives the new part, which is ascending. */
struct index_part *index_add_part(struct index *index, const char *column, uint32_t prefix);
struct index index_copy(const struct index *index);
void index_free(struct index *index);
bool index_is_primary(const struct index *index);

/* Whether it is unique, and every part is a column that cannot be NULL. */
bool index_can_be_key(const struct index *index, const struct table *table);
bool index_has_prefix(const struct index *index);

/* Whether MariaDB may keep this unique index as a hash, in a hidden column. */
bool index_may_be_hashed(const struct index *index, const struct table *table);

/* As a state record. table_from_json gives NULL for a damaged one. */
cJSON *table_to_json(const struct table *table);
struct table *table_from_json(const char *db, const char *name, const cJSON *json);

/* As the members "charset" and "collation" of a state record. */
void collation_to_json(const struct collation *collation, cJSON *json);
void collation_from_json(struct collation *collation, const cJSON *json);

/* Keeps a sink's or a format's plan for the table's rows with the table, which frees it, and
 * returns that plan. A table only ever has one type of attachment, and the caller must free any
 * earlier one. Only the sink's thread uses attachments. */
void *table_attach(struct table *table, const struct attachment_type *type, void *attachment);

/* NULL if the table has no attachment of that type. */
static inline void *table_attachment(const struct table *table, const struct attachment_type *type)
{
    return table->attachment_type == type ? table->attachment : NULL;
}
