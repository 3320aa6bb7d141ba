#include "sinks/format/parquet/row_group.h"

#include "common/base/number.h"
#include "common/base/text.h"
#include "common/model/plain.h"
#include "sinks/format/change_log.h"

/* A page's size is a signed 32-bit number, before compression and after. */
enum { LONGEST_VALUE = 2000000000 };

/* A row writes to more buffers than the processor follows by itself. */
enum { PREFETCH_BYTES = 192 };

struct row_group_column {
    const struct column *source; /* in the group's table; or NULL */
    size_t index;                /* of that column */
    size_t length_before;        /* of the field's values, before the last row */
    bool is_utf8;                /* its bytes are a string as they are */
};

enum misfit { FITS, ZERO_DATE, IMPOSSIBLE_DATE, TOO_MANY_DIGITS, SURROGATE, TOO_LONG };

struct row_group *row_group_new(const char *heading, const char *field_ids, struct error *err)
{
    struct parquet_schema schema;
    if (!parquet_schema_parse(&schema, heading, field_ids, err))
        return NULL;
    struct row_group *group = memory_zeroed(1, sizeof *group);
    group->schema = schema;
    group->buffers = memory_zeroed(row_group_buffer_count(group), sizeof *group->buffers);
    group->columns = memory_zeroed(schema.table_count, sizeof *group->columns);
    return group;
}

void row_group_free(struct row_group *group)
{
    if (!group)
        return;
    for (size_t i = 0; i < row_group_buffer_count(group); i++)
        buffer_free(&group->buffers[i]);
    parquet_schema_free(&group->schema);
    table_release(group->table);
    free(group->buffers);
    free(group->columns);
    free(group);
}

/* A buffer that is mostly idle, or that a huge row has swollen, is not worth keeping. */
void row_group_reuse(struct row_group *group, struct row_group *written)
{
    for (size_t i = 0; i < row_group_buffer_count(group); i++) {
        struct buffer *buffer = &written->buffers[i];
        if (buffer->length < buffer->capacity / 3 || written->bytes > ROW_GROUP_BYTES / 4 * 5)
            continue;
        group->buffers[i] = (struct buffer){buffer->data, 0, buffer->capacity};
        *buffer = (struct buffer){0};
    }
}

/* A truncate has only the columns that a route adds, and a merged table may lack some. */
static void bind(struct row_group *group, struct table *table)
{
    table_release(group->table);
    group->table = table_retain(table);
    for (size_t i = 0; i < group->schema.table_count; i++) {
        const struct parquet_field *field = &group->schema.fields[i];
        const struct column *column =
            i < table->column_count && text_equal(table->columns[i].name, field->name)
                ? &table->columns[i]
                : table_find_column(table, field->name);
        struct parquet_field own = column ? parquet_field_of(column) : *field;
        group->columns[i] = (struct row_group_column){0};
        if (!column || !parquet_same_type(field, &own))
            continue;
        group->columns[i] = (struct row_group_column){
            column, (size_t)(column - table->columns),
            .is_utf8 = column->form == FORM_JSON ||
                       (column->form == FORM_TEXT && column->charset->kind == CHARSET_UTF8)};
    }
}

/* Appends the low `width` bytes. */
static ALWAYS_INLINE void add_word(struct buffer *out, uint64_t word, size_t width)
{
    char *end = buffer_reserve(out, sizeof word);
    out->length += width;
    __builtin_prefetch(end + PREFETCH_BYTES, 1);
    word_store(end, word);
}

static ALWAYS_INLINE void add_bytes(struct buffer *out, const void *bytes, uint32_t length)
{
    char *end = buffer_reserve(out, sizeof(uint64_t) + length);
    __builtin_prefetch(end + length + PREFETCH_BYTES, 1);
    word_store(end, length);
    if (length)
        memcpy(end + sizeof length, bytes, length);
    out->length += sizeof length + length;
}

