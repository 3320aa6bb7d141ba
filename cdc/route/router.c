#include "cdc/route/router.h"

#include "cdc/base/text.h"

/* The tables whose rows go to one place. */
struct confluence {
    struct map sources; /* ids, each to itself */
    bool is_meant;      /* a route sends every one of them there */
};

struct router {
    const struct job *job;
    bool fold_case;
    struct map shapes;      /* by the source's id: of its latest definition */
    struct map confluences; /* by the destination's id */
    struct batch *spare;    /* only for its array of changes */
};

bool router_check_syntax(const struct job *job, struct error *err)
{
    for (size_t i = 0; i < job->routes.count; i++) {
        const char *where = job->routes.items[i].where;
        struct condition *condition = where ? condition_new(where, NULL, err) : NULL;
        if (where && !condition)
            return error_wrap(err, "routes[%zu].where", i);
        condition_free(condition);
    }
    return true;
}

struct router *router_new(const struct job *job, bool fold_case)
{
    struct router *router = memory_zeroed(1, sizeof *router);
    *router = (struct router){.job = job, .fold_case = fold_case, .spare = batch_new()};
    return router;
}

static void confluence_free(void *confluence)
{
    map_free(&((struct confluence *)confluence)->sources, NULL);
    free(confluence);
}

void router_free(struct router *router)
{
    if (!router)
        return;
    map_free(&router->shapes, shape_free);
    map_free(&router->confluences, confluence_free);
    batch_free(router->spare);
    free(router);
}

static const struct route *route_of(const struct router *router, const struct table *table)
{
    return routes_find(&router->job->routes, table->db, table->name, router->fold_case);
}

static bool join(struct router *router, const struct shape *shape, const struct route *route,
                 struct error *err)
{
    struct confluence *confluence = map_get(&router->confluences, shape->to->id);
    if (!confluence)
        map_put(&router->confluences, shape->to->id,
                confluence = memory_zeroed(1, sizeof *confluence));
    struct map *sources = &confluence->sources;
    confluence->is_meant |= route && route->to_table;
    if (!map_get(sources, shape->from->id) && sources->count && !confluence->is_meant)
        return error_set(err, ERROR_SETUP,
                         "%s and %s would both go to %s. Give one another name, or merge them, "
                         "with `to` in routes",
                         sources->entries[0].key, shape->from->id, shape->to->id);
    map_put(sources, shape->from->id, confluence);
    shape->to->is_shared = sources->count > 1;
    if (sources->count == 2)
        ((struct shape *)map_get(&router->shapes, sources->entries[0].key))->to->is_shared = true;
    return true;
}

const struct shape *router_shape(struct router *router, struct table *table, struct error *err)
{
    struct shape *shape = map_get(&router->shapes, table->id);
    if (shape && shape->from == table)
        return shape;
    const struct route *route = route_of(router, table);
    if (!(shape = shape_new(router->job, route, table, err)))
        return NULL;
    shape_free(map_put(&router->shapes, table->id, shape));
    if (join(router, shape, route, err))
        return shape;
    shape_free(map_remove(&router->shapes, table->id));
    return NULL;
}

static bool is_told_from(const struct table *table, const struct table *other)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *own = &table->columns[i],
                            *theirs = table_find_column(other, own->name);
        if (own->constant && theirs && theirs->constant &&
            !text_equal(own->constant, theirs->constant))
            return true;
    }
    return false;
}

bool router_is_mingled(const struct router *router, const struct shape *shape)
{
    const struct confluence *confluence = map_get(&router->confluences, shape->to->id);
    MAP_EACH(source, &confluence->sources) {
        const struct shape *other = map_get(&router->shapes, source->key);
        if (other != shape && !is_told_from(shape->to, other->to))
            return true;
    }
    return false;
}

/* Another table may take the place of one that is gone, unless they were merged. */
static void forget(struct router *router, const struct shape *shape)
{
    struct confluence *confluence = map_get(&router->confluences, shape->to->id);
    if (!confluence->is_meant)
        map_remove(&confluence->sources, shape->from->id);
}

