#include "binlog/decode/rows.h"

#include "binlog/decode/addresses.h"
#include "binlog/decode/json_diff.h"
#include "binlog/decode/packed.h"
#include "common/model/soundness.h"

struct rows_header rows_read_header(const struct event *event)
{
    struct rows_header header = {0};
    struct cursor in = event->body;
    cursor_bytes(&in, 8); /* id and flags */
    if (event->type >= EVENT_WRITE_ROWS)
        cursor_bytes(&in, cursor_uint(&in, 2) - 2); /* extra data, whose length counts itself */
    header.column_count = cursor_packed(&in);
    for (int image = 0; image < (rows_operation(event->type) == OP_UPDATE ? 2 : 1); image++)
        header.present[image] =
            cursor_bytes(&in, header.column_count / 8 + (header.column_count % 8 > 0));
    header.rows = in;
    return header;
}

void rows_workspace_free(struct rows_workspace *workspace)
{
    arena_free(&workspace->scratch);
    buffer_free(&workspace->text);
    inflater_free(&workspace->inflater);
}

static struct image image_of(const uint8_t *present, size_t columns)
{
    struct image image = {.present = present};
    size_t full = 0; /* as nearly all are */
    while (present && full < columns / 8 && present[full] == 0xFF)
        full++;
    image.count = 8 * full;
    for (size_t i = 8 * full; present && i < columns; i++)
        image.count += bit_is_set(present, i);
    if (image.count == columns)
        image.present = NULL;
    return image;
}

/* Whether the image has every column, but perhaps for generated and hidden ones. */
static bool is_whole(const struct image *image, const struct table *table)
{
    for (size_t i = 0; image->present && i < table->column_count; i++)
        if (!bit_is_set(image->present, i) && !table->columns[i].is_generated)
            return false;
    return true;
}

bool rows_open(struct rows *rows, const struct event *event, struct error *err)
{
    struct event copy = *event;
    copy.body.next = arena_copy(rows->arena, event->body.next, event->body.left);
    struct rows_header header = rows_read_header(&copy);
    size_t columns = rows->layout->cell_count;
    if (!header.rows.failed && header.column_count == columns) {
        rows->op = rows_operation(event->type);
        rows->has_json_diffs = event->type == EVENT_PARTIAL_UPDATE_ROWS;
        rows->in = header.rows;
        rows->images[0] = image_of(header.present[0], columns);
        rows->images[1] = image_of(header.present[1], columns);
        rows->has_whole_before =
            rows->images[1].present && is_whole(&rows->images[0], rows->layout->table);
        /* Rows that take no bytes would never reach the event's end. */
        if (!rows->in.left || rows->images[0].count || rows->images[1].count)
            return true;
    }
    return event_damaged("a rows event does not fit its table map", err);
}

static ALWAYS_INLINE void read_string(struct cursor *in, size_t width, struct value *value)
{
    uint64_t length = cursor_uint(in, width);
    value->bytes = cursor_bytes(in, length);
    value->length = in->failed ? 0 : (uint32_t)length;
}

/* The binlog drops the padding of both CHAR and BINARY. That of BINARY is data, so it is put
 * back. */
static ALWAYS_INLINE void fix_padding(struct arena *arena, const struct column *column,
                                      size_t max_bytes, struct value *value)
{
    if (column->form == FORM_TEXT) {
        if (value->length && value->bytes[value->length - 1] <= ' ')
            value->length = (uint32_t)charset_trim(column->charset, value->bytes, value->length);
    } else if (value->length < max_bytes) {
        uint8_t *padded = arena_alloc(arena, max_bytes);
        memset(mempcpy(padded, value->bytes, value->length), 0, max_bytes - value->length);
        value->bytes = padded;
        value->length = (uint32_t)max_bytes;
    }
}

/* Copies the workspace's text into the arena, as the value. */
static bool keep_text(struct rows *rows, struct value *value)
{
    struct buffer *text = &rows->workspace->text;
    bool fits = text->length <= UINT32_MAX;
    value->length = fits ? (uint32_t)text->length : 0;
    value->bytes = arena_copy(rows->arena, text->data, value->length);
    return fits;
}

static bool is_diff(const struct rows *rows, const struct cell_layout *cell)
{
    return cell->storage == STORAGE_JSON && rows->is_diff &&
           bit_is_set(rows->is_diff, cell->json_number);
}

