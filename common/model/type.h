/* type.h: the column types that tailrace can decode, each described once. */
#pragma once

#include "common/model/value.h"

/* The server's numbers for how a value is stored in a row event. */
enum storage {
    STORAGE_TINY = 1,
    STORAGE_SHORT = 2,
    STORAGE_LONG = 3,
    STORAGE_FLOAT = 4,
    STORAGE_DOUBLE = 5,
    STORAGE_OLD_TIMESTAMP = 7,
    STORAGE_LONGLONG = 8,
    STORAGE_INT24 = 9,
    STORAGE_DATE = 10,
    STORAGE_OLD_TIME = 11,
    STORAGE_OLD_DATETIME = 12,
    STORAGE_YEAR = 13,
    STORAGE_VARCHAR = 15,
    STORAGE_BIT = 16,
    STORAGE_TIMESTAMP = 17,
    STORAGE_DATETIME = 18,
    STORAGE_TIME = 19,
    STORAGE_ARRAY = 20, /* behind a multi-valued index */
    STORAGE_COMPRESSED_BLOB = 140,
    STORAGE_COMPRESSED_VARCHAR = 141,
    STORAGE_VECTOR = 242,
    STORAGE_JSON = 245,
    STORAGE_DECIMAL = 246,
    STORAGE_ENUM = 247,
    STORAGE_SET = 248,
    STORAGE_BLOB = 252,
    STORAGE_CHAR = 254,
    STORAGE_GEOMETRY = 255,

    /* MariaDB logs these as BINARY, and SELECT gives them as text. */
    STORAGE_UUID,
    STORAGE_INET4,
    STORAGE_INET6,
};

struct type {
    const char *name; /* as the catalog spells it */
    enum value_form form;
    enum storage storage;
    uint8_t width; /* bytes in a value of fixed size, or in the length that precedes a BLOB */
};

/* NULL for a type that cannot be decoded. */
const struct type *type_named(const char *name);

/* The type that is stored so; `form` tells text from bytes, and a width of 0 fits any. Or NULL. */
const struct type *type_stored_as(enum storage storage, enum value_form form, unsigned width);

/* Whether a column of this type, which may be NULL, has a character set. */
bool type_has_charset(const struct type *type);
