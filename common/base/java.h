/* java.h: how Java prints, hashes and counts, for output that has to be the same as its programs'.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/real.h"

/* Prints as Double.toString does: 100.0, 1.0E7. It needs REAL_MAX_CHARS of room. */
char *put_java_real(char *out, struct decimal_form form);

/* As String.hashCode, of UTF-8. */
uint32_t java_hash(const char *text, size_t length);

/* Respells the JSON from `start` on as Jackson does, whose escapes are in capitals and include the
 * characters beyond 16 bits. */
void java_respell_json(struct buffer *json, size_t start);

/* Counts the characters of UTF-8 text. With `as_java`, one beyond U+FFFF counts as two. */
uint64_t text_units(const char *text, size_t length, bool as_java);
/* Appends the units from `from` up to `to`, counted as by text_units. Half a character becomes a
 * question mark. */
void text_add_units(struct buffer *out, const char *text, size_t length, uint64_t from, uint64_t to,
                    bool as_java);