static bool read_json(struct rows *rows, const struct cell_layout *cell, struct value *value)
{
    struct rows_workspace *workspace = rows->workspace;
    read_string(&rows->in, cell->width, value);
    buffer_clear(&workspace->text);
    if (!is_diff(rows, cell))
        return json_binary_print(value->bytes, value->length, &workspace->json_style,
                                 &workspace->text) &&
               keep_text(rows, value);
    const struct value *old = &rows->before[cell - rows->layout->cells];
    if (old->state != VALUE_PRESENT)
        return false;
    buffer_add(&workspace->text, old->bytes, old->length);
    return json_diff_apply(cursor_over(value->bytes, value->length), &workspace->json_style,
                           &workspace->text) &&
           keep_text(rows, value);
}

static bool read_compressed(struct rows *rows, const struct cell_layout *cell, struct value *value)
{
    struct rows_workspace *workspace = rows->workspace;
    read_string(&rows->in, cell->width, value);
    buffer_clear(&workspace->text);
    return inflate_mariadb(&workspace->inflater, cursor_over(value->bytes, value->length),
                           &workspace->text) &&
           keep_text(rows, value);
}

static bool read_address(struct rows *rows, const struct cell_layout *cell, struct value *value)
{
    uint8_t bytes[16] = {0}; /* the binlog drops trailing zeros */
    read_string(&rows->in, cell->width, value);
    if (value->length > cell->max_bytes)
        return false;
    memcpy(bytes, value->bytes, value->length);
    char *text = arena_alloc(rows->arena, ADDRESS_MAX_CHARS);
    char *end = cell->storage == STORAGE_UUID    ? put_uuid(text, bytes)
                : cell->storage == STORAGE_INET4 ? put_inet4(text, bytes)
                                                 : put_inet6(text, bytes);
    value->bytes = (const uint8_t *)text;
    value->length = (uint32_t)(end - text);
    return true;
}

/* The slow path, for less common types. It reads through the cursor in `rows`. */
static bool read_rare_value(struct rows *rows, const struct cell_layout *cell, struct value *value)
{
    const struct column *column = cell->column;
    struct cursor *in = &rows->in;
    if (!column) {
        cursor_bytes(in, storage_is_counted(cell->storage) ? cursor_uint(in, cell->width)
                                                           : cell->width);
        return true;
    }
    switch (cell->storage) {
    case STORAGE_YEAR:
        value->natural = cursor_uint(in, 1);
        if (column->length) /* MariaDB's YEAR(2) */
            value->natural %= 100;
        else if (value->natural)
            value->natural += 1900;
        break;
    case STORAGE_BIT:
        value->natural = cursor_big_endian(in, cell->width);
        break;
    case STORAGE_FLOAT:
        memcpy(&value->single, &(uint32_t){(uint32_t)cursor_uint(in, 4)}, 4);
        break;
    case STORAGE_TIME:
        unpack_time(in, column->scale, value);
        break;
    case STORAGE_OLD_TIME:
    case STORAGE_OLD_DATETIME:
    case STORAGE_OLD_TIMESTAMP:
        unpack_old_temporal(in, cell->storage, column->scale, value);
        break;
    case STORAGE_JSON:
        return read_json(rows, cell, value) && value_is_sound(FORM_JSON, column, value);
    case STORAGE_COMPRESSED_BLOB:
    case STORAGE_COMPRESSED_VARCHAR:
        return read_compressed(rows, cell, value) && text_is_sound(column, value);
    case STORAGE_UUID:
    case STORAGE_INET4:
    case STORAGE_INET6:
        return read_address(rows, cell, value);
    case STORAGE_GEOMETRY:
    case STORAGE_VECTOR:
        read_string(in, cell->width, value);
        break;
    default: /* SET */
        value->natural = cursor_uint(in, cell->width);
    }
    return value_is_sound(column->form, column, value);
}

static ALWAYS_INLINE void read_decimal(struct cursor *in, struct arena *arena,
                                       const struct cell_layout *cell, struct value *value)
{
    const struct column *column = cell->column;
    char *text = arena_alloc(arena, DECIMAL_TEXT_BYTES(column->length));
    value->bytes = (const uint8_t *)text;
    value->length =
        (uint32_t)unpack_decimal(in->next, in->left, column->length, column->scale, text);
    cursor_bytes(in, cell->width);
    if (!value->length)
        cursor_fail(in);
}

