#include "common/model/partitioning.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "common/base/text.h"
#include "common/model/table.h"

enum {
    DAY_S = 86400,
    DAYS_BEFORE_1970 = 719528, /* as TO_DAYS counts them */
    DAYS_BEFORE_YEAR_1 = 366,
    DAYS_BEFORE_YEAR_10000 = 3652425,
    LAST_YEAR = 9999,
    FIRST_FULL_YEAR = 1901, /* MySQL reads a smaller number as a year of two digits */
};

/* In the order of enum partition_function. */
static const char *const function_names[] = {"column", "toDays", "year", "unixTimestamp", NULL};

void partitioning_add(struct partition_scheme *partitioning, const struct partition *partition)
{
    struct partition *added = APPEND(partitioning->partitions, partitioning->count);
    added->name = string_copy(partition->name);
    for (size_t i = 0; i < partition->values.count; i++)
        strings_add(&added->values, partition->values.items[i], strlen(partition->values.items[i]));
}

struct partition_scheme partitioning_copy(const struct partition_scheme *partitioning)
{
    struct partition_scheme copy = {string_copy(partitioning->column), partitioning->function,
                                    .is_list = partitioning->is_list};
    for (size_t i = 0; i < partitioning->count; i++)
        partitioning_add(&copy, &partitioning->partitions[i]);
    return copy;
}

void partitioning_free(struct partition_scheme *partitioning)
{
    for (size_t i = 0; i < partitioning->count; i++) {
        free(partitioning->partitions[i].name);
        strings_free(&partitioning->partitions[i].values);
    }
    free(partitioning->partitions);
    free(partitioning->column);
    *partitioning = (struct partition_scheme){0};
}

size_t partitioning_find(const struct partition_scheme *partitioning, const char *name)
{
    size_t number = 0;
    while (number < partitioning->count && !same_name(partitioning->partitions[number].name, name))
        number++;
    return number;
}

void partitioning_to_json(const struct partition_scheme *partitioning, cJSON *record)
{
    if (!partitioning->column)
        return;
    cJSON *json = cJSON_AddObjectToObject(record, "partitioning");
    json_put_string(json, "column", partitioning->column);
    json_put_string(json, "function", function_names[partitioning->function]);
    cJSON_AddBoolToObject(json, "list", partitioning->is_list);
    cJSON *partitions = cJSON_AddArrayToObject(json, "partitions");
    for (size_t i = 0; i < partitioning->count; i++) {
        cJSON *partition = json_append_object(partitions);
        json_put_string(partition, "name", partitioning->partitions[i].name);
        json_put_strings(partition, "values", &partitioning->partitions[i].values);
    }
}

void partitioning_from_json(struct partition_scheme *partitioning, const cJSON *record)
{
    const cJSON *json = json_get(record, "partitioning"),
                *partitions = json_get(json, "partitions"), *item;
    int function = text_index(function_names, json_get_string(json, "function"));
    *partitioning = (struct partition_scheme){string_copy(json_get_string(json, "column")),
                                              (enum partition_function)function,
                                              .is_list = json_get_bool(json, "list")};
    bool is_whole = partitioning->column && function >= 0;
    cJSON_ArrayForEach(item, partitions) {
        struct partition *partition = APPEND(partitioning->partitions, partitioning->count);
        partition->name = string_copy(json_get_string(item, "name"));
        json_get_strings(item, "values", &partition->values);
        is_whole &= partition->name && partition->values.count;
    }
    if (!is_whole)
        partitioning_free(partitioning);
}

static int read_digits(const char *text, size_t count)
{
    int number = 0;
    for (size_t i = 0; i < count; i++)
        number = 10 * number + (text[i] - '0');
    return number;
}

