#include "cdc/check/check_values.h"

#include "cdc/check/value_search.h"
#include "cdc/route/router.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "sinks/database/target_database.h"

/* Each search of a table gets the first, until the whole check has used the last. */
enum { TABLE_MS = 2000, LATE_TABLE_MS = 50, TOTAL_MS = 20000 };

enum hazard {
    ZERO_DATE,
    PARTLY_ZERO_KEY,
    IMPOSSIBLE_DATE,
    ZERO_CHARACTER,
    ZERO_ESCAPE,
    NO_BOOLEAN,
    NO_UUID_TEXT,
    NO_UUID_BYTES,
    UNDASHED_UUID_KEY,
    DASHED_UUID_KEY,
    UPPER_UUID_KEY,
    UNHELD_ZERO_DATE, /* these two are for a sink without a driver */
    UNHELD_DATE,
    FORMAT_ZERO_DATE, /* these three are for a format that takes_real_dates */
    FORMAT_PARTLY_ZERO_KEY,
    FORMAT_IMPOSSIBLE_DATE,
    HAZARD_COUNT
};

#define PRINTED "CAST(%1$s AS CHAR)"
#define UTF8_BYTES "CAST(CONVERT(%1$s USING utf8mb4) AS BINARY)"
#define HAS_ZERO_PART "(" PRINTED " LIKE '0000%%' OR " PRINTED " LIKE '%%-00%%')"
#define IS_PARTLY_ZERO HAS_ZERO_PART " AND " PRINTED " REGEXP '[1-9]'"
#define HAS_IMPOSSIBLE_DAY                                                                         \
    "SUBSTRING(" PRINTED ", 9, 2) > '28' AND SUBSTRING(" PRINTED ", 9, 2) > "                      \
    "DAYOFMONTH(LAST_DAY(CONCAT(LEFT(" PRINTED ", 8), '01')))"
#define ZERO_DATES_REMEDY                                                                          \
    "Set sink.zeroDates to \"null\", which writes NULL, or -infinity where NULL is not allowed; "  \
    "or to \"-infinity\", if a cutover is to make the columns NOT NULL"
#define ZERO_CHARACTERS_REMEDY                                                                     \
    "Set sink.zeroCharacters to \"replace\" or \"remove\", or keep the exact bytes in a bytea "    \
    "column, which sink.types can choose"
#define CAST_REMEDY "cast the column to text in transforms"
#define TYPE_REMEDY "Mend those rows, or choose another type for the column in sink.types"

/* A condition is a format for the column's quoted name. */
static const struct {
    const char *condition, *values, *remedy;
} hazards[] = {
    [ZERO_DATE] = {HAS_ZERO_PART, "zero dates", ZERO_DATES_REMEDY},
    [PARTLY_ZERO_KEY] = {IS_PARTLY_ZERO, "partly zero dates in its key",
                         TYPE_REMEDY ", such as text"},
    [IMPOSSIBLE_DATE] = {HAS_IMPOSSIBLE_DAY, "impossible dates", TYPE_REMEDY ", such as text"},
    [ZERO_CHARACTER] = {"LOCATE(x'00', " UTF8_BYTES ")", "zero characters", ZERO_CHARACTERS_REMEDY},
    /* The hex is \u0000, and an escaped backslash. */
    [ZERO_ESCAPE] = {"LOCATE(x'5C7530303030', REPLACE(" UTF8_BYTES ", x'5C5C', x'20'))",
                     "zero characters in JSON", ZERO_CHARACTERS_REMEDY},
    [NO_BOOLEAN] = {"%1$s NOT IN (0, 1)", "numbers that are no booleans", TYPE_REMEDY},
    [NO_UUID_TEXT] = {"CONVERT(%1$s USING utf8mb4) NOT REGEXP "
                      "'^[{]?([0-9a-fA-F]{4}-?){7}[0-9a-fA-F]{4}[}]?$'",
                      "texts that are no UUIDs", TYPE_REMEDY},
    [NO_UUID_BYTES] = {"LENGTH(%1$s) <> 16", "bytes that are no UUIDs", TYPE_REMEDY},
    [UNDASHED_UUID_KEY] =
        {"CONVERT(%1$s USING utf8mb4) NOT LIKE '________-____-____-____-____________'",
         "UUID keys without the usual hyphens", TYPE_REMEDY},
    [DASHED_UUID_KEY] = {"CHAR_LENGTH(%1$s) <> 32", "UUID keys that are not just 32 digits",
                         TYPE_REMEDY},
    [UPPER_UUID_KEY] = {UTF8_BYTES " <> CAST(LOWER(CONVERT(%1$s USING utf8mb4)) AS BINARY)",
                        "case-sensitive UUID keys in upper case", TYPE_REMEDY},
    [UNHELD_ZERO_DATE] = {HAS_ZERO_PART, "zero dates",
                          "Set sink.zeroDates to \"null\" if they are outside the key, or choose "
                          "the type String in sink.types"},
    [UNHELD_DATE] = {HAS_IMPOSSIBLE_DAY, "impossible dates", TYPE_REMEDY ", such as String"},
    [FORMAT_ZERO_DATE] = {HAS_ZERO_PART, "zero dates",
                          "Set sink.zeroDates to \"null\", or " CAST_REMEDY},
    [FORMAT_PARTLY_ZERO_KEY] = {IS_PARTLY_ZERO, "partly zero dates in its key",
                                "Mend those rows, or " CAST_REMEDY},
    [FORMAT_IMPOSSIBLE_DATE] = {HAS_IMPOSSIBLE_DAY, "impossible dates",
                                "Mend those rows, or " CAST_REMEDY}};

