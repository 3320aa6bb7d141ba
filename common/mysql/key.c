#include "common/mysql/key.h"

#include <inttypes.h>

#include "common/base/escape.h"
#include "common/base/number.h"
#include "common/base/real.h"

/* One part of a key's text. */
struct part {
    const char *text;
    int length;
};

/* Stops at any character that no key holds, so that a damaged state cannot smuggle SQL in. */
static struct part next_part(const char **key)
{
    struct part part = {*key, (int)strspn(*key, "0123456789abcdef-:. ")};
    *key += part.length + ((*key)[part.length] == ',');
    return part;
}

static const struct column *key_column(const struct table *table, size_t part)
{
    return &table->columns[table->key[part]];
}

static bool is_number(const struct column *column)
{
    return column->form == FORM_SIGNED || column->form == FORM_UNSIGNED ||
           column->form == FORM_DECIMAL || column->form == FORM_ENUM || column->form == FORM_SET;
}

/* MariaDB's index and its comparisons disagree: only the index pads a NO PAD CHAR with spaces, and
 * each has its own order for UUIDs of mixed versions. */
static bool has_two_orders(const struct column *column)
{
    enum storage storage = column->type ? column->type->storage : STORAGE_BLOB;
    bool is_no_pad = column->has_0900_alias ||
                     (column->collation.name && strstr(column->collation.name, "nopad"));
    return storage == STORAGE_UUID || (storage == STORAGE_CHAR && is_no_pad);
}

/* The server reads an ENUM or a SET from an index only by equality, so a range of one is written as
 * a list of its values. Gives how many those are, or 0 for another type or too long a list. MariaDB
 * turns a list of a thousand into a subquery. */
static uint64_t count_listed_values(const struct column *column)
{
    enum { MOST_ENUM_LABELS = 998, MOST_SET_LABELS = 9 };
    if (column->form == FORM_ENUM && column->label_count <= MOST_ENUM_LABELS)
        return column->label_count + 1;
    if (column->form == FORM_SET && column->label_count <= MOST_SET_LABELS)
        return UINT64_C(1) << column->label_count;
    return 0;
}

bool key_is_usable(const struct table *table)
{
    for (size_t i = 0; i < table->key_count; i++) {
        const struct column *column = key_column(table, i);
        enum value_form form = column->form;
        if (form == FORM_FLOAT || form == FORM_DOUBLE || form == FORM_TIME ||
            (form == FORM_SET && !count_listed_values(column)) || form == FORM_GEOMETRY ||
            form == FORM_VECTOR || has_two_orders(column))
            return false;
    }
    return table->key_count && table->key_is_sorted;
}

bool key_has_ranges(const struct table *table)
{
    for (size_t i = 0; i < table->key_count; i++)
        if (key_column(table, i)->form == FORM_ENUM && !count_listed_values(key_column(table, i)))
            return false;
    return key_is_usable(table);
}

bool key_has_set(const struct table *table)
{
    for (size_t i = 0; i < table->key_count; i++)
        if (key_column(table, i)->form == FORM_SET)
            return true;
    return false;
}

struct key_order key_index_order(const struct table *table)
{
    struct key_order order = {0};
    for (size_t i = 0; i < table->key_count && i < 64; i++)
        if (table_key_descends(table, key_column(table, i)->name))
            order.descending |= UINT64_C(1) << i;
    return order;
}

static void add_part(struct buffer *key, const struct column *column, const struct value *value)
{
    char *end = buffer_reserve(key, REAL_MAX_CHARS);
    switch (column->form) {
    case FORM_SIGNED:
        buffer_advance(key, put_signed(end, value->integer));
        break;
    case FORM_UNSIGNED:
    case FORM_ENUM:
    case FORM_SET:
        buffer_advance(key, put_unsigned(end, value->natural));
        break;
    case FORM_FLOAT:
    case FORM_DOUBLE:
        buffer_advance(key,
                       put_real(end, shortest_double(column->form == FORM_FLOAT ? value->single
                                                                                : value->real)));
        break;
    case FORM_TIME:
        buffer_advance(key, put_time(end, value->integer, column->scale));
        break;
    case FORM_DECIMAL:
        buffer_add(key, value->bytes, value->length);
        break;
    case FORM_DATE:
        buffer_advance(key, put_date(end, value->civil));
        break;
    case FORM_DATETIME:
    case FORM_TIMESTAMP:
        buffer_advance(key, put_datetime(end, value, ' ', column->scale));
        break;
    default:
        add_hex(key, value->bytes, value->length);
    }
}

