#include "cdc/guard/trip.h"

#include "common/base/number.h"
#include "common/config/scalars.h"

enum { LONGEST_MESSAGE = 600 };

static uint64_t magnitude(uint64_t amount)
{
    return (int64_t)amount < 0 ? 0 - amount : amount;
}

static bool is_fraction(const struct rule *rule)
{
    return rule->kind == RULE_SWING || rule->kind == RULE_NULLS;
}

bool check_is_exceeded(const struct check *check, struct measurement reading)
{
    __extension__ typedef unsigned __int128 wide;
    uint64_t limit = (uint64_t)check->rule->limit;
    if (!is_fraction(check->rule))
        return reading.amount > limit;
    return (int64_t)reading.among >= check->guard->least_rows &&
           (wide)magnitude(reading.amount) * FRACTION_WHOLE > (wide)reading.among * limit;
}

static void add_span(const struct trip *trip, struct buffer *out)
{
    if (!trip->origin)
        buffer_add_text(out, trip->check->rule->kind == RULE_SWING ? " since the last snapshot"
                                                                   : " in the table");
    else if (trip->check->window && !trip->change)
        buffer_printf(out, " within %s s",
                      group_digits((uint64_t)trip->check->guard->window_s).text);
    else if (!trip->change)
        buffer_add_text(out, " in one transaction");
}

static void add_violation(const struct trip *trip, struct buffer *out)
{
    const struct rule *rule = trip->check->rule;
    struct grouped amount = group_digits(magnitude(trip->reading.amount)),
                   among = group_digits(trip->reading.among);
    if (trip->column)
        buffer_printf(out, "its column %s is dropped", trip->column);
    else if (trip->change && trip->change->op == OP_SCHEMA)
        buffer_add_text(out, "it is renamed");
    else if (trip->change)
        buffer_printf(out, "it is %s", trip->origin->drops ? "dropped" : "truncated");
    else if (rule->kind == RULE_SWING)
        buffer_printf(out, "its %s rows %s by %s", among.text,
                      (int64_t)trip->reading.amount < 0 ? "shrink" : "grow", amount.text);
    else if (rule->kind == RULE_NULLS)
        buffer_printf(out, "%s is NULL in %s of %s rows", rule->column, amount.text, among.text);
    else
        buffer_printf(out, "%s row%s %s", amount.text, trip->reading.amount == 1 ? " is" : "s are",
                      rule->kind == RULE_DELETED ? "deleted" : "updated");
    if (trip->change && 1U << rule->kind & ROW_RULES)
        buffer_printf(out, " with %s rows", trip->watch->uncounted ? "all its" : amount.text);
    add_span(trip, out);
}

static void describe(const struct trip *trip, struct buffer *out)
{
    const struct rule *rule = trip->check->rule;
    buffer_printf(out, "%s.%s: ", trip->watch->table->db, trip->watch->table->name);
    add_violation(trip, out);
    buffer_printf(out, ", and guards[%zu].", trip->check->guard_number);
    if (!(1U << rule->kind & ROW_RULES))
        buffer_printf(out, "ddl has %s", rule_names[rule->kind]);
    else if (is_fraction(rule))
        buffer_printf(out, "%s is %.12g", rule_names[rule->kind],
                      (double)rule->limit / (double)FRACTION_WHOLE);
    else
        buffer_printf(out, "%s is %s", rule_names[rule->kind],
                      group_digits((uint64_t)rule->limit).text);
}

cJSON *alert_add_message(cJSON *report, const char *event, const char *action, const char *message)
{
    struct buffer text = {0};
    if (report) {
        buffer_add_text(&text, json_get_string(report, "message"));
        if (text.length < LONGEST_MESSAGE)
            buffer_printf(&text, "; %s", message);
        cJSON_ReplaceItemInObject(report, "message", cJSON_CreateString(buffer_text(&text)));
        buffer_free(&text);
        return report;
    }
    report = cJSON_CreateObject();
    json_put_string(report, "event", event);
    json_put_string(report, "action", action);
    json_put_string(report, "message", message);
    cJSON_AddArrayToObject(report, "tables");
    cJSON_AddArrayToObject(report, "names");
    return report;
}

static bool alert_has_table(const cJSON *report, const char *db, const char *name)
{
    struct strings labels = {0};
    json_get_strings(report, "tables", &labels);
    char *label = table_label(db, name);
    bool has = strings_have(&labels, label);
    free(label);
    strings_free(&labels);
    return has;
}

void alert_add_table(cJSON *report, const char *db, const char *name)
{
    if (alert_has_table(report, db, name))
        return;
    struct table *table = table_new(db, name);
    char *label = table_label(db, name);
    cJSON_AddItemToArray(cJSON_GetObjectItem(report, "tables"), cJSON_CreateString(label));
    table_add_names(table, json_append_object(cJSON_GetObjectItem(report, "names")));
    free(label);
    table_release(table);
}

static void add_trip_members(const struct trip *trip, cJSON *json)
{
    const struct rule *rule = trip->check->rule;
    char *label = table_label(trip->watch->table->db, trip->watch->table->name);
    json_put_string(json, "table", label);
    free(label);
    json_put_string(json, "rule", rule_names[rule->kind]);
    if (trip->column || rule->column)
        json_put_string(json, "column", trip->column ? trip->column : rule->column);
    if (!(1U << rule->kind & ROW_RULES))
        return;
    cJSON_AddNumberToObject(json, "limit",
                            (double)rule->limit / (is_fraction(rule) ? (double)FRACTION_WHOLE : 1));
    if (!trip->change || !trip->watch->uncounted)
        cJSON_AddNumberToObject(json, "rows", (double)(int64_t)trip->reading.amount);
    if (is_fraction(rule))
        cJSON_AddNumberToObject(json, "among", (double)trip->reading.among);
}

static void add_place(const struct origin *origin, cJSON *report)
{
    struct position start = origin_place(origin);
    start.offset = origin->transaction;
    json_put_string(report, "transaction", position_text(&start).text);
    json_put_string(report, "gtid", origin->gtid);
}

/* After a freeze the change is read again, and guards skip frozen tables. So an alert-only rule on
 * such a table would never be reported, unless it goes into the freeze's alert. */
static int choose_action(const struct trip *trip, const struct trip_alerts *reports)
{
    const struct table *table = trip->watch->table;
    return trip->origin && alert_has_table(reports->of[GUARD_FREEZE], table->db, table->name)
               ? GUARD_FREEZE
               : trip->check->guard->action;
}

void trip_report(const struct trip *trip, struct trip_alerts *reports)
{
    int action = choose_action(trip, reports);
    struct buffer message = {0};
    describe(trip, &message);
    bool is_first = !reports->of[action];
    cJSON *report = reports->of[action] = alert_add_message(
        reports->of[action], "guard", action ? "alert" : "freeze", buffer_text(&message));
    buffer_free(&message);
    alert_add_table(report, trip->watch->table->db, trip->watch->table->name);
    if (is_first && trip->origin)
        add_place(trip->origin, report);
    add_trip_members(trip, json_append_object(is_first ? cJSON_AddArrayToObject(report, "trips")
                                                       : cJSON_GetObjectItem(report, "trips")));
}
