#include "sinks/format/json_value.h"

#include "cdc/base/cursor.h"
#include "cdc/base/escape.h"
#include "cdc/base/number.h"
#include "cdc/base/real.h"
#include "cdc/base/text.h"

enum {
    SHORT_FRAGMENT = 32, /* copying a fixed size is faster, so the fragments are padded for it */
    SCALAR_MAX_CHARS = REAL_MAX_CHARS,
    SHORT_TEXT_BYTES = 4096, /* for which the room of the worst case is simply reserved */
};

/* Ready-made text, within the plan's fragments. */
struct fragment {
    size_t offset, length;
};

struct json_column {
    struct fragment name;    /* ,"name": */
    struct fragment *labels; /* escaped, without quotes */
    enum value_form form;    /* these two are the column's, kept close at hand */
    uint8_t scale;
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
    planned->name = end_fragment(fragments, start);
    planned->form = column->form;
    planned->scale = column->scale;
    planned->labels =
        column->label_count ? memory_zeroed(column->label_count, sizeof(struct fragment)) : NULL;
    for (size_t i = 0; i < column->label_count; i++) {
        start = fragments->length;
        add_json_escaped(fragments, column->labels[i].text, column->labels[i].length);
        planned->labels[i] = end_fragment(fragments, start);
    }
}

static void plan_free(void *attachment)
{
    struct json_plan *plan = attachment;
    for (size_t i = 0; i < plan->table->column_count; i++)
        free(plan->columns[i].labels);
    free(plan->columns);
    buffer_free(&plan->fragments);
    buffer_free(&plan->place);
    free(plan);
}

const struct json_plan *json_plan_for(struct table *table)
{
    if (table->attachment)
        return table->attachment;
    struct json_plan *plan = memory_zeroed(1, sizeof *plan);
    plan->table = table;
    plan->columns = memory_zeroed(table->column_count, sizeof *plan->columns);
    for (size_t i = 0; i < table->column_count; i++)
        plan_column(&plan->fragments, &table->columns[i], &plan->columns[i]);
    buffer_add(&plan->fragments, (char[SHORT_FRAGMENT]){0}, SHORT_FRAGMENT);
    buffer_add_text(&plan->place, ",\"db\":");
    add_json_string(&plan->place, table->db);
    buffer_add_text(&plan->place, ",\"table\":");
    add_json_string(&plan->place, table->name);
    table->attachment = plan;
    table->release_attachment = plan_free;
    return plan;
}

/* Leaves room for a scalar after it. */
static ALWAYS_INLINE char *put_fragment(struct buffer *out, char *end, const struct json_plan *plan,
                                        struct fragment fragment)
{
    end = buffer_extend(out, end, fragment.length + SCALAR_MAX_CHARS);
    if (LIKELY(fragment.length <= SHORT_FRAGMENT))
        memcpy(end, plan->fragments.data + fragment.offset, SHORT_FRAGMENT);
    else
        memcpy(end, plan->fragments.data + fragment.offset, fragment.length);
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

static void add_vector(struct buffer *out, const struct value *value)
{
    buffer_add_char(out, '[');
    for (size_t i = 0; i < value->length / sizeof(float); i++) {
        if (i)
            buffer_add_char(out, ',');
        buffer_advance(out, put_real(buffer_reserve(out, REAL_MAX_CHARS),
                                     shortest_float(vector_element(value, i))));
    }
    buffer_add_char(out, ']');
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
    if (column->form == FORM_GEOMETRY)
        return add_geometry(out, value);
    if (column->form == FORM_VECTOR)
        return add_vector(out, value);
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

/* There is room for a scalar at `end`, which stands for the buffer's own length. */
static ALWAYS_INLINE char *put_value(struct buffer *out, char *end, const struct json_plan *plan,
                                     size_t i, const struct value *value,
                                     struct json_options *options)
{
    const struct json_column *column = &plan->columns[i];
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
        end = put_quote(end);
        return put_quote(value->natural
                             ? put_fragment(out, end, plan, column->labels[value->natural - 1])
                             : end);
    case FORM_DECIMAL:
        end = put_quote(buffer_extend(out, end, value->length + 2));
        return put_quote(mempcpy(end, value->bytes, value->length));
    case FORM_TEXT:
        if (value->length > SHORT_TEXT_BYTES ||
            needs_converting(plan->table->columns[i].charset, value))
            break;
        end = put_quote(buffer_extend(out, end, JSON_ESCAPED_ROOM(value->length) + 2));
        return put_quote(put_json_escaped(end, value->bytes, value->length));
    default:
        break;
    }
    buffer_advance(out, end);
    add_long_value(out, plan, i, value, options);
    return out->data + out->length;
}

static ALWAYS_INLINE char *put_member(struct buffer *out, char *end, const struct json_plan *plan,
                                      size_t i, const struct value *value,
                                      struct json_options *options)
{
    if (value->state == VALUE_ABSENT)
        return end;
    end = put_fragment(out, end, plan, plan->columns[i].name);
    return value->state == VALUE_NULL ? mempcpy(end, "null", 4)
                                      : put_value(out, end, plan, i, value, options);
}

/* Every member begins with a comma, and the first becomes the brace. */
static void close_object(struct buffer *out, char *end, size_t start)
{
    end = buffer_extend(out, end, 2);
    end += end == out->data + start;
    out->data[start] = '{';
    *end = '}';
    buffer_advance(out, end + 1);
}

void json_add_row(struct buffer *out, const struct json_plan *plan, const struct value *row,
                  struct json_options *options)
{
    size_t start = out->length;
    char *end = buffer_reserve(out, 0);
    for (size_t i = 0, count = plan->table->column_count; i < count; i++)
        end = put_member(out, end, plan, i, &row[i], options);
    close_object(out, end, start);
}

void json_add_key(struct buffer *out, const struct json_plan *plan, const struct value *row,
                  const struct value *fallback, struct json_options *options)
{
    size_t start = out->length;
    char *end = buffer_reserve(out, 0);
    for (size_t part = 0; part < plan->table->key_count; part++) {
        size_t i = plan->table->key[part];
        bool falls_back = row[i].state == VALUE_ABSENT && fallback;
        end = put_member(out, end, plan, i, falls_back ? &fallback[i] : &row[i], options);
    }
    close_object(out, end, start);
}
