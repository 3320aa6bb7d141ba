#include "common/model/json_value.h"

#include "common/base/cursor.h"
#include "common/base/escape.h"
#include "common/base/number.h"
#include "common/base/real.h"
#include "common/base/text.h"
#include "common/model/plain.h"

enum {
    SHORT_FRAGMENT = 32, /* copying a fixed size is faster, so the fragments are padded for it */
    SCALAR_MAX_CHARS = REAL_MAX_CHARS,
    SHORT_TEXT_BYTES = 4096, /* for which the room of the worst case is simply reserved */
};

/* Ready-made text, within the plan's fragments. */
struct fragment {
    size_t offset, length;
};

/* Beside those of enum value_form. */
enum { FORM_PUT = FORM_VECTOR + 1, FORM_ADDED, FORM_HIDDEN };

struct json_column {
    struct fragment name;    /* ,"name": */
    struct fragment null;    /* the same with that value */
    struct fragment *labels; /* escaped, without quotes */
    const struct column *column;
    unsigned form; /* these two are the column's, kept close at hand */
    uint8_t scale;
    struct json_writer writer;
};

static struct fragment end_fragment(const struct buffer *fragments, size_t offset)
{
    return (struct fragment){offset, fragments->length - offset};
}

static void plan_column(struct buffer *fragments, const struct column *column,
                        struct json_column *planned)
{
    size_t start = fragments->length;
    buffer_add_char(fragments, ',');
    add_json_string(fragments, column->name);
    buffer_add_char(fragments, ':');
    struct json_writer *writer = &planned->writer;
    planned->name = end_fragment(fragments, start);
    buffer_add_text(fragments, writer->null ? writer->null : "null");
    planned->null = end_fragment(fragments, start);
    if (writer->is_hidden)
        planned->name.length = planned->null.length = 0;
    planned->form = writer->is_hidden ? FORM_HIDDEN
                    : writer->put     ? FORM_PUT
                    : writer->add     ? FORM_ADDED
                                      : (unsigned)column->form;
    writer->column = column;
    planned->scale = column->scale;
    planned->column = column;
    planned->labels =
        column->label_count ? memory_zeroed(column->label_count, sizeof(struct fragment)) : NULL;
    for (size_t i = 0; i < column->label_count; i++) {
        start = fragments->length;
        add_json_escaped(fragments, column->labels[i].text, column->labels[i].length);
        planned->labels[i] = end_fragment(fragments, start);
    }
}

void json_plan_free(void *freed)
{
    struct json_plan *plan = freed;
    for (size_t i = 0; i < plan->table->column_count; i++)
        free(plan->columns[i].labels);
    free(plan->columns);
    buffer_free(&plan->fragments);
    buffer_free(&plan->place);
    free(plan);
}

struct json_plan *json_plan_new_with(const struct table *table, const struct json_writer *writers)
{
    struct json_plan *plan = memory_zeroed(1, sizeof *plan);
    plan->table = table;
    plan->columns = memory_zeroed(table->column_count, sizeof *plan->columns);
    plan->row_room = SHORT_FRAGMENT;
    for (size_t i = 0; i < table->column_count; i++) {
        if (writers)
            plan->columns[i].writer = writers[i];
        plan_column(&plan->fragments, &table->columns[i], &plan->columns[i]);
        plan->row_room +=
            plan->columns[i].null.length + (writers ? JSON_WRITER_ROOM : (size_t)SCALAR_MAX_CHARS);
    }
    buffer_add(&plan->fragments, (char[SHORT_FRAGMENT]){0}, SHORT_FRAGMENT);
    buffer_add_text(&plan->place, ",\"db\":");
    add_json_string(&plan->place, table->db);
    buffer_add_text(&plan->place, ",\"table\":");
    add_json_string(&plan->place, table->name);
    return plan;
}

const struct attachment_type json_plan_attachment = {json_plan_free};

const struct json_plan *json_plan_make(struct table *table)
{
    return table_attach(table, &json_plan_attachment, json_plan_new_with(table, NULL));
}

