#include "sinks/clickhouse/binding.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"

#define ENGINE_REMEDY                                                                              \
    "Make it a ReplacingMergeTree(__version, __deleted) with those as a UInt64 and a UInt8, or "   \
    "drop it and let the job make it"

static bool is_ordered_by(const struct ch_target *target, const char *name)
{
    const struct ch_column *column = ch_target_column(target, name);
    return column && strings_have(&target->order, column->name);
}

bool ch_target_keeps_rows_apart(const struct ch_target *target, const struct table *table)
{
    for (size_t i = 0; !target->row_number && i < table->key_count; i++)
        if (!is_ordered_by(target, table->columns[table->key[i]].name))
            return false;
    return target->row_number || table->key_count;
}

static bool is_plain(const struct ch_column *column, const char *type)
{
    return text_equal(column->type.base, type) && !column->type.nullable && !column->is_computed;
}

bool ch_target_check_engine(const struct ch_sink *ch, const struct ch_target *target,
                            struct error *err)
{
    if (!ch->keeps_state || !target->exists)
        return true;
    if (!strstr(target->engine, "ReplacingMergeTree"))
        return error_set(err, ERROR_SETUP,
                         "%s has the engine %s, where no row could replace or delete "
                         "another. " ENGINE_REMEDY,
                         target->label, target->engine);
    if (!target->version)
        return error_set(err, ERROR_SETUP,
                         "the engine of %s names no version and no deleted flag, so a delete could "
                         "not reach it. " ENGINE_REMEDY,
                         target->label);
    return (is_plain(target->version, "UInt64") && is_plain(target->deleted, "UInt8") &&
            (!target->row_number || is_plain(target->row_number, "UInt64"))) ||
           error_set(
               err, ERROR_SETUP,
               "the job cannot write the version, the deleted flag or the row's number of %s. "
               "Make them plain columns of the types UInt64, UInt8 and UInt64",
               target->label);
}

static bool check_order(const struct ch_target *target, const struct table *table,
                        struct error *err)
{
    if (ch_target_keeps_rows_apart(target, table))
        return true;
    if (!table->key_count) {
        char *name = ch_internal_name(target->version->name, "row");
        error_set(
            err, ERROR_SETUP,
            "the source of %s has no key, so rows that ORDER BY takes for equal would replace "
            "each other. Make the table again with a column %s UInt64 at the end of its ORDER "
            "BY, or drop it and let the job make it",
            target->label, name);
        free(name);
        return false;
    }
    size_t i = 0;
    while (is_ordered_by(target, table->columns[table->key[i]].name))
        i++;
    return error_set(
        err, ERROR_SETUP,
        "the ORDER BY of %s lacks the column %s of the source's key, so different rows "
        "would replace each other. Make the table again with that column in its ORDER "
        "BY, or drop it and let the job make it",
        target->label, table->columns[table->key[i]].name);
}

/* A tombstone has only the source's values to find its row by. */
static bool check_located(const struct ch_target *target, const struct table *table,
                          struct error *err)
{
    for (size_t i = 0; !target->row_number && i < target->column_count; i++) {
        const struct ch_column *column = &target->columns[i];
        bool is_written = table_find_column(table, column->name) && !column->is_computed;
        if (column->locates_row && !is_written &&
            (column->has_default || ch_column_is_internal(target, column) ||
             !(target->is_made_by_job || table->is_shared)))
            return error_set(err, ERROR_SETUP,
                             "%s is ordered or partitioned by the column %s, whose values are not "
                             "the source's, so a later change could miss its row. Make the table "
                             "again with only the source's columns there, or expressions of them",
                             target->label, column->name);
    }
    return true;
}

static bool check_column(const struct ch_sink *ch, const struct ch_target *target,
                         const struct column *column, bool may_alter, struct error *err)
{
    const struct ch_column *found = ch_target_column(target, column->name);
    if (!found)
        return may_alter || (ch->keeps_state && ch->job->sink.on_schema_change == SCHEMA_IGNORE) ||
               error_set(err, ERROR_SETUP,
                         "%s lacks the column %s. Add it, or leave it out with a route's "
                         "excludeColumns",
                         target->label, column->name);
    if (ch->keeps_state && ch_column_is_internal(target, found))
        return error_set(
            err, ERROR_SETUP,
            "the source of %s has a column %s, and the job needs that name for its own "
            "use. Leave the column out or rename it, with a route",
            target->label, column->name);
    return found->is_computed || (may_alter && target->is_made_by_job) ||
           ch_can_convert(column, &found->type) ||
           error_set(err, ERROR_SETUP,
                     "the column %s of %s has the type %.200s, which the job cannot write the "
                     "source's %s to. Give it another type, such as String",
                     found->name, target->label, found->type.base, column->type_name);
}

