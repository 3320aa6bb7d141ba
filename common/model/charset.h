/* charset.h: turns text into UTF-8 exactly as the server does.
 *
 * The Unicode encodings are converted by arithmetic. Every other character set is *mapped*: its
 * table starts empty, and is filled from the server (common/mysql/charsets.h). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/buffer.h"

enum charset_kind {
    CHARSET_MAPPED,
    CHARSET_UTF8,
    CHARSET_UCS2,
    CHARSET_UTF16,
    CHARSET_UTF16LE,
    CHARSET_UTF32,
};

struct glyph {
    char utf8[3];   /* first, so that the whole glyph can be copied in one move */
    uint8_t length; /* 0 if the bytes are not a character */
};

/* How many four-byte characters of gb18030 need a mapping. The rest follow by arithmetic. */
enum { GB18030_MAPPED_QUADS = 50400 };

struct charset {
    enum charset_kind kind;
    unsigned widest;  /* the bytes in its longest character */
    bool keeps_ascii; /* text with no byte above 127 needs no conversion */
    struct glyph of_byte[256];
    struct glyph *of_pair, *of_longer; /* NULL where there are no such characters */
};

/* For text that comes from no server. */
extern const struct charset charset_utf8;

/* By the server's name for a character set: the bytes in its longest and shortest characters. */
unsigned charset_widest(const char *name);
unsigned charset_narrowest(const char *name);

/* Whether it is utf8mb3 or utf8mb4. MariaDB can be set to mean either by "utf8", and both are read
 * alike. */
bool charset_is_utf8(const char *name);
/* Whether it has characters beyond U+FFFF, which the server's catalog cannot print. */
bool charset_is_astral(const char *name);

struct charset *charset_new(const char *name);
void charset_free(void *charset);

/* Adds one character to a mapped set. `code` is its bytes, read as one big-endian number. */
void charset_teach(struct charset *charset, uint32_t code, const char *utf8, size_t length);

/* These save and load a set's mapping as bytes. Loading gives NULL if they do not fit that set. */
void charset_save(const struct charset *charset, struct buffer *out);
struct charset *charset_load(const char *name, const void *bytes, size_t length);

/* Appends the text as UTF-8. A byte that starts no character becomes '?'. */
void charset_convert(const struct charset *charset, const uint8_t *bytes, size_t length,
                     struct buffer *out);

/* Converts only the first character of a mapped set's text. Returns the bytes that it took. */
size_t charset_convert_one(const struct charset *charset, const uint8_t *bytes, size_t length,
                           struct buffer *out);

/* The length of the text without its trailing spaces. In any character set, a space's last byte is
 * 0x20 or 0. */
size_t charset_trim(const struct charset *charset, const uint8_t *bytes, size_t length);

/* A character set, and one of its collations. */
struct collation {
    char *charset; /* NULL if there is none, or it is not known */
    char *name;    /* NULL for the set's default */
};

/* Copies the names, which may be the collation's own. */
void collation_set(struct collation *collation, const char *charset, const char *name);
void collation_copy(struct collation *collation, const struct collation *from);
void collation_free(struct collation *collation);
void collation_delete(void *collation); /* for one on the heap; takes NULL */
