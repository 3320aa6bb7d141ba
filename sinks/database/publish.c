#include "sinks/database/publish.h"
#include "common/base/log.h"
#include "common/base/long_step.h"

struct swap {
    const struct target *target;
    char *real, *old;
    struct description staged, present;
};

struct swaps {
    struct swap *items;
    size_t count;
    bool has_dependents;
};

static bool survey_one(struct target_database *target_db, struct target_connection *conn,
                       const struct target *target, struct swaps *swaps, struct error *err)
{
    const struct driver *driver = target_db->driver;
    struct swap *swap = APPEND(swaps->items, swaps->count);
    *swap = (struct swap){.target = target,
                          .real = target_db_id(target_db, target, NULL),
                          .old = target_db_id(target_db, target, "old")};
    bool has_dependents = false, may_have_triggers = false;
    bool ok = driver->describe(conn, target->id, &swap->staged, err) &&
              driver->describe(conn, swap->real, &swap->present, err) &&
              (!swap->present.exists ||
               driver->has_dependents(conn, target->db, target->name, &has_dependents, err)) &&
              (!swap->present.exists || swap->present.is_plain || !driver->hides_triggers ||
               driver->hides_triggers(conn, target->db, target->name, &may_have_triggers, err));
    swaps->has_dependents |= has_dependents || may_have_triggers;
    return ok;
}

static bool survey(struct target_database *target_db, struct target_connection *conn,
                   const struct map *targets, struct swaps *swaps, struct error *err)
{
    MAP_EACH(entry, targets)
        if (!survey_one(target_db, conn, entry->value, swaps, err))
            return false;
    return true;
}

static void swaps_free(struct swaps *swaps)
{
    for (size_t i = 0; i < swaps->count; i++) {
        free(swaps->items[i].real);
        free(swaps->items[i].old);
        description_free(&swaps->items[i].staged);
        description_free(&swaps->items[i].present);
    }
    free(swaps->items);
}

static bool add_columns(struct target_connection *conn, const struct swap *swap, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && swap->present.exists && i < swap->staged.target_column_count; i++) {
        const struct target_column *target_column = &swap->staged.target_columns[i];
        if (target_find_column(&(struct target){.is = swap->present}, target_column->name))
            continue;
        char *name = driver_id(conn->driver, NULL, target_column->name);
        log_info("%s: adding the column %s", swap->target->label, target_column->name);
        ok = target_run(conn, err, "ALTER TABLE %s ADD COLUMN %s %s NULL", swap->real, name,
                        target_column->type) ||
             conn->driver->advise(conn, swap->target->db, swap->target->name, err);
        free(name);
    }
    return ok;
}

bool publish_add_columns(struct target_database *target_db, struct target_connection *conn,
                         const struct map *targets, struct error *err)
{
    struct swaps swaps = {0};
    bool ok = survey(target_db, conn, targets, &swaps, err);
    for (size_t i = 0; ok && swaps.has_dependents && i < swaps.count; i++)
        ok = add_columns(conn, &swaps.items[i], err);
    swaps_free(&swaps);
    return ok;
}

/* A staging table is missing if it has been swapped in already. */
static bool swap_names(struct target_connection *conn, const struct swaps *swaps, bool only_new,
                       struct error *err)
{
    struct renaming *renamings = NULL;
    size_t count = 0;
    for (const struct swap *swap = swaps->items; swap < swaps->items + swaps->count; swap++) {
        if (!swap->staged.exists || (only_new && swap->present.exists))
            continue;
        if (swap->present.exists)
            *APPEND(renamings, count) = (struct renaming){swap->real, swap->old};
        *APPEND(renamings, count) = (struct renaming){swap->target->id, swap->real};
    }
    bool ok = !count || conn->driver->rename_tables(conn, renamings, count, err);
    free(renamings);
    return ok;
}

/* Where a trigger can skip rows, makes sure that the table has as many as `model`, or else none. */
static bool check_count(struct target_connection *conn, const char *id, const char *model,
                        struct error *err)
{
    bool differs = false;
    return !conn->driver->skips_rows ||
           (target_finds(conn, &differs, err,
                         "SELECT 1 WHERE (SELECT COUNT(*) FROM %s) <> (SELECT %s%s)", id,
                         model ? "COUNT(*) FROM " : "0", model ? model : "") &&
            (!differs || error_set(err, ERROR_FATAL,
                                   "the target has skipped rows without an error. Remove the "
                                   "trigger or the rule that does that")));
}

static bool replace_rows(struct target_connection *conn, const struct swap *swap, struct error *err)
{
    const struct driver *driver = conn->driver;
    struct buffer columns = {0};
    for (size_t i = 0; i < swap->staged.target_column_count; i++) {
        if (swap->staged.target_columns[i].is_generated)
            continue;
        buffer_add_text(&columns, columns.length ? ", " : "");
        driver->add_name(&columns, swap->staged.target_columns[i].name);
    }
    buffer_text(&columns);
    bool ok = driver->relax(conn, swap->present.has_foreign_keys, err) &&
              target_run(conn, err, "DELETE FROM %s", swap->real) &&
              check_count(conn, swap->real, NULL, err) &&
              target_run(conn, err, "INSERT INTO %s (%s)%s SELECT %s FROM %s", swap->real,
                         columns.data, driver->overriding, columns.data, swap->target->id) &&
              check_count(conn, swap->real, swap->target->id, err);
    buffer_free(&columns);
    return ok || driver->advise(conn, swap->target->db, swap->target->name, err) ||
           error_wrap(err, "%s", swap->target->label);
}

bool publish_swap(struct target_database *target_db, struct target_connection *conn,
                  const struct map *targets, struct error *err)
{
    struct swaps swaps = {0};
    bool ok = survey(target_db, conn, targets, &swaps, err);
    for (size_t i = 0; ok && swaps.has_dependents && i < swaps.count; i++)
        ok = !swaps.items[i].staged.exists || !swaps.items[i].present.exists ||
             replace_rows(conn, &swaps.items[i], err);
    /* The names are swapped last, since MySQL commits before a RENAME. */
    ok = ok && (!swaps.count || swap_names(conn, &swaps, swaps.has_dependents, err));
    swaps_free(&swaps);
    return ok;
}

bool publish_tidy(struct target_database *target_db, const struct map *targets, struct error *err)
{
    struct target_connection *conn = target_db_long_running(target_db, err);
    bool ok = conn != NULL;
    struct long_step step = long_step_begin("dropping staging tables", targets->count);
    MAP_EACH(entry, targets) {
        long_step_next(&step);
        const struct target *target = entry->value;
        char *staged = target_db_id(target_db, target, "new"),
             *old = target_db_id(target_db, target, "old");
        ok = ok && (target_run(conn, err, "DROP TABLE IF EXISTS %s, %s", staged, old) ||
                    target_db->driver->advise(conn, target->db, NULL, err));
        free(staged);
        free(old);
    }
    return ok && store_confirm(&target_db->store, conn, err);
}
