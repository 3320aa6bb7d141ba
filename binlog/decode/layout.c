#include "binlog/decode/layout.h"

#include "binlog/decode/packed.h"
#include "common/base/text.h"
#include "common/ddl/dialect.h"
#include "common/model/soundness.h"
#include "common/mysql/server.h"

/* Alibaba's RDS adds this BIGINT to a table without a key, and shows it only in the binlog. */
#define IMPLICIT_KEY_NAME "__#alibaba_rds_row_id#__"

static bool length_agrees(const struct logged_column *logged, const struct column *column)
{
    const char *charset = column->collation.charset;
    return logged->length == column->length * (uint64_t)charset_widest(charset) ||
           (charset_is_utf8(charset) && logged->length == column->length * UINT64_C(4));
}

static bool size_agrees(const struct logged_column *logged, const struct column *column)
{
    size_t labels = column->label_count;
    switch (logged->storage) {
    case STORAGE_ENUM:
        return logged->width == (labels > 255 ? 2 : 1);
    case STORAGE_SET:
        return logged->width == (labels > 32 ? 8 : (labels + 7) / 8);
    case STORAGE_CHAR:
    case STORAGE_VARCHAR:
    case STORAGE_COMPRESSED_VARCHAR:
        return length_agrees(logged, column);
    case STORAGE_DECIMAL:
    case STORAGE_BIT:
        return logged->length == column->length && logged->scale == column->scale;
    case STORAGE_TIME:
    case STORAGE_DATETIME:
    case STORAGE_TIMESTAMP:
        return logged->scale == column->scale;
    default:
        return column->scale <= 6 || column->form == FORM_FLOAT || column->form == FORM_DOUBLE;
    }
}

static bool metadata_agrees(const struct logged_column *logged, const struct column *column)
{
    const char *told = logged->collation ? logged->collation->charset : NULL;
    const char *charset = column->collation.charset ? column->collation.charset : "binary";
    if (told && !text_equal(told, charset) && !(charset_is_utf8(told) && charset_is_utf8(charset)))
        return false;
    return !logged->sign || column->type->form != FORM_SIGNED ||
           column->is_unsigned == (logged->sign == SIGN_UNSIGNED);
}

static bool agrees(const struct logged_column *logged, const struct column *column)
{
    const struct type *type = column->type;
    if (type->storage >= STORAGE_UUID)
        return logged->storage == STORAGE_CHAR && logged->length == type->width;
    if (type->storage == STORAGE_VECTOR && logged->storage == STORAGE_VARCHAR) /* on MariaDB */
        return logged->length == column->length * sizeof(float) && metadata_agrees(logged, column);
    return storage_usual(logged->storage) == type->storage && size_agrees(logged, column) &&
           metadata_agrees(logged, column);
}

static bool is_named(const struct logged_column *logged, const char *expected)
{
    char *name = string_slice(logged->name.next, logged->name.left);
    bool same = same_name(name, expected);
    free(name);
    return same;
}

/* Counts the hidden columns behind functional indexes on MySQL, and long unique ones on MariaDB. */
static size_t hidden_by_indexes(const struct table *table)
{
    size_t count = 0;
    for (size_t i = 0; i < table->index_count; i++) {
        count += index_may_be_hashed(&table->indexes[i], table);
        for (size_t part = 0; part < table->indexes[i].part_count; part++)
            count += !table->indexes[i].parts[part].column;
    }
    return count;
}

static bool ends_with_implicit_key(const struct table_map *map, const struct table *table,
                                   bool has_implicit_keys)
{
    const struct logged_column *last = &map->columns[map->column_count - 1];
    if (map->has_names)
        return is_named(last, IMPLICIT_KEY_NAME);
    for (size_t i = 0; i < table->index_count; i++)
        if (index_is_primary(&table->indexes[i]))
            return false;
    return has_implicit_keys && last->storage == STORAGE_LONGLONG && !last->nullable;
}

/* The column of a cell, or NULL for a hidden one. A system-versioned table that does not declare
 * its period has an implicit row start and row end after its own columns. */
