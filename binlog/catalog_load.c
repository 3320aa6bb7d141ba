#include "binlog/catalog_load.h"

#include "common/base/log.h"
#include "common/base/long_step.h"
#include "common/base/text.h"
#include "common/mysql/catalog.h"
#include "common/mysql/labels.h"

static bool needs_defining(const struct table_state *table_state)
{
    return table_state_is_table(table_state) &&
           (!table_state->definition || table_state->definition->charset_is_guessed ||
            table_state->definition->foreign_keys.are_guessed ||
            table_has_garbled_labels(table_state->definition));
}

/* The catalog shows a foreign key's parent by its present names, which DDL may have changed. */
static bool has_reshaped_parent(const struct catalog_load *load, const struct table *table)
{
    for (size_t i = 0; i < table->foreign_keys.count; i++) {
        const struct foreign_key *key = &table->foreign_keys.items[i];
        if (foreign_key_acts(key) && history_trace(load->history, key->parent_db, key->parent_name,
                                                   load->at) == TRACE_RESHAPED)
            return true;
    }
    return false;
}

/* Replaces guessed foreign keys with the catalog's, if those are certain or are the only guess. */
static void take_foreign_keys(const struct source *source, const struct table_state *table_state,
                              struct foreign_keys *keys, const struct table *current, bool is_same)
{
    if (!keys->are_guessed || !current || (keys->count && !is_same))
        return;
    if (!keys->count && foreign_keys_act(&current->foreign_keys) &&
        source_follows_cascades(source, table_state) && !source->server.logs_cascades &&
        table_state_was_delivered(table_state))
        log_warning("%s.%s has a foreign key that cascades, and version 0.1.0 missed the rows that "
                    "it changed. If there were any, run: tailrace resnapshot",
                    table_state->db, table_state->name);
    foreign_keys_copy(keys, &current->foreign_keys);
    keys->are_guessed |= !is_same;
}

static struct table *with_exact_labels(const struct table_registry *registry,
                                       const struct table_state *table_state,
                                       const struct table *current, bool is_same)
{
    struct table *definition =
        table_copy(table_state->definition, table_state->db, table_state->name);
    definition->charset_is_guessed = false;
    if (current)
        labels_repair(definition, current, is_same);
    labels_borrow(definition, registry);
    return definition;
}

/* Returns the definition with its default character set unknown, if no column has taken that. */
static struct table *without_guess(const struct table *known)
{
    for (size_t i = 0; i < known->column_count; i++)
        if (text_equal(known->columns[i].collation.charset, known->collation.charset))
            return NULL;
    struct table *definition = table_copy(known, known->db, known->name);
    definition->charset_is_guessed = false;
    collation_free(&definition->collation);
    return definition;
}

/* `current` is NULL if the catalog has no such table. */
static void adopt_definition(const struct catalog_load *load, struct table_state *table_state,
                             struct table *current)
{
    const struct table *known = table_state->definition;
    bool is_same = current && history_trace(load->history, table_state->db, table_state->name,
                                            load->at) != TRACE_RESHAPED;
    bool is_disproved = known && known->charset_is_guessed && current &&
                        !text_equal(known->collation.charset, current->collation.charset);
    if (current)
        current->foreign_keys.are_guessed = has_reshaped_parent(load, current);
    if (known && !is_disproved) {
        struct table *completed =
            with_exact_labels(&load->source->registry, table_state, current, is_same);
        take_foreign_keys(load->source, table_state, &completed->foreign_keys, current, is_same);
        table_state_define(table_state, completed, load->batch);
    } else if (is_same) {
        table_state_define(table_state, table_retain(current), load->batch);
    } else if (known) {
        table_state_define(table_state, without_guess(known), load->batch);
    }
    if (!table_state->definition && current)
        table_state_presume_keys(table_state, &current->foreign_keys);
}

/* The catalog is read before the binlog is searched, so that the search meets any DDL whose result
 * the catalog has shown. */
bool catalog_load_tables(const struct catalog_load *load, struct table_state *const *tables,
                         size_t count, struct error *err)
{
    struct table **current = memory_zeroed(count, sizeof(struct table *));
    struct catalog_prefetch prefetch = {0};
    for (size_t i = 0; i < count; i++)
        if (needs_defining(tables[i]))
            catalog_prefetch_add(&prefetch, tables[i]);
    bool asks = prefetch.answers.count > 0;
    bool ok = !asks || (source_revive(load->source, err) &&
                        catalog_prefetch_read(&prefetch, load->source, err));
    struct long_step step = long_step_begin("parsing the source's definitions", count);
    for (size_t i = 0; ok && i < count; i++) {
        long_step_next(&step);
        ok = !needs_defining(tables[i]) ||
             catalog_define(load->source, &prefetch, tables[i], &current[i], err);
    }
    catalog_prefetch_free(&prefetch);
    ok = ok && (!asks || history_search(load->history, load->at, err));
    for (size_t i = 0; i < count; i++) {
        if (ok && needs_defining(tables[i]))
            adopt_definition(load, tables[i], current[i]);
        table_release(current[i]);
    }
    free(current);
    return ok;
}

