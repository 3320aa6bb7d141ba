#include "binlog/rows.h"

#include "binlog/json_binary.h"
#include "binlog/packed.h"

enum op rows_operation(enum event_type type)
{
    switch (type) {
    case EVENT_WRITE_ROWS:
    case EVENT_WRITE_ROWS_V1:
        return OP_INSERT;
    case EVENT_UPDATE_ROWS:
    case EVENT_UPDATE_ROWS_V1:
    case EVENT_PARTIAL_UPDATE_ROWS:
        return OP_UPDATE;
    case EVENT_DELETE_ROWS:
    case EVENT_DELETE_ROWS_V1:
        return OP_DELETE;
    default:
        return 0;
    }
}

static struct image read_image(struct cursor *in, size_t columns)
{
    struct image image = {.present = cursor_bytes(in, (columns + 7) / 8)};
    for (size_t i = 0; i < columns && !in->failed; i++)
        image.count += bit_is_set(image.present, i);
    if (image.count == columns)
        image.present = NULL;
    return image;
}

bool rows_open(struct rows *rows, const struct event *event, struct error *err)
{
    if (event->type == EVENT_PARTIAL_UPDATE_ROWS)
        return error_set(err, ERROR_FATAL,
                         "%s.%s has a partial JSON update, which tailrace cannot decode. Set "
                         "binlog_row_value_options to '', and start again with a new state "
                         "directory",
                         rows->table->db, rows->table->name);
    struct cursor *in = &rows->in;
    *in =
        cursor_over(arena_copy(rows->arena, event->body.next, event->body.left), event->body.left);
    rows->op = rows_operation(event->type);
    cursor_bytes(in, 8); /* id and flags */
    if (event->type >= EVENT_WRITE_ROWS)
        cursor_bytes(in, cursor_uint(in, 2) - 2); /* extra data, whose length counts itself */
    size_t columns = rows->table->column_count;
    if (cursor_packed(in) != columns)
        cursor_fail(in);
    rows->images[0] = read_image(in, columns);
    rows->images[1] = rows->op == OP_UPDATE ? read_image(in, columns) : (struct image){0};
    /* Rows that take no bytes would never reach the event's end. */
    if (in->failed || (in->left && !rows->images[0].count && !rows->images[1].count))
        return event_damaged("a rows event does not fit its table map", err);
    return true;
}

static inline void read_string(struct cursor *in, size_t width, struct value *value)
{
    uint64_t length = width == 1 ? cursor_uint(in, 1) : cursor_uint(in, width);
    value->bytes = cursor_bytes(in, length);
    value->length = in->failed ? 0 : (uint32_t)length;
}

/* The binlog drops the padding of both kinds, but only CHAR's is not data. */
static void fix_padding(struct arena *arena, const struct column *column, size_t max_bytes,
                        struct value *value)
{
    if (column->form == FORM_TEXT) {
        while (value->length && value->bytes[value->length - 1] == ' ')
            value->length--;
    } else if (value->length < max_bytes) {
        uint8_t *padded = arena_alloc(arena, max_bytes);
        memset(mempcpy(padded, value->bytes, value->length), 0, max_bytes - value->length);
        value->bytes = padded;
        value->length = (uint32_t)max_bytes;
    }
}

static bool print_json(struct rows *rows, struct value *value)
{
    buffer_clear(rows->scratch);
    if (!json_binary_print(value->bytes, value->length, rows->scratch) ||
        rows->scratch->length > UINT32_MAX)
        return false;
    value->bytes = arena_copy(rows->arena, rows->scratch->data, rows->scratch->length);
    value->length = (uint32_t)rows->scratch->length;
    return true;
}

static inline void read_integer(struct cursor *in, const struct column *column, size_t width,
                                struct value *value)
{
    if (column->form == FORM_SIGNED)
        value->integer = cursor_int(in, width);
    else
        value->natural = cursor_uint(in, width);
}

