#include "common/cascade/graph.h"

#include "common/base/text.h"

static const struct foreign_key any_key = {"an unknown key", .parent_db = "*", .parent_name = "*",
                                           .on_delete = REFERENCE_CASCADES,
                                           .on_update = REFERENCE_CASCADES};

/* NULL if they are not known. */
static const struct foreign_keys *keys_of(const struct table_state *table_state)
{
    return !table_state              ? NULL
           : table_state->definition ? &table_state->definition->foreign_keys
                                     : table_state->presumed_keys;
}

static struct cascade_node *node_for(struct cascade_graph *graph, const char *db, const char *name)
{
    const struct source *source = graph->source;
    struct cascade_node *node = cascade_graph_find(graph, db, name);
    if (node)
        return node;
    struct table_state *table_state = registry_find_any(&source->registry, db, name);
    if (table_state && !table_state_is_table(table_state) && !table_state_awaits_swap(table_state))
        table_state = NULL;
    node = memory_zeroed(1, sizeof *node);
    *node = (struct cascade_node){
        .db = string_copy(db),
        .name = string_copy(name),
        .table_state = table_state,
        .table = table_retain(table_state ? table_state->definition : NULL),
        .is_followed = table_state && source_follows_cascades(source, table_state),
        .number = graph->nodes.count};
    if (keys_of(table_state))
        foreign_keys_copy(&node->keys, keys_of(table_state));
    char *id = table_id(db, name);
    map_put(&graph->nodes, id, node);
    free(id);
    return node;
}

struct cascade_node *cascade_graph_find(const struct cascade_graph *graph, const char *db,
                                        const char *name)
{
    return graph->nodes.count ? find_by_name(&graph->nodes, db, name) : NULL;
}

/* NULL if the table lacks one of the columns. Without names, it gives the table's key. */
static size_t *number_columns(const struct table *table, const struct strings *names, size_t count)
{
    if ((names->count ? names->count : table->key_count) != count)
        return NULL;
    size_t *numbers = memory_zeroed(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        const struct column *column = names->count ? table_find_column(table, names->items[i])
                                                   : &table->columns[table->key[i]];
        if (!column) {
            free(numbers);
            return NULL;
        }
        numbers[i] = (size_t)(column - table->columns);
    }
    return numbers;
}

/* InnoDB compares the stored bytes, which says the same as comparing values only for like types. */
static bool are_comparable(const struct column *a, const struct column *b)
{
    if (!a->type || !b->type || a->form != b->form || a->form == FORM_FLOAT ||
        a->form == FORM_DOUBLE)
        return false;
    if (a->type->storage >= STORAGE_UUID || b->type->storage >= STORAGE_UUID)
        return a->type == b->type;
    if (a->form == FORM_TEXT || a->form == FORM_BYTES)
        return text_equal(a->collation.charset, b->collation.charset) ||
               (charset_is_utf8(a->collation.charset) && charset_is_utf8(b->collation.charset));
    return a->type == b->type && a->scale == b->scale &&
           (a->form != FORM_DECIMAL || a->length == b->length);
}

/* Whether a value that is copied from the parent's column may be padded or trimmed on the way. */
static bool may_be_padded(const struct column *parent, const struct column *child)
{
    return parent->type->storage != child->type->storage ||
           (child->form == FORM_BYTES && child->type->storage == STORAGE_CHAR &&
            parent->length != child->length);
}

static bool is_computed_from(const struct column *column, const struct strings *names)
{
    for (size_t i = 0; column->is_generated && i < column->inputs.count; i++)
        for (size_t k = 0; k < names->count; k++)
            if (same_name(column->inputs.items[i], names->items[k]))
                return true;
    return column->is_row_end || column->has_unknown_inputs;
}

static void find_hidden_values(struct cascade_edge *edge)
{
    const struct table *child = edge->child->table, *parent = edge->parent->table;
    bool is_computed = false, is_padded = false;
    for (size_t i = 0; i < child->column_count; i++)
        is_computed |= is_computed_from(&child->columns[i], &edge->key->columns);
    for (size_t i = 0; i < edge->key->columns.count; i++)
        is_padded |= may_be_padded(&parent->columns[edge->parent_columns[i]],
                                   &child->columns[edge->columns[i]]);
    edge->hides_values[PARENT_DELETED] =
        is_computed && edge->actions[PARENT_DELETED] == REFERENCE_SETS_NULL;
    edge->hides_values[PARENT_UPDATED] =
        is_computed || (is_padded && edge->actions[PARENT_UPDATED] == REFERENCE_CASCADES);
}

