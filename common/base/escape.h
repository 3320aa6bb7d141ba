/* escape.h: the text forms of bytes: JSON strings, base64 and hex.
 *
 * Each put_ function writes at `out`, adds no terminator, and returns the new end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/buffer.h"
#include "common/base/simd.h"

/* The room that put_json_escaped needs. */
#define JSON_ESCAPED_ROOM(length) (6 * (size_t)(length) + SIMD_BYTES)

/* UTF-8 as the inside of a JSON string. Surrogates aside, the escapes are MySQL's. */
char *put_json_escaped(char *out, const uint8_t *bytes, size_t length);
/* Appends the escaped text, of any length, without reserving six times that. */
void add_json_escaped(struct buffer *out, const void *bytes, size_t length);
/* Appends the escaped text in quotes. */
void add_json_string(struct buffer *out, const char *text);

/* MySQL 5.7 leaves some control characters bare in the JSON that it prints, and no parser takes
 * that. Appends such a text with them escaped; or nothing, and gives false, if it has none. */
bool add_json_escaping_controls(struct buffer *out, const void *text, size_t length);

char *put_base64(char *out, const uint8_t *bytes, size_t length);
void add_base64(struct buffer *out, const void *bytes, size_t length);
void add_hex(struct buffer *out, const void *bytes, size_t length);
char *put_hex_byte(char *out, uint8_t byte);
/* The value of a hexadecimal digit, or -1. */
int hex_digit(char c);
/* Reads twice `count` digits, which `bytes` may overwrite. */
bool parse_hex(const char *hex, size_t count, uint8_t *bytes);