/* For the types of which some bit patterns are no value. */
static bool read_checked(struct rows *rows, const struct column *column,
                         const struct cell_layout *cell, struct value *value)
{
    struct cursor *in = &rows->in;
    switch (cell->storage) {
    case STORAGE_FLOAT:
        memcpy(&value->single, &(uint32_t){(uint32_t)cursor_uint(in, 4)}, 4);
        break;
    case STORAGE_DATE:
        unpack_date(in, value);
        break;
    case STORAGE_TIME:
        unpack_time(in, column->scale, value);
        break;
    case STORAGE_DATETIME:
        unpack_datetime(in, column->scale, value);
        break;
    case STORAGE_TIMESTAMP:
        unpack_timestamp(in, column->scale, value);
        break;
    case STORAGE_GEOMETRY:
        read_string(in, cell->width, value);
        break;
    default: /* ENUM, SET, and the bits of a DOUBLE */
        value->natural = cursor_uint(in, cell->width);
    }
    return value_is_sound(column, value);
}

static inline bool read_value(struct rows *rows, const struct column *column,
                              const struct cell_layout *cell, struct value *value)
{
    struct cursor *in = &rows->in;
    switch (cell->storage) {
    case STORAGE_LONG:
        read_integer(in, column, 4, value);
        return true;
    case STORAGE_LONGLONG:
        read_integer(in, column, 8, value);
        return true;
    case STORAGE_TINY:
    case STORAGE_SHORT:
    case STORAGE_INT24:
        read_integer(in, column, cell->width, value);
        return true;
    case STORAGE_YEAR:
        value->natural = cursor_uint(in, 1);
        value->natural += value->natural ? 1900 : 0;
        return true;
    case STORAGE_BIT:
        value->natural = cursor_big_endian(in, cell->width);
        return true;
    case STORAGE_DECIMAL:
        unpack_decimal(in, column->length, column->scale,
                       arena_alloc(rows->arena, DECIMAL_TEXT_BYTES(column->length)), value);
        return true;
    case STORAGE_VARCHAR:
    case STORAGE_BLOB:
        read_string(in, cell->width, value);
        return true;
    case STORAGE_CHAR:
        read_string(in, cell->width, value);
        fix_padding(rows->arena, column, cell->max_bytes, value);
        return value->length <= cell->max_bytes;
    case STORAGE_JSON:
        read_string(in, cell->width, value);
        return print_json(rows, value);
    default:
        return read_checked(rows, column, cell, value);
    }
}

static const struct value *read_row(struct rows *rows, const struct image *image, struct error *err)
{
    const struct table *table = rows->table;
    struct value *row = arena_alloc(rows->arena, table->column_count * sizeof *row);
    const uint8_t *nulls = cursor_bytes(&rows->in, (image->count + 7) / 8);
    size_t logged = 0;
    for (size_t i = 0; i < table->column_count && !rows->in.failed; i++) {
        row[i] = (struct value){.state = VALUE_PRESENT};
        if (image->present && !bit_is_set(image->present, i))
            row[i].state = VALUE_ABSENT;
        else if (bit_is_set(nulls, logged++))
            row[i].state = VALUE_NULL;
        else if (!read_value(rows, &table->columns[i], &rows->cells[i], &row[i])) {
            error_set(err, ERROR_FATAL,
                      "%s.%s: column %s holds what is not a valid %s. The table was altered "
                      "without being logged, or the binlog is damaged",
                      table->db, table->name, table->columns[i].name, table->columns[i].type_name);
            return NULL;
        }
    }
    if (!rows->in.failed)
        return row;
    event_damaged("a row does not fit its table's definition", err);
    return NULL;
}

bool rows_next(struct rows *rows, struct change *change, struct error *err)
{
    const struct value *first = read_row(rows, &rows->images[0], err);
    change->op = rows->op;
    change->before = rows->op == OP_INSERT ? NULL : first;
    change->after = rows->op == OP_INSERT ? first : NULL;
    if (!first || rows->op != OP_UPDATE)
        return first != NULL;
    change->after = read_row(rows, &rows->images[1], err);
    return change->after != NULL;
}
