#include "sinks/database/postgresql/rows.h"

#include "common/base/escape.h"
#include "common/model/batch.h"

/* A raw field is this, its length as a size_t, and its bytes. No escape begins in that way. */
#define RAW_MARK "\\R"
#define HEX_MARK "\\\\x"

enum { PIECE_BYTES = 256 << 10 };

struct field {
    struct cell value;
    bool is_raw;
    const char *end; /* where its tab is, or the row ends */
};

void pg_add_raw_field(struct buffer *row, const char *bytes, size_t length)
{
    buffer_add_text(row, RAW_MARK);
    buffer_add(row, &length, sizeof length);
    buffer_add(row, bytes, length);
}

static struct field field_at(const char *start, const char *row_end)
{
    size_t left = (size_t)(row_end - start), length;
    if (left < LARGE_ROW_BYTES || memcmp(start, RAW_MARK, strlen(RAW_MARK)) != 0) {
        const char *tab = memchr(start, '\t', left), *end = tab ? tab : row_end;
        return (struct field){{start, (size_t)(end - start)}, false, end};
    }
    memcpy(&length, start + strlen(RAW_MARK), sizeof length);
    const char *bytes = start + strlen(RAW_MARK) + sizeof length;
    return (struct field){{bytes, length}, true, bytes + length};
}

static void add_literal(struct buffer *sql, struct cell value)
{
    char *out = buffer_reserve(sql, 2 * value.length + sizeof "NULL");
    if (value.length == 2 && value.text[0] == '\\' && value.text[1] == 'N')
        return buffer_advance(sql, stpcpy(out, "NULL"));
    out = stpcpy(out, "E'");
    for (size_t i = 0; i < value.length; i++)
        if ((*out++ = value.text[i]) == '\'')
            *out++ = '\'';
    *out++ = '\'';
    buffer_advance(sql, out);
}

static void add_raw(struct buffer *sql, struct cell value, struct parameters *parameters)
{
    if (parameters) {
        *APPEND(parameters->items, parameters->count) = value;
        buffer_printf(sql, "$%zu", parameters->count);
        return;
    }
    buffer_add_text(sql, "E'" HEX_MARK);
    add_hex(sql, value.text, value.length);
    buffer_add_char(sql, '\'');
}

static void add_tuple(struct buffer *sql, const struct cell *row, struct parameters *parameters)
{
    const char *end = row->text + row->length;
    for (const char *next = row->text; next <= end;) {
        struct field field = field_at(next, end);
        buffer_add_char(sql, next == row->text ? '(' : ',');
        if (field.is_raw)
            add_raw(sql, field.value, parameters);
        else
            add_literal(sql, field.value);
        next = field.end + 1;
    }
    buffer_add_char(sql, ')');
}

void pg_add_tuples(struct buffer *sql, const struct insertion *insertion,
                   struct parameters *parameters)
{
    for (size_t i = 0; i < insertion->count; i++) {
        buffer_add_text(sql, i ? "," : "");
        add_tuple(sql, &insertion->rows[i], parameters);
    }
}

void pg_add_insert_with(struct buffer *sql, const struct insertion *insertion,
                        struct parameters *parameters)
{
    buffer_printf(sql, "INSERT INTO %s%s VALUES ", insertion->into, postgresql_driver.overriding);
    pg_add_tuples(sql, insertion, parameters);
    buffer_add_text(sql, insertion->upsert ? insertion->upsert : "");
}

void pg_add_insert(struct buffer *sql, const struct insertion *insertion)
{
    pg_add_insert_with(sql, insertion, NULL);
}

static bool send_piece(const struct copy_output *output)
{
    size_t length = output->piece->length;
    output->piece->length = 0;
    return !length || output->send(output->context, output->piece->data, length);
}

static bool copy_bytes(const struct copy_output *output, struct cell bytes, bool as_hex)
{
    for (size_t done = 0; done < bytes.length; done += PIECE_BYTES) {
        size_t left = bytes.length - done;
        (as_hex ? add_hex : buffer_add)(output->piece, bytes.text + done,
                                        left < PIECE_BYTES ? left : PIECE_BYTES);
        if (output->piece->length >= PIECE_BYTES && !send_piece(output))
            return false;
    }
    return true;
}

static bool copy_large_row(const struct copy_output *output, const struct cell *row)
{
    const char *end = row->text + row->length;
    for (const char *next = row->text; next <= end;) {
        struct field field = field_at(next, end);
        buffer_add_text(output->piece, next == row->text ? "" : "\t");
        buffer_add_text(output->piece, field.is_raw ? HEX_MARK : "");
        if (!copy_bytes(output, field.value, field.is_raw))
            return false;
        next = field.end + 1;
    }
    return true;
}

bool pg_copy_rows(const struct insertion *insertion, const struct copy_output *output)
{
    output->piece->length = 0;
    for (const struct cell *row = insertion->rows; row < insertion->rows + insertion->count;
         row++) {
        if (!(row->length < LARGE_ROW_BYTES ? copy_bytes(output, *row, false)
                                            : copy_large_row(output, row)))
            return false;
        buffer_add_char(output->piece, '\n');
    }
    return send_piece(output);
}
