#include "binlog/ancestors.h"

#include "common/base/text.h"
#include "common/cascade/graph.h"
#include "common/mysql/innodb_keys.h"

enum access { ACCESS_READABLE, ACCESS_DENIED, ACCESS_ABSENT };

static bool probe(struct source *source, const char *id, enum access *access, struct error *err)
{
    if (!source_revive(source, err))
        return false;
    bool is_readable = connection_run(source->control, err, "SELECT 1 FROM %s LIMIT 0", id);
    *access = is_readable                              ? ACCESS_READABLE
              : connection_was_denied(source->control) ? ACCESS_DENIED
                                                       : ACCESS_ABSENT;
    return *access != ACCESS_ABSENT || connection_found_nothing(source->control);
}

/* Whether a parent that the registry lacks may have existed at the load's position. A foreign key
 * can be made before its parent, and a table that the user may not see is in no listing. */
static bool may_exist(const struct catalog_load *load, const struct cascade_node *node,
                      enum access access, bool *answer, struct error *err)
{
    const struct database *database = map_get(&load->source->registry.databases, node->db);
    *answer = access == ACCESS_DENIED;
    if (*answer || (database && database->is_listed) ||
        source_captures(load->source, node->db, node->name))
        return true;
    *answer = access == ACCESS_READABLE;
    return *answer || history_touched(load->history, node->db, node->name, load->at, answer, err);
}

static bool presume_keys(struct source *source, struct table_state *table_state, struct error *err)
{
    struct foreign_keys keys = {0};
    bool is_known,
        ok = innodb_keys_read(source, table_state->db, table_state->name, &keys, &is_known, err);
    if (ok && is_known)
        table_state_presume_keys(table_state, &keys);
    foreign_keys_free(&keys);
    return ok;
}

static bool load_undefined(const struct catalog_load *load, const struct cascade_node *node,
                           const char *id, struct error *err)
{
    struct source *source = load->source;
    struct table_state *table_state = node->table_state;
    enum access access;
    bool exists = false;
    if (!probe(source, id, &access, err) ||
        (!registry_find_any(&source->registry, node->db, node->name) &&
         !may_exist(load, node, access, &exists, err)))
        return false;
    if (exists && !source_captures(source, node->db, node->name)) {
        table_state = registry_add(&source->registry, node->db, node->name, false);
        table_state_save(table_state, load->batch);
    }
    if (!table_state)
        return true;
    table_state->is_unreadable = access == ACCESS_DENIED;
    return table_state->is_unreadable ? presume_keys(source, table_state, err)
                                      : catalog_load_tables(load, &table_state, 1, err);
}

/* A table that is made without an engine gets its session's default, which the binlog does not
 * name. Any engine but InnoDB has ignored its foreign keys. */
static bool settle_engine(const struct catalog_load *load, struct table_state *table_state,
                          struct error *err)
{
    struct source *source = load->source;
    struct buffer sql = {0}, engine = {0};
    buffer_add_text(&sql, "SELECT ENGINE FROM information_schema.TABLES WHERE TABLE_SCHEMA = ");
    add_quoted_text(&sql, table_state->db);
    buffer_add_text(&sql, " AND TABLE_NAME = ");
    add_quoted_text(&sql, table_state->name);
    bool ok = source_revive(source, err) &&
              connection_fetch(source->control, buffer_text(&sql), &engine, err);
    if (ok) {
        struct table *table =
            table_copy(table_state->definition, table_state->db, table_state->name);
        bool is_innodb = !engine.length || text_equal(buffer_text(&engine), "InnoDB");
        table->engine = is_innodb ? string_copy("innodb") : NULL;
        table->foreign_keys.are_guessed |= !is_innodb || !source->server.defaults_to_innodb;
        table_state_define(table_state, table, load->batch);
    }
    buffer_free(&sql);
    buffer_free(&engine);
    return ok;
}

static bool needs_loading(const struct cascade_node *node)
{
    const struct table *table = node->table;
    return *node->name && !(node->table_state && node->table_state->is_deferred) &&
           (!table || table->foreign_keys.are_guessed || (!table->engine && node->parent_count));
}

static bool load_node(const struct catalog_load *load, const struct cascade_node *node,
                      const char *id, struct error *err)
{
    struct table_state *table_state = node->table_state;
    if (!node->table)
        return load_undefined(load, node, id, err);
    return (node->table->engine || !node->parent_count || settle_engine(load, table_state, err)) &&
           catalog_load_tables(load, &table_state, 1, err);
}

/* A parent's database has to be in the binlog even if none of its tables is captured. */
static bool check_logged(struct source *source, const struct cascade_graph *graph,
                         struct error *err)
{
    struct map checked = {0};
    bool ok = true;
    MAP_EACH(entry, &graph->nodes) {
        const struct cascade_node *node = entry->value;
        for (size_t i = 0; ok && node->table_state && i < node->child_count; i++) {
            const struct cascade_node *child = node->children[i]->child;
            if (!text_equal(node->db, child->db) && !map_put(&checked, node->db, &checked))
                ok = source_revive(source, err) &&
                     (server_check_logged(&source->server, source->control, node->db, err) ||
                      error_wrap(err,
                                 "%s.%s cascades into %s.%s, which source.cascadesExcept "
                                 "does not name",
                                 node->db, node->name, child->db, child->name));
        }
    }
    map_free(&checked, NULL);
    return ok;
}

bool ancestors_load(const struct catalog_load *load, struct error *err)
{
    const struct source *source = load->source;
    struct map tried = {0};
    bool ok = true;
    for (size_t tried_before = SIZE_MAX; ok && tried.count != tried_before;) {
        struct cascade_graph graph;
        tried_before = tried.count;
        cascade_graph_build(&graph, source);
        MAP_EACH(entry, &graph.nodes)
            if (ok && needs_loading(entry->value) && !map_put(&tried, entry->key, &tried))
                ok = load_node(load, entry->value, entry->key, err);
        if (ok && tried.count == tried_before && source_stores_cascades(source))
            ok = check_logged(load->source, &graph, err);
        cascade_graph_free(&graph);
    }
    map_free(&tried, NULL);
    return ok;
}
