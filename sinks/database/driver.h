/* driver.h: everything in which MySQL and PostgreSQL differ as targets. */
#pragma once

#include "common/mysql/programs.h"
#include "sinks/database/connection.h"
#include "sinks/database/target.h"

/* The server ends a session that is silent for this long, so that a lost client's locks pass. */
enum { CONNECTION_IDLE_S = 60 };

/* A column of the source with its place in the target. */
struct pairing {
    const struct column *column;
    size_t number; /* of that column */
    const struct target_column *target_column;
    bool always_fits;
    bool is_key;          /* the column is part of the source's key */
    bool by_number;       /* an ENUM or a SET */
    bool is_raw;          /* the stored bytes are sent, rather than text */
    bool server_converts; /* the server is to convert it as it would any client's */
};

/* Whether a key's text goes to a `uuid`, which keeps neither case nor hyphens. */
static inline bool pairing_has_uuid_key(const struct pairing *pairing)
{
    return pairing->is_key && pairing->target_column->is_uuid && !pairing->server_converts &&
           type_has_charset(pairing->column->type);
}

/* A value that is not NULL, with its plain text or its raw bytes. */
struct rendered {
    const struct value *value;
    const char *text;
    size_t length;
    bool is_adapted; /* the text is not the value's own; see adapt.h */
};

/* The parts of a statement that writes rows. */
struct insertion {
    const char *into;   /* the table, and its columns in parentheses */
    const char *upsert; /* what follows the rows; NULL for a plain insert */
    const struct cell *rows;
    size_t count;
    bool is_lenient;  /* some ENUM is the error value, which MySQL takes only outside strict mode */
    const char *verb; /* MySQL's own, for a job of queries, whose warnings do not count; or NULL */
};

enum edit_verb {
    ALTER_ADD,
    ALTER_RETYPE,
    ALTER_RELAX,
    ALTER_UNGENERATE, /* a generated column becomes a plain one, and keeps its values */
    ALTER_DROP,
    ALTER_REKEY,
    ALTER_DEMOTE_KEY, /* a plain index takes the primary key's place */
};

struct edit {
    enum edit_verb verb;
    const struct table *table; /* whose key it is to have; without one, the old key only goes */
    const struct column *column;
    const struct target_column *target_column;
    const char *fill; /* an added column's default as SQL, or NULL */
    bool keeps_fill;  /* that stays the default, rather than only fill the rows that are there */
    bool may_compact; /* strings may get other types, if the row would be too wide otherwise */
};

/* The first becomes the second. */
struct renaming {
    const char *from, *to;
};

/* What the catalog says of a table's fitness to keep rows. All zeros is a table that is missing. */
struct inspection {
    bool exists;
    struct buffer defect;     /* follows the table's name, and ends with the remedy; or is empty */
    struct programs triggers; /* that fire for the job's writes, as far as the user may see */
};

struct addition_ops;
struct constraint_plan;
struct moved_table;
struct index_ops;
struct type_finding;

struct driver {
    const char *product;
    char separator;   /* between the values of a row, as add_value gives them */
    const char *null; /* among those */
    bool has_transactional_ddl, has_charsets;
    bool has_impossible_dates; /* such as 2024-02-00 */
    bool joins_in_update;      /* rather than have UPDATE ... FROM */
    bool undoes_statements;    /* one that fails, and the transaction goes on */
    bool skips_rows;           /* without an error, if a trigger says so */
    bool views_follow_renames; /* rather than go by the names of tables and columns */
    bool substitutes_names;    /* see names.h */
    /* Only a server without zero dates has this date, which sorts before all others. */
    const char *earliest_date;
    bool lacks_mysql_values; /* zero and impossible dates, and zero characters in text */
    size_t longest_key;     /* in bytes, where only a row shows whether its key is too long; or 0 */
    const char *overriding; /* lets an INSERT give values that the server would generate */
    /* The function that gives a value's checksum, and what follows the value in its argument. */
    const char *checksum_function, *checksum_cast;
    const char *move_savepoint;                                  /* named tailrace, to now */
    const char *state_columns, *upsert_state, *insert_if_absent; /* see store.c */
    /* An expression whose value changes if a pooler or a proxy moves the connection to another
     * server, and is NULL if the connection's settings have been lost. */
    const char *server_identity;
    /* Statements for a script, or NULL. The first follows each insertion or update. The second
     * makes a server that holds its answers back send them, so that a slow script is not taken for
     * silence. */
    const char *show_warnings, *script_heartbeat;
    const struct index_ops *indexes;      /* see target_index.h */
    const struct addition_ops *additions; /* see addition.h */

    struct target_connection *(*open)(const struct connect_options *connect_options,
                                      enum purpose purpose, struct error *err);
    void (*close)(struct target_connection *conn);
    /* Rows stream to the taker, which may be NULL. */
    bool (*send)(struct target_connection *conn, const char *sql, const struct row_handler *handler,
                 struct error *err);
    bool (*send_script)(struct target_connection *conn, const char *sql,
                        struct script_answer *answers, size_t count, size_t *answered,
                        struct error *err);
    /* Has the server read a statement, and not run it. */
    bool (*parse)(struct target_connection *conn, const char *sql, struct error *err);
    /* Turns the checking of foreign keys off or on again, where it is not always off. */
    bool (*relax)(struct target_connection *conn, bool relaxes, struct error *err);
    /* Adds the statement that does that, for a script that leaves it as it was. It may be NULL. */
    void (*add_relax)(const struct target_connection *conn, struct buffer *sql, bool relaxes);
    bool (*is_source)(struct target_connection *conn, struct connection *source, bool *answer,
                      struct error *err);
    /* If the last failure was for want of a right, adds what grants it. `name` is NULL for creating
     * tables. Returns false. */
    bool (*advise)(struct target_connection *conn, const char *db, const char *name,
                   struct error *err);

