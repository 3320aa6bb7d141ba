#include "snapshot/result.h"

#include "common/base/text.h"

static const char *name_type(const MYSQL_FIELD *field)
{
    enum { BINARY_COLLATION = 63, SENT_AS_JSON = 245 };
    static const char *const names[256] = {[MYSQL_TYPE_TINY] = "tinyint",
                                           [MYSQL_TYPE_SHORT] = "smallint",
                                           [MYSQL_TYPE_INT24] = "mediumint",
                                           [MYSQL_TYPE_LONG] = "int",
                                           [MYSQL_TYPE_LONGLONG] = "bigint",
                                           [MYSQL_TYPE_YEAR] = "year",
                                           [MYSQL_TYPE_BIT] = "bit",
                                           [MYSQL_TYPE_DECIMAL] = "decimal",
                                           [MYSQL_TYPE_NEWDECIMAL] = "decimal",
                                           [MYSQL_TYPE_FLOAT] = "float",
                                           [MYSQL_TYPE_DOUBLE] = "double",
                                           [MYSQL_TYPE_DATE] = "date",
                                           [MYSQL_TYPE_TIME] = "time",
                                           [MYSQL_TYPE_DATETIME] = "datetime",
                                           [MYSQL_TYPE_TIMESTAMP] = "datetime",
                                           [MYSQL_TYPE_GEOMETRY] = "geometry",
                                           [MYSQL_TYPE_NULL] = "longtext",
                                           [SENT_AS_JSON] = "json"};
    const char *name = names[(uint8_t)field->type];
    return name ? name : field->charsetnr == BINARY_COLLATION ? "longblob" : "longtext";
}

static char *name_column(const struct table *table, const MYSQL_FIELD *field)
{
    const char *given =
        *field->name && is_utf8_text(field->name, strlen(field->name)) ? field->name : "column";
    struct buffer name = {0};
    buffer_add_text(&name, given);
    for (size_t number = 2; table_find_column(table, buffer_text(&name)); number++) {
        name.length = 0;
        buffer_printf(&name, "%s_%zu", given, number);
    }
    return buffer_take(&name);
}

static struct column define_column(const struct table *table, const MYSQL_FIELD *field)
{
    enum { MOST_DIGITS = 65, MOST_SCALE = 30, MOST_FRACTION = 6 };
    struct column column = {.name = name_column(table, field), .nullable = true};
    column_set_type(&column, name_type(field));
    column.is_unsigned = column.form == FORM_SIGNED && field->flags & UNSIGNED_FLAG;
    if (column.form == FORM_DECIMAL) {
        column.length = MOST_DIGITS;
        column.scale = (uint8_t)(field->decimals < MOST_SCALE ? field->decimals : MOST_SCALE);
        unsigned long digits =
            field->length - (field->decimals > 0) - !(field->flags & UNSIGNED_FLAG);
        column.result_digits = (uint8_t)(digits < MOST_DIGITS ? digits : MOST_DIGITS);
    } else if (column.form == FORM_TIME || column.form == FORM_DATETIME) {
        column.scale = (uint8_t)(field->decimals < MOST_FRACTION ? field->decimals : MOST_FRACTION);
    } else if (column.form == FORM_TEXT) {
        column.charset = &charset_utf8;
        collation_set(&column.collation, "utf8mb4", "utf8mb4_bin");
    } else if (field->type == MYSQL_TYPE_BIT) {
        column.length = field->length < 64 ? (uint32_t)field->length : 64;
    }
    return column;
}

struct table *result_define(const char *db, const char *name, MYSQL_RES *description)
{
    struct table *table = table_new(db, name);
    for (unsigned i = 0; i < mysql_num_fields(description); i++) {
        struct column column = define_column(table, mysql_fetch_field_direct(description, i));
        *APPEND(table->columns, table->column_count) = column;
    }
    table_finish(table);
    return table;
}

bool result_is_alike(const struct table *a, const struct table *b)
{
    bool is_alike = a->column_count == b->column_count;
    for (size_t i = 0; is_alike && i < a->column_count; i++)
        is_alike =
            a->columns[i].form == b->columns[i].form && a->columns[i].scale == b->columns[i].scale;
    return is_alike;
}
