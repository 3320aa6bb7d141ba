/* partitioning.h: the bounds of a table's RANGE or LIST partitions, and the rows that some of them
 * hold.
 *
 * Dropping or truncating a partition logs no rows. Where its bounds say exactly which rows it held,
 * a database sink deletes those, and the rest of the table need not be copied again. Whatever is
 * not certain here counts as unknown, and the table is then repaired like any other. */
#pragma once

#include "common/base/arena.h"
#include "common/base/json.h"

struct table;

/* What the partitioning expression makes of its one column. */
enum partition_function { BY_COLUMN, BY_TO_DAYS, BY_YEAR, BY_UNIX_TIMESTAMP };

/* A bound or a listed value is a string that begins with one of these. */
enum bound_kind {
    BOUND_UNKNOWN = '?',
    BOUND_NUMBER = '#', /* an integer follows */
    BOUND_TEXT = '\'',
    BOUND_NULL = 'N',
    BOUND_MAXVALUE = 'M',
    BOUND_DEFAULT = 'D',    /* MariaDB's partition for all values that none lists */
    BOUND_LOCAL_TIME = '@', /* UNIX_TIMESTAMP of the text that follows, in a zone not yet known */
};

struct partition {
    char *name;
    struct strings values; /* its upper bound, or the values that it lists */
};

/* All zeros is a table that has no such partitions, or whose partitions are not known. */
struct partition_scheme {
    char *column;
    enum partition_function function;
    bool is_list;
    struct partition *partitions; /* in the server's order */
    size_t count;
};

void partitioning_add(struct partition_scheme *partitioning, const struct partition *partition);
struct partition_scheme partitioning_copy(const struct partition_scheme *partitioning);
void partitioning_free(struct partition_scheme *partitioning);
/* Gives the partition's number, or the count if there is none of that name. */
size_t partitioning_find(const struct partition_scheme *partitioning, const char *name);

/* As the member "partitioning" of a definition's record. */
void partitioning_to_json(const struct partition_scheme *partitioning, cJSON *record);
void partitioning_from_json(struct partition_scheme *partitioning, const cJSON *record);

/* Reads YYYY-MM-DD, with or without HH:MM:SS, as seconds since 1970. False for any other text. */
bool partitioning_read_time(const char *text, int64_t *seconds);

enum span_kind { SPAN_OF_NUMBERS, SPAN_OF_TIMES, SPAN_OF_TEXTS };

/* Values are integers, times as YYYY-MM-DD HH:MM:SS (in UTC for a TIMESTAMP), or ASCII texts. */
struct value_span {
    const struct value_span *next;
    const char *only;         /* its one value; or else NULL, and it has those */
    const char *from, *below; /* between these, of which NULL is no bound */
};

/* The rows that some partitions held. It lies in a batch's arena. */
struct partition_rows {
    const char *column; /* NULL if they are all the table's rows */
    enum span_kind kind;
    const struct value_span *spans;
    bool has_nulls;
    /* Every text that some partition lists. The source matches texts by a collation, so the spans
     * are exact only if no row has another. */
    const struct value_span *listed;

    /* The sink sets these. */
    bool are_deleted;
    uint64_t count;
};

/* Gives the rows of the named partitions, or of all if none is named. NULL if they are not known.
 */
struct partition_rows *partitioning_select(const struct table *table, const struct strings *names,
                                           struct arena *arena);
