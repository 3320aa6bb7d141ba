#include "sinks/clickhouse/layout.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "sinks/clickhouse/sql.h"

/* A table without a key is ordered by this many of its own columns, so that a delete finds its row
 * without a scan. */
enum { KEYLESS_ORDER_COLUMNS = 3 };

static void add_column(struct ch_layout *layout, const char *name, struct ch_type type,
                       const char *clauses)
{
    *APPEND(layout->columns, layout->column_count) =
        (struct ch_layout_column){string_copy(name), string_copy(clauses), type, NULL};
}

static char *choose_version_name(const struct table *table)
{
    static const char *const suffixes[] = {"version", "deleted", "row"};
    char *version = string_copy("__version");
    for (size_t i = 0; i < COUNT_OF(suffixes);) {
        char *name = ch_internal_name(version, suffixes[i++]);
        if (table_find_column(table, name)) {
            char *longer = string_printf("_%s", version);
            free(version);
            version = longer;
            i = 0;
        }
        free(name);
    }
    return version;
}

static bool suits_order(const struct column *column)
{
    enum value_form form = column->form;
    return column->type && column->type->storage != STORAGE_BLOB && form != FORM_FLOAT &&
           form != FORM_DOUBLE && form < FORM_JSON;
}

static void find_order(const struct table *table, struct strings *order)
{
    const struct strings *chosen = table->layout ? &table->layout->order_by : &(struct strings){0};
    for (size_t i = 0; i < chosen->count; i++)
        if (table_find_column(table, chosen->items[i]))
            strings_include(order, table_find_column(table, chosen->items[i])->name);
    for (size_t i = 0; i < table->key_count; i++)
        strings_include(order, table->columns[table->key[i]].name);
    if (order->count)
        return;
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].constant)
            strings_include(order, table->columns[i].name);
    size_t most = order->count + KEYLESS_ORDER_COLUMNS;
    for (size_t i = 0; order->count < most && i < table->column_count; i++)
        if (suits_order(&table->columns[i]))
            strings_include(order, table->columns[i].name);
}

/* The layout may have the definition's names in another case. */
static void include_in_order(struct ch_layout *layout, const char *name)
{
    const struct ch_layout_column *column = ch_layout_column(layout, name);
    strings_include(&layout->order, column ? column->name : name);
}

void ch_layout_reorder(struct ch_layout *layout, const struct table *table)
{
    struct strings order = {0};
    find_order(table, &order);
    strings_free(&layout->order);
    for (size_t i = 0; i < order.count; i++)
        include_in_order(layout, order.items[i]);
    strings_free(&order);
    layout->numbers_rows = !table->key_count;
}

void ch_layout_extend_order(struct ch_layout *layout, const struct table *table)
{
    for (size_t i = 0; i < table->key_count; i++)
        include_in_order(layout, table->columns[table->key[i]].name);
    layout->numbers_rows |= !table->key_count;
}

struct ch_layout ch_layout_for(const struct ch_sink *ch, const struct table *table)
{
    const struct layout_rule *rule = table->layout;
    struct ch_layout layout = {
        .version_name = choose_version_name(table),
        .engine = string_copy(rule && rule->engine ? rule->engine : "ReplacingMergeTree"),
        .partition_key = string_copy(rule && rule->partition_by ? rule->partition_by : ""),
        .tail = string_copy(" SETTINGS allow_nullable_key = 1, " CH_DURABLE_SETTINGS)};
    for (size_t i = 0; i < table->column_count; i++)
        add_column(&layout, table->columns[i].name,
                   ch_type_for(ch->job, &ch->client.features, table, &table->columns[i]), "");
    ch_layout_reorder(&layout, table);
    return layout;
}

struct ch_layout ch_layout_of(const struct ch_target *target)
{
    struct ch_layout layout = {.numbers_rows = target->row_number != NULL,
                               .version_name = string_copy(target->version->name),
                               .engine = string_copy(target->engine),
                               .partition_key = string_copy(target->partition_key),
                               .tail = string_copy(target->tail)};
    for (size_t i = 0; i < target->column_count; i++) {
        const struct ch_column *column = &target->columns[i];
        if (ch_column_is_internal(target, column))
            continue;
        add_column(&layout, column->name, ch_type_copy(&column->type), column->clauses);
        layout.columns[layout.column_count - 1].former_name =
            column->is_computed ? NULL : string_copy(column->name);
    }
    for (size_t i = 0; i < target->order.count; i++)
        if (ch_layout_column(&layout, target->order.items[i]))
            strings_include(&layout.order, target->order.items[i]);
    return layout;
}