bool ch_target_check(const struct ch_sink *ch, const struct ch_target *target,
                     const struct table *table, bool may_alter, struct error *err)
{
    if (!target->exists)
        return may_alter ||
               error_set(err, ERROR_SETUP, "there is no table %s in the target. Create it",
                         target->label);
    if (!ch_target_check_engine(ch, target, err))
        return false;
    for (size_t i = 0; i < table->column_count; i++)
        if (!check_column(ch, target, &table->columns[i], may_alter, err))
            return false;
    return !ch->keeps_state || (may_alter && target->is_made_by_job) ||
           (check_order(target, table, err) && check_located(target, table, err));
}

bool ch_pair(struct ch_client *client, struct map *zones, const struct column *column,
             const struct ch_type *type, struct ch_pairing *pairing, struct error *err)
{
    *pairing = ch_pairing_of(client->job, &client->features, column, type);
    return !ch_pairing_has_local_times(pairing) ||
           ch_zone_find(client, zones, type, &pairing->zone, err);
}

static void binding_free(void *freed)
{
    struct ch_binding *binding = freed;
    if (binding)
        free(binding->columns);
    free(binding);
}

static const struct attachment_type binding_attachment = {binding_free};

struct ch_binding *ch_binding_of(const struct ch_sink *ch, const struct table *table)
{
    struct ch_binding *binding = table_attachment(table, &binding_attachment);
    return binding && binding->generation == ch->catalog.generation ? binding : NULL;
}

static bool bind_columns(struct ch_sink *ch, struct ch_binding *binding, const struct table *table,
                         struct error *err)
{
    const struct ch_target *target = binding->target;
    binding->columns = memory_zeroed(target->column_count, sizeof *binding->columns);
    for (size_t i = 0; i < target->column_count; i++) {
        const struct ch_column *own = &target->columns[i];
        const struct column *column = table_find_column(table, own->name);
        bool is_written =
            column && ch_target_column(target, column->name) == own && !own->is_computed;
        size_t number = is_written ? (size_t)(column - table->columns) : 0;
        binding->is_loose |= own->locates_row && !(is_written && table_key_has(table, number));
        if (!is_written)
            continue;
        /* A job of queries can bring its own versions. */
        binding->has_versions &= !ch_column_is_internal(target, own);
        struct ch_bound_column *bound = &binding->columns[binding->column_count++];
        *bound = (struct ch_bound_column){.number = number, .column = own, .type = own->type};
        /* The server gives a column its default for a NULL that it cannot hold. */
        bound->type.nullable |=
            job_source_kind(ch->job)->leaves_conversion && own->type.kind != CH_VECTOR;
        if (!ch_pair(&ch->client, &ch->zones, column, &bound->type, &bound->pairing, err))
            return false;
    }
    binding->is_loose &= table->key_count > 0;
    return binding->column_count ||
           error_set(err, ERROR_SETUP, "%s has none of its source's columns. Add them",
                     target->label);
}

struct ch_binding *ch_bind(struct ch_sink *ch, struct table *table, struct ch_target *target,
                           struct ch_note *note, struct error *err)
{
    if (!ch_target_check(ch, target, table, false, err))
        return NULL;
    struct ch_binding *binding = memory_zeroed(1, sizeof *binding),
                      *former = table_attachment(table, &binding_attachment);
    *binding = (struct ch_binding){ch->catalog.generation, target, note,
                                   .has_versions = target->version &&
                                                   is_plain(target->version, "UInt64") &&
                                                   is_plain(target->deleted, "UInt8")};
    if (!bind_columns(ch, binding, table, err)) {
        binding_free(binding);
        return NULL;
    }
    for (size_t i = 0; !former && i < table->column_count; i++)
        if (!ch_target_column(target, table->columns[i].name))
            log_warning("%s lacks the column %s, whose values are left out: sink.onSchemaChange is "
                        "ignore",
                        target->label, table->columns[i].name);
    binding_free(former);
    return table_attach(table, &binding_attachment, binding);
}
