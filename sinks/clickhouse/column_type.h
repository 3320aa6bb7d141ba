/* column_type.h: ClickHouse's types, and which of them a source's column gets. */
#pragma once

#include "common/config/job.h"

enum ch_kind {
    CH_OTHER, /* the job writes no values of it */
    CH_INTEGER,
    CH_BOOL,
    CH_DECIMAL,
    CH_FLOAT,
    CH_STRING,
    CH_FIXED_STRING,
    CH_DATE,
    CH_DATETIME,
    CH_TIME,
    CH_ENUM,
    CH_UUID,
    CH_IP,
    CH_VECTOR,
};

struct ch_type {
    enum ch_kind kind;
    unsigned width; /* the bytes in a value; 0 for a string or a vector */
    unsigned digits, scale;
    bool is_signed, nullable, is_low_cardinality;
    char *base; /* its name, without Nullable and LowCardinality */
};

/* What differs among servers. */
struct ch_features {
    bool has_time;      /* the type Time64 needs no experimental setting */
    bool has_all_years; /* its dates reach from the year 1 to 9999, and not only 1900 to 2299 */
    char *zone;         /* of a column that names none */
};

/* Reads a type as the server or a user spells it. */
struct ch_type ch_type_parse(const char *text);
struct ch_type ch_type_copy(const struct ch_type *type);
void ch_type_free(struct ch_type *type);
/* Gives the whole name, for the caller to free. */
char *ch_type_name(const struct ch_type *type);

/* The type that the job gives a column of that routed table. */
struct ch_type ch_type_for(const struct job *job, const struct ch_features *features,
                           const struct table *table, const struct column *column);

/* Whether `wide` has room for all values of `narrow`, other than NULL. */
bool ch_type_holds(const struct ch_type *wide, const struct ch_type *narrow);
/* The narrowest type that holds both, which is String if there is no other. */
struct ch_type ch_type_common(const struct ch_type *a, const struct ch_type *b);
/* Whether the two have the same values, other than NULL, in the same bytes. */
bool ch_type_is_like(const struct ch_type *a, const struct ch_type *b);