struct suspect {
    enum hazard hazard;
    const struct column *column; /* of the source */
};

struct value_check {
    const struct job *job;
    struct source *source;
    struct router *router;
    struct target_database target_db; /* without a driver, if the sink only takes_real_dates */
    const char *product;
    struct findings *findings;
    int64_t start_ms;
    bool rejects_zero_dates; /* in some column */
};

/* What is known of one table. The search has a condition for each suspect, and then one for a long
 * key if the key can be long. */
struct table_check {
    const struct planned_table *planned;
    const struct shape *shape;
    char *label;
    struct suspect *suspects;
    size_t count;
    struct buffer key_length; /* as SQL */
    uint64_t most_key_bytes;
    struct value_search search;
};

static bool is_dated(enum target_column_kind kind)
{
    return kind == TARGET_COLUMN_DATE || kind == TARGET_COLUMN_DATETIME;
}

static bool is_exposed(const struct job *job, enum hazard hazard, const struct pairing *pairing)
{
    const struct target_column *target_column = pairing->target_column;
    enum value_form form = pairing->column->form;
    bool has_dates =
        is_dated(target_column->kind) && is_dated(target_column_of(pairing->column).kind);
    bool has_text = type_has_charset(pairing->column->type);
    bool rejects_zeros = job->sink.zero_characters == ZERO_CHARACTERS_KEEP;
    switch (hazard) {
    case ZERO_DATE:
        return has_dates && job->sink.zero_dates == ZERO_DATES_KEEP;
    case PARTLY_ZERO_KEY:
        return has_dates && pairing->is_key;
    case IMPOSSIBLE_DATE:
        return has_dates && form != FORM_TIMESTAMP;
    case ZERO_CHARACTER:
        return rejects_zeros && has_text && target_column->kind == TARGET_COLUMN_TEXT;
    case ZERO_ESCAPE:
        return rejects_zeros && target_column->rewrites_json;
    case NO_BOOLEAN:
        return target_column->is_boolean && form <= FORM_DOUBLE;
    case NO_UUID_TEXT:
        return target_column->is_uuid && has_text;
    case UNDASHED_UUID_KEY:
        return pairing_has_uuid_key(pairing) && uuid_key_has_hyphens(pairing->column);
    case DASHED_UUID_KEY:
        return pairing_has_uuid_key(pairing) && !uuid_key_has_hyphens(pairing->column);
    case UPPER_UUID_KEY:
        return pairing_has_uuid_key(pairing) && !column_ignores_case(pairing->column);
    default:
        return target_column->is_uuid && form == FORM_BYTES;
    }
}

static void add_key_part(struct table_check *table, const struct column *column, const char *name)
{
    enum { SMALL_BYTES = 8 };
    const char *charset = column->collation.charset;
    struct buffer *sum = &table->key_length;
    if (!type_has_charset(column->type) && column->form != FORM_BYTES) {
        table->most_key_bytes += SMALL_BYTES;
        return;
    }
    unsigned widest = !charset || text_equal(charset, "ascii") ? 1
                      : charset_is_astral(charset)             ? 4
                                                               : 3;
    table->most_key_bytes +=
        column->label_count ? UINT8_MAX : target_column_of(column).length * widest;
    buffer_add_text(sum, sum->length ? " + " : "");
    buffer_printf(sum, charset ? "LENGTH(" UTF8_BYTES ")" : "LENGTH(%1$s)", name);
}