static ALWAYS_INLINE char *put_fragment(char *end, const char *fragments, struct fragment fragment)
{
    if (LIKELY(fragment.length <= SHORT_FRAGMENT))
        memcpy(end, fragments + fragment.offset, SHORT_FRAGMENT);
    else
        memcpy(end, fragments + fragment.offset, fragment.length);
    return end + fragment.length;
}

static void add_converted(struct buffer *out, const struct charset *charset,
                          const struct value *value, struct buffer *scratch)
{
    charset_convert(charset, value->bytes, value->length, scratch);
    add_json_escaped(out, scratch->data, scratch->length);
    buffer_clear(scratch);
}

/* As on the server, a comma goes only after text: an empty label in first place leaves no trace. */
static void add_set(struct buffer *out, const struct json_plan *plan, size_t i, uint64_t members)
{
    for (size_t start = out->length; members; members &= members - 1) {
        if (out->length > start)
            buffer_add_char(out, ',');
        struct fragment label = plan->columns[i].labels[__builtin_ctzll(members)];
        buffer_add(out, plan->fragments.data + label.offset, label.length);
    }
}

static void add_geometry(struct buffer *out, const struct value *value)
{
    struct cursor in = cursor_over(value->bytes, value->length);
    buffer_add_text(out, "{\"srid\":");
    buffer_advance(out, put_unsigned(buffer_reserve(out, NUMBER_MAX_CHARS), cursor_uint(&in, 4)));
    buffer_add_text(out, ",\"wkb\":\"");
    add_base64(out, in.next, in.left);
    buffer_add_text(out, "\"}");
}

static ALWAYS_INLINE bool needs_converting(const struct charset *charset, const struct value *value)
{
    return charset->kind != CHARSET_UTF8 &&
           !(charset->keeps_ascii && is_ascii(value->bytes, value->length));
}

/* For what takes room without a small bound. */
static void add_long_value(struct buffer *out, const struct json_plan *plan, size_t i,
                           const struct value *value, struct json_options *options)
{
    const struct column *column = &plan->table->columns[i];
    if (plan->columns[i].form == FORM_ADDED)
        return plan->columns[i].writer.add(out, &plan->columns[i].writer, value, options);
    if (column->form == FORM_GEOMETRY)
        return add_geometry(out, value);
    if (column->form == FORM_VECTOR)
        return plain_add_vector(out, value);
    buffer_add_char(out, '"');
    if (column->form == FORM_BYTES)
        add_base64(out, value->bytes, value->length);
    else if (column->form == FORM_SET)
        add_set(out, plan, i, value->natural);
    else if (column->form == FORM_TEXT && needs_converting(column->charset, value))
        add_converted(out, column->charset, value, &options->scratch);
    else
        add_json_escaped(out, value->bytes, value->length);
    buffer_add_char(out, '"');
}

static ALWAYS_INLINE char *put_quote(char *end)
{
    *end = '"';
    return end + 1;
}

/* Needs room for sixteen bytes at least. */
static ALWAYS_INLINE char *put_short(char *end, const uint8_t *bytes, size_t length)
{
    if (length > SIMD_BYTES)
        return mempcpy(end, bytes, length);
    simd_store(end, simd_load_within(bytes, length));
    return end + length;
}

static ALWAYS_INLINE char *put_civil(char *end, const struct json_column *column,
                                     const struct value *value, const struct json_options *options)
{
    const struct civil *civil = &value->civil;
    if (options->zero_dates_as_null && (!civil->year || !civil->month || !civil->day))
        return mempcpy(end, "null", 4);
    if (column->form == FORM_DATE)
        return put_quote(put_date(put_quote(end), *civil));
    end = put_datetime(put_quote(end), value, 'T', column->scale);
    *end = 'Z';
    return put_quote(end + (column->form == FORM_TIMESTAMP));
}

/* Writes at `end`, which stands in for the buffer's length, and returns the new end. The buffer has
 * room for the rest of the row before and after the call. */