static bool route_truncate(struct router *router, const struct shape *shape, struct change change,
                           struct error *err)
{
    if (router_is_mingled(router, shape))
        return error_set(
            err, ERROR_FATAL,
            "%s.%s is to be emptied, but nothing tells its rows in %s.%s from those of "
            "the other tables there. Remove them yourself and set sink.onTruncate to "
            "skip; or start again with addColumns such as {\"shard\": \"{db}.{table}\"}",
            shape->from->db, shape->from->name, shape->to->db, shape->to->name);
    change.before = shape->to->column_count ? shape->constants : NULL;
    batch_add(router->spare, change);
    return true;
}

/* A definition without columns stands for none, so it gets no added ones. */
static struct table *hold_definition(const struct shape *shape, struct batch *batch)
{
    struct table *table = shape->from->column_count ? table_retain(shape->to)
                                                    : table_new(shape->to->db, shape->to->name);
    batch_hold(batch, table);
    table_release(table);
    return table;
}

static bool route_schema(struct router *router, const struct shape *shape, struct change change,
                         struct batch *batch, struct error *err)
{
    struct origin origin = *change.origin;
    struct shape *old =
        shape_new(router->job, route_of(router, origin.old_table), origin.old_table, err);
    /* The route may have been changed to suit the new definition. */
    if (!old) {
        struct table *name = table_new(origin.old_table->db, origin.old_table->name);
        old = shape_new(router->job, route_of(router, name), name, err);
        table_release(name);
    }
    if (!old)
        return false;
    origin.old_table = hold_definition(old, batch);
    shape_free(old);
    shape->to->is_mingled = router_is_mingled(router, shape);
    change.table = hold_definition(shape, batch);
    change.origin = batch_begin_run(batch, change.table, &origin);
    batch_add(router->spare, change);
    if (!shape->from->column_count)
        forget(router, shape);
    return true;
}

static bool passes(const struct shape *shape, const struct value *row, bool *answer,
                   struct error *err)
{
    *answer = row != NULL;
    return !row || !shape->where || condition_test(shape->where, row, answer, err) ||
           error_wrap(err, "%s.%s", shape->from->db, shape->from->name);
}

static bool route_row(struct router *router, const struct shape *shape, struct change change,
                      struct batch *batch, struct error *err)
{
    const struct value *whole =
        change.op == OP_UPDATE ? change_completed(&change, batch) : change.after;
    bool was_in, is_in;
    if (!passes(shape, change.before, &was_in, err) || !passes(shape, whole, &is_in, err))
        return false;
    change.table = shape->to;
    change.before = was_in ? shape_row(shape, change.before, &batch->arena) : NULL;
    change.after = is_in ? shape_row(shape, change.after, &batch->arena) : NULL;
    if (change.op != OP_UPDATE || (was_in && is_in && !change_moves_key(&change))) {
        if (was_in || is_in)
            batch_add(router->spare, change);
        return true;
    }
    if (was_in)
        batch_add(router->spare, (struct change){change.table, change.origin, change.before, NULL,
                                                 change.row, OP_DELETE});
    if (is_in)
        batch_add(router->spare,
                  (struct change){change.table, change.origin, NULL,
                                  shape_row(shape, whole, &batch->arena), change.row, OP_INSERT});
    return true;
}

static bool route_change(struct router *router, const struct shape *shape, struct change change,
                         struct batch *batch, struct error *err)
{
    if (change.op == OP_SCHEMA)
        return route_schema(router, shape, change, batch, err);
    if (change.op != OP_TRUNCATE)
        return route_row(router, shape, change, batch, err);
    change.table = shape->to;
    return route_truncate(router, shape, change, err);
}

bool router_apply(struct router *router, struct batch *batch, uint64_t *filtered, struct error *err)
{
    struct batch *spare = router->spare;
    const struct shape *shape = NULL;
    uint64_t dropped = 0;
    spare->count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct change *change = &batch->changes[i];
        if (!shape || shape->from != change->table) {
            if (!(shape = router_shape(router, change->table, err)))
                return false;
            batch_hold(batch, shape->to);
        }
        size_t count = spare->count;
        if (!route_change(router, shape, *change, batch, err))
            return false;
        dropped += spare->count == count;
    }
    batch_swap_changes(batch, spare);
    *filtered += dropped;
    return true;
}
