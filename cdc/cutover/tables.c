/* tables.c: pairs each of the source's tables and columns with the target's, by the job's routes,
 * and has the driver plan what those lack. */
#include "cdc/cutover/context.h"
#include "cdc/route/router.h"
#include "common/base/escape.h"
#include "common/base/text.h"
#include "common/ddl/lexer.h"
#include "common/mysql/catalog.h"
#include "common/mysql/charsets.h"
#include "sinks/database/provenance.h"

struct table_walk {
    struct cutover *cutover;
    struct router *router;
    struct map sources; /* a routed table's id to the source table that goes there; borrowed */
    bool needs_targets;
};

static bool check_shape(struct table_walk *work, const struct table *name,
                        const struct shape *shape, struct error *err)
{
    const struct table *other = map_put(&work->sources, shape->to->id, (void *)name);
    if (other)
        return error_set(err, ERROR_SETUP,
                         "the job merges %s.%s and %s.%s into %s.%s, so their keys and counters "
                         "cannot be carried over. Move each with a job that keeps it apart",
                         other->db, other->name, name->db, name->name, shape->to->db,
                         shape->to->name);
    for (size_t i = 0; i < shape->rewrite_count; i++)
        if (shape->rewrites[i].is_secret && shape->rewrites[i].transform->action != ACTION_DROP)
            return error_set(
                err, ERROR_SETUP,
                "the job masks %s.%s.%s, so the target lacks the application's values. "
                "Move the database with a job that masks nothing",
                name->db, name->name, shape->rewrites[i].in.name);
    return true;
}

/* The catalog prints a question mark for a character outside utf8mb3, but a row's DEFAULT() has
 * it. Any row will do. */
static bool look_up_default(struct source *source, const struct table *table,
                            struct printed_column *column, struct error *err)
{
    if (!column->default_sql || *column->default_sql != '\'' || !strchr(column->default_sql, '?'))
        return true;
    const struct column *own = table_find_column(table, column->name);
    struct buffer sql = {0}, hex = {0};
    bool is_text = own && type_has_charset(own->type);
    buffer_add_text(&sql, is_text ? "SELECT HEX(CONVERT(DEFAULT(" : "SELECT HEX((DEFAULT(");
    add_quoted_name(&sql, column->name);
    buffer_printf(&sql, ")%s)) FROM %s LIMIT 1", is_text ? " USING utf8mb4" : "", table->id);
    bool ok = connection_fetch(source->control, buffer_text(&sql), &hex, err);
    if (hex.length) {
        free(column->default_sql);
        column->default_sql =
            string_printf("%sx'%s'", is_text ? "_utf8mb4 " : "", buffer_text(&hex));
    }
    buffer_free(&sql);
    buffer_free(&hex);
    return ok;
}

/* MariaDB prints a binary default's bytes as they are, which need not be text. */
static void respell_bytes(const struct dialect *dialect, struct printed_column *column)
{
    char *sql = column->default_sql;
    if (!sql || *sql != '\'' || is_utf8_text(sql, strlen(sql)))
        return;
    struct lexer lexer;
    struct buffer hex = {0};
    lexer_open(&lexer, sql, strlen(sql), dialect);
    buffer_add_text(&hex, "0x");
    add_hex(&hex, lexer.text.data, lexer.text.length);
    lexer_close(&lexer);
    column->default_sql = buffer_take(&hex);
    free(sql);
}

/* Unlike information_schema, which MySQL 8 answers from a cache that may be a day old, SHOW CREATE
 * TABLE has the present AUTO_INCREMENT value. */
static bool read_printed(struct cutover *cutover, struct moved_table *table, struct error *err)
{
    struct source *source = &cutover->capture.source;
    MYSQL_RES *rows =
        connection_query(source->control, err, "SHOW CREATE TABLE %s", table->source->id);
    MYSQL_ROW row = rows ? mysql_fetch_row(rows) : NULL;
    if (row) {
        printed_table_read(&table->printed, row[1], mysql_fetch_lengths(rows)[1],
                           &cutover->plan.dialect);
        table->source_hash = printed_layout_hash(row[1]);
    }
    mysql_free_result(rows);
    bool ok = rows != NULL;
    for (size_t i = 0; ok && i < table->printed.column_count; i++) {
        respell_bytes(&cutover->plan.dialect, &table->printed.columns[i]);
        ok = look_up_default(source, table->source, &table->printed.columns[i], err);
    }
    return ok;
}