static const struct column *column_at(const struct layout *layout, size_t number)
{
    static const struct type timestamp = {"timestamp", FORM_TIMESTAMP, STORAGE_TIMESTAMP, 0};
    static const struct column row_end = {.name = "row_end",
                                          .type_name = "timestamp",
                                          .scale = 6,
                                          .type = &timestamp,
                                          .form = FORM_TIMESTAMP};
    if (number < layout->table->column_count)
        return &layout->table->columns[number];
    return number == layout->row_end ? &row_end : NULL;
}

static size_t find_row_end(const struct table *table)
{
    for (size_t i = 0; table->is_versioned && i < table->column_count; i++)
        if (table->columns[i].is_row_end)
            return i;
    return table->is_versioned ? table->column_count + 1 : SIZE_MAX;
}

#define LIKELY_CAUSE "It has been altered without that being logged"

static bool check_count(const struct layout *layout, bool has_implicit_key, struct error *err)
{
    const struct table *table = layout->table;
    size_t least = table->column_count + (layout->row_end == table->column_count + 1 ? 2 : 0);
    size_t most = least + hidden_by_indexes(table) + has_implicit_key;
    if (layout->cell_count >= least && layout->cell_count <= most)
        return true;
    return error_set(err, ERROR_FATAL,
                     "%s.%s has %zu columns in the binlog and %zu in its definition. " LIKELY_CAUSE,
                     table->db, table->name, layout->cell_count, least);
}

static enum reading reading_of(const struct cell_layout *cell)
{
    switch (cell->column ? cell->storage : 0) {
    case STORAGE_TINY:
    case STORAGE_SHORT:
    case STORAGE_INT24:
    case STORAGE_LONG:
    case STORAGE_LONGLONG:
        return cell->column->form == FORM_SIGNED ? READ_SIGNED : READ_UNSIGNED;
    case STORAGE_DOUBLE:
        return READ_DOUBLE;
    case STORAGE_DECIMAL:
        return READ_DECIMAL;
    case STORAGE_DATE:
        return READ_DATE;
    case STORAGE_DATETIME:
        return READ_DATETIME;
    case STORAGE_TIMESTAMP:
        return READ_TIMESTAMP;
    case STORAGE_ENUM:
        return READ_ENUM;
    case STORAGE_VARCHAR:
    case STORAGE_BLOB:
        return must_be_utf8(cell->column) ? READ_UTF8 : READ_STRING;
    case STORAGE_CHAR:
        return READ_PADDED;
    default:
        return READ_OTHER;
    }
}

static bool lay_out(struct layout *layout, const struct table_map *map, size_t number,
                    struct error *err)
{
    const struct logged_column *logged = &map->columns[number];
    const struct column *column = column_at(layout, number);
    struct cell_layout *cell = &layout->cells[number];
    *cell = (struct cell_layout){
        column,    logged->storage, logged->width, logged->length, (uint16_t)layout->json_count,
        READ_OTHER};
    layout->json_count += logged->storage == STORAGE_JSON;
    if (column && (column->type->storage >= STORAGE_UUID || column->form == FORM_VECTOR))
        cell->storage = column->type->storage;
    cell->reading = reading_of(cell);
    if (!column || (agrees(logged, column) && (!map->has_names || is_named(logged, column->name))))
        return true;
    return error_set(
        err, ERROR_FATAL,
        "%s.%s: the binlog's column %zu (type code %u) is not the %s %s of the table's "
        "definition. " LIKELY_CAUSE,
        map->db, map->name, number + 1, logged->storage, column->type_name, column->name);
}

bool layout_make(struct layout *layout, const struct table_map *map, struct table *table,
                 bool has_implicit_keys, struct error *err)
{
    *layout = (struct layout){.table = table_retain(table),
                              .cells = memory_zeroed(map->column_count, sizeof *layout->cells),
                              .cell_count = map->column_count,
                              .row_end = find_row_end(table),
                              .may_omit_generated =
                                  server_may_omit_generated(map->mariadb, map->version)};
    bool ok = check_count(layout, ends_with_implicit_key(map, table, has_implicit_keys), err);
    for (size_t i = 0; ok && i < layout->cell_count; i++)
        ok = lay_out(layout, map, i, err);
    return ok;
}

void layout_free(struct layout *layout)
{
    table_release(layout->table);
    free(layout->cells);
    *layout = (struct layout){0};
}

