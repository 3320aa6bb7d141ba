/* statement.h: parses a logged statement into a list of *effects*: what it does, and to which
 * tables. No I/O.
 *
 * A CREATE or an ALTER also yields an alteration (alteration.h), which turns the old definition
 * into the new one. The same parser reads SHOW CREATE TABLE, so a definition is the same whether it
 * came from the catalog or from the binlog. */
#pragma once

#include "common/ddl/alteration.h"

enum statement_kind {
    STATEMENT_OTHER, /* touches no table's rows or shape: grants, routines and the like */
    STATEMENT_BEGIN,
    STATEMENT_COMMIT,
    STATEMENT_ROLLBACK,
    STATEMENT_SAVEPOINT,
    STATEMENT_ROLLBACK_TO,
    STATEMENT_XA_START,
    STATEMENT_XA_COMMIT,
    STATEMENT_XA_ROLLBACK,
    STATEMENT_CREATE_TEMPORARY, /* each of these two has an EFFECT_WRITE for the name */
    STATEMENT_DROP_TEMPORARY,
    STATEMENT_CALL,   /* of a function that wrote rows, logged as text */
    STATEMENT_CHANGE, /* DDL, or DML that is logged as text in place of its rows */
};

enum effect_kind {
    EFFECT_CREATE,         /* the statement's alteration defines it */
    EFFECT_CREATE_LIKE,    /* with the definition of the effect's other table */
    EFFECT_CREATE_UNKNOWN, /* from a query, which decides its columns */
    EFFECT_CREATE_OTHER,   /* a view or a sequence */
    EFFECT_ALTER,
    EFFECT_RENAME, /* the other table takes this name */
    EFFECT_DROP,
    EFFECT_DROP_OTHER,
    EFFECT_TRUNCATE,
    EFFECT_REBUILD, /* same definition, same rows */
    EFFECT_DRAIN,   /* it may lose rows without their being logged */
    EFFECT_FILL,    /* it may gain rows without their being logged */
    EFFECT_REFILL,  /* other rows may take the place of its own, without their being logged */
    EFFECT_SALVAGE, /* REPAIR TABLE, which drops any rows that are damaged */
    EFFECT_WRITE,   /* DML that may change it */
    EFFECT_DELETE_ALL,

    /* A relay is a trigger of pt-online-schema-change, which repeats writes in its working table.
     * The statement has the trigger's name. */
    EFFECT_CREATE_RELAY, /* the effect's table is the one that it writes to */
    EFFECT_DROP_RELAY,   /* the effect's table has the trigger's database and name */

    /* These have a database, and a NULL table name. */
    EFFECT_CREATE_DATABASE,
    EFFECT_ALTER_DATABASE,
    EFFECT_DROP_DATABASE,
};

struct table_name {
    char *db, *name;
};

void table_name_free(struct table_name *name);

struct effect {
    enum effect_kind kind;
    struct table_name table, other;
    bool conditional;    /* IF NOT EXISTS, or for a rename IF EXISTS */
    bool may_have_alias; /* in a join: the next effect may be for this table's alias */
};

struct statement {
    enum statement_kind kind;
    char *name; /* of the savepoint, in lower case; the XA transaction's id; or the trigger's */
    struct effect *effects;
    size_t effect_count;
    struct alteration alteration; /* of the table or database that is created or altered */
    char *problem;                /* what in it was not understood, or NULL */
    bool opens_transaction;       /* CREATE TABLE ... SELECT, whose rows follow */
};

/* `db` is the session's default database, or "". Never fails: the server has accepted the text. */
void statement_parse(struct statement *statement, const char *sql, size_t length, const char *db,
                     const struct dialect *dialect);
void statement_free(struct statement *statement);
/* For a statement that was logged though it failed. Returns true if its effect is known all the
 * same, and reduces the statement to that: MariaDB's CREATE OR REPLACE has dropped the old table,
 * and no more. */
bool statement_undo_failed(struct statement *statement);

/* The table that the text of SHOW CREATE TABLE describes. NULL on failure. */
struct table *statement_define(const char *sql, size_t length, const struct table_name *name,
                               const struct dialect *dialect, struct error *err);