/* `in` is a local copy of the cursor in `rows`. No function that is not inlined sees its address,
 * so it stays in registers. */
static ALWAYS_INLINE bool read_value(struct rows *rows, struct cursor *in,
                                     const struct cell_layout *cell, struct value *value)
{
    const struct column *column = cell->column;
    switch (cell->reading) {
    case READ_SIGNED:
        value->integer = cursor_int(in, cell->width);
        return true;
    case READ_UNSIGNED:
        value->natural = cursor_uint(in, cell->width);
        return true;
    case READ_DOUBLE:
        value->natural = cursor_uint(in, 8);
        return value_is_sound(FORM_DOUBLE, column, value);
    case READ_DECIMAL:
        read_decimal(in, rows->arena, cell, value);
        return true;
    case READ_DATE:
        unpack_date(in, value);
        return civil_is_sound(value);
    case READ_DATETIME:
        unpack_datetime(in, column->scale, value);
        return civil_is_sound(value);
    case READ_TIMESTAMP: /* any count of seconds is a real time */
        unpack_timestamp(in, column->scale, value);
        return value->micros < 1000000;
    case READ_ENUM:
        value->natural = cursor_uint(in, cell->width);
        return value_is_sound(FORM_ENUM, column, value);
    case READ_STRING:
        read_string(in, cell->width, value);
        return true;
    case READ_UTF8:
        read_string(in, cell->width, value);
        return utf8_is_sound(value);
    case READ_PADDED:
        read_string(in, cell->width, value);
        fix_padding(rows->arena, column, cell->max_bytes, value);
        return value->length <= cell->max_bytes && text_is_sound(column, value);
    default:
        rows->in = *in;
        bool is_sound = read_rare_value(rows, cell, value);
        *in = rows->in;
        return is_sound;
    }
}

/* Whether an invalid value only makes its row dirty. A wrong length or label suggests a wrong
 * definition, and a bad key cannot identify a row, so those stop the job. */
static bool costs_only_its_row(const struct rows *rows, size_t number, const struct value *value)
{
    const struct cell_layout *cell = &rows->layout->cells[number];
    if (cell->column->label_count || table_key_has(rows->layout->table, number))
        return false;
    if (cell->storage == STORAGE_JSON)
        return !is_diff(rows, cell) || rows->before[number].state != VALUE_ABSENT;
    return !value_is_sound(cell->column->form, cell->column, value);
}

static void refuse(const struct rows *rows, size_t number, const struct value *value,
                   struct error *err)
{
    const struct cell_layout *cell = &rows->layout->cells[number];
    if (is_diff(rows, cell) && rows->before[number].state == VALUE_ABSENT)
        error_set(
            err, ERROR_FATAL,
            "column %s has a partial JSON update, and the row image lacks the document that it "
            "applies to. Set binlog_row_image to FULL, or binlog_row_value_options to ''",
            cell->column->name);
    else if (cell->column->has_garbled_labels)
        value_refuse(cell->column, value, err);
    else
        error_set(
            err, ERROR_FATAL,
            "column %s holds what is not a valid %s. The row or the binlog is damaged, or the "
            "table has been altered without that being logged",
            cell->column->name, cell->column->type_name);
    error_wrap(err, "%s.%s", rows->layout->table->db, rows->layout->table->name);
}

/* Gives each value its state, so that the loop over them need not look at bitmaps. */
static ALWAYS_INLINE void read_states(const struct image *image, const uint8_t *nulls,
                                      struct value *row, size_t count)
{
    if (image->present) {
        for (size_t i = 0, logged = 0; i < count; i++)
            row[i] = (struct value){.state = !bit_is_set(image->present, i) ? VALUE_ABSENT
                                             : bit_is_set(nulls, logged++)  ? VALUE_NULL
                                                                            : VALUE_PRESENT};
        return;
    }
    memset(row, 0, count * sizeof *row);
    for (size_t first = 0; first < count; first += 8) {
        unsigned bits = *nulls++ & (count - first < 8 ? (1U << (count - first)) - 1 : 0xFF);
        for (; bits; bits &= bits - 1)
            row[first + (size_t)__builtin_ctz(bits)].state = VALUE_NULL;
    }
}

