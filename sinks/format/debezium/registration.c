/* registration.c: readies the converters for a table's definition, just before its first record.
 *
 * A registry may refuse the definition's schema. The error then names the DDL that has led to it,
 * which can be long past. So each checkpoint keeps the latest DDL of tables without a record since.
 */
#include <inttypes.h>

#include "common/base/java.h"
#include "common/base/long_step.h"
#include "common/base/text.h"
#include "sinks/format/debezium/debezium.h"

#define CHECKPOINT_DDL "unregisteredDdl"

void registration_note_ddl(struct debezium *debezium, const struct change *change)
{
    enum { MOST_TABLES = 32, MOST_BYTES = 200 };
    struct map *statements = &debezium->unregistered_ddl;
    const struct origin *origin = change->origin;
    if (!debezium_uses_avro(debezium->settings) || origin->announces || !origin->statement)
        return;
    free(map_remove(statements, change->table->id));
    if (!change->table->column_count)
        return;
    if (statements->count >= MOST_TABLES) {
        char *other = string_copy(statements->entries->key);
        free(map_remove(statements, other));
        free(other);
    }
    size_t shown = utf8_prefix(origin->statement, MOST_BYTES);
    map_put(statements, change->table->id,
            string_printf("%.*s%s (at %s:%" PRIu64 ")", (int)shown, origin->statement,
                          origin->statement[shown] ? "..." : "", origin->file, origin->offset));
}

void registration_save(const struct debezium *debezium, cJSON *checkpoint)
{
    if (debezium->unregistered_ddl.count)
        json_put_texts(checkpoint, CHECKPOINT_DDL, &debezium->unregistered_ddl);
}

void registration_restore(struct debezium *debezium, const cJSON *checkpoint)
{
    json_get_texts(checkpoint, CHECKPOINT_DDL, &debezium->unregistered_ddl);
}

static bool open_conversions(struct debezium *debezium, struct connect_table *planned,
                             bool is_partial, struct error *err)
{
    struct converters *converters = &debezium->converters;
    struct record_kind key = {PART_KEY, planned->table,
                              .schema = is_partial ? NULL : planned->key_schema},
                       value = {PART_VALUE, planned->table, planned->value_schema,
                                .takes_latest = is_partial};
    conversion_free(&planned->key);
    conversion_free(&planned->value);
    if (!conversion_open(&planned->value, converters, &value, err) ||
        (key.schema && !conversion_open(&planned->key, converters, &key, err)))
        return false;
    if (planned->key.converter == CONVERTER_AVRO)
        avro_plan_row(planned, FIELD_IN_KEY, &planned->key.avro);
    else
        java_respell_json(&planned->key.start, 0);
    if (planned->value.converter == CONVERTER_AVRO)
        avro_plan_row(planned, FIELD_IN_ROW,
                      planned->unwrap ? &planned->value.avro : planned->value.avro.members);
    return true;
}

bool registration_complete(struct debezium *debezium, struct connect_table *planned,
                           bool is_partial, struct error *err)
{
    const char *statement = map_get(&debezium->unregistered_ddl, planned->table->id);
    if (!open_conversions(debezium, planned, is_partial, err))
        return statement && err->kind == ERROR_SETUP
                   ? error_wrap(err, "%s, after %s", planned->label, statement)
                   : error_wrap(err, "%s", planned->label);
    free(map_remove(&debezium->unregistered_ddl, planned->table->id));
    string_replace(&planned->key_schema, NULL);
    string_replace(&planned->value_schema, NULL);
    return true;
}

void registration_try(struct debezium *debezium, const struct table_plan *table_plan,
                      struct findings *findings)
{
    size_t passed = 0;
    struct long_step step = long_step_begin("checking the schema registry", table_plan->count);
    for (size_t i = 0; debezium_uses_avro(debezium->settings) && i < table_plan->count; i++) {
        long_step_next(&step);
        struct table *table = table_plan->items[i].table;
        const struct connect_table *planned =
            table->column_count ? connect_table_for(debezium, table) : NULL;
        if (!planned || !planned->value_schema || planned->is_outbox)
            continue;
        struct record_kind key = {PART_KEY, table, .schema = planned->key_schema},
                           value = {PART_VALUE, table, .schema = planned->value_schema};
        struct error err;
        bool ok = converter_try(&debezium->converters, &value, &err) &&
                  (!key.schema || converter_try(&debezium->converters, &key, &err));
        passed += findings_judge(findings, planned->label, ok, &err, NULL);
        if (!ok && err.kind != ERROR_SETUP) /* the other tables would wait for it in vain too */
            return;
    }
    if (passed)
        findings_add(findings, VERDICT_PASS, "schema registry",
                     "it takes the schemas of %zu table%s", passed, passed == 1 ? "" : "s");
}
