#include "common/model/type.h"

#include <strings.h>

#include "common/base/memory.h"

static const struct type types[] = {
    {"tinyint", FORM_SIGNED, STORAGE_TINY, 1},
    {"smallint", FORM_SIGNED, STORAGE_SHORT, 2},
    {"mediumint", FORM_SIGNED, STORAGE_INT24, 3},
    {"int", FORM_SIGNED, STORAGE_LONG, 4},
    {"bigint", FORM_SIGNED, STORAGE_LONGLONG, 8},
    {"year", FORM_UNSIGNED, STORAGE_YEAR, 1},
    {"bit", FORM_UNSIGNED, STORAGE_BIT, 0},
    {"decimal", FORM_DECIMAL, STORAGE_DECIMAL, 0},
    {"float", FORM_FLOAT, STORAGE_FLOAT, 4},
    {"double", FORM_DOUBLE, STORAGE_DOUBLE, 8},
    {"date", FORM_DATE, STORAGE_DATE, 0},
    {"time", FORM_TIME, STORAGE_TIME, 0},
    {"datetime", FORM_DATETIME, STORAGE_DATETIME, 0},
    {"timestamp", FORM_TIMESTAMP, STORAGE_TIMESTAMP, 0},
    {"char", FORM_TEXT, STORAGE_CHAR, 0},
    {"varchar", FORM_TEXT, STORAGE_VARCHAR, 0},
    {"tinytext", FORM_TEXT, STORAGE_BLOB, 1},
    {"text", FORM_TEXT, STORAGE_BLOB, 2},
    {"mediumtext", FORM_TEXT, STORAGE_BLOB, 3},
    {"longtext", FORM_TEXT, STORAGE_BLOB, 4},
    {"binary", FORM_BYTES, STORAGE_CHAR, 0},
    {"varbinary", FORM_BYTES, STORAGE_VARCHAR, 0},
    {"tinyblob", FORM_BYTES, STORAGE_BLOB, 1},
    {"blob", FORM_BYTES, STORAGE_BLOB, 2},
    {"mediumblob", FORM_BYTES, STORAGE_BLOB, 3},
    {"longblob", FORM_BYTES, STORAGE_BLOB, 4},
    {"enum", FORM_ENUM, STORAGE_ENUM, 0},
    {"set", FORM_SET, STORAGE_SET, 0},
    {"json", FORM_JSON, STORAGE_JSON, 4},
    {"geometry", FORM_GEOMETRY, STORAGE_GEOMETRY, 4},
    {"point", FORM_GEOMETRY, STORAGE_GEOMETRY, 4},
    {"linestring", FORM_GEOMETRY, STORAGE_GEOMETRY, 4},
    {"polygon", FORM_GEOMETRY, STORAGE_GEOMETRY, 4},
    {"multipoint", FORM_GEOMETRY, STORAGE_GEOMETRY, 4},
    {"multilinestring", FORM_GEOMETRY, STORAGE_GEOMETRY, 4},
    {"multipolygon", FORM_GEOMETRY, STORAGE_GEOMETRY, 4},
    {"geometrycollection", FORM_GEOMETRY, STORAGE_GEOMETRY, 4},
    {"vector", FORM_VECTOR, STORAGE_VECTOR, 4},
    {"uuid", FORM_TEXT, STORAGE_UUID, 16},
    {"inet4", FORM_TEXT, STORAGE_INET4, 4},
    {"inet6", FORM_TEXT, STORAGE_INET6, 16},
};

const struct type *type_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcasecmp(types[i].name, name) == 0)
            return &types[i];
    return NULL;
}

const struct type *type_stored_as(enum storage storage, enum value_form form, unsigned width)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const struct type *type = &types[i];
        bool is_string = type->form == FORM_TEXT || type->form == FORM_BYTES;
        if (type->storage == storage && (!is_string || type->form == form) &&
            (!width || type->width == width))
            return type;
    }
    return NULL;
}

bool type_has_charset(const struct type *type)
{
    return type && (type->form == FORM_ENUM || type->form == FORM_SET ||
                    (type->form == FORM_TEXT && type->storage < STORAGE_UUID));
}
