#include "sinks/database/mysql/undo.h"

#include "common/base/escape.h"
#include "common/base/log.h"
#include "common/base/real.h"
#include "common/base/text.h"
#include "common/model/plain.h"
#include "sinks/database/mysql/mysql.h"

enum { LONGEST_INSERT = 256 << 10 };

void undo_begin(struct buffer *sql)
{
    buffer_add_text(sql, "SET NAMES utf8mb4;\n"
                         "SET time_zone = '+00:00', foreign_key_checks = 0,"
                         " sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES';\n"
                         "START TRANSACTION;\n");
}

static void end_insert(struct undo *undo, struct buffer *sql)
{
    if (undo->inserting)
        buffer_add_text(sql, ";\n");
    table_release(undo->inserting);
    undo->inserting = NULL;
}

void undo_end(struct undo *undo, struct buffer *sql)
{
    end_insert(undo, sql);
    buffer_add_text(sql, "COMMIT;\n");
}

void undo_free(struct undo *undo)
{
    table_release(undo->inserting);
    buffer_free(&undo->plain);
}

static void add_bytes(struct buffer *sql, const char *charset, const void *bytes, size_t length)
{
    if (charset)
        buffer_printf(sql, "_%s ", charset);
    buffer_add_text(sql, "X'");
    add_hex(sql, bytes, length);
    buffer_add_char(sql, '\'');
}

/* The client rewrites line ends, even within quotes. */
static void add_string(struct buffer *sql, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((uint8_t)text[i] < ' ')
            return add_bytes(sql, "utf8mb4", text, length);
    my_add_text(sql, text, length);
}

/* With an exponent, so that it is never read as a DECIMAL. */
static void add_real(struct buffer *sql, double real)
{
    buffer_advance(sql, put_scientific(buffer_reserve(sql, REAL_MAX_CHARS), shortest_double(real)));
}

/* Not every text comes back from Unicode as the bytes that it was. */
static bool needs_own_bytes(const struct column *column, const struct value *value)
{
    return column->form == FORM_TEXT && column->charset->kind != CHARSET_UTF8 &&
           !(column->charset->keeps_ascii && is_ascii(value->bytes, value->length));
}

static void add_literal(struct undo *undo, struct buffer *sql, const struct column *column,
                        const struct value *value)
{
    enum value_form form = column->form;
    struct buffer *plain = &undo->plain;
    if (value->state == VALUE_NULL)
        return buffer_add_text(sql, "NULL");
    if (form == FORM_FLOAT || form == FORM_DOUBLE)
        return add_real(sql, form == FORM_FLOAT ? value->single : value->real);
    if (form <= FORM_DECIMAL)
        return plain_add(sql, column, value);
    if (is_binary(column) || form == FORM_VECTOR)
        return add_bytes(sql, "binary", value->bytes, value->length);
    if (needs_own_bytes(column, value))
        return add_bytes(sql, column->collation.charset, value->bytes, value->length);
    buffer_clear(plain);
    if (form != FORM_JSON || !add_json_escaping_controls(plain, value->bytes, value->length))
        plain_add(plain, column, value);
    if (form == FORM_JSON)
        return my_add_document(sql, plain->data, plain->length);
    if (form == FORM_SET || (form == FORM_ENUM && !plain->length)) /* a label may be empty too */
        return buffer_printf(sql, "%llu", (unsigned long long)value->natural);
    add_string(sql, plain->data, plain->length);
}

static bool lacks(const struct change *change, const struct column *column, struct error *err)
{
    return error_set(err, ERROR_SETUP,
                     "a change to %s.%s cannot be undone, since it lacks the column %s, as under a "
                     "partial binlog_row_image. Leave it out with --ops, or use a backup",
                     change->table->db, change->table->name, column->name);
}

static bool is_written(const struct column *column)
{
    return !column->is_generated && !column->is_row_end;
}

static void begin_insert(struct undo *undo, struct table *table, struct buffer *sql)
{
    end_insert(undo, sql);
    undo->inserting = table_retain(table);
    undo->inserted_bytes = 0;
    buffer_printf(sql, "INSERT INTO %s (", table->id);
    for (size_t i = 0, count = 0; i < table->column_count; i++) {
        if (!is_written(&table->columns[i]))
            continue;
        buffer_add_text(sql, count++ ? ", " : "");
        add_quoted_name(sql, table->columns[i].name);
    }
    buffer_add_text(sql, ") VALUES");
}

