/* type.h: the column types that tailrace can decode, each described once. */
#pragma once

#include "cdc/model/value.h"

/* The server's numbers for how a value is stored in a row event. */
enum storage {
    STORAGE_TINY = 1,
    STORAGE_SHORT = 2,
    STORAGE_LONG = 3,
    STORAGE_FLOAT = 4,
    STORAGE_DOUBLE = 5,
    STORAGE_LONGLONG = 8,
    STORAGE_INT24 = 9,
    STORAGE_DATE = 10,
    STORAGE_YEAR = 13,
    STORAGE_VARCHAR = 15,
    STORAGE_BIT = 16,
    STORAGE_TIMESTAMP = 17,
    STORAGE_DATETIME = 18,
    STORAGE_TIME = 19,
    STORAGE_JSON = 245,
    STORAGE_DECIMAL = 246,
    STORAGE_ENUM = 247,
    STORAGE_SET = 248,
    STORAGE_BLOB = 252,
    STORAGE_CHAR = 254,
    STORAGE_GEOMETRY = 255,
};

struct type {
    const char *name; /* as the catalog spells it */
    enum value_form form;
    enum storage storage;
    uint8_t width; /* bytes in an integer, or in the length that precedes a BLOB */
};

/* NULL for a type that cannot be decoded. */
const struct type *type_named(const char *name);
