#include "sinks/database/merge.h"

#include "common/base/text.h"

/* The pieces of the statements. A column is named with its table, since MySQL 5.7 allows no alias
 * in a DELETE. */
struct merging {
    const struct merge *merge;
    struct target_connection *conn;
    const char *real, *staged;
    struct buffer columns, same_key, differs, assignments;
    struct buffer own_columns, own_assignments; /* of the staging table, from the target */
};

static void add_item(struct buffer *list, const char *separator, const char *item)
{
    buffer_printf(list, "%s%s", list->length ? separator : "", item);
}

static bool is_in_unique(const struct target *target, const char *name)
{
    for (size_t i = 0; i < target->is.unique_count; i++)
        if (strings_have(&target->is.uniques[i].columns, name))
            return true;
    return false;
}

static bool has_index_on_key(const struct target *target, const struct table *table)
{
    for (size_t i = 0; i < target->is.unique_count; i++)
        if (unique_is_key(&target->is.uniques[i], table))
            return true;
    return false;
}

/* Where the target lets a key repeat, a row with other added values is another shard's. */
static bool identifies(const struct merge *merge, const struct column *column)
{
    return table_key_has(merge->table, (size_t)(column - merge->table->columns)) ||
           (column->constant && !has_index_on_key(merge->target, merge->table));
}

/* Only MySQL's UPDATE of a join takes a table's name before the column that it sets. */
static void add_assignment(const struct driver *driver, struct buffer *list, const char *name,
                           const char *to, const char *from)
{
    buffer_printf(list, "%s%s = %s", list->length ? ", " : "", driver->joins_in_update ? to : name,
                  from);
}

static void add_column(struct merging *work, const struct target_column *target_column,
                       const struct column *column)
{
    const struct driver *driver = work->conn->driver;
    char *name = driver_id(driver, NULL, target_column->name);
    struct buffer real = {0}, staged = {0};
    buffer_printf(&real, "%s.%s", work->real, name);
    buffer_printf(&staged, "%s.%s", work->staged, name);
    const char *old = buffer_text(&real), *new = buffer_text(&staged);
    bool is_key = column && identifies(work->merge, column);
    if (is_key)
        buffer_printf(&work->same_key, "%s%s = %s", work->same_key.length ? " AND " : "", old, new);
    if (column && !target_column->is_generated) {
        add_item(&work->columns, ", ", name);
        /* Two keys that a collation takes for the same may still be spelt differently. */
        if (!is_key || target_column->kind == TARGET_COLUMN_TEXT || target_column->updates_itself) {
            add_assignment(driver, &work->assignments, name, old, new);
            buffer_add_text(&work->differs, work->differs.length ? " OR " : "");
            driver->add_difference(&work->differs, target_column, old, new);
        }
    } else if (!target_column->is_generated &&
               !is_in_unique(work->merge->target, target_column->name)) {
        add_item(&work->own_columns, ", ", name);
        add_assignment(driver, &work->own_assignments, name, new, old);
    }
    buffer_free(&real);
    buffer_free(&staged);
    free(name);
}

static const struct column *source_of(const struct target *target, const struct table *table,
                                      const struct target_column *target_column)
{
    const struct column *column = table_find_paired(table, target_column->name);
    return column && target_find_column(target, column->name) == target_column ? column : NULL;
}

static struct merging merging_of(const struct merge *merge, struct target_connection *conn)
{
    struct merging work = {merge, conn, merge->target->id, .staged = merge->staging->id};
    const struct description *is = &merge->target->is;
    for (size_t i = 0; i < is->target_column_count; i++)
        if (target_find_column(merge->staging, is->target_columns[i].name))
            add_column(&work, &is->target_columns[i],
                       source_of(merge->target, merge->table, &is->target_columns[i]));
    return work;
}

static void merging_free(struct merging *work)
{
    buffer_free(&work->columns);
    buffer_free(&work->same_key);
    buffer_free(&work->differs);
    buffer_free(&work->assignments);
    buffer_free(&work->own_columns);
    buffer_free(&work->own_assignments);
}

static bool update(struct merging *work, const char *table, const char *other,
                   struct buffer *assignments, const char *condition, struct error *err)
{
    const char *same_key = buffer_text(&work->same_key), *set = buffer_text(assignments);
    if (!assignments->length)
        return true;
    if (work->conn->driver->joins_in_update)
        return target_run(work->conn, err, "UPDATE %s JOIN %s ON %s SET %s WHERE %s", table, other,
                          same_key, set, condition);
    return target_run(work->conn, err, "UPDATE %s SET %s FROM %s WHERE %s AND (%s)", table, set,
                      other, same_key, condition);
}

static bool delete_matching(struct merging *work, const char *condition, struct error *err)
{
    return target_run(work->conn, err,
                      "DELETE FROM %s WHERE EXISTS (SELECT 1 FROM %s WHERE %s AND (%s))",
                      work->real, work->staged, buffer_text(&work->same_key), condition);
}

