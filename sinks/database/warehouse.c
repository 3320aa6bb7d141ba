#include "sinks/database/warehouse.h"

#include <inttypes.h>

#include "common/base/text.h"

void warehouse_init(struct warehouse *house, const struct job *job, struct cancel *cancel)
{
    *house =
        (struct warehouse){.job = job, .driver = driver_of(job), .hookup = {job, cancel, false}};
    store_init(&house->store, job);
}

void warehouse_free(struct warehouse *house)
{
    link_close(&house->control);
    link_close(&house->errand);
    store_free(&house->store);
    map_free(&house->notes, free);
    map_free(&house->targets, target_free);
    strings_free(&house->source_databases);
}

struct link *warehouse_control(struct warehouse *house, struct error *err)
{
    return link_ready(&house->control, &house->hookup, PURPOSE_CATALOG, err) ? house->control
                                                                             : NULL;
}

struct link *warehouse_errand(struct warehouse *house, struct error *err)
{
    return link_ready(&house->errand, &house->hookup, PURPOSE_DDL, err) ? house->errand : NULL;
}

/* For the caller to free. */
static char *name_in_role(const struct warehouse *house, const struct target *target,
                          const char *role)
{
    if (!role)
        return string_copy(target->name);
    struct buffer name = {0};
    uint64_t hash = hash_bytes(HASH_START, house->job->name, strlen(house->job->name) + 1);
    buffer_printf(&name, OWN_TABLE_PREFIX "%s_%016" PRIx64, role,
                  hash_bytes(hash, target->name, strlen(target->name)));
    return buffer_take(&name);
}

char *warehouse_id(const struct warehouse *house, const struct target *target, const char *role)
{
    char *name = name_in_role(house, target, role),
         *id = driver_id(house->driver, target->db, name);
    free(name);
    return id;
}

static void address(const struct warehouse *house, struct target *target)
{
    free(target->id);
    free(target->stored_name);
    target->stored_name = name_in_role(house, target, house->is_staging ? "new" : NULL);
    target->id = driver_id(house->driver, target->db, target->stored_name);
    target->is_described = false;
    target->generation++;
}

struct target *warehouse_find(struct warehouse *house, const char *db, const char *name)
{
    char *key = table_id(db, name);
    struct target *target = map_get(&house->targets, key);
    if (!target) {
        struct buffer label = {0};
        buffer_printf(&label, "%s.%s", db, name);
        map_put(&house->targets, key, target = memory_zeroed(1, sizeof *target));
        *target = (struct target){
            .db = string_copy(db), .name = string_copy(name), .label = buffer_take(&label)};
        address(house, target);
    }
    free(key);
    return target;
}

bool warehouse_describe(struct warehouse *house, struct target *target, struct error *err)
{
    struct link *link = warehouse_control(house, err);
    description_free(&target->is);
    target->generation++;
    target->is_described = link && house->driver->describe(link, target->id, &target->is, err);
    target->is.has_foreign_keys &= !job_has_queries(house->job); /* they stay in force */
    return target->is_described ||
           (link && house->driver->advise(link, target->db, target->name, err));
}

struct target *warehouse_target(struct warehouse *house, const struct table *table,
                                struct error *err)
{
    struct target *target = warehouse_find(house, table->db, table->name);
    return target->is_described || (warehouse_check_names(house, table, err) &&
                                    warehouse_describe(house, target, err))
               ? target
               : NULL;
}

void warehouse_forget(struct warehouse *house, bool is_staging)
{
    house->is_staging = is_staging;
    MAP_EACH(entry, &house->targets)
        address(house, entry->value);
}

static bool check_name(const struct driver *driver, const char *name, struct error *err)
{
    return !driver->longest_name || strlen(name) <= driver->longest_name ||
           error_set(
               err, ERROR_SETUP,
               "%s would shorten the name %s to %zu bytes. Rename it or leave it out, in routes",
               driver->product, name, driver->longest_name);
}

bool warehouse_check_names(const struct warehouse *house, const struct table *table,
                           struct error *err)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (!check_name(house->driver, table->columns[i].name, err))
            return false;
    return check_name(house->driver, table->db, err) && check_name(house->driver, table->name, err);
}

bool warehouse_make_home(struct link *link, const char *db, struct error *err)
{
    bool exists;
    char *home = driver_id(link->driver, NULL, db);
    bool ok = link->driver->has_home(link, db, &exists, err) &&
              (exists || link_run(link, err, "CREATE SCHEMA IF NOT EXISTS %s", home));
    free(home);
    return ok;
}

static bool add_body(struct warehouse *house, struct link *link, struct buffer *sql,
                     const struct target *target, const struct table *table, struct error *err)
{
    struct description real = {0};
    char *id = warehouse_id(house, target, NULL);
    bool ok = !house->is_staging || house->driver->describe(link, id, &real, err);
    if (ok && real.exists)
        house->driver->add_likeness(sql, id);
    else if (ok)
        ok = house->driver->add_layout(link, sql, table, err);
    description_free(&real);
    free(id);
    return ok;
}

bool warehouse_create(struct warehouse *house, struct target *target, const struct table *table,
                      struct error *err)
{
    struct link *link = warehouse_errand(house, err);
    if (!link)
        return false;
    struct buffer sql = {0};
    buffer_printf(&sql, "CREATE TABLE IF NOT EXISTS %s ", target->id);
    bool ok = warehouse_make_home(link, target->db, err) &&
              add_body(house, link, &sql, target, table, err) &&
              link_send(link, buffer_text(&sql), NULL, err);
    buffer_free(&sql);
    if (ok)
        return store_confirm(&house->store, link, err) && warehouse_describe(house, target, err);
    house->driver->advise(link, target->db, NULL, err);
    return error_wrap(err, "cannot create %s", target->label);
}

char *note_key(const char *kind, const struct target *target)
{
    struct buffer key = {0};
    char *id = table_id(target->db, target->name);
    buffer_printf(&key, NOTE "%s:%s", kind, id);
    free(id);
    return buffer_take(&key);
}

bool warehouse_note(struct warehouse *house, const char *key, const char *value, struct error *err)
{
    struct link *link = warehouse_control(house, err);
    free(value ? map_put(&house->notes, key, string_copy(value)) : map_remove(&house->notes, key));
    return link && link_run(link, err, "BEGIN") &&
           store_commit_one(&house->store, link, key, value, err);
}
