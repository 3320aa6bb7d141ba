/* java.h: how Java prints, hashes and counts, for output that has to be the same as its programs'.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/real.h"

/* As Double.toString: 100.0, 1.0E7. Needs the room of a real. */
char *put_java_real(char *out, struct decimal_form form);

/* As String.hashCode, of UTF-8. */
uint32_t java_hash(const char *text, size_t length);

/* Respells the JSON from `start` on as Jackson does, whose escapes are in capitals and include the
 * characters beyond 16 bits. */
void java_respell_json(struct buffer *json, size_t start);

/* Of UTF-8, in which such a character counts as two if `as_java`. */
uint64_t text_units(const char *text, size_t length, bool as_java);
/* Appends those from one number up to another. Half a character becomes a question mark. */
void text_add_units(struct buffer *out, const char *text, size_t length, uint64_t from, uint64_t to,
                    bool as_java);
