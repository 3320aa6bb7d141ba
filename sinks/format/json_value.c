#include "sinks/format/json_value.h"

#include "cdc/base/cursor.h"
#include "cdc/base/number.h"
#include "cdc/base/real.h"
#include "cdc/base/text.h"

enum {
    SHORT_FRAGMENT = 32, /* copying a fixed size is faster, so the fragments are padded for it */
    SCALAR_MAX_CHARS = 48,
};

/* Ready-made text, within the plan's fragments. */
struct fragment {
    size_t offset, length;
};

struct json_column {
    struct fragment name;    /* ,"name": */
    struct fragment *labels; /* escaped, without quotes */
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
static inline void add_fragment(struct buffer *out, const struct json_plan *plan,
                                struct fragment fragment)
{
    char *end = buffer_reserve(out, fragment.length + SCALAR_MAX_CHARS);
    if (fragment.length <= SHORT_FRAGMENT)
        memcpy(end, plan->fragments.data + fragment.offset, SHORT_FRAGMENT);
    else
        memcpy(end, plan->fragments.data + fragment.offset, fragment.length);
    out->length += fragment.length;
}

static void add_text(struct buffer *out, const struct charset *charset, const struct value *value,
                     struct buffer *scratch)
{
    if (charset->kind == CHARSET_UTF8 ||
        (charset->keeps_ascii && is_ascii(value->bytes, value->length))) {
        add_json_escaped(out, value->bytes, value->length);
        return;
    }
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
        add_fragment(out, plan, plan->columns[i].labels[__builtin_ctzll(members)]);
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

static char *put_temporal(char *end, const struct column *column, const struct value *value,
                          const struct json_options *options)
{
    const struct civil *civil = &value->civil;
    if (options->zero_dates_as_null && column->form != FORM_TIME &&
        (!civil->year || !civil->month || !civil->day))
        return mempcpy(end, "null", 4);
    *end++ = '"';
    if (column->form == FORM_TIME)
        end = put_time(end, value->integer, column->scale);
    else if (column->form == FORM_DATE)
        end = put_date(end, *civil);
    else
        end = put_datetime(end, value, 'T', column->scale);
    if (column->form == FORM_TIMESTAMP)
        *end++ = 'Z';
    *end++ = '"';
    return end;
}

static inline void add_string(struct buffer *out, const struct json_plan *plan, size_t i,
                              const struct value *value, struct json_options *options)
{
    const struct column *column = &plan->table->columns[i];
    buffer_add_char(out, '"');
    if (column->form == FORM_TEXT)
        add_text(out, column->charset, value, &options->scratch);
    else if (column->form == FORM_DECIMAL)
        buffer_add(out, value->bytes, value->length);
    else if (column->form == FORM_JSON)
        add_json_escaped(out, value->bytes, value->length);
    else if (column->form == FORM_BYTES)
        add_base64(out, value->bytes, value->length);
    else if (column->form == FORM_SET)
        add_set(out, plan, i, value->natural);
    else if (value->natural)
        add_fragment(out, plan, plan->columns[i].labels[value->natural - 1]);
    buffer_add_char(out, '"');
}

static inline void add_member(struct buffer *out, const struct json_plan *plan, size_t i,
                              const struct value *value, struct json_options *options)
{
    if (value->state == VALUE_ABSENT)
        return;
    add_fragment(out, plan, plan->columns[i].name);
    char *end = out->data + out->length;
    if (value->state == VALUE_NULL) {
        buffer_advance(out, mempcpy(end, "null", 4));
        return;
    }
    switch (plan->table->columns[i].form) {
    case FORM_SIGNED:
        buffer_advance(out, put_signed(end, value->integer));
        break;
    case FORM_UNSIGNED:
        buffer_advance(out, put_unsigned(end, value->natural));
        break;
    case FORM_FLOAT:
        buffer_advance(out, put_real(end, shortest_float(value->single)));
        break;
    case FORM_DOUBLE:
        buffer_advance(out, put_real(end, shortest_double(value->real)));
        break;
    case FORM_DATE:
    case FORM_TIME:
    case FORM_DATETIME:
    case FORM_TIMESTAMP:
        buffer_advance(out, put_temporal(end, &plan->table->columns[i], value, options));
        break;
    case FORM_GEOMETRY:
        add_geometry(out, value);
        break;
    case FORM_VECTOR:
        add_vector(out, value);
        break;
    case FORM_DECIMAL:
    case FORM_TEXT:
    case FORM_BYTES:
    case FORM_ENUM:
    case FORM_SET:
    case FORM_JSON:
        add_string(out, plan, i, value, options);
        break;
    }
}

/* Every member begins with a comma, and the first becomes the brace. */
static void close_object(struct buffer *out, size_t start)
{
    if (out->length == start)
        buffer_add_char(out, ',');
    out->data[start] = '{';
    buffer_add_char(out, '}');
}

void json_add_row(struct buffer *out, const struct json_plan *plan, const struct value *row,
                  struct json_options *options)
{
    size_t start = out->length;
    for (size_t i = 0; i < plan->table->column_count; i++)
        add_member(out, plan, i, &row[i], options);
    close_object(out, start);
}

void json_add_key(struct buffer *out, const struct json_plan *plan, const struct value *row,
                  const struct value *fallback, struct json_options *options)
{
    size_t start = out->length;
    for (size_t part = 0; part < plan->table->key_count; part++) {
        size_t i = plan->table->key[part];
        add_member(out, plan, i, row[i].state == VALUE_ABSENT && fallback ? &fallback[i] : &row[i],
                   options);
    }
    close_object(out, start);
}