static const char *resolve(struct cascade_edge *edge)
{
    const struct table *child = edge->child->table, *parent = edge->parent->table;
    size_t count = edge->key->columns.count;
    if (!parent || !child)
        return edge->key == &any_key ||
                       (edge->parent->table_state && edge->parent->table_state->is_unreadable)
                   ? "the user may not read a table on the way. Grant SELECT on it, as check says"
                   : "a table's definition at this point of the binlog is not known";
    if (edge->child->table_state->has_uncertain_keys)
        return "one ALTER has both renamed and rebuilt its parent, after which a server may not "
               "run the cascade. Drop the foreign key and add it again";
    edge->columns = number_columns(child, &edge->key->columns, count);
    edge->parent_columns = number_columns(parent, &edge->key->parent_columns, count);
    if (child->foreign_keys.are_guessed || !edge->columns || !edge->parent_columns)
        return "its foreign keys at this point of the binlog are not known";
    for (size_t i = 0; i < count; i++)
        if (!are_comparable(&parent->columns[edge->parent_columns[i]],
                            &child->columns[edge->columns[i]]))
            return "the types of its foreign key's columns cannot be compared exactly";
    find_hidden_values(edge);
    return NULL;
}

static void edge_free(struct cascade_edge *edge)
{
    free(edge->columns);
    free(edge->parent_columns);
    free(edge);
}

static struct cascade_edge *add_edge(struct cascade_node *parent, struct cascade_node *child,
                                     const struct foreign_key *key)
{
    struct cascade_edge *edge = memory_zeroed(1, sizeof *edge);
    *edge = (struct cascade_edge){key, parent, child, .actions = {key->on_delete, key->on_update}};
    *APPEND(parent->children, parent->child_count) = edge;
    *APPEND(child->parents, child->parent_count) = edge;
    if ((edge->doubt = resolve(edge))) {
        free(edge->columns);
        free(edge->parent_columns);
        edge->columns = edge->parent_columns = NULL;
    }
    return edge;
}

bool cascade_edge_leads_to(const struct cascade_edge *edge, enum parent_change change,
                           const struct cascade_edge *next)
{
    enum parent_change effect = cascade_edge_effect(edge, change);
    if (!edge->actions[change] || !next->actions[effect])
        return false;
    if (effect == PARENT_DELETED || next->doubt)
        return true;
    const struct strings *updated = &edge->key->columns;
    for (size_t i = 0; i < next->key->columns.count; i++)
        for (size_t k = 0; k < updated->count; k++)
            if (same_name(next->parent->table->columns[next->parent_columns[i]].name,
                          updated->items[k]))
                return true;
    return false;
}

static bool goes_on(const struct cascade_edge *edge, const struct cascade_node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        if (cascade_edge_leads_to(edge, PARENT_DELETED, node->children[i]) ||
            cascade_edge_leads_to(edge, PARENT_UPDATED, node->children[i]))
            return true;
    return false;
}

static bool has_edge(const struct cascade_node *child, const struct foreign_key *key)
{
    for (size_t i = 0; i < child->parent_count; i++)
        if (child->parents[i]->key == key)
            return true;
    return false;
}

/* With checks off, a server may accept a key to a table from which InnoDB runs no cascades. */
static bool can_cascade(const struct cascade_graph *graph, const struct foreign_key *key)
{
    const struct table_state *table_state =
        registry_find_any(&graph->source->registry, key->parent_db, key->parent_name);
    const struct table *parent = table_state ? table_state->definition : NULL;
    return foreign_key_acts(key) &&
           (!parent ||
            (!parent->is_partitioned && (!parent->engine || text_equal(parent->engine, "innodb"))));
}

/* Adds the edges into a node that matter so far, and says whether there were any. */
static bool add_parents(struct cascade_graph *graph, struct cascade_node *node)
{
    size_t before = node->parent_count;
    for (size_t i = 0; i < node->keys.count; i++) {
        const struct foreign_key *key = &node->keys.items[i];
        bool is_chained =
            goes_on(&(struct cascade_edge){key, .actions = {key->on_delete, key->on_update}}, node);
        node->is_in_between |= is_chained;
        if ((node->is_followed || is_chained) && !has_edge(node, key) && can_cascade(graph, key))
            add_edge(node_for(graph, key->parent_db, key->parent_name), node, key);
    }
    return node->parent_count > before;
}

static void note_unknown_above(void *context, struct cascade_node *node)
{
    (void)context;
    node->is_below_unknown = true;
}

static void add_unknown_ancestors(struct cascade_graph *graph, struct cascade_node *unknown)
{
    cascade_graph_walk(graph, unknown, WALK_DOWN, note_unknown_above, NULL);
    graph->any_table = node_for(graph, "", "");
    unknown->is_in_between = true;
    add_edge(graph->any_table, unknown, &any_key);
}

