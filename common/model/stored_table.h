/* stored_table.h: describes the rows that the cascade store holds of one table.
 *
 * The description is part of the table's state record, so it commits with the job's position. A
 * stored row is a list of *fields*. That list only ever grows: a dropped column keeps its field,
 * and a row from before an ADD COLUMN lacks the last fields. So DDL rewrites no stored row. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/json.h"

struct stored_field {
    char *column;           /* NULL once the column has been dropped */
    struct buffer backfill; /* the encoded value of the rows that lack this field */
    bool is_secret;         /* its values may appear in no key of the store */
};

struct stored_table {
    uint64_t id; /* in the store; never used for other rows */
    struct stored_field *fields;
    size_t field_count;
    size_t key_count; /* the first fields identify a row */
    bool is_keyless;  /* several rows may have the same values in those fields */
    /* The store has only the rows in the table's copied ranges. Otherwise it has them all. */
    bool follows_copy;
    bool is_outdated; /* the table is being copied again, so its rows are to be read again too */
};

/* The number of the column's field, or SIZE_MAX. */
size_t stored_table_find(const struct stored_table *stored, const char *column);
void stored_table_free(struct stored_table *stored); /* takes NULL */

cJSON *stored_table_to_json(const struct stored_table *stored);
/* NULL if the JSON is NULL or damaged, since the rows can always be read again. */
struct stored_table *stored_table_from_json(const cJSON *json);