static bool pair_columns(struct moved_table *table, const struct shape *shape, struct error *err)
{
    table->columns = memory_zeroed(table->printed.column_count, sizeof *table->columns);
    for (size_t i = 0; i < table->printed.column_count; i++) {
        const struct printed_column *printed = &table->printed.columns[i];
        const struct column *routed = shape_unchanged_column(shape, printed->name);
        table->columns[i] = (struct moved_column){
            printed, table_find_column(table->source, printed->name),
            routed ? target_find_column(table->target, routed->name) : NULL, NULL};
        if (!table->columns[i].source)
            return error_set(err, ERROR_TRANSIENT, "%s.%s is being altered; run the command again",
                             table->source->db, table->source->name);
    }
    return true;
}

static bool filters_rows(const struct shape *shape)
{
    for (size_t i = 0; i < shape->rewrite_count; i++)
        if (shape->rewrites[i].transform->action == ACTION_DROP)
            return true;
    return shape->where != NULL;
}

static bool add_table(struct table_walk *work, const struct shape *shape, struct error *err)
{
    struct cutover *cutover = work->cutover;
    struct target *target = target_db_target(&cutover->target_db, shape->to, err);
    if (!target)
        return false;
    if (!target->is.exists)
        return error_set(err, ERROR_SETUP, "the target has no table %s yet. Run the job first",
                         target->label);
    struct moved_table *table = memory_zeroed(1, sizeof *table);
    *table = (struct moved_table){.source = table_retain(shape->from),
                                  .routed = table_retain(shape->to),
                                  .target = target,
                                  .former_columns =
                                      provenance_former_columns(&cutover->target_db, shape->to),
                                  .is_filtered = filters_rows(shape)};
    map_put(&cutover->plan.tables, table->source->id, table);
    if (table->is_filtered)
        plan_omit(&cutover->plan, table, "the rows that the job filters out");
    return read_printed(cutover, table, err) && pair_columns(table, shape, err);
}

static bool pair_table(struct table_walk *work, const struct table *name, struct error *err)
{
    struct source *source = &work->cutover->capture.source;
    struct table *definition = NULL;
    const struct shape *shape = NULL;
    bool ok =
        catalog_define(source, NULL, registry_add(&source->registry, name->db, name->name, true),
                       &definition, err) &&
        (!definition || (charsets_bind(source, definition, err) &&
                         (shape = router_shape(work->router, definition, err)) &&
                         check_shape(work, name, shape, err) &&
                         (!work->needs_targets || add_table(work, shape, err))));
    table_release(definition);
    return ok;
}

static bool pair_tables(struct cutover *cutover, bool needs_targets, struct error *err)
{
    struct source *source = &cutover->capture.source;
    struct table_walk work = {
        cutover, router_new(cutover->job, source->server.fold_names), {0}, needs_targets};
    struct map listing = {0};
    bool ok = source_revive(source, err) && catalog_list(source, false, &listing, err);
    MAP_EACH(entry, &listing)
        ok = ok && pair_table(&work, ((const struct listed *)entry->value)->table, err);
    ok = ok &&
         (listing.count || error_set(err, ERROR_SETUP, "the source has none of the job's tables"));
    map_free(&work.sources, NULL);
    catalog_list_free(&listing);
    router_free(work.router);
    return ok;
}

bool cutover_check_routes(struct cutover *cutover, struct error *err)
{
    return job_keeps_shapes(cutover->job) || pair_tables(cutover, false, err);
}

bool cutover_plan(struct cutover *cutover, struct error *err)
{
    const struct server *server = &cutover->capture.source.server;
    constraint_plan_free(&cutover->plan);
    target_db_forget(&cutover->target_db, false);
    cutover->plan = (struct constraint_plan){
        .target_db = &cutover->target_db,
        .dialect = {.version = server->version, .mariadb = server->mariadb, .is_printed = true},
        .has_changed_types = cutover->has_changed_types || cutover->mark.stage == CUTOVER_STOPPED,
        .defers_foreign_keys = cutover->request->defers_foreign_keys};
    return pair_tables(cutover, true, err) && cutover_list_objects(cutover, err) &&
           constraint_plan_make(&cutover->plan, err);
}
