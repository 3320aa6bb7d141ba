/* value.h: one cell of a row, the same whether it came from a snapshot or from the binlog.
 *
 * The column's form says which member of struct value holds it, as noted beside each form. Bytes
 * belong to the batch that holds the row. */
#pragma once

#include "common/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum value_form {
    FORM_SIGNED,    /* integer */
    FORM_UNSIGNED,  /* natural; also YEAR and BIT */
    FORM_DECIMAL,   /* bytes: digits with the declared scale, such as "-0.50" */
    FORM_FLOAT,     /* single */
    FORM_DOUBLE,    /* real */
    FORM_DATE,      /* civil */
    FORM_TIME,      /* integer, in microseconds */
    FORM_DATETIME,  /* civil and micros */
    FORM_TIMESTAMP, /* civil and micros, in UTC */
    FORM_TEXT,      /* bytes, in the column's character set */
    FORM_BYTES,     /* bytes */
    FORM_ENUM,      /* natural: the label's number from 1, or 0 for the empty error value */
    FORM_SET,       /* natural: a bit for each label */
    FORM_JSON,      /* bytes: UTF-8 text as the server prints it */
    FORM_GEOMETRY,  /* bytes: four of SRID, then WKB */
    FORM_VECTOR,    /* bytes: little-endian floats */
};

enum value_state {
    VALUE_PRESENT,
    VALUE_NULL,
    VALUE_ABSENT,  /* from a partial row image */
    VALUE_UNSOUND, /* never in a key; see soundness.h. Only the router meets it */
};

/* Any field may be zero, and the day need not exist. */
struct civil {
    uint16_t year;
    uint8_t month, day, hour, minute, second;
};

struct value {
    union {
        int64_t integer;
        uint64_t natural;
        float single;
        double real;
        const uint8_t *bytes;
        struct civil civil;
    };
    union {
        uint32_t length;
        uint32_t micros;
        bool is_withheld; /* of an absent value: the job has left it out, and not the server */
    };
    enum value_state state;
};

/* Where MySQL 5.7 prints JSON otherwise than later servers, depending on its release. */
struct json_style {
    bool bare_whole_doubles; /* 1 for 1.0 */
    bool raw_line_ends;      /* in base64 */
    bool raw_unit_separator; /* the character 31 */
    bool text_as_base64;     /* for the one SQL type that later servers take for a string */
};

bool value_equal(enum value_form form, const struct value *a, const struct value *b);

float vector_element(const struct value *vector, size_t index);

struct civil civil_from_epoch(uint64_t seconds);
/* Whether the date is a real day after the year 0. Only such a date can be converted to seconds. */
bool civil_exists(struct civil civil);
int64_t civil_to_epoch(struct civil civil);

/* Counts from 1970. Beginning each year in March puts its leap day last. */
static inline int32_t civil_to_days(const struct civil *civil)
{
    int32_t year = civil->year - (civil->month <= 2), century = year / 100;
    uint32_t month = civil->month <= 2 ? civil->month + 9U : civil->month - 3U;
    return 365 * year + year / 4 - century + century / 4 + (int32_t)((153 * month + 2) / 5) +
           civil->day - 719469;
}

static inline int32_t civil_second_of_day(const struct civil *civil)
{
    return (civil->hour * 60 + civil->minute) * 60 + civil->second;
}

/* These write a sound value at `out`, add no terminator, and return the new end. */
enum { TEMPORAL_MAX_CHARS = 32 };
char *put_date(char *out, struct civil date);
char *put_datetime(char *out, const struct value *value, char separator, unsigned scale);
char *put_time(char *out, int64_t micros, unsigned scale);
