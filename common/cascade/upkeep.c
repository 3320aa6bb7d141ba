#include "common/cascade/upkeep.h"

#include "common/cascade/fields.h"
#include "common/cascade/kv_store.h"

void cascade_store_drop_needless(struct source *source, struct batch *batch)
{
    struct cascade_graph graph;
    /* While tables are deferred, the graph would leave their stored rows out. */
    if (source->deferral)
        return;
    cascade_graph_build(&graph, source);
    MAP_EACH(entry, &graph.nodes) {
        struct cascade_node *node = entry->value;
        if (node->table_state &&
            (!cascade_node_needs_rows(&graph, node) || !stored_fields_suffice(source, node)))
            table_state_store(node->table_state, NULL, batch);
    }
    cascade_graph_free(&graph);
}

bool cascade_store_collect_garbage(struct source *source, struct error *err)
{
    const struct map *maps[] = {&source->registry.tables, &source->registry.uncaptured};
    struct source_cascades *cascades = &source->cascades;
    uint64_t *ids = NULL;
    size_t count = 0;
    if (!cascades->store || cascades->open_version)
        return true;
    for (size_t which = 0; which < COUNT_OF(maps); which++) {
        MAP_EACH(entry, maps[which]) {
            const struct table_state *table_state = entry->value;
            if (table_state->stored)
                *APPEND(ids, count) = table_state->stored->id;
        }
    }
    bool ok = kv_store_keep_only(cascades->store, ids, count, &cascades->version, err);
    free(ids);
    return ok;
}
