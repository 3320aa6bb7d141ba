/* charset.h: turns a column's text into UTF-8 by the server's own mapping. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cdc/base/buffer.h"

struct charset {
    bool is_utf8;
    bool keeps_ascii; /* text with no byte above 127 needs no conversion */
    struct {
        uint8_t length;
        char utf8[3];
    } of_byte[256];
};

/* From what the server makes of the bytes 0 to 255 in turn. NULL unless that is 256 characters. */
struct charset *charset_from_bytes(const char *utf8, size_t length);
struct charset *charset_utf8(void);
void charset_free(void *charset);

/* Appends the text as UTF-8. */
void charset_convert(const struct charset *charset, const uint8_t *bytes, size_t length,
                     struct buffer *out);
