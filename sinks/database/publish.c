#include "sinks/database/publish.h"
#include "common/base/log.h"

struct swap {
    const struct target *target;
    char *real, *old;
    struct description staged, present;
};

struct swaps {
    struct swap *items;
    size_t count;
    bool is_entangled;
};

static bool survey_one(struct warehouse *house, struct link *link, const struct target *target,
                       struct swaps *swaps, struct error *err)
{
    const struct driver *driver = house->driver;
    struct swap *swap = APPEND(swaps->items, swaps->count);
    *swap = (struct swap){.target = target,
                          .real = warehouse_id(house, target, NULL),
                          .old = warehouse_id(house, target, "old")};
    bool is_entangled = false, may_have_triggers = false;
    bool ok = driver->describe(link, target->id, &swap->staged, err) &&
              driver->describe(link, swap->real, &swap->present, err) &&
              (!swap->present.exists ||
               driver->is_entangled(link, target->db, target->name, &is_entangled, err)) &&
              (!swap->present.exists || swap->present.is_plain || !driver->hides_triggers ||
               driver->hides_triggers(link, target->db, target->name, &may_have_triggers, err));
    swaps->is_entangled |= is_entangled || may_have_triggers;
    return ok;
}

static bool survey(struct warehouse *house, struct link *link, const struct map *targets,
                   struct swaps *swaps, struct error *err)
{
    MAP_EACH(entry, targets)
        if (!survey_one(house, link, entry->value, swaps, err))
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

static bool add_columns(struct link *link, const struct swap *swap, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && swap->present.exists && i < swap->staged.slot_count; i++) {
        const struct slot *slot = &swap->staged.slots[i];
        if (target_slot(&(struct target){.is = swap->present}, slot->name))
            continue;
        char *name = driver_id(link->driver, NULL, slot->name);
        log_info("%s: adding the column %s", swap->target->label, slot->name);
        ok = link_run(link, err, "ALTER TABLE %s ADD COLUMN %s %s NULL", swap->real, name,
                      slot->type) ||
             link->driver->advise(link, swap->target->db, swap->target->name, err);
        free(name);
    }
    return ok;
}

bool publish_add_columns(struct warehouse *house, struct link *link, const struct map *targets,
                         struct error *err)
{
    struct swaps swaps = {0};
    bool ok = survey(house, link, targets, &swaps, err);
    for (size_t i = 0; ok && swaps.is_entangled && i < swaps.count; i++)
        ok = add_columns(link, &swaps.items[i], err);
    swaps_free(&swaps);
    return ok;
}

/* A staging table is missing if it has been swapped in already. */
static bool trade_names(struct link *link, const struct swaps *swaps, bool only_new,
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
    bool ok = !count || link->driver->rename_tables(link, renamings, count, err);
    free(renamings);
    return ok;
}

/* Where a trigger can skip rows, makes sure that the table has as many as `model`, or else none. */
static bool check_count(struct link *link, const char *id, const char *model, struct error *err)
{
    bool differs = false;
    return !link->driver->lacks_rows ||
           (link_finds(link, &differs, err,
                       "SELECT 1 WHERE (SELECT COUNT(*) FROM %s) <> (SELECT %s%s)", id,
                       model ? "COUNT(*) FROM " : "0", model ? model : "") &&
            (!differs || error_set(err, ERROR_FATAL,
                                   "the target has skipped rows without an error. Remove the "
                                   "trigger or the rule that does that")));
}

static bool replace_rows(struct link *link, const struct swap *swap, struct error *err)
{
    const struct driver *driver = link->driver;
    struct buffer columns = {0};
    for (size_t i = 0; i < swap->staged.slot_count; i++) {
        if (swap->staged.slots[i].is_generated)
            continue;
        buffer_add_text(&columns, columns.length ? ", " : "");
        driver->add_name(&columns, swap->staged.slots[i].name);
    }
    buffer_text(&columns);
    bool ok = driver->relax(link, swap->present.has_foreign_keys, err) &&
              link_run(link, err, "DELETE FROM %s", swap->real) &&
              check_count(link, swap->real, NULL, err) &&
              link_run(link, err, "INSERT INTO %s (%s)%s SELECT %s FROM %s", swap->real,
                       columns.data, driver->overriding, columns.data, swap->target->id) &&
              check_count(link, swap->real, swap->target->id, err);
    buffer_free(&columns);
    return ok || driver->advise(link, swap->target->db, swap->target->name, err) ||
           error_wrap(err, "%s", swap->target->label);
}

bool publish_swap(struct warehouse *house, struct link *link, const struct map *targets,
                  struct error *err)
{
    struct swaps swaps = {0};
    bool ok = survey(house, link, targets, &swaps, err);
    for (size_t i = 0; ok && swaps.is_entangled && i < swaps.count; i++)
        ok = !swaps.items[i].staged.exists || !swaps.items[i].present.exists ||
             replace_rows(link, &swaps.items[i], err);
    /* Last, since MySQL commits before it. */
    ok = ok && (!swaps.count || trade_names(link, &swaps, swaps.is_entangled, err));
    swaps_free(&swaps);
    return ok;
}

bool publish_tidy(struct warehouse *house, const struct map *targets, struct error *err)
{
    struct link *link = warehouse_errand(house, err);
    bool ok = link != NULL;
    MAP_EACH(entry, targets) {
        const struct target *target = entry->value;
        char *staged = warehouse_id(house, target, "new"),
             *old = warehouse_id(house, target, "old");
        ok = ok && (link_run(link, err, "DROP TABLE IF EXISTS %s, %s", staged, old) ||
                    house->driver->advise(link, target->db, NULL, err));
        free(staged);
        free(old);
    }
    return ok && store_confirm(&house->store, link, err);
}
