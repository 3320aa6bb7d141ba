#include "sinks/clickhouse/validate.h"

#include "common/base/long_step.h"
#include "sinks/clickhouse/binding.h"
#include "sinks/clickhouse/layout.h"
#include "sinks/clickhouse/load.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/clickhouse/survey.h"

struct validation {
    struct ch_sink *ch;
    struct findings *findings;
    bool is_thorough;
};

/* A server before version 24.12 has no statement for asking. */
static void check_grant(struct validation *validation, const char *rights, const char *id,
                        const char *label, const char *purpose)
{
    struct ch_client *client = &validation->ch->client;
    struct error err;
    bool is_granted;
    if (ch_ask_grant(client, rights, id, &is_granted, &err) && !is_granted)
        findings_add(
            validation->findings, purpose ? VERDICT_WARN : VERDICT_FAIL, label,
            "the target's user lacks a right that the job needs%s. Run: GRANT %s ON %s TO %s",
            purpose ? purpose : "", rights, id, client->job->sink.endpoint.user);
    else if (client->code == CH_SYNTAX_ERROR)
        findings_add(validation->findings, VERDICT_WARN, "sink",
                     "the user's rights are not proven, since this ClickHouse has no CHECK GRANT");
    else
        findings_judge(validation->findings, label, is_granted, &err, NULL);
}

static void check_rights(struct validation *validation, const struct ch_target *target)
{
    const struct ch_sink *ch = validation->ch;
    check_grant(validation,
                !ch->keeps_state ? "INSERT"
                : target->exists ? "SELECT, INSERT"
                                 : "SELECT, INSERT, CREATE TABLE",
                target->id, target->label, NULL);
    if (!ch->keeps_state)
        return;
    char *all = ch_sql("%N.*", target->db);
    check_grant(validation, "ALTER TABLE, TRUNCATE, CREATE TABLE, DROP TABLE", all, "sink",
                " to follow DDL and to repair");
    free(all);
}

static bool check_rule(const struct table *table, struct error *err)
{
    for (size_t i = 0; table->layout && i < table->layout->order_by.count; i++)
        if (!table_find_column(table, table->layout->order_by.items[i]))
            return error_set(
                err, ERROR_SETUP,
                "sink.layouts orders %s.%s by %s, and it has no such column. orderBy "
                "takes the names of columns; for an expression, create the table yourself",
                table->db, table->name, table->layout->order_by.items[i]);
    return true;
}

static bool check_new(struct validation *validation, const struct table *table, struct error *err)
{
    struct ch_layout layout = ch_layout_for(validation->ch, table);
    bool ok = check_rule(table, err);
    for (size_t i = 0; ok && i < table->column_count; i++)
        ok = ch_can_convert(&table->columns[i], &layout.columns[i].type) ||
             error_set(err, ERROR_SETUP,
                       "sink.types gives the column %s of %s.%s the type %s, which the job cannot "
                       "write the source's %s to. Choose another",
                       table->columns[i].name, table->db, table->name, layout.columns[i].type.base,
                       table->columns[i].type_name);
    if (ok && !(ok = ch_layout_check(validation->ch, &layout, err)) && err->kind == ERROR_FATAL)
        err->kind = ERROR_SETUP;
    ch_layout_free(&layout);
    return ok;
}

static void warn_of_rows(struct validation *validation, const struct planned_table *planned,
                         const struct ch_target *target)
{
    const struct ch_sink *ch = validation->ch;
    const struct ch_note *note = ch_note_find(&ch->notes, planned->routed, planned->source->id);
    if (target->expires_rows)
        findings_add(validation->findings, VERDICT_WARN, target->label,
                     "%s has a TTL, so it will lack the source's rows that expire", target->label);
    if (target->is_filled && !note && !planned->table->is_shared && ch->job->mode == MODE_INITIAL &&
        !ch->job->sink.pre_sql.count)
        findings_add(validation->findings, VERDICT_WARN, target->label,
                     "%s already has rows. The copy overwrites those with the source's keys and "
                     "keeps the others, so the table can differ from its source. To remove them, "
                     "empty it first, or afterwards run 'tailrace resnapshot --tables'",
                     target->label);
}

static void validate_table(struct validation *validation, const struct planned_table *planned)
{
    struct ch_sink *ch = validation->ch;
    const struct table *table = planned->table;
    const struct ch_target *target = ch_catalog_find(&ch->catalog, table->db, table->name);
    struct error err;
    /* A table that the job has written may be behind the source, and preSql may yet make any. */
    bool may_alter = ch->keeps_state && (!target->exists || job_alters_tables(ch->job)),
         is_judged = table->column_count && (planned->is_new || !ch->keeps_state) &&
                     (ch->keeps_state || target->exists || !ch->job->sink.pre_sql.count);
    bool ok = !is_judged ? ch_target_check_engine(ch, target, &err)
              : target->exists || !ch->keeps_state
                  ? ch_target_check(ch, target, table, may_alter, &err)
                  : check_new(validation, table, &err);
    findings_judge(validation->findings, target->label, ok, &err,
                   !validation->is_thorough ? NULL
                   : target->exists         ? "it can take the source's rows"
                                            : "it will be created");
    if (ok && is_judged && ch->keeps_state)
        warn_of_rows(validation, planned, target);
    if (validation->is_thorough)
        check_rights(validation, target);
}

static void check_statements(struct validation *validation, const char *key,
                             const struct strings *statements, const struct ch_target *target)
{
    for (size_t i = 0; i < statements->count; i++) {
        struct error err;
        struct strings printed = {0};
        char *sql = ch_fill_statement(statements->items[i], target);
        bool ok =
            ch_fetch(&validation->ch->client, 1, &printed, &err, "SELECT formatQuery(%T)", sql) ||
            error_wrap(&err, "%s[%zu]", key, i);
        findings_judge(validation->findings, key, ok, &err, "its statements have valid syntax");
        strings_free(&printed);
        free(sql);
    }
}

void ch_validate(struct ch_sink *ch, const struct table_plan *table_plan, bool is_thorough,
                 struct findings *findings)
{
    struct validation validation = {ch, findings, is_thorough};
    struct error err;
    if (!findings_judge(findings, "sink", ch_survey_tables(ch, table_plan, &err), &err,
                        is_thorough ? "connected to ClickHouse" : NULL))
        return;
    struct long_step step = long_step_begin("checking the target", table_plan->count);
    for (size_t i = 0; i < table_plan->count; i++) {
        long_step_next(&step);
        validate_table(&validation, &table_plan->items[i]);
    }
    if (!is_thorough || !table_plan->count)
        return;
    if (ch->keeps_state)
        check_grant(&validation,
                    ch->other_notes.count ? "SELECT, INSERT" : "SELECT, INSERT, CREATE TABLE",
                    ch->store.id, "sink", NULL);
    const struct table *first = table_plan->items[0].table;
    const struct ch_target *target = ch_catalog_find(&ch->catalog, first->db, first->name);
    check_statements(&validation, "sink.preSql", &ch->job->sink.pre_sql, target);
    check_statements(&validation, "sink.postSql", &ch->job->sink.post_sql, target);
}