void ch_layout_free(struct ch_layout *layout)
{
    for (size_t i = 0; i < layout->column_count; i++) {
        free(layout->columns[i].name);
        free(layout->columns[i].clauses);
        free(layout->columns[i].former_name);
        ch_type_free(&layout->columns[i].type);
    }
    free(layout->columns);
    strings_free(&layout->order);
    free(layout->version_name);
    free(layout->engine);
    free(layout->partition_key);
    free(layout->tail);
}

struct ch_layout_column *ch_layout_column(const struct ch_layout *layout, const char *name)
{
    struct ch_layout_column *likeness = NULL;
    for (size_t i = layout->column_count; i--;) {
        if (text_equal(layout->columns[i].name, name))
            return &layout->columns[i];
        likeness = same_name(layout->columns[i].name, name) ? &layout->columns[i] : likeness;
    }
    return likeness;
}

void ch_layout_rename(struct ch_layout *layout, const char *name, const char *new_name)
{
    char *partition_key = ch_rename_in(layout->partition_key, name, new_name);
    free(layout->partition_key);
    layout->partition_key = partition_key;
    for (size_t i = 0; i < layout->order.count; i++)
        if (text_equal(layout->order.items[i], name))
            string_replace(&layout->order.items[i], new_name);
    string_replace(&ch_layout_column(layout, name)->name, new_name);
}

void ch_layout_renew(struct ch_layout *layout, const struct ch_sink *ch, const struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        struct ch_type type = ch_type_for(ch->job, &ch->client.features, table, &table->columns[i]);
        struct ch_layout_column *column = ch_layout_column(layout, table->columns[i].name);
        if (!column) {
            add_column(layout, table->columns[i].name, type, "");
        } else if (ch_type_is_like(&column->type, &type) &&
                   column->type.nullable >= type.nullable) {
            ch_type_free(&type);
        } else { /* its default and its codec were for the old type */
            ch_type_free(&column->type);
            column->type = type;
            string_replace(&column->clauses, "");
        }
    }
    ch_layout_reorder(layout, table);
}

bool ch_order_is_outdated(const struct ch_target *target, const struct table *table)
{
    struct strings order = {0};
    find_order(table, &order);
    bool is_keyless = !table->key_count;
    bool differs = is_keyless != (target->row_number != NULL) ||
                   order.count + is_keyless != target->order.count;
    for (size_t i = 0; !differs && i < order.count; i++)
        differs = !same_name(order.items[i], target->order.items[i]);
    strings_free(&order);
    return differs;
}

bool ch_layout_is_outdated(const struct ch_sink *ch, const struct ch_target *target,
                           const struct table *table)
{
    bool differs = ch_order_is_outdated(target, table);
    for (size_t i = 0; !differs && i < table->column_count; i++) {
        const struct ch_column *column = ch_target_column(target, table->columns[i].name);
        struct ch_type type = ch_type_for(ch->job, &ch->client.features, table, &table->columns[i]);
        differs = column && !ch_type_is_like(&column->type, &type);
        ch_type_free(&type);
    }
    return differs;
}

/* The index lets the job find its latest rows without reading the others. */
static char *render(const struct ch_layout *layout, const struct ch_target *target)
{
    const char *version = layout->version_name;
    char *deleted = ch_internal_name(version, "deleted"), *row = ch_internal_name(version, "row");
    struct buffer sql = {0};
    ch_add_sql(&sql, "CREATE TABLE IF NOT EXISTS %s (", target->id);
    for (size_t i = 0; i < layout->column_count; i++) {
        char *type = ch_type_name(&layout->columns[i].type);
        ch_add_sql(&sql, "%N %s %s, ", layout->columns[i].name, type, layout->columns[i].clauses);
        free(type);
    }
    if (layout->numbers_rows)
        ch_add_sql(&sql, "%N UInt64 CODEC(Delta, LZ4), ", row);
    ch_add_sql(&sql,
               "%N UInt64 CODEC(Delta, LZ4), %N UInt8, INDEX %N %N TYPE minmax GRANULARITY 1)"
               " ENGINE = %s(%N, %N)",
               version, deleted, version, version, layout->engine, version, deleted);
    if (*layout->partition_key)
        ch_add_sql(&sql, " PARTITION BY %s", layout->partition_key);
    buffer_add_text(&sql, " ORDER BY (");
    ch_add_names(&sql, &layout->order);
    if (layout->numbers_rows)
        ch_add_sql(&sql, layout->order.count ? ", %N" : "%N", row);
    ch_add_sql(&sql, ")%s COMMENT %T", layout->tail, CH_MADE_COMMENT);
    free(deleted);
    free(row);
    return buffer_take(&sql);
}

