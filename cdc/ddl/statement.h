/* statement.h: what a statement in the binlog does, and to which tables. */
#pragma once

#include "cdc/ddl/lexer.h"

enum statement_kind {
    STATEMENT_OTHER, /* touches no table's rows or shape: grants, views, routines and the like */
    STATEMENT_BEGIN,
    STATEMENT_COMMIT,
    STATEMENT_ROLLBACK,
    STATEMENT_SAVEPOINT,
    STATEMENT_ROLLBACK_TO,
    STATEMENT_XA_START,
    STATEMENT_XA_COMMIT,
    STATEMENT_XA_ROLLBACK,
    STATEMENT_DML, /* logged as text, in place of its rows */
    STATEMENT_DDL,
};

enum effect_kind {
    EFFECT_CREATE,
    EFFECT_CREATE_IF_MISSING,
    EFFECT_DROP, /* with a NULL name: of the whole database */
    EFFECT_TRUNCATE,
    EFFECT_REBUILD,    /* same definition, same rows */
    EFFECT_ALTER,      /* a new definition for the same rows */
    EFFECT_REWRITE,    /* an ALTER that may change rows without logging them */
    EFFECT_RENAME_OUT, /* the table leaves this name */
    EFFECT_RENAME_IN,  /* a table, with whatever rows it has, takes this name */
    EFFECT_WRITE,      /* DML that may change it */
};

struct effect {
    enum effect_kind kind;
    char *db, *name;
};

struct statement {
    enum statement_kind kind;
    char *name; /* of the savepoint, in lower case; or the XA transaction's id */
    struct effect *effects;
    size_t effect_count;
    bool opens_transaction; /* CREATE TABLE ... SELECT, whose rows follow */
};

/* `db` is the session's default database, or "". Never fails: the server has accepted the text. */
void statement_parse(struct statement *statement, const char *sql, size_t length, const char *db,
                     const struct dialect *dialect);
void statement_free(struct statement *statement);