/* Servers store surrogates, and for a single one DuckDB would refuse the whole column. */
static ALWAYS_INLINE bool has_surrogate(const char *text, size_t length)
{
    const char *end = text + length;
    for (; (text = memchr(text, UTF8_SURROGATE_LEAD, (size_t)(end - text))); text++)
        if (text + 1 < end && (uint8_t)text[1] >= 0xA0)
            return true;
    return false;
}

static ALWAYS_INLINE enum misfit
add_text_value(struct buffer *out, const struct row_group_column *column, const struct value *value)
{
    size_t start = out->length + sizeof(uint32_t);
    if (LIKELY(column->is_utf8)) {
        add_bytes(out, value->bytes, value->length);
    } else if (column->source->form == FORM_ENUM && value->natural) {
        const struct label *label = &column->source->labels[value->natural - 1];
        add_bytes(out, label->text, (uint32_t)label->length);
    } else {
        add_word(out, 0, sizeof(uint32_t));
        plain_add(out, column->source, value);
        uint32_t length = htole32((uint32_t)(out->length - start));
        memcpy(out->data + start - sizeof length, &length, sizeof length);
    }
    size_t length = out->length - start;
    const char *text = column->is_utf8 ? (const char *)value->bytes : out->data + start;
    return length > LONGEST_VALUE                  ? TOO_LONG
           : length && has_surrogate(text, length) ? SURROGATE
                                                   : FITS;
}

__extension__ typedef unsigned __int128 wide;

/* A query's value can have more digits than its column declares, or fewer after the point. */
static ALWAYS_INLINE enum misfit add_decimal(struct buffer *out, const struct parquet_field *field,
                                             const struct value *value)
{
    const uint8_t *next = value->bytes, *end = next + value->length;
    bool is_negative = next < end && *next == '-';
    for (next += is_negative; next < end && *next == '0';)
        next++;
    const uint8_t *first = next;
    wide number = 0;
    for (; next < end && *next != '.'; next++)
        number = 10 * number + (uint8_t)(*next - '0');
    if (next - first > field->precision - field->scale)
        return TOO_MANY_DIGITS;
    next += next < end;
    for (unsigned place = 0; place < field->scale; place++)
        number = 10 * number + (next < end ? (uint8_t)(*next++ - '0') : 0);
    for (; next < end; next++)
        if (*next != '0')
            return TOO_MANY_DIGITS;
    number = is_negative ? 0 - number : number;
    if (field->physical != PHYSICAL_FIXED_BYTES)
        add_word(out, (uint64_t)number, field->width);
    for (unsigned i = field->width; field->physical == PHYSICAL_FIXED_BYTES && i--;)
        buffer_add_char(out, (char)(number >> 8 * i));
    return FITS;
}

static ALWAYS_INLINE enum misfit add_moment(struct buffer *out, const struct parquet_field *field,
                                            const struct value *value)
{
    const struct civil *civil = &value->civil;
    if (!civil->year || !civil->month || !civil->day)
        return ZERO_DATE;
    if (civil->day > 28 && !civil_exists(*civil))
        return IMPOSSIBLE_DATE;
    int64_t number = civil_to_days(civil);
    if (field->type != PARQUET_DATE)
        number = (number * 86400 + civil_second_of_day(civil)) * 1000000 + value->micros;
    add_word(out, (uint64_t)number, field->width);
    return FITS;
}

/* After a misfit, the buffer may have a part of the value. */
static ALWAYS_INLINE enum misfit add_value(struct buffer *out, const struct parquet_field *field,
                                           const struct row_group_column *column,
                                           const struct value *value)
{
    uint32_t bits;
    switch (field->type) {
    case PARQUET_STRING:
        return add_text_value(out, column, value);
    case PARQUET_BINARY:
    case PARQUET_FLOATS:
        add_bytes(out, value->bytes, value->length);
        return value->length > LONGEST_VALUE ? TOO_LONG : FITS;
    case PARQUET_DECIMAL:
        return add_decimal(out, field, value);
    case PARQUET_DATE:
    case PARQUET_DATETIME:
    case PARQUET_TIMESTAMP:
        return add_moment(out, field, value);
    case PARQUET_FLOAT:
        memcpy(&bits, &value->single, sizeof bits);
        add_word(out, bits, sizeof bits);
        return FITS;
    default:
        add_word(out, value->natural, field->width);
        return FITS;
    }
}