static bool describe_column(struct column *column, const struct logged_column *logged)
{
    enum storage storage = storage_usual(logged->storage);
    const char *charset = logged->collation ? logged->collation->charset : NULL;
    enum value_form form = text_equal(charset, "binary") ? FORM_BYTES : FORM_TEXT;
    const struct type *type =
        type_stored_as(storage, form, storage == STORAGE_BLOB ? logged->width : 0);
    if (!type || (type_has_charset(type) && !charset) ||
        (type->form == FORM_SIGNED && !logged->sign))
        return false;
    column->is_unsigned = logged->sign == SIGN_UNSIGNED && storage != STORAGE_YEAR;
    column->nullable = logged->nullable;
    column->scale = logged->scale;
    if (type_has_charset(type))
        collation_copy(&column->collation, logged->collation);
    struct cursor labels = logged->labels;
    for (uint64_t count = labels.left ? cursor_packed(&labels) : 0; count && !labels.failed;
         count--) {
        struct cursor text = cursor_part(&labels, cursor_packed(&labels));
        column_add_label(column, text.next, text.left, LABEL_AS_BYTES);
    }
    if (!column->label_count)
        column->length = logged->length / charset_widest(column->collation.charset);
    column_set_type(column, type->name);
    return !labels.failed;
}

/* MariaDB's map does not tell UUID and INET from BINARY, VECTOR from VARBINARY, a versioned table
 * from another, or how long a fraction in the old format is. */
static bool is_ambiguous(const struct table_map *map)
{
    size_t exact_timestamps = 0;
    for (size_t i = 0; i < map->column_count; i++) {
        const struct logged_column *logged = &map->columns[i];
        bool is_binary = logged->collation && text_equal(logged->collation->charset, "binary");
        exact_timestamps += logged->storage == STORAGE_TIMESTAMP && logged->scale == 6;
        bool may_be_vector = map->version >= MARIADB_WITH_VECTORS && is_binary &&
                             logged->storage == STORAGE_VARCHAR &&
                             logged->length % sizeof(float) == 0;
        if (may_be_vector ||
            (logged->storage == STORAGE_CHAR && is_binary &&
             (logged->length == 4 || logged->length == 16)) ||
            logged->storage == STORAGE_OLD_TIME || logged->storage == STORAGE_OLD_DATETIME ||
            logged->storage == STORAGE_OLD_TIMESTAMP)
            return true;
    }
    return exact_timestamps >= 2;
}

static bool describe_key(struct table *table, const struct table_map *map)
{
    struct cursor in = map->key;
    if (!in.left || is_named(&map->columns[map->column_count - 1], IMPLICIT_KEY_NAME))
        return true;
    struct index *key = APPEND(table->indexes, table->index_count);
    *key = (struct index){.name = string_copy(PRIMARY_KEY_NAME), .kind = INDEX_UNIQUE};
    while (in.left) {
        uint64_t number = cursor_packed(&in),
                 prefix = map->key_has_prefixes ? cursor_packed(&in) : 0;
        if (number >= table->column_count)
            return false;
        index_add_part(key, table->columns[number].name, (uint32_t)prefix);
    }
    return !in.failed;
}

struct table *layout_describe(const struct table_map *map)
{
    if (!map->has_names || (map->mariadb && is_ambiguous(map)))
        return NULL;
    struct table *table = table_new(map->db, map->name);
    struct index hidden = {.name = string_copy("")};
    bool ok = true;
    for (size_t i = 0; ok && i < map->column_count; i++) {
        char *name = string_slice(map->columns[i].name.next, map->columns[i].name.left);
        if (text_after(name, map->mariadb ? "DB_ROW_HASH_" : "!hidden!") ||
            text_equal(name, IMPLICIT_KEY_NAME)) {
            index_add_part(&hidden, NULL, 0);
            free(name);
            continue;
        }
        struct column *column = APPEND(table->columns, table->column_count);
        column->name = name;
        ok = !hidden.part_count && utf8_valid_length(name) == map->columns[i].name.left &&
             describe_column(column, &map->columns[i]);
    }
    ok = ok && table->column_count && describe_key(table, map);
    *APPEND(table->indexes, table->index_count) = hidden;
    if (!ok) {
        table_release(table);
        return NULL;
    }
    table_finish(table);
    return table;
}