static bool insert(struct merging *work, bool only_missing, struct error *err)
{
    struct buffer sql = {0};
    const char *columns = buffer_text(&work->columns);
    buffer_printf(&sql, "INSERT INTO %s (%s)%s SELECT %s FROM %s", work->real, columns,
                  work->conn->driver->overriding, columns, work->staged);
    if (only_missing)
        buffer_printf(&sql, " WHERE NOT EXISTS (SELECT 1 FROM %s WHERE %s)", work->real,
                      buffer_text(&work->same_key));
    bool ok = target_send(work->conn, buffer_text(&sql), NULL, err);
    buffer_free(&sql);
    return ok;
}

/* A server checks a unique key row by row, so an UPDATE fails if values have moved between rows.
 * Those that differ are then deleted and inserted again, and the values of the target's own columns
 * go with them by way of the staging table. */
static bool update_differing(struct merging *work, struct error *err)
{
    struct target_connection *conn = work->conn;
    const char *differs = work->differs.length ? buffer_text(&work->differs) : "FALSE";
    if (work->merge->replaces)
        return delete_matching(work, differs, err);
    if (!target_run(conn, err, "SAVEPOINT tailrace"))
        return false;
    if (update(work, work->real, work->staged, &work->assignments, differs, err))
        return true;
    if (conn->fault != FAULT_DUPLICATE || !target_run(conn, err, "ROLLBACK TO SAVEPOINT tailrace"))
        return false;
    if (work->own_columns.length)
        add_item(&work->columns, ", ", buffer_text(&work->own_columns));
    for (size_t i = 0; i < work->merge->table->column_count; i++) {
        const struct target_column *kept =
            target_find_column(work->merge->staging, work->merge->table->columns[i].name);
        if (!kept || !kept->updates_itself || !work->own_assignments.length)
            continue;
        char *name = driver_id(conn->driver, NULL, kept->name);
        buffer_printf(&work->own_assignments, ", %s.%s = %s.%s", work->staged, name, work->staged,
                      name);
        free(name);
    }
    return update(work, work->staged, work->real, &work->own_assignments, differs, err) &&
           delete_matching(work, differs, err);
}

static bool change_rows(struct merging *work, struct error *err)
{
    const struct merge *merge = work->merge;
    if (!merge->table->key_count)
        return target_run(work->conn, err, "DELETE FROM %s WHERE %s", work->real, merge->scope) &&
               insert(work, false, err);
    if (!has_index_on_key(merge->target, merge->table))
        return target_run(work->conn, err, "DELETE FROM %s WHERE %s", work->real, merge->scope) &&
               delete_matching(work, "TRUE", err) && insert(work, false, err);
    return target_run(work->conn, err,
                      "DELETE FROM %s WHERE %s AND NOT EXISTS (SELECT 1 FROM %s WHERE %s)",
                      work->real, merge->scope, work->staged, buffer_text(&work->same_key)) &&
           update_differing(work, err) && insert(work, true, err);
}

/* Where a trigger can skip a row without an error, looks for any row that is not as it should be.
 */
static bool check_equal(struct merging *work, struct error *err)
{
    const struct merge *merge = work->merge;
    bool differs = false;
    if (!work->conn->driver->skips_rows || !merge->target->triggers_hash)
        return true;
    struct buffer sql = {0};
    const char *same_key = buffer_text(&work->same_key);
    if (!merge->staging)
        buffer_printf(&sql, "SELECT 1 FROM %s WHERE %s", work->real, merge->scope);
    else if (!merge->table->key_count)
        buffer_printf(&sql,
                      "SELECT 1 WHERE (SELECT COUNT(*) FROM %s WHERE %s) <> "
                      "(SELECT COUNT(*) FROM %s)",
                      work->real, merge->scope, work->staged);
    else
        buffer_printf(
            &sql,
            "SELECT 1 FROM %s WHERE %s AND NOT EXISTS (SELECT 1 FROM %s WHERE %s) UNION "
            "ALL SELECT 1 FROM %s WHERE NOT EXISTS (SELECT 1 FROM %s WHERE %s AND NOT (%s))",
            work->real, merge->scope, work->staged, same_key, work->staged, work->real, same_key,
            work->differs.length ? buffer_text(&work->differs) : "FALSE");
    bool ok = target_finds(work->conn, &differs, err, "%s LIMIT 1", buffer_text(&sql));
    buffer_free(&sql);
    return ok && (!differs || error_set(err, ERROR_FATAL,
                                        "the target has skipped rows without an error. Remove the "
                                        "trigger or the rule that does that"));
}

bool merge_run(const struct merge *merge, struct target_connection *conn, struct error *err)
{
    const struct target *target = merge->target;
    struct merging work = merge->staging ? merging_of(merge, conn)
                                         : (struct merging){merge, conn, .real = target->id};
    bool ok = conn->driver->relax(conn, target->is.has_foreign_keys, err) &&
              (merge->staging
                   ? change_rows(&work, err)
                   : target_run(conn, err, "DELETE FROM %s WHERE %s", target->id, merge->scope)) &&
              check_equal(&work, err);
    merging_free(&work);
    return ok || conn->driver->advise(conn, target->db, target->name, err);
}

bool merge_copy(const struct target *from, const struct target *to, const struct table *table,
                struct target_connection *conn, struct error *err)
{
    struct merge merge = {.target = to, .staging = from, .table = table};
    struct merging work = merging_of(&merge, conn);
    bool ok = insert(&work, false, err);
    merging_free(&work);
    return ok;
}