    void (*add_name)(struct buffer *sql, const char *name);
    void (*add_text)(struct buffer *sql, const char *text, size_t length);
    /* For a row of an insertion, or as a literal. Gives why it cannot, or NULL. */
    const char *(*add_value)(struct buffer *out, const struct pairing *pairing,
                             const struct rendered *rendered, bool as_literal);
    /* A condition that holds for just that value, and not for any that a collation likens to it. */
    void (*add_match)(struct buffer *sql, const struct target_column *target_column,
                      const char *literal);
    /* A condition that two columns of that type, given as SQL, differ in any way. */
    void (*add_difference)(struct buffer *sql, const struct target_column *target_column,
                           const char *a, const char *b);
    /* The same column as a value to select, in a form that canonical.c reads. */
    void (*add_selection)(struct buffer *sql, const struct target_column *target_column);
    /* Narrows a DELETE to one of the rows that meet the condition. */
    void (*add_single)(struct buffer *sql, const char *id, const char *condition);
    /* The first pairings are the key's. It must never change a row with another key. If it adds
     * nothing, rows are deleted and inserted. */
    void (*add_upsert)(struct buffer *sql, const struct target *target,
                       const struct pairing *pairings, size_t key_count, size_t count);
    bool (*insert)(struct target_connection *conn, const struct insertion *insertion,
                   struct error *err);
    /* Rejects the row of the last UPDATE if the server has changed a value with only a warning.
     * NULL for a server that never does. */
    bool (*check_update)(struct target_connection *conn, struct error *err);
    void (*add_insert)(struct buffer *sql, const struct insertion *insertion);
    /* Only a server that skips rows has these two. The first adds a condition for the second, whose
     * query gives a row if the table lacks any of the insertion's. */
    void (*add_absence)(struct buffer *sql, const struct target *target,
                        const struct pairing *pairings, size_t key_count, size_t count);
    void (*add_lacking)(struct buffer *sql, const struct insertion *insertion, const char *absence);

    bool (*inspect)(struct target_connection *conn, const struct target *target,
                    struct inspection *inspection, struct error *err);
    /* Only MySQL has these two, since its catalog leaves out what the user has no privilege for. */
    bool (*hides_triggers)(struct target_connection *conn, const char *db, const char *name,
                           bool *answer, struct error *err);
    struct connection *(*connection)(struct target_connection *conn);
    bool (*describe)(struct target_connection *conn, const char *id,
                     struct description *description, struct error *err);
    bool (*has_home)(struct target_connection *conn, const char *db, bool *answer,
                     struct error *err);
    /* Whether anything refers to the table itself, that a swap would cut off. */
    bool (*has_dependents)(struct target_connection *conn, const char *db, const char *name,
                           bool *answer, struct error *err);
    /* Appends the name of something that refers to the table, and that a rebuild (rebuild.h) would
     * cut off, if there is any. */
    bool (*find_attached)(struct target_connection *conn, const char *db, const char *name,
                          struct buffer *attached, struct error *err);
    /* Only a driver that takes sink.types has these two. The first is for a column with a chosen
     * type. The second makes the column's type, if that is one that the job makes. */
    bool (*has_chosen_type)(const struct target_column *target_column, const struct column *column);
    bool (*make_type)(struct target_connection *conn, const struct table *table,
                      const struct column *column, struct error *err);
    /* The column's chosen type, or else the one that holds its every value. */
    bool (*add_type)(struct target_connection *conn, struct buffer *sql, const struct table *table,
                     const struct column *column, struct error *err);
    /* What follows CREATE TABLE and the name. */
    bool (*add_layout)(struct target_connection *conn, struct buffer *sql,
                       const struct table *table, struct error *err);
    /* Only MySQL has this. It follows a failure to create that layout, and makes the table in
     * another if its rows were too wide. */
    bool (*create_compact)(struct target_connection *conn, const char *id,
                           const struct table *table, struct error *err);
    void (*add_likeness)(struct buffer *sql, const char *id);
    bool (*alter)(struct target_connection *conn, const struct target *target,
                  const struct edit *edit, struct error *err);
    /* Both do all at once. Tables are given by their ids. */
    bool (*rename_columns)(struct target_connection *conn, const struct target *target,
                           const struct renaming *renamings, size_t count, struct error *err);
    bool (*rename_tables)(struct target_connection *conn, const struct renaming *renamings,
                          size_t count, struct error *err);
    /* Renames a table to the spare id and a new one to its id, at once. Views, grants and whatever
     * else the server can carry over are the new table's afterwards. */
    bool (*replace_table)(struct target_connection *conn, const char *id, const char *new_id,
                          const char *spare_id, struct error *err);
    bool (*can_fill)(const struct column *column); /* by a default */
    /* Compares a column with the type that the job would give it; see column_types.h. */
    bool (*examine_type)(struct constraint_plan *plan, const struct moved_table *table,
                         const struct edit *edit, struct type_finding *finding, struct error *err);
    /* Adds the table's other steps and omissions to a cutover's plan; see constraints.h. */
    bool (*plan_constraints)(struct constraint_plan *plan, const struct moved_table *table,
                             struct error *err);
};

extern const struct driver mysql_driver, postgresql_driver;

/* NULL unless the job writes to MySQL or PostgreSQL. */
const struct driver *driver_of(const struct job *job);
/* As SQL, for the caller to free. `db` may be NULL. */
char *driver_id(const struct driver *driver, const char *db, const char *name);
char *driver_text(const struct driver *driver, const char *text);