char *key_of_row(const struct table *table, const struct value *row)
{
    struct buffer key = {0};
    for (size_t i = 0; i < table->key_count; i++) {
        if (row[table->key[i]].state != VALUE_PRESENT) {
            buffer_free(&key);
            return NULL;
        }
        if (i)
            buffer_add_char(&key, ',');
        add_part(&key, key_column(table, i), &row[table->key[i]]);
    }
    return buffer_take(&key);
}

static void add_literal(struct buffer *sql, const struct column *column, struct part part)
{
    if (column->type->storage >= STORAGE_UUID) {
        buffer_printf(sql, "CAST(CONVERT(x'%.*s' USING ascii) AS %s)", part.length, part.text,
                      column->type->name);
    } else if (column->form == FORM_TEXT) {
        buffer_printf(sql, "CONVERT(x'%.*s' USING ", part.length, part.text);
        add_quoted_text(sql, column->collation.charset);
        buffer_add_char(sql, ')');
        if (column->collation.name) {
            buffer_add_text(sql, " COLLATE ");
            add_quoted_text(sql, column->collation.name);
        }
    } else if (is_number(column)) {
        buffer_add(sql, part.text, (size_t)part.length);
    } else {
        buffer_printf(sql, "%s'%.*s'", column->form == FORM_BYTES ? "x" : "", part.length,
                      part.text);
    }
}

static void add_comparison(struct buffer *sql, const struct column *column, const char *relation,
                           struct part part)
{
    add_quoted_name(sql, column->name);
    buffer_printf(sql, " %s ", relation);
    add_literal(sql, column, part);
}

enum { BELOW = 1, EQUAL = 2, ABOVE = 4 };

/* The values of an ENUM or a SET from `first` up to, but not including, `end`. */
struct value_list {
    uint64_t first, end;
};

/* `sides` says which values are wanted, beside that of the part. */
static struct value_list list_values(const struct column *column, unsigned sides, struct part part)
{
    uint64_t count = count_listed_values(column), bound = strtoull(part.text, NULL, 10);
    return (struct value_list){sides & BELOW ? 0 : bound + !(sides & EQUAL),
                               sides & ABOVE || bound >= count ? count
                                                               : bound + ((sides & EQUAL) != 0)};
}

static void add_relation(struct buffer *sql, const struct column *column, unsigned sides,
                         struct part part)
{
    static const char *const relations[] = {[BELOW] = "<",
                                            [BELOW | EQUAL] = "<=",
                                            [EQUAL] = "=",
                                            [ABOVE | EQUAL] = ">=",
                                            [ABOVE] = ">"};
    if (sides == EQUAL || !count_listed_values(column))
        return add_comparison(sql, column, relations[sides], part);
    struct value_list list = list_values(column, sides, part);
    if (list.first >= list.end)
        return buffer_add_text(sql, "FALSE");
    add_quoted_name(sql, column->name);
    for (uint64_t value = list.first; value < list.end; value++)
        buffer_printf(sql, "%s%" PRIu64, value == list.first ? " IN (" : ",", value);
    buffer_add_char(sql, ')');
}

static unsigned side_within(struct key_order order, size_t part, bool is_start)
{
    return is_start == key_order_descends(order, part) ? BELOW : ABOVE;
}

/* How many leading parts the bound leaves one value, since it has their ENUM's or SET's last or
 * first. The server sorts the rows if ORDER BY names such a part. Takes NULL. */
static size_t count_fixed_parts(const struct table *table, struct key_order order, const char *key,
                                bool is_start)
{
    size_t i = 0;
    for (; key && i + 1 < table->key_count && count_listed_values(key_column(table, i)); i++) {
        struct value_list list =
            list_values(key_column(table, i), side_within(order, i, is_start), next_part(&key));
        if (list.first < list.end)
            break;
    }
    return i;
}