static bool add_insert(struct undo *undo, const struct change *change, struct buffer *sql,
                       struct error *err)
{
    const struct table *table = change->table;
    if (undo->inserting == table && undo->inserted_bytes < LONGEST_INSERT)
        buffer_add_char(sql, ',');
    else
        begin_insert(undo, change->table, sql);
    size_t start = sql->length;
    buffer_add_text(sql, "\n(");
    for (size_t i = 0, count = 0; i < table->column_count; i++) {
        if (!is_written(&table->columns[i]))
            continue;
        if (change->before[i].state == VALUE_ABSENT)
            return lacks(change, &table->columns[i], err);
        buffer_add_text(sql, count++ ? ", " : "");
        add_literal(undo, sql, &table->columns[i], &change->before[i]);
    }
    buffer_add_char(sql, ')');
    undo->inserted_bytes += sql->length - start;
    return true;
}

/* Without a key, the very bytes must match, or another row might go. */
static void add_match(struct undo *undo, struct buffer *sql, const struct column *column,
                      const struct value *value, bool is_key)
{
    enum value_form form = column->form;
    bool is_present = value->state == VALUE_PRESENT;
    bool by_number = is_present && (form == FORM_SET || form == FORM_UNSIGNED) && !is_key;
    bool by_bytes = is_present && !is_key && form >= FORM_TEXT && !column->label_count &&
                    (form != FORM_TEXT || column->collation.charset);
    buffer_add_text(sql, by_bytes && form == FORM_JSON ? "CAST(CAST("
                         : by_bytes || by_number       ? "CAST("
                                                       : "");
    add_quoted_name(sql, column->name);
    if (!by_bytes) {
        buffer_add_text(sql, by_number ? " AS UNSIGNED) = " : is_present ? " = " : " IS ");
        return add_literal(undo, sql, column, value);
    }
    buffer_add_text(sql, form == FORM_JSON ? " AS CHAR) AS BINARY) = " : " AS BINARY) = ");
    add_bytes(sql, NULL, value->bytes, value->length);
}

static bool add_condition(struct undo *undo, const struct change *change, struct buffer *sql,
                          struct error *err)
{
    const struct table *table = change->table;
    for (size_t i = 0, count = 0; i < table->column_count; i++) {
        const struct value *value = &change->after[i];
        if (table->key_count ? !table_key_has(table, i) : !is_written(&table->columns[i]))
            continue;
        if (value->state == VALUE_ABSENT && change->before)
            value = &change->before[i];
        if (value->state == VALUE_ABSENT)
            return lacks(change, &table->columns[i], err);
        buffer_add_text(sql, count++ ? " AND " : " WHERE ");
        add_match(undo, sql, &table->columns[i], value, table->key_count);
    }
    buffer_add_text(sql, table->key_count ? ";\n" : " LIMIT 1;\n");
    return true;
}

/* Columns that it left alone are set too, so that none updates itself. */
static bool add_assignments(struct undo *undo, const struct change *change, struct buffer *sql,
                            struct error *err)
{
    const struct table *table = change->table;
    for (size_t i = 0, count = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!is_written(column))
            continue;
        if (change->before[i].state == VALUE_ABSENT && change->after[i].state != VALUE_ABSENT)
            return lacks(change, column, err);
        if (change->before[i].state == VALUE_ABSENT)
            continue;
        buffer_add_text(sql, count++ ? ", " : " SET ");
        add_quoted_name(sql, column->name);
        buffer_add_text(sql, " = ");
        add_literal(undo, sql, column, &change->before[i]);
    }
    return true;
}

bool undo_add(struct undo *undo, const struct change *change, struct buffer *sql, struct error *err)
{
    const struct table *table = change->table;
    if (change->op == OP_DELETE)
        return add_insert(undo, change, sql, err);
    if (change->op == OP_READ ||
        (change->op == OP_TRUNCATE && change->origin->emptying != EMPTIED_AT_SOURCE))
        return true;
    if (!change_is_row(change)) {
        struct position place = origin_place(change->origin);
        log_warning("%s.%s is %s at %s, which the script does not undo", table->db, table->name,
                    change->op == OP_SCHEMA ? "altered" : "emptied", position_text(&place).text);
        return true;
    }
    end_insert(undo, sql);
    buffer_printf(sql, change->op == OP_INSERT ? "DELETE FROM %s" : "UPDATE %s", table->id);
    return (change->op == OP_INSERT || add_assignments(undo, change, sql, err)) &&
           add_condition(undo, change, sql, err);
}