static ALWAYS_INLINE char *put_value(struct buffer *out, char *end, const struct json_plan *plan,
                                     const struct json_column *column, const struct value *value,
                                     struct json_options *options)
{
    switch (column->form) {
    case FORM_SIGNED:
        return put_signed(end, value->integer);
    case FORM_UNSIGNED:
        return put_unsigned(end, value->natural);
    case FORM_FLOAT:
        return put_real(end, shortest_float(value->single));
    case FORM_DOUBLE:
        return put_real(end, shortest_double(value->real));
    case FORM_DATE:
    case FORM_DATETIME:
    case FORM_TIMESTAMP:
        return put_civil(end, column, value, options);
    case FORM_TIME:
        return put_quote(put_time(put_quote(end), value->integer, column->scale));
    case FORM_ENUM:
        if (!value->natural)
            return put_quote(put_quote(end));
        struct fragment label = column->labels[value->natural - 1];
        end = put_quote(buffer_extend(out, end, label.length + plan->row_room));
        return put_quote(put_fragment(end, plan->fragments.data, label));
    case FORM_DECIMAL:
        end = put_quote(buffer_extend(out, end, value->length + plan->row_room));
        return put_quote(put_short(end, value->bytes, value->length));
    case FORM_PUT:
        return column->writer.put(end, &column->writer, value);
    case FORM_HIDDEN:
        return end;
    case FORM_TEXT:
        if (value->length > SHORT_TEXT_BYTES || needs_converting(column->column->charset, value))
            break;
        end = put_quote(buffer_extend(out, end, JSON_ESCAPED_ROOM(value->length) + plan->row_room));
        return put_quote(put_json_escaped(end, value->bytes, value->length));
    default:
        break;
    }
    buffer_advance(out, end);
    add_long_value(out, plan, (size_t)(column - plan->columns), value, options);
    return buffer_reserve(out, plan->row_room);
}

/* Every member begins with a comma, and the first becomes the brace. */
static void close_object(struct buffer *out, char *end, size_t start)
{
    end += end == out->data + start;
    out->data[start] = '{';
    *end = '}';
    buffer_advance(out, end + 1);
}

void json_add_row(struct buffer *out, const struct json_plan *plan, const struct value *row,
                  struct json_options *options)
{
    size_t start = out->length;
    char *end = buffer_reserve(out, plan->row_room);
    const char *fragments = plan->fragments.data;
    const struct json_column *column = plan->columns;
    for (const struct value *last = row + plan->table->column_count; row < last; row++, column++) {
        if (LIKELY(row->state == VALUE_PRESENT))
            end = put_value(out, put_fragment(end, fragments, column->name), plan, column, row,
                            options);
        else if (row->state == VALUE_NULL)
            end = put_fragment(end, fragments, column->null);
    }
    close_object(out, end, start);
}

void json_add_key(struct buffer *out, const struct json_plan *plan, const struct value *row,
                  const struct value *fallback, struct json_options *options)
{
    size_t start = out->length;
    char *end = buffer_reserve(out, plan->row_room);
    for (size_t part = 0; part < plan->table->key_count; part++) {
        size_t i = plan->table->key[part];
        const struct value *value =
            row[i].state == VALUE_ABSENT && fallback ? &fallback[i] : &row[i];
        if (value->state == VALUE_ABSENT)
            continue;
        const struct json_column *column = &plan->columns[i];
        end = put_fragment(end, plan->fragments.data,
                           value->state == VALUE_NULL ? column->null : column->name);
        if (value->state != VALUE_NULL)
            end = put_value(out, end, plan, column, value, options);
    }
    close_object(out, end, start);
}

void json_add_value(struct buffer *out, const struct json_plan *plan, size_t column,
                    const struct value *value, struct json_options *options)
{
    char *end = buffer_reserve(out, plan->row_room);
    buffer_advance(out, value->state == VALUE_PRESENT
                            ? put_value(out, end, plan, &plan->columns[column], value, options)
                            : stpcpy(end, "null"));
}