/* A column that the target lacks will get its usual type, unless one is chosen. */
static void list_suspects(const struct job *job, struct table_check *table,
                          const struct target *target, const struct column *column)
{
    const struct column *routed = shape_unchanged_column(table->shape, column->name);
    if (!routed || !column->type)
        return;
    struct target_column usual = target_column_of(routed);
    usual.rewrites_json = usual.is_generated = false;
    const struct table *to = table->shape->to;
    struct pairing pairing = {routed, .target_column = target_find_column(target, routed->name),
                              .is_key = table_key_has(to, (size_t)(routed - to->columns))};
    if (!pairing.target_column && !routed->chosen_type)
        pairing.target_column = &usual;
    if (!pairing.target_column || pairing.target_column->is_generated)
        return;
    struct buffer name = {0};
    add_quoted_name(&name, column->name);
    for (enum hazard hazard = 0; hazard < UNHELD_ZERO_DATE; hazard++) {
        if (!is_exposed(job, hazard, &pairing))
            continue;
        *APPEND(table->suspects, table->count) = (struct suspect){hazard, column};
        strings_printf(&table->search.conditions, hazards[hazard].condition, buffer_text(&name));
    }
    if (pairing.is_key && (!target->is.exists || target->is.unique_count))
        add_key_part(table, column, buffer_text(&name));
    buffer_free(&name);
}

static void list_date_suspects(const struct job *job, struct table_check *table,
                               const struct column *column)
{
    const struct column *routed = shape_unchanged_column(table->shape, column->name);
    if (!routed || !column->type || routed->chosen_type || !is_dated(target_column_of(routed).kind))
        return;
    const struct table *to = table->shape->to;
    bool is_key = table_key_has(to, (size_t)(routed - to->columns));
    bool keeps_zeros = job->sink.zero_dates == ZERO_DATES_KEEP;
    bool by_sink = job->sink.type->takes_real_dates, has_any_day = column->form != FORM_TIMESTAMP;
    const bool applies[HAZARD_COUNT] = {[UNHELD_ZERO_DATE] = by_sink && (keeps_zeros || is_key),
                                        [UNHELD_DATE] = by_sink && has_any_day,
                                        [FORMAT_ZERO_DATE] = !by_sink && keeps_zeros,
                                        [FORMAT_PARTLY_ZERO_KEY] =
                                            !by_sink && is_key && !job_only_appends(job),
                                        [FORMAT_IMPOSSIBLE_DATE] = !by_sink && has_any_day};
    struct buffer name = {0};
    add_quoted_name(&name, column->name);
    for (enum hazard hazard = 0; hazard < HAZARD_COUNT; hazard++) {
        if (!applies[hazard])
            continue;
        *APPEND(table->suspects, table->count) = (struct suspect){hazard, column};
        strings_printf(&table->search.conditions, hazards[hazard].condition, buffer_text(&name));
    }
    buffer_free(&name);
}

static bool defaults_to_zero(const struct column *column)
{
    const char *text = column->default_text;
    return text && (text_after(text, "0000") || strstr(text, "-00") || text_equal(text, "0"));
}

/* A value that is there fails the check if it is sure to stop the job. */
static enum verdict judge(const struct value_check *check, const struct table_check *table)
{
    const struct job *job = check->job;
    const struct table *source = table->planned->source;
    /* Without a driver, nothing says whether a table that is there has the usual types. */
    bool stops =
        (check->target_db.driver || job->sink.format->takes_real_dates) && table->planned->is_new &&
        job->mode != MODE_TAIL && !table->shape->where && !table->shape->rewrite_count &&
        !limit_of(&job->error_limit, source->db, source->name, check->source->server.fold_names)
             ->record;
    return stops ? VERDICT_FAIL : VERDICT_WARN;
}

static void report_hazard(struct value_check *check, const struct table_check *table,
                          enum hazard hazard)
{
    const char *product = check->product;
    struct buffer found = {0}, likely = {0};
    for (size_t i = 0; i < table->count; i++) {
        const struct suspect *suspect = &table->suspects[i];
        struct buffer *list = table->search.are_met[i] ? &found : &likely;
        check->rejects_zero_dates |= suspect->hazard == ZERO_DATE;
        if (suspect->hazard == hazard &&
            (list == &found ||
             ((hazard == ZERO_DATE || hazard == UNHELD_ZERO_DATE || hazard == FORMAT_ZERO_DATE) &&
              defaults_to_zero(suspect->column))))
            buffer_printf(list, "%s%s", list->length ? ", " : "", suspect->column->name);
    }
    if (found.length)
        findings_add(check->findings, judge(check, table), table->label,
                     "%s has %s (in %s), which %s would reject. %s", table->label,
                     hazards[hazard].values, buffer_text(&found), product, hazards[hazard].remedy);
    if (likely.length)
        findings_add(check->findings, VERDICT_WARN, table->label,
                     "%s has a zero date as a default (of %s), which %s would reject. %s",
                     table->label, buffer_text(&likely), product, hazards[hazard].remedy);
    buffer_free(&found);
    buffer_free(&likely);
}

