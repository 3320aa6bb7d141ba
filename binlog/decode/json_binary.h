/* json_binary.h: prints MySQL's binary JSON exactly as SELECT would. No I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/buffer.h"
#include "common/model/value.h"

/* Appends the text. False if the bytes are not a document. */
bool json_binary_print(const uint8_t *bytes, size_t length, const struct json_style *style,
                       struct buffer *out);

/* Appends a key or a string, in quotes. */
void json_print_string(const void *text, size_t length, const struct json_style *style,
                       struct buffer *out);