/* As NULL, partly zero dates in a change log's key would make several rows one. */
static bool becomes_null(const struct parquet_row *row, size_t index, enum misfit misfit)
{
    const struct civil *civil = &row->values[index].civil;
    bool is_key = row->op && table_key_has(row->table, index);
    if (misfit == ZERO_DATE && row->zero_dates_as_null)
        return !is_key || !(civil->year || civil->month || civil->day || civil->hour ||
                            civil->minute || civil->second || row->values[index].micros);
    return row->op == OP_DELETE && row->table->key_count && !is_key;
}

static bool refuse(const struct parquet_row *row, const struct column *column, enum misfit misfit,
                   struct error *err)
{
    static const char *const causes[] = {[ZERO_DATE] = "a zero date",
                                         [IMPOSSIBLE_DATE] = "a day that its month lacks",
                                         [TOO_MANY_DIGITS] = "more digits than its type has",
                                         [SURROGATE] = "half of a surrogate pair",
                                         [TOO_LONG] = "over 2 GB"};
    const char *remedy =
        misfit == ZERO_DATE && !row->zero_dates_as_null
            ? "Set sink.zeroDates to \"null\", or cast the column to text in transforms"
        : misfit <= TOO_MANY_DIGITS ? "Mend the row, or cast the column to text in transforms"
                                    : "Mend the row, or leave the column out in a route";
    return error_dirty(err, "value", "column %s has %s, which Parquet cannot hold. %s",
                       column->name, causes[misfit], remedy);
}

/* Takes the unfinished row out of the fields before that one. */
static void take_back(struct row_group *group, size_t field)
{
    for (size_t i = 0; i < field; i++) {
        struct buffer *values = row_group_values(group, i);
        if (values->length == group->columns[i].length_before)
            row_group_nulls(group, i)->length -= sizeof(uint32_t);
        values->length = group->columns[i].length_before;
    }
}

static size_t add_log_columns(struct row_group *group, const struct parquet_row *row)
{
    size_t first = group->schema.table_count;
    char op = (char)row->op;
    add_bytes(row_group_values(group, first + LOG_OP), &op, 1);
    add_word(row_group_values(group, first + LOG_DELETED), op == OP_DELETE || op == OP_TRUNCATE, 1);
    add_word(row_group_values(group, first + LOG_SEQ), row->sequence, sizeof row->sequence);
    return sizeof(uint32_t) + 1 + 1 + sizeof row->sequence;
}

bool row_group_add(struct row_group *group, const struct parquet_row *row, struct error *err)
{
    if (group->table != row->table)
        bind(group, row->table);
    size_t bytes = 0, count = group->schema.table_count;
    const struct parquet_field *fields = group->schema.fields;
    const struct value *row_values = row->values;
    struct row_group_column *column = group->columns;
    struct buffer *values = group->buffers;
    for (size_t i = 0; i < count; i++, column++, values += 2) {
        size_t before = column->length_before = values->length;
        const struct value *value =
            column->source && row_values ? &row_values[column->index] : NULL;
        if (LIKELY(value && value->state == VALUE_PRESENT)) {
            enum misfit misfit = add_value(values, &fields[i], column, value);
            if (LIKELY(!misfit)) {
                bytes += values->length - before;
                continue;
            }
            values->length = before;
            if (!becomes_null(row, column->index, misfit)) {
                take_back(group, i);
                return refuse(row, column->source, misfit, err);
            }
        }
        add_word(row_group_nulls(group, i), group->rows, sizeof(uint32_t));
        bytes += sizeof(uint32_t);
    }
    group->bytes += bytes + (group->schema.count > count ? add_log_columns(group, row) : 0);
    group->rows++;
    return true;
}