/* The server compresses an index's entry, so even a key that is over the limit may fit. */
static void report_key(struct value_check *check, const struct table_check *table)
{
    const struct driver *driver = check->target_db.driver;
    findings_add(check->findings, VERDICT_WARN, table->label,
                 "%s %s keys over the %zu bytes that an index holds in %s, and a row whose key "
                 "does not compress to that is dirty. Name shorter columns in a route's key, or "
                 "none with \"key\": [], before the job makes the table",
                 table->label, table->search.are_met[table->count] ? "has" : "can have",
                 driver->longest_key, driver->product);
}

static void search_table(struct value_check *check, struct table_check *table)
{
    size_t longest_key = check->target_db.driver ? check->target_db.driver->longest_key : 0;
    bool has_long_key = longest_key && table->most_key_bytes > longest_key;
    if (has_long_key)
        strings_printf(&table->search.conditions, "%s > %zu", buffer_text(&table->key_length),
                       longest_key);
    if (!table->search.conditions.count)
        return;
    struct error err;
    int64_t limit_ms = clock_steady_ms() - check->start_ms < TOTAL_MS ? TABLE_MS : LATE_TABLE_MS;
    if (!value_search_run(&table->search, check->source, table->planned->source, limit_ms, &err))
        findings_add(check->findings, VERDICT_WARN, table->label,
                     "the values of %s have not been searched: %s", table->label, err.message);
    else
        findings_add(check->findings, VERDICT_PASS, table->label,
                     "%s searched for values that the target would reject",
                     table->search.is_complete ? "all its rows were"
                                               : "it is large, so only some of its rows were");
    for (enum hazard hazard = 0; hazard < HAZARD_COUNT; hazard++)
        report_hazard(check, table, hazard);
    if (has_long_key)
        report_key(check, table);
}

static void list_all_suspects(struct value_check *check, struct table_check *table)
{
    struct error err;
    const struct table *source = table->planned->source;
    if (!check->target_db.driver) {
        for (size_t i = 0; i < source->column_count; i++)
            list_date_suspects(check->job, table, &source->columns[i]);
        return;
    }
    const struct target *target = target_db_target(&check->target_db, table->shape->to, &err);
    if (!target)
        return;
    struct target made = {0};
    if (!target->is.exists && check->job->sink.types.count)
        target_db_preview(check->target_db.control, target->id, table->shape->to, &made.is, &err);
    for (size_t i = 0; i < source->column_count; i++)
        list_suspects(check->job, table, target->is.exists ? target : &made, &source->columns[i]);
    description_free(&made.is);
}

/* The checks of the route and of the sink report any failure to pair the columns. */
static void check_table_values(struct value_check *check, const struct planned_table *planned)
{
    struct table_check table = {
        planned, .shape = router_shape(check->router, planned->source, &(struct error){0})};
    if (!table.shape)
        return;
    table.label = table_label(planned->source->db, planned->source->name);
    list_all_suspects(check, &table);
    search_table(check, &table);
    value_search_free(&table.search);
    buffer_free(&table.key_length);
    free(table.suspects);
    free(table.label);
}

static void check_sql_mode(struct value_check *check)
{
    struct buffer mode = {0};
    struct error err;
    bool ok = connection_fetch(check->source->control, "SELECT @@GLOBAL.sql_mode", &mode, &err);
    const char *text = buffer_text(&mode);
    if (findings_judge(check->findings, "source", ok, &err, NULL) &&
        !(strstr(text, "STRICT_") && strstr(text, "NO_ZERO_DATE") &&
          strstr(text, "NO_ZERO_IN_DATE")))
        findings_add(check->findings, VERDICT_WARN, "source",
                     "the source's sql_mode allows zero dates, which %s would reject. %s",
                     check->target_db.driver->product, ZERO_DATES_REMEDY);
    buffer_free(&mode);
}

void check_values(struct capture *capture, struct cancel *cancel,
                  const struct table_plan *table_plan, struct findings *findings)
{
    const struct job *job = capture->job;
    const struct driver *driver = driver_of(job);
    if (driver ? !driver->lacks_mysql_values
               : !job->sink.type->takes_real_dates && !job->sink.format->takes_real_dates)
        return;
    struct value_check check = {job,
                                &capture->source,
                                router_new(job, capture->source.server.fold_names),
                                .product = driver                               ? driver->product
                                           : job->sink.format->takes_real_dates ? "the format"
                                                                                : "the target",
                                .findings = findings,
                                .start_ms = clock_steady_ms()};
    if (driver)
        target_db_init(&check.target_db, job, cancel);
    for (size_t i = 0; i < table_plan->count &&
                       (!driver || target_db_control(&check.target_db, &(struct error){0}));
         i++)
        if (table_plan->items[i].table->column_count)
            check_table_values(&check, &table_plan->items[i]);
    if (check.rejects_zero_dates && job->mode != MODE_SNAPSHOT)
        check_sql_mode(&check);
    if (driver)
        target_db_free(&check.target_db);
    router_free(check.router);
}