/* An index may no longer suit the columns, and the table does without it then. */
static bool copy_indexes(struct ch_sink *ch, const struct ch_target *target,
                         const struct ch_target *model, struct error *err)
{
    struct strings values = {0};
    bool ok =
        ch_fetch(&ch->client, 2, &values, err,
                 "SELECT name, concat('(', expr, ') TYPE ', type_full, ' GRANULARITY ',"
                 " toString(granularity)) FROM system.data_skipping_indices WHERE database = %T"
                 " AND table = %T AND name != %T",
                 model->db, model->name, model->version->name);
    if (!ok && (ok = ch->client.code == CH_ACCESS_DENIED))
        log_warning("%s is made again without any index of yours, since the user lacks SELECT on "
                    "system.data_skipping_indices",
                    model->label);
    for (size_t i = 0; ok && i + 1 < values.count; i += 2) {
        if (ch_run(&ch->client, err, "ALTER TABLE %s ADD INDEX IF NOT EXISTS %N %s", target->id,
                   values.items[i], values.items[i + 1]))
            continue;
        if ((ok = err->kind == ERROR_FATAL || err->kind == ERROR_SETUP))
            log_warning("%s loses its index %s. %s", model->label, values.items[i], err->message);
    }
    strings_free(&values);
    return ok;
}

static bool warn_of_others(struct ch_sink *ch, const struct ch_target *model, struct error *err)
{
    uint64_t has_others;
    bool ok =
        ch_fetch_number(&ch->client, &has_others, err,
                        "SELECT count() FROM system.tables WHERE database = %T AND name = %T AND"
                        " match(create_table_query, ', (PROJECTION|CONSTRAINT) ')",
                        model->db, model->name);
    if (ok && has_others)
        log_warning("%s is made again without your projections and constraints. Add them again",
                    model->label);
    return ok;
}

bool ch_layout_create(struct ch_sink *ch, const struct ch_layout *layout, struct ch_target *target,
                      const struct ch_target *model, struct error *err)
{
    char *sql = render(layout, target);
    bool ok =
        ch_run(&ch->client, err, "%s", sql) ||
        (ch->client.code == CH_UNKNOWN_DATABASE && ch_make_database(&ch->client, target->db, err) &&
         ch_run(&ch->client, err, "%s", sql));
    free(sql);
    if (!ok && err->kind == ERROR_FATAL)
        error_set(err, ERROR_FATAL, "%s. If a name is at fault, give another one in routes",
                  err->message);
    if (!ok)
        return error_wrap(err, "creating a table for %s", model ? model->label : target->label);
    ch_catalog_forget(&ch->catalog, target);
    return !model || (copy_indexes(ch, target, model, err) && warn_of_others(ch, model, err));
}

bool ch_layout_check(struct ch_sink *ch, const struct ch_layout *layout, struct error *err)
{
    if (!*layout->partition_key)
        return true;
    struct buffer columns = {0};
    for (size_t i = 0; i < layout->column_count; i++) {
        char *type = ch_type_name(&layout->columns[i].type);
        ch_add_sql(&columns, "%sdefaultValueOfTypeName(%T) AS %N", i ? ", " : "", type,
                   layout->columns[i].name);
        free(type);
    }
    bool ok = ch_fetch(&ch->client, 1, &(struct strings){0}, err,
                       "SELECT toTypeName((%s)) FROM (SELECT %s) LIMIT 0", layout->partition_key,
                       buffer_text(&columns));
    buffer_free(&columns);
    return ok || error_wrap(err, "the partitionBy of sink.layouts");
}
