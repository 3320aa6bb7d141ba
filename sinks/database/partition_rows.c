#include "sinks/database/partition_rows.h"

#include "common/base/log.h"
#include "common/base/number.h"
#include "sinks/database/provenance.h"
#include "sinks/database/staging.h"

/* Whether the target compares the column's values as the source does. */
static bool is_comparable(const struct target_column *target_column, enum span_kind kind)
{
    if (!target_column || target_column->is_generated)
        return false;
    if (kind == SPAN_OF_TEXTS)
        return target_column->kind == TARGET_COLUMN_TEXT;
    if (kind == SPAN_OF_TIMES)
        return target_column->kind == TARGET_COLUMN_DATE ||
               target_column->kind == TARGET_COLUMN_DATETIME;
    return target_column->kind == TARGET_COLUMN_EXACT && !target_column->bit_width &&
           target_column->most > 1;
}

struct selector {
    const struct driver *driver;
    const struct target_column *target_column;
    enum span_kind kind;
    char *name;
};

static void add_comparison(const struct selector *selector, struct buffer *sql,
                           const char *relation, const char *value)
{
    char *text = driver_text(selector->driver, value);
    if (selector->kind == SPAN_OF_TEXTS)
        selector->driver->add_match(sql, selector->target_column, text);
    else if (selector->kind == SPAN_OF_TIMES)
        buffer_printf(sql, "%s %s TIMESTAMP %s", selector->name, relation, text);
    else
        buffer_printf(sql, "%s %s %s", selector->name, relation, value);
    free(text);
}

static void add_spans(const struct selector *selector, struct buffer *sql,
                      const struct value_span *spans)
{
    buffer_add_text(sql, "FALSE");
    for (const struct value_span *span = spans; span; span = span->next) {
        buffer_printf(sql, " OR (%s IS NOT NULL", selector->name);
        const char *const relations[] = {"=", ">=", "<"};
        const char *const values[] = {span->only, span->from, span->below};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            buffer_add_text(sql, values[i] ? " AND " : "");
            if (values[i])
                add_comparison(selector, sql, relations[i], values[i]);
        }
        buffer_add_char(sql, ')');
    }
}

/* Appends a condition for rows whose partition does not follow from their value, if there can be
 * any: a text that only a collation likens to a listed one, or a date that the calendar lacks,
 * whose TO_DAYS is NULL. Only MySQL stores those dates. The zero date sorts first, as its partition
 * does.
 */
static void add_doubt(const struct selector *selector, struct buffer *sql,
                      const struct partition_rows *rows)
{
    if (rows->kind == SPAN_OF_TEXTS) {
        buffer_printf(sql, "%s IS NOT NULL AND NOT (", selector->name);
        add_spans(selector, sql, rows->listed);
        buffer_add_char(sql, ')');
    } else if (rows->kind == SPAN_OF_TIMES && selector->driver->has_impossible_dates) {
        struct buffer date = {0};
        buffer_printf(&date, "LEFT(CAST(%s AS CHAR), 10)", selector->name);
        const char *text = buffer_text(&date);
        buffer_printf(sql,
                      "%s <> '0000-00-00' AND (%s LIKE '0000%%' OR %s LIKE '%%-00%%' OR "
                      "(RIGHT(%s, 2) > '28' AND RIGHT(%s, 2) > "
                      "DAYOFMONTH(LAST_DAY(CONCAT(LEFT(%s, 8), '01')))))",
                      text, text, text, text, text, text);
        buffer_free(&date);
    }
}

static bool run_delete(struct target_database *target_db, const struct target *target,
                       const char *condition, struct partition_rows *rows, struct error *err)
{
    struct target_connection *conn = target_db_long_running(target_db, err);
    if (!conn || !target_run(conn, err, "BEGIN"))
        return false;
    bool is_left = false;
    bool ok = conn->driver->relax(conn, target->is.has_foreign_keys, err) &&
              target_run(conn, err, "DELETE FROM %s WHERE %s", target->id, condition);
    uint64_t count = conn->affected_rows;
    ok = ok && (!conn->driver->skips_rows || !target->triggers_hash ||
                target_finds(conn, &is_left, err, "SELECT 1 FROM %s WHERE %s LIMIT 1", target->id,
                             condition));
    if (!ok) {
        conn->driver->advise(conn, target->db, target->name, err);
        return target_finish(conn, false, err);
    }
    if (is_left) { /* a trigger has kept some, which the repair will report */
        target_roll_back(conn);
        return true;
    }
    if (!store_commit(&target_db->store, conn, &(struct map){0}, err))
        return false;
    log_info("%s: deleted the %s row%s that the source's partitions held", target->label,
             group_digits(count).text, count == 1 ? "" : "s");
    rows->count = count;
    rows->are_deleted = true;
    return true;
}

bool partition_rows_delete(struct target_database *target_db, const struct target *target,
                           const struct change *change, struct error *err)
{
    struct partition_rows *rows = change->origin->partition_rows;
    struct selector selector = {target_db->driver,
                                rows->column ? target_find_column(target, rows->column) : NULL,
                                rows->kind, NULL};
    bool is_own = false, is_doubtful = false;
    if (!target->is.exists || staging_is_active(target_db, change->table) ||
        (rows->column && !is_comparable(selector.target_column, rows->kind)))
        return true;
    struct buffer condition = {0}, doubt = {0};
    bool ok = provenance_check(target_db, change->table, &is_own, err) &&
              provenance_render(target_db, target, change->table, &condition, err);
    if (ok && is_own && rows->column) {
        selector.name = driver_id(target_db->driver, NULL, selector.target_column->name);
        add_doubt(&selector, &doubt, rows);
        struct target_connection *conn = target_db_long_running(target_db, err);
        ok = conn &&
             (!doubt.length ||
              target_finds(conn, &is_doubtful, err, "SELECT 1 FROM %s WHERE %s AND %s LIMIT 1",
                           target->id, buffer_text(&condition), buffer_text(&doubt)));
        buffer_add_text(&condition, " AND (");
        add_spans(&selector, &condition, rows->spans);
        if (rows->has_nulls)
            buffer_printf(&condition, " OR %s IS NULL", selector.name);
        buffer_add_char(&condition, ')');
    }
    ok = ok && (!is_own || is_doubtful ||
                run_delete(target_db, target, buffer_text(&condition), rows, err));
    free(selector.name);
    buffer_free(&condition);
    buffer_free(&doubt);
    return ok;
}
