/* table.h: a table's definition at one moment.
 *
 * Once a batch refers to a definition it never changes: DDL makes a new one, and each change
 * keeps the one it was written under. */
#pragma once

#include <stdatomic.h>

#include "cdc/base/error.h"
#include "cdc/base/json.h"
#include "cdc/base/map.h"
#include "cdc/model/charset.h"
#include "cdc/model/type.h"

struct label {
    char *text; /* UTF-8; may hold zero bytes */
    size_t length;
};

struct column {
    char *name, *type_name;
    uint32_t length; /* characters, bytes, bits or digits, as the type declares them */
    uint8_t scale;   /* digits after the point, in decimals and times */
    bool is_unsigned, nullable;
    char *charset_name, *collation; /* NULL unless it holds text */
    struct label *labels;           /* of an ENUM or SET */
    size_t label_count;

    /* Worked out from the above; the pointers are NULL where that is not supported. */
    const struct type *type;
    enum value_form form;
    const struct charset *charset;
};

struct index {
    char *name;
    struct strings columns; /* "" stands for an expression */
    bool unique;
    bool unsorted; /* holds only a prefix or a hash of its columns */
};

struct table {
    atomic_size_t references;
    char *db, *name;
    char *id; /* `db`.`name`: valid SQL, and distinct for distinct tables */
    struct column *columns;
    size_t column_count;
    struct index *indexes; /* in the server's order */
    size_t index_count;

    /* The primary key, else the first unique one without nullable columns; else empty. */
    size_t *key; /* column numbers */
    size_t key_count;
    bool key_is_sorted;

    /* What the sink has worked out for this definition. Only the sink's thread uses it. */
    void *attachment;
    void (*release_attachment)(void *attachment);
};

/* Appends the name in backticks, as SQL. */
void add_quoted_name(struct buffer *out, const char *name);

/* `db`.`name`, for the caller to free. */
char *table_id(const char *db, const char *name);

/* Looks a table up in a map whose keys are ids. */
void *find_by_name(const struct map *by_id, const char *db, const char *name);

/* Starts with no columns and one reference. Add to it, then call table_finish. */
struct table *table_new(const char *db, const char *name);
struct column *table_add_column(struct table *table, const char *name);
struct index *table_add_index(struct table *table, const char *name);
void table_drop_indexes(struct table *table);
void column_add_label(struct column *column, const char *text, size_t length);
void table_finish(struct table *table);

struct table *table_retain(struct table *table);
void table_release(void *table); /* takes NULL */

/* Fails, naming the column, if some value of this table could not be decoded. */
bool table_check_supported(const struct table *table, struct error *err);

/* As a state record. table_from_json gives NULL for a damaged one. */
cJSON *table_to_json(const struct table *table);
struct table *table_from_json(const char *db, const char *name, const cJSON *json);