bool partitioning_read_time(const char *text, int64_t *seconds)
{
    static const char form[] = "0000-00-00 00:00:00";
    char whole[sizeof form];
    size_t length = strlen(text);
    if (length != strlen(form) && length != strlen("0000-00-00"))
        return false;
    for (size_t i = 0; i < sizeof form; i++) {
        whole[i] = (i < length ? text : form)[i];
        if (form[i] == '0' ? whole[i] < '0' || whole[i] > '9' : whole[i] != form[i])
            return false;
    }
    struct civil civil = {(uint16_t)read_digits(whole, 4),     (uint8_t)read_digits(whole + 5, 2),
                          (uint8_t)read_digits(whole + 8, 2),  (uint8_t)read_digits(whole + 11, 2),
                          (uint8_t)read_digits(whole + 14, 2), (uint8_t)read_digits(whole + 17, 2)};
    if (!civil_exists(civil) || civil.hour > 23 || civil.minute > 59 || civil.second > 59)
        return false;
    *seconds = civil_to_epoch(civil);
    return true;
}

struct selecting {
    const struct partition_scheme *partitioning;
    const struct column *column;
    struct partition_rows *rows;
    struct arena *arena;
};

static const char *print_time(struct arena *arena, int64_t seconds)
{
    struct tm time;
    char text[80];
    if (!gmtime_r(&(time_t){(time_t)seconds}, &time))
        return NULL;
    snprintf(text, sizeof text, "%04d-%02d-%02d %02d:%02d:%02d", time.tm_year + 1900,
             time.tm_mon + 1, time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec);
    return arena_string(arena, text);
}

/* Gives the first time whose function is at least the number. A bound of TO_DAYS before the year 1
 * only sets the zero date and NULL apart. */
static const char *invert(const struct selecting *work, int64_t number)
{
    switch (work->partitioning->function) {
    case BY_TO_DAYS:
        if (number < DAYS_BEFORE_YEAR_1 && !work->partitioning->is_list)
            number = DAYS_BEFORE_YEAR_1;
        return number < DAYS_BEFORE_YEAR_1 || number >= DAYS_BEFORE_YEAR_10000
                   ? NULL
                   : print_time(work->arena, (number - DAYS_BEFORE_1970) * DAY_S);
    case BY_YEAR:
        return number < 1 || number > LAST_YEAR
                   ? NULL
                   : print_time(work->arena,
                                civil_to_epoch((struct civil){(uint16_t)number, 1, .day = 1}));
    default:
        return number < 1 || number > UINT32_MAX ? NULL : print_time(work->arena, number);
    }
}

/* Gives a bound, raised by `step`, as a value of the column; or NULL if it is not known. */
static const char *value_of(const struct selecting *work, const char *bound, int step)
{
    int64_t number;
    if (work->rows->kind == SPAN_OF_TEXTS)
        return *bound == BOUND_TEXT ? arena_string(work->arena, bound + 1) : NULL;
    if (work->rows->kind == SPAN_OF_TIMES && work->partitioning->function == BY_COLUMN)
        return *bound == BOUND_TEXT && partitioning_read_time(bound + 1, &number) &&
                       (work->column->form == FORM_DATETIME || number % DAY_S == 0)
                   ? print_time(work->arena, number)
                   : NULL;
    char *end, text[32];
    errno = 0;
    if (*bound != BOUND_NUMBER || (number = strtoll(bound + 1, &end, 10)) == INT64_MAX || errno ||
        end == bound + 1 || *end)
        return NULL;
    if (work->rows->kind == SPAN_OF_TIMES)
        return invert(work, number + step);
    snprintf(text, sizeof text, "%" PRId64, number);
    return work->column->type->storage == STORAGE_YEAR && number < FIRST_FULL_YEAR
               ? NULL
               : arena_string(work->arena, text);
}

static void add_span(const struct selecting *work, const struct value_span **list,
                     struct value_span span)
{
    span.next = *list;
    *list = arena_copy(work->arena, &span, sizeof span);
}