bool catalog_load_captured(const struct catalog_load *load, struct error *err)
{
    struct table_state **tables = NULL;
    size_t count = 0;
    MAP_EACH(entry, &load->source->registry.tables)
        *APPEND(tables, count) = entry->value;
    bool ok = catalog_load_tables(load, tables, count, err);
    free(tables);
    return ok;
}

/* Only the first load can meet a database that existed at `load->at` and has been altered since. In
 * a later load, an unknown database that DDL has touched is one whose CREATE the tail has yet to
 * read, so it is left for the tail. */
static bool load_databases(const struct catalog_load *load, struct error *err)
{
    struct table_registry *registry = &load->source->registry;
    enum trace tolerated = registry->databases.count ? TRACE_NONE : TRACE_RESHAPED;
    struct map current = {0};
    bool ok = catalog_databases(load->source, &current, err), searched = false;
    MAP_EACH(entry, &current) {
        if (!ok || map_get(&registry->databases, entry->key))
            continue;
        ok = searched || history_search(load->history, load->at, err);
        searched = true;
        enum trace trace = history_trace(load->history, entry->key, NULL, load->at);
        if (!ok || trace > tolerated)
            continue;
        struct database *database = registry_add_database(registry, entry->key);
        if (trace != TRACE_RESHAPED)
            collation_copy(&database->collation, entry->value);
        database_save(database, load->batch);
    }
    map_free(&current, collation_delete);
    return ok;
}

struct added_tables {
    struct table_state **items;
    size_t count;
};

static void add_uncaptured(const struct catalog_load *load, const struct map *listing,
                           struct added_tables *added)
{
    struct source *source = load->source;
    MAP_EACH(entry, listing) {
        const struct listed *listed = entry->value;
        const char *db = listed->table->db, *name = listed->table->name;
        if (registry_find_any(&source->registry, db, name) ||
            (listed->is_table && source_captures(source, db, name)))
            continue;
        struct table_state *table_state = registry_add(&source->registry, db, name, false);
        table_state->object_kind = listed->is_table ? OBJECT_TABLE : OBJECT_OTHER;
        table_state_save(table_state, load->batch);
        *APPEND(added->items, added->count) = table_state;
    }
}

/* Leaves a database unlisted if the table registry would have more than `most` uncaptured tables.
 * `databases` has each `struct database` by name. */
static bool load_uncaptured(const struct catalog_load *load, const struct map *databases,
                            size_t most, struct error *err)
{
    struct source *source = load->source;
    struct strings names = {0};
    MAP_EACH(entry, databases)
        strings_add(&names, entry->key, strlen(entry->key));
    struct map *listings = memory_zeroed(names.count, sizeof *listings);
    bool *fits = memory_zeroed(names.count, sizeof *fits);
    struct added_tables added = {0};
    bool ok = catalog_list_databases(source, &names, listings, err);
    for (size_t i = 0; i < names.count; i++) {
        if ((fits[i] = ok && source->registry.uncaptured.count + listings[i].count <= most))
            add_uncaptured(load, &listings[i], &added);
        catalog_list_free(&listings[i]);
    }
    ok = ok && catalog_load_tables(load, added.items, added.count, err);
    for (size_t i = 0; ok && i < databases->count; i++) {
        struct database *database = databases->entries[i].value;
        if ((database->is_listed = fits[i]))
            database_save(database, load->batch);
    }
    free(added.items);
    free(fits);
    free(listings);
    strings_free(&names);
    return ok;
}

static bool load_neighbours(const struct catalog_load *load, struct error *err)
{
    const struct table_registry *registry = &load->source->registry;
    struct map unlisted = {0};
    MAP_EACH(entry, &registry->tables) {
        struct database *database =
            map_get(&registry->databases, ((struct table_state *)entry->value)->db);
        if (database && !database->is_listed)
            map_put(&unlisted, database->name, database);
    }
    bool ok = load_uncaptured(load, &unlisted, SIZE_MAX, err);
    map_free(&unlisted, NULL);
    return ok;
}

/* A table can come from any other database too, but a server can have a million. */
static bool load_other_databases(const struct catalog_load *load, struct error *err)
{
    enum { MOST_UNCAPTURED = 1000, MOST_DATABASES = 100 };
    const struct table_registry *registry = &load->source->registry;
    if (registry->uncaptured.count > MOST_UNCAPTURED)
        return true;
    struct map unlisted = {0};
    for (size_t i = 0; i < registry->databases.count && i < MOST_DATABASES; i++) {
        struct database *database = registry->databases.entries[i].value;
        if (!database->is_listed && !is_system_database(database->name))
            map_put(&unlisted, database->name, database);
    }
    bool ok = load_uncaptured(load, &unlisted, MOST_UNCAPTURED, err);
    map_free(&unlisted, NULL);
    return ok;
}

bool catalog_load_surroundings(const struct catalog_load *load, struct error *err)
{
    return load_databases(load, err) && load_neighbours(load, err) &&
           load_other_databases(load, err);
}