/* Says whether any further edge was found to follow a delete. */
static bool spread_deletes(const struct cascade_node *node)
{
    bool has_spread = false;
    for (size_t i = 0; i < node->parent_count; i++) {
        const struct cascade_edge *edge = node->parents[i];
        for (size_t k = 0; k < node->child_count; k++) {
            struct cascade_edge *next = node->children[k];
            bool follows =
                (edge->actions[PARENT_DELETED] == REFERENCE_SETS_NULL &&
                 cascade_edge_leads_to(edge, PARENT_DELETED, next)) ||
                (edge->follows_delete && cascade_edge_leads_to(edge, PARENT_UPDATED, next));
            has_spread |= follows && !next->follows_delete;
            next->follows_delete |= follows;
        }
    }
    return has_spread;
}

/* The place of the parent's first index that begins with the referenced columns. */
static size_t referenced_index(const struct cascade_edge *edge)
{
    const struct table *parent = edge->parent->table;
    for (size_t i = 0; !edge->doubt && i < parent->index_count; i++) {
        const struct index *index = &parent->indexes[i];
        size_t same = 0;
        while (
            same < edge->key->columns.count && same < index->part_count &&
            same_name(index->parts[same].column, parent->columns[edge->parent_columns[same]].name))
            same++;
        if (same == edge->key->columns.count)
            return i;
    }
    return SIZE_MAX;
}

/* InnoDB goes through the parent's indexes, and for each through its constraints by name. */
static int compare_edges(const void *a, const void *b)
{
    const struct cascade_edge *left = *(struct cascade_edge *const *)a,
                              *right = *(struct cascade_edge *const *)b;
    size_t left_index = referenced_index(left), right_index = referenced_index(right);
    if (left_index != right_index)
        return left_index < right_index ? -1 : 1;
    int order = strcmp(left->child->db, right->child->db);
    order = order ? order : strcmp(left->key->name, right->key->name);
    return order ? order : strcmp(left->child->name, right->child->name);
}

static void add_first_nodes(struct cascade_graph *graph, const struct map *tables)
{
    const struct source *source = graph->source;
    MAP_EACH(entry, tables) {
        const struct table_state *table_state = entry->value;
        bool is_scanned = source->deferral == DEFERRAL_AHEAD && table_state->is_deferred;
        if ((!is_scanned && table_state->stored) ||
            (keys_of(table_state) && foreign_keys_act(keys_of(table_state)) &&
             source_follows_cascades(source, table_state)))
            node_for(graph, table_state->db, table_state->name);
    }
}

void cascade_graph_build(struct cascade_graph *graph, const struct source *source)
{
    *graph = (struct cascade_graph){.source = source};
    add_first_nodes(graph, &source->registry.tables);
    add_first_nodes(graph, &source->registry.uncaptured);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < graph->nodes.count; i++) {
            has_grown |= add_parents(graph, graph->nodes.entries[i].value);
            has_grown |= spread_deletes(graph->nodes.entries[i].value);
        }
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct cascade_node *node = graph->nodes.entries[i].value;
        if (node->child_count > 1)
            qsort(node->children, node->child_count, sizeof(struct cascade_edge *), compare_edges);
        if (node->table_state && !keys_of(node->table_state) && node->child_count)
            add_unknown_ancestors(graph, node);
    }
}

static void node_free(void *value)
{
    struct cascade_node *node = value;
    for (size_t i = 0; i < node->child_count; i++)
        edge_free(node->children[i]);
    table_release(node->table);
    foreign_keys_free(&node->keys);
    free(node->children);
    free(node->parents);
    free(node->db);
    free(node->name);
    free(node);
}

void cascade_graph_free(struct cascade_graph *graph)
{
    map_free(&graph->nodes, node_free);
}

void cascade_graph_walk(struct cascade_graph *graph, struct cascade_node *start,
                        enum cascade_walk edges, void (*visit)(void *, struct cascade_node *),
                        void *context)
{
    struct cascade_node **reached = NULL;
    size_t count = 0;
    *APPEND(reached, count) = start;
    start->walk = ++graph->walks;
    for (size_t next = 0; next < count; next++) {
        struct cascade_node *node = reached[next];
        visit(context, node);
        for (size_t i = 0; i < node->child_count + node->parent_count; i++) {
            bool is_down = i < node->child_count;
            const struct cascade_edge *edge =
                is_down ? node->children[i] : node->parents[i - node->child_count];
            struct cascade_node *other = is_down ? edge->child : edge->parent;
            if (other->walk != graph->walks &&
                (edges == WALK_DOWN ? is_down : edge->parent->is_in_between))
                (*APPEND(reached, count) = other)->walk = graph->walks;
        }
    }
    free(reached);
}

bool cascade_edge_needs_index(const struct cascade_edge *edge)
{
    return !edge->doubt && (edge->actions[PARENT_DELETED] || edge->follows_delete ||
                            edge->child->table_state->has_cascaded_update);
}

bool cascade_node_needs_rows(const struct cascade_graph *graph, const struct cascade_node *node)
{
    for (size_t i = 0; source_stores_cascades(graph->source) && i < node->parent_count; i++)
        if (cascade_edge_needs_index(node->parents[i]))
            return true;
    return false;
}
