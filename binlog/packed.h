/* packed.h: the server's packed forms of decimals and times. No I/O. */
#pragma once

#include "cdc/base/cursor.h"
#include "cdc/model/type.h"

/* The room that unpack_decimal needs: a sign, a leading zero and a point, beside the digits. */
#define DECIMAL_TEXT_BYTES(precision) ((size_t)(precision) + 3)

unsigned decimal_bytes(unsigned precision, unsigned scale);
unsigned temporal_bytes(enum storage storage, unsigned scale);

/* Each fails the cursor if the bytes are not of that form. */
void unpack_decimal(struct cursor *in, unsigned precision, unsigned scale, char *text,
                    struct value *value);
void unpack_date(struct cursor *in, struct value *value);
void unpack_time(struct cursor *in, unsigned scale, struct value *value);
void unpack_datetime(struct cursor *in, unsigned scale, struct value *value);
void unpack_timestamp(struct cursor *in, unsigned scale, struct value *value);

/* A time, datetime or timestamp as before MySQL 5.6; with a fraction, as in MariaDB 5.3. */
void unpack_old_temporal(struct cursor *in, enum storage storage, unsigned scale,
                         struct value *value);

/* The bit fields that rows and binary JSON have in common. */
struct civil civil_from_fields(uint64_t fields);
int64_t micros_from_fields(uint64_t fields);
