/* alteration.h: the changes that a CREATE or an ALTER makes to a table's columns, indexes and
 * options, and how to apply them to a definition. */
#pragma once

#include "common/ddl/consequences.h"
#include "common/ddl/dialect.h"
#include "common/ddl/partition_edit.h"
#include "common/model/table.h"

enum edit_kind { EDIT_ADD, EDIT_CHANGE, EDIT_RENAME, EDIT_DROP, EDIT_DEFAULT };

struct column_edit {
    enum edit_kind kind;
    bool conditional;     /* IF EXISTS, or IF NOT EXISTS */
    char *target;         /* the existing column, unless one is added */
    struct column column; /* as written; only the name, for a rename */
    bool binary_collation;
    bool goes_first;
    char *after;
};

struct index_edit {
    enum edit_kind kind;
    bool conditional;
    char *target;
    struct index index; /* its name may be NULL. For a drop, its kind narrows the search */
};

struct foreign_key_edit {
    enum edit_kind kind; /* EDIT_ADD or EDIT_DROP */
    bool conditional;    /* for a drop, also if the name may be another kind of constraint's */
    /* As written, so its name and its parent's database may be NULL. A drop has only the name. */
    struct foreign_key key;
};

/* A character set and collation as written: either may be missing. */
struct collation_choice {
    struct collation written;
    bool of_database; /* CHARACTER SET DEFAULT */
};

enum versioning { VERSIONING_UNCHANGED, VERSIONING_ON, VERSIONING_OFF };

/* All zeros changes nothing. */
struct alteration {
    struct column_edit *columns;
    size_t column_count;
    struct index_edit *indexes;
    size_t index_count;
    struct foreign_key_edit *foreign_keys;
    size_t foreign_key_count;
    struct collation_choice default_collation, conversion;
    struct partition_edit partitions;
    bool partitions_table, unpartitions_table; /* by any method */
    char *engine;
    enum versioning versioning;
    bool ignores;       /* rows are copied with IGNORE, which clips values and leaves rows out */
    bool constrains;    /* it adds a check, an SRID or partitions, which some row might not fit */
    bool redirects;     /* it names other tables or another server for the rows to come from */
    bool asks_for_copy; /* with ALGORITHM = COPY */
    struct dialect dialect;
};

void alteration_free(struct alteration *alteration);

bool choice_is_made(const struct collation_choice *choice);

/* Fills in what was not written from `inherited`. If nothing was, the result is `inherited`. */
void collation_resolve(struct collation *resolved, const struct collation *written,
                       const struct collation *inherited, const struct dialect *dialect);

struct altered {
    struct table *table; /* NULL if it depends on a default character set that is not known */
    struct consequences consequences;
};

/* `old` has no columns if the table is being created; `database` is its database's default.
 * Fails if the alteration does not fit, so that `old` cannot have been the table's definition. */
bool alteration_apply(const struct alteration *alteration, const struct table *old,
                      const struct collation *database, struct altered *result, struct error *err);
