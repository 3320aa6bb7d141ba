/* catalog.h: the tables of a ClickHouse server, as its system tables describe them. */
#pragma once

#include "sinks/clickhouse/client.h"

/* The comment of each table that a job has made, and may therefore make again. */
#define CH_MADE_COMMENT "Made by tailrace"

struct ch_column {
    char *name;
    struct ch_type type;
    char *clauses;    /* what follows its type in CREATE TABLE, such as its default */
    bool is_computed; /* the server gives it its values, and takes none */
    bool has_default;
    bool locates_row; /* the sorting key or the partition key uses it */
};

/* A table, or a name that none has. */
struct ch_target {
    char *db, *name, *id, *label;
    bool is_described; /* the rest holds only if this is set */
    bool exists, is_made_by_job;
    bool is_replicated; /* its engine has a path, which no second table may have */
    char *engine, *uuid, *partition_key;
    char *tail;           /* any TTL and SETTINGS clauses */
    char *signature;      /* changes if the table is altered or replaced */
    struct strings order; /* its sorting key, as ch_split_names gives that */
    struct ch_column *columns;
    size_t column_count;

    /* A ReplacingMergeTree's version and deleted flag, and the column that numbers the rows of a
     * table without a key. Each may be NULL. */
    const struct ch_column *version, *deleted, *row_number;

    bool is_filled;    /* it has rows, or will once all that is committed has been sent */
    bool expires_rows; /* it has a TTL, and so can lose any row by itself */
    bool awaits_steps; /* the next commit renames, replaces or drops it */
    bool is_expected;  /* the next commit has an expectation of it */
};

struct ch_catalog {
    struct ch_client *client;
    struct map targets;  /* by id */
    uint64_t generation; /* rises whenever a description is forgotten */
};

/* Gives the table of that name, which lasts until it is removed. */
struct ch_target *ch_catalog_find(struct ch_catalog *catalog, const char *db, const char *name);
/* Describes every table that has been found and is not described, a few hundred to a query. */
bool ch_catalog_describe(struct ch_catalog *catalog, struct error *err);
/* Finds and describes a table. NULL on failure. */
struct ch_target *ch_catalog_get(struct ch_catalog *catalog, const char *db, const char *name,
                                 struct error *err);
void ch_catalog_forget(struct ch_catalog *catalog, struct ch_target *target);
/* Frees a table that nothing refers to. */
void ch_catalog_remove(struct ch_catalog *catalog, struct ch_target *target);
/* Describes the table anew, after DDL. */
bool ch_catalog_refresh(struct ch_catalog *catalog, struct ch_target *target, struct error *err);
void ch_catalog_free(struct ch_catalog *catalog);

/* Finds a column by its exact name, or else in any case. NULL if there is none. */
const struct ch_column *ch_target_column(const struct ch_target *target, const char *name);
/* Whether it is the version, the deleted flag or the row's number. */
bool ch_column_is_internal(const struct ch_target *target, const struct ch_column *column);
/* Gives the name that goes with a version column's for a suffix such as "row". The caller frees it.
 */
char *ch_internal_name(const char *version_name, const char *suffix);

/* Gives a query for whether the table as described still has its name. The caller frees it. */
char *ch_sql_still_has_name(const struct ch_target *target);

/* What the job expects a table to be like, for a check on another thread. */
struct ch_expectation {
    char *db, *name, *signature;
    bool is_filled;
};

struct ch_expectations {
    struct ch_expectation *items;
    size_t count;
};

void ch_expect(struct ch_expectations *expectations, const struct ch_target *target);
/* Fails with a transient error if something else has dropped, altered or emptied any of them. */
bool ch_expectations_check(const struct ch_expectations *expectations, struct ch_client *client,
                           struct error *err);
void ch_expectations_free(struct ch_expectations *expectations);