static struct value *fail_row_mismatch(struct error *err)
{
    event_damaged("a row does not fit its table's definition", err);
    return NULL;
}

static struct value *read_row(struct rows *rows, const struct image *image, struct error *err)
{
    size_t count = rows->layout->cell_count;
    struct value *row = arena_alloc(rows->arena, count * sizeof *row);
    struct cursor in = rows->in;
    const uint8_t *nulls = cursor_bytes(&in, (image->count + 7) / 8);
    if (in.failed)
        return fail_row_mismatch(err);
    read_states(image, nulls, row, count);
    const struct cell_layout *cell = rows->layout->cells;
    for (struct value *value = row, *end = row + count; value < end; value++, cell++) {
        if (value->state != VALUE_PRESENT || read_value(rows, &in, cell, value) || in.failed)
            continue;
        if (!costs_only_its_row(rows, (size_t)(value - row), value)) {
            refuse(rows, (size_t)(value - row), value, err);
            return NULL;
        }
        value->state = VALUE_UNSOUND;
        rows->has_unsound = true;
    }
    rows->in = in;
    return in.failed ? fail_row_mismatch(err) : row;
}

/* An after image leaves out the columns that have not changed under binlog_row_image FULL_NODUP,
 * and they are taken from the before image. MariaDB 11.8 also leaves the generated columns out of
 * both images, even under FULL and when they have changed. Their values cannot be known, so they
 * are marked unsound, which makes the row dirty unless its route leaves them out. */
static void complete_after(struct rows *rows, const struct value *before, struct value *after)
{
    const struct layout *layout = rows->layout;
    for (size_t i = 0; i < layout->table->column_count; i++) {
        if (after[i].state != VALUE_ABSENT)
            continue;
        if (layout->may_omit_generated && layout->table->columns[i].is_generated) {
            after[i].state = VALUE_UNSOUND;
            rows->has_unsound = true;
        } else if (rows->has_whole_before) {
            after[i] = before[i];
        }
    }
}

static const struct value *read_updated_row(struct rows *rows, const struct value *before,
                                            struct error *err)
{
    enum { OPTION_JSON_DIFFS = 1 };
    if (rows->has_json_diffs && cursor_packed(&rows->in) & OPTION_JSON_DIFFS)
        rows->is_diff = cursor_bytes(&rows->in, (rows->layout->json_count + 7) / 8);
    rows->before = before;
    struct value *after = read_row(rows, &rows->images[1], err);
    rows->is_diff = NULL;
    if (after && rows->images[1].present)
        complete_after(rows, before, after);
    return after;
}

/* A current row ends at the last instant that its type can hold. */
static bool is_current(const struct layout *layout, const struct value *row)
{
    static const uint64_t last_seconds[] = {INT32_MAX, UINT32_MAX};
    const struct value *end = &row[layout->row_end];
    if (end->state != VALUE_PRESENT)
        return true;
    if (layout->cells[layout->row_end].column->form != FORM_TIMESTAMP)
        return end->natural == UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(last_seconds); i++)
        if (value_equal(
                FORM_TIMESTAMP, end,
                &(struct value){.civil = civil_from_epoch(last_seconds[i]), .micros = 999999}))
            return true;
    return false;
}

/* A system-versioned table keeps its past rows in the table itself, and deletes a row by setting
 * its row end. This reduces a change to its effect on the current rows. */
static void hide_history(const struct layout *layout, struct change *change)
{
    bool was_current = !change->before || is_current(layout, change->before);
    if (change->after && (!was_current || !is_current(layout, change->after)))
        change->after = NULL;
    if (!was_current)
        change->before = NULL;
    if (!change->after)
        change->op = change->before ? OP_DELETE : 0;
}

bool rows_next(struct rows *rows, struct change *change, struct error *err)
{
    const struct value *first = read_row(rows, &rows->images[0], err);
    change->op = rows->op;
    change->before = rows->op == OP_INSERT ? NULL : first;
    change->after = rows->op == OP_INSERT ? first : NULL;
    if (!first || (rows->op == OP_UPDATE && !(change->after = read_updated_row(rows, first, err))))
        return false;
    if (rows->layout->row_end != SIZE_MAX)
        hide_history(rows->layout, change);
    return true;
}
