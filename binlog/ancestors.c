#include "binlog/ancestors.h"

#include "common/cascade/graph.h"

/* Whether a parent that the registry lacks may have existed at the load's position. A foreign key
 * can be made before its parent, and a table that the user may not see is in no listing. */
static bool may_exist(const struct catalog_load *load, const struct cascade_node *node,
                      const char *id, bool *answer, struct error *err)
{
    struct source *source = load->source;
    const struct database *database = map_get(&source->registry.databases, node->db);
    if (!source_revive(source, err))
        return false;
    bool is_there = connection_run(source->control, err, "SELECT 1 FROM %s LIMIT 0", id);
    *answer = !is_there && connection_was_denied(source->control);
    if (!is_there && !*answer && !connection_found_nothing(source->control))
        return false;
    /* The registry has every table that is captured, or is in a listed database. */
    if (*answer || (database && database->is_listed) ||
        source_captures(source, node->db, node->name))
        return true;
    *answer = is_there;
    return is_there || history_touched(load->history, node->db, node->name, load->at, answer, err);
}

static bool load_node(const struct catalog_load *load, const struct cascade_node *node,
                      const char *id, struct error *err)
{
    struct table_registry *registry = &load->source->registry;
    struct table_state *table_state = node->table_state;
    bool exists = false;
    if (!registry_find_any(registry, node->db, node->name) &&
        !may_exist(load, node, id, &exists, err))
        return false;
    if (exists && !source_captures(load->source, node->db, node->name)) {
        table_state = registry_add(registry, node->db, node->name, false);
        table_state_save(table_state, load->batch);
    }
    return !table_state || table_state->is_deferred ||
           catalog_load_tables(load, &table_state, 1, err);
}

bool ancestors_load(const struct catalog_load *load, struct error *err)
{
    struct map tried = {0};
    bool ok = true;
    for (size_t tried_before = SIZE_MAX; ok && tried.count != tried_before;) {
        struct cascade_graph graph;
        tried_before = tried.count;
        cascade_graph_build(&graph, load->source);
        MAP_EACH(entry, &graph.nodes) {
            const struct cascade_node *node = entry->value;
            if (ok && *node->name && (!node->table || node->table->foreign_keys.are_guessed) &&
                !map_put(&tried, entry->key, &tried))
                ok = load_node(load, node, entry->key, err);
        }
        cascade_graph_free(&graph);
    }
    map_free(&tried, NULL);
    return ok;
}