/* Spelt out as a > 1 OR a = 1 AND (b > 2), because (a, b) > (1, 2) does not use the index. */
static void add_bound(struct buffer *sql, const struct table *table, struct key_order order,
                      const char *key, bool is_start)
{
    for (size_t i = 0; i < table->key_count; i++) {
        bool last = i + 1 == table->key_count;
        unsigned side = side_within(order, i, is_start);
        struct part part = next_part(&key);
        buffer_add_text(sql, " AND (");
        add_relation(sql, key_column(table, i), last && !is_start ? side | EQUAL : side, part);
        if (!last) {
            buffer_add_text(sql, " OR ");
            add_relation(sql, key_column(table, i), EQUAL, part);
        }
    }
    for (size_t i = 0; i < table->key_count; i++)
        buffer_add_char(sql, ')');
}

void key_add_range_clause(struct buffer *sql, const struct table *table, struct key_order order,
                          const struct range *range)
{
    if (range->after)
        add_bound(sql, table, order, range->after, true);
    if (range->through)
        add_bound(sql, table, order, range->through, false);
    size_t by_start = count_fixed_parts(table, order, range->after, true),
           by_end = count_fixed_parts(table, order, range->through, false),
           first = by_start > by_end ? by_start : by_end;
    for (size_t i = first; i < table->key_count; i++) {
        buffer_add_text(sql, i > first ? ", " : " ORDER BY ");
        add_quoted_name(sql, key_column(table, i)->name);
        buffer_add_text(sql, key_order_descends(order, i) ? " DESC" : "");
    }
}

void key_add_match(struct buffer *sql, const struct table *table, const struct value *row)
{
    struct buffer text = {0};
    for (size_t i = 0; i < table->key_count; i++) {
        text.length = 0;
        add_part(&text, key_column(table, i), &row[table->key[i]]);
        buffer_add_text(sql, i ? " AND " : " WHERE ");
        add_comparison(sql, key_column(table, i), "=",
                       (struct part){buffer_text(&text), (int)text.length});
    }
    buffer_free(&text);
}

static int compare_text(struct part a, struct part b)
{
    int order = memcmp(a.text, b.text, (size_t)(a.length < b.length ? a.length : b.length));
    return order ? order : a.length - b.length;
}

/* Both numbers have the same scale and no leading zeros, so the longer is the further from zero. */
static int compare_numbers(struct part a, struct part b)
{
    bool negative = *a.text == '-';
    if (negative != (*b.text == '-'))
        return negative ? -1 : 1;
    int order = a.length != b.length ? a.length - b.length : compare_text(a, b);
    return negative ? -order : order;
}

static bool compare_collated(struct connection *connection, const struct column *column,
                             struct part a, struct part b, int *order, struct error *err)
{
    struct buffer sql = {0}, answer = {0};
    buffer_add_text(&sql, "SELECT (a > b) - (a < b) FROM (SELECT ");
    add_literal(&sql, column, a);
    buffer_add_text(&sql, " AS a, ");
    add_literal(&sql, column, b);
    buffer_add_text(&sql, " AS b) pair");
    bool ok = connection_fetch(connection, buffer_text(&sql), &answer, err);
    if (ok && !answer.length)
        ok = error_set(err, ERROR_FATAL, "the server cannot order two values of the key column %s",
                       column->name);
    *order = (int)strtol(buffer_text(&answer), NULL, 10);
    buffer_free(&sql);
    buffer_free(&answer);
    return ok;
}

bool key_compare(struct connection *connection, const struct table *table, struct key_order order,
                 const char *a, const char *b, int *sign, struct error *err)
{
    *sign = 0;
    for (size_t i = 0; i < table->key_count && !*sign; i++) {
        const struct column *column = key_column(table, i);
        struct part left = next_part(&a), right = next_part(&b);
        *sign = is_number(column) ? compare_numbers(left, right) : compare_text(left, right);
        if (*sign && column->form == FORM_TEXT &&
            !compare_collated(connection, column, left, right, sign, err))
            return false;
        *sign = key_order_descends(order, i) ? -*sign : *sign;
    }
    return true;
}

bool key_is_covered(struct connection *connection, const struct table *table, const char *key,
                    const struct coverage *coverage, bool *covered, struct error *err)
{
    *covered = false;
    for (size_t i = 0; i < coverage->count && !*covered; i++) {
        const struct range *range = &coverage->ranges[i];
        int to_lower = 1, to_upper = -1;
        if (range->after &&
            !key_compare(connection, table, coverage->order, key, range->after, &to_lower, err))
            return false;
        if (to_lower > 0 && range->through &&
            !key_compare(connection, table, coverage->order, key, range->through, &to_upper, err))
            return false;
        *covered = to_lower > 0 && to_upper <= 0;
    }
    return true;
}