/* NULL is below every value, so the first partition has it. */
static bool select_range(const struct selecting *work, size_t number)
{
    const struct partition *partitions = work->partitioning->partitions;
    const char *upper = partitions[number].values.items[0];
    struct value_span span = {
        .from = number ? value_of(work, partitions[number - 1].values.items[0], 0) : NULL,
        .below = value_of(work, upper, 0)};
    work->rows->has_nulls |= !number;
    add_span(work, &work->rows->spans, span);
    return (span.from || !number) && (span.below || *upper == BOUND_MAXVALUE);
}

/* The zero date has a NULL of its own under TO_DAYS, and a sink may store it as NULL, so a list of
 * times with NULL is not followed. */
static bool select_list(const struct selecting *work, size_t number)
{
    const struct strings *values = &work->partitioning->partitions[number].values;
    for (size_t i = 0; i < values->count; i++) {
        const char *bound = values->items[i], *value = value_of(work, bound, 0);
        if (*bound == BOUND_NULL && work->rows->kind != SPAN_OF_TIMES) {
            work->rows->has_nulls = true;
            continue;
        }
        struct value_span span =
            work->partitioning->function == BY_COLUMN
                ? (struct value_span){.only = value}
                : (struct value_span){.from = value, .below = value_of(work, bound, 1)};
        if (!value || (!span.only && !span.below))
            return false;
        add_span(work, &work->rows->spans, span);
    }
    return true;
}

static void list_texts(const struct selecting *work)
{
    for (size_t number = 0; number < work->partitioning->count; number++) {
        const struct strings *values = &work->partitioning->partitions[number].values;
        for (size_t i = 0; i < values->count; i++)
            if (*values->items[i] == BOUND_TEXT)
                add_span(work, &work->rows->listed,
                         (struct value_span){.only = value_of(work, values->items[i], 0)});
    }
}

/* A partition that is added beside a DEFAULT one does not take over the rows with its values. */
static bool has_default(const struct partition_scheme *partitioning)
{
    for (size_t i = 0; i < partitioning->count; i++)
        if (*partitioning->partitions[i].values.items[0] == BOUND_DEFAULT)
            return true;
    return false;
}

static bool choose_kind(const struct selecting *work)
{
    enum value_form form = work->column->form;
    bool is_date = form == FORM_DATE || form == FORM_DATETIME;
    work->rows->kind = SPAN_OF_TIMES;
    if (work->partitioning->function != BY_COLUMN)
        return work->partitioning->function == BY_UNIX_TIMESTAMP ? form == FORM_TIMESTAMP : is_date;
    if (is_date)
        return true;
    work->rows->kind = form == FORM_TEXT ? SPAN_OF_TEXTS : SPAN_OF_NUMBERS;
    if (form == FORM_TEXT)
        return work->partitioning->is_list && work->column->type->storage < STORAGE_UUID;
    return (form == FORM_SIGNED || form == FORM_UNSIGNED) &&
           work->column->type->storage != STORAGE_BIT;
}

struct partition_rows *partitioning_select(const struct table *table, const struct strings *names,
                                           struct arena *arena)
{
    const struct partition_scheme *partitioning = &table->partitioning;
    struct partition_rows *rows = arena_copy(arena, &(struct partition_rows){0}, sizeof *rows);
    struct selecting work = {partitioning, table_find_column(table, partitioning->column), rows,
                             arena};
    if (!names->count)
        return rows;
    if (!work.column || !work.column->type || has_default(partitioning) || !choose_kind(&work))
        return NULL;
    rows->column = arena_string(arena, work.column->name);
    for (size_t i = 0; i < names->count; i++) {
        size_t number = partitioning_find(partitioning, names->items[i]);
        if (number == partitioning->count ||
            !(partitioning->is_list ? select_list : select_range)(&work, number))
            return NULL;
    }
    if (rows->kind == SPAN_OF_TEXTS)
        list_texts(&work);
    return rows;
}
