/* schema.h: the columns of a Parquet file, and the types that a table's columns get there.
 *
 * A file can be finished long after its last row, by another process. So its schema is kept as two
 * JSON texts in the job's state: the heading, which follows from the table alone, and the field
 * ids, which also follow from the table's earlier definitions. */
#pragma once

#include "common/model/table.h"

enum parquet_type {
    PARQUET_BOOLEAN,
    PARQUET_INT8,
    PARQUET_INT16,
    PARQUET_INT32,
    PARQUET_INT64,
    PARQUET_UINT8,
    PARQUET_UINT16,
    PARQUET_UINT32,
    PARQUET_UINT64,
    PARQUET_FLOAT,
    PARQUET_DOUBLE,
    PARQUET_DECIMAL,
    PARQUET_DATE,
    PARQUET_DATETIME,  /* in microseconds, and in no time zone */
    PARQUET_TIMESTAMP, /* in microseconds, and in UTC */
    PARQUET_STRING,
    PARQUET_BINARY,
    PARQUET_FLOATS, /* a list */
};

/* Parquet's numbers for how values are stored. */
enum physical_type {
    PHYSICAL_BOOLEAN = 0,
    PHYSICAL_INT32 = 1,
    PHYSICAL_INT64 = 2,
    PHYSICAL_FLOAT = 4,
    PHYSICAL_DOUBLE = 5,
    PHYSICAL_BYTES = 6,
    PHYSICAL_FIXED_BYTES = 7,
};

struct parquet_field {
    const char *name;
    int32_t id;
    enum parquet_type type;
    enum physical_type physical;
    uint8_t precision, scale; /* of a decimal */
    uint8_t width;            /* of a value in a row group; 0 if its length precedes it */
    bool is_required;
};

struct parquet_schema {
    char *heading;
    cJSON *json; /* the parsed heading, which owns the fields' names */
    struct parquet_field *fields;
    size_t count;
    size_t table_count; /* the fields that are not the change log's own */
};

/* Returns the field for a column, without an id. It borrows the name. */
struct parquet_field parquet_field_of(const struct column *column);
bool parquet_same_type(const struct parquet_field *a, const struct parquet_field *b);

/* The text lasts as long as the table. A job asks either for change logs or for plain tables. */
const char *parquet_heading(struct table *table, bool is_log);
/* Whether a file with that heading has the table's key, and each of its columns with its type. */
bool parquet_heading_covers(const char *heading, struct table *table);

/* Replaces *field_ids, which starts as NULL, with the ids for a file of this table. A column keeps
 * the id that it had, and a new one gets an id that none has had. */
void parquet_assign_ids(char **field_ids, const struct table *table, bool is_log);

/* Fails, and leaves nothing to free, if the texts are damaged. */
bool parquet_schema_parse(struct parquet_schema *schema, const char *heading, const char *field_ids,
                          struct error *err);
void parquet_schema_free(struct parquet_schema *schema);
