/* column.h: one column of a table's definition. */
#pragma once

#include "common/model/charset.h"
#include "common/model/type.h"

enum label_state {
    LABEL_EXACT,      /* as SELECT gives it */
    LABEL_GARBLED,    /* as the catalog prints it, which may not be what it is */
    LABEL_AS_WRITTEN, /* from DDL, not yet converted to the column's character set */
    LABEL_AS_BYTES,   /* not yet converted either, and in that character set rather than UTF-8 */
};

struct label {
    char *text; /* UTF-8; may hold zero bytes */
    size_t length;
    enum label_state state;
};

/* What an ALTER that added a column put in the rows that were there. */
enum filling {
    FILLING_UNKNOWN, /* also if the table has always had it */
    FILLING_IMPLIED, /* NULL, or if it cannot hold that, the type's zero */
    FILLING_LITERAL, /* the column's `literal`, as plain text */
    FILLING_BYTES,   /* the bytes that its `literal` has in hex */
};

/* All zeros is a column with nothing set. */
struct column {
    char *name, *type_name;
    uint32_t length; /* characters, bytes, bits or digits, as the type declares them */
    uint8_t scale;   /* digits after the point, in decimals and times */
    bool is_unsigned, nullable, is_generated, auto_increments;
    bool is_zerofill;
    uint8_t display_width; /* only where every server keeps it: of TINYINT(1), and with ZEROFILL */
    uint8_t result_digits; /* of a query's DECIMAL, whose `length` is the most: what the server
                              expects */
    char *default_text;    /* of a default that is a constant, and not NULL */
    bool defaults_to_now;
    bool has_0900_alias; /* its collation has MySQL's name for one of MariaDB's NO PAD ones */
    bool is_json_text;   /* MariaDB's JSON, which is LONGTEXT with a check */
    bool is_row_end;     /* says whether a row of a system-versioned table is current */
    struct collation collation; /* of text, an ENUM or a SET */
    struct label *labels;       /* of an ENUM or SET */
    size_t label_count;

    /* The columns that its generation expression or its default names. */
    struct strings inputs;
    bool has_unknown_inputs; /* it is generated, and was stored by 0.1.0, which kept none */
    char *expression; /* of a generated column, only to compare with another; NULL if not known */

    /* The column's history, for a sink that alters its tables to match the source's. */
    char *lineage; /* identifies it across renames; NULL if its name does */
    enum filling filling;
    char *literal;

    char *constant;    /* of a column that a route adds: its value in every row */
    char *chosen_type; /* of a routed column: its type in the target, from sink.types; or NULL */

    /* Worked out from the above. */
    const struct type *type; /* NULL if it cannot be decoded */
    enum value_form form;
    bool has_garbled_labels;
    const struct charset *charset; /* NULL until a source has bound it */
};

/* Sets the type by its name, and works out what follows from the column's other members. */
void column_set_type(struct column *column, const char *type_name);
void column_finish(struct column *column);

static inline const char *column_lineage(const struct column *column)
{
    return column->lineage ? column->lineage : column->name;
}

struct column column_copy(const struct column *column);
void column_free(struct column *column);

void column_add_label(struct column *column, const void *text, size_t length,
                      enum label_state state);
void label_set(struct label *label, const void *text, size_t length, enum label_state state);

/* Whether its collation does. A character set's default one is taken to. */
bool column_ignores_case(const struct column *column);

/* Whether the server takes two names of columns or indexes for the same. NULL equals nothing. */
bool same_name(const char *a, const char *b);

/* Appends the type as the catalog spells it, such as "decimal(12,2) unsigned". */
void column_describe_type(const struct column *column, struct buffer *out);
/* Appends the type with its display width and ZEROFILL too. */
void column_describe_display(const struct column *column, struct buffer *out);
