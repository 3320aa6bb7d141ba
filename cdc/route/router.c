#include "cdc/route/router.h"

#include <assert.h>

#include "cdc/route/masking.h"
#include "cdc/route/rows.h"
#include "cdc/route/secrets.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"

/* The source tables whose rows go to one destination. */
struct merge {
    struct map sources;     /* ids, each to itself */
    struct map definitions; /* by the ids of those that exist: the latest, as routed */
    bool is_intended;       /* a route asks for the merge */
    bool has_warned;        /* of keys that may collide */
};

struct router {
    const struct job *job;
    bool fold_case, is_plain;
    struct map shapes;  /* by the source's id: of its latest definition */
    struct map merges;  /* by the destination's id */
    struct map current; /* by the source's id: the definitions given to router_learn_inputs */
};

bool router_check_syntax(const struct job *job, struct error *err)
{
    for (size_t i = 0; i < job->routes.count; i++) {
        const char *where = job->routes.items[i].where;
        struct condition *condition = where ? condition_new(where, WHERE_SQL, NULL, err) : NULL;
        if (where && !condition)
            return error_wrap(err, "routes[%zu].where", i);
        condition_free(condition);
    }
    return true;
}

struct router *router_new(const struct job *job, bool fold_case)
{
    struct router *router = memory_zeroed(1, sizeof *router);
    *router =
        (struct router){.job = job, .fold_case = fold_case, .is_plain = job_keeps_shapes(job)};
    return router;
}

static void merge_free(void *merge)
{
    map_free(&((struct merge *)merge)->sources, NULL);
    map_free(&((struct merge *)merge)->definitions, table_release);
    free(merge);
}

void router_free(struct router *router)
{
    if (!router)
        return;
    map_free(&router->shapes, shape_free);
    map_free(&router->merges, merge_free);
    map_free(&router->current, table_release);
    free(router);
}

static const struct route *route_of(const struct router *router, const struct table *table)
{
    return routes_find(&router->job->routes, table->db, table->name, router->fold_case);
}

static struct shape *make_shape(const struct router *router, struct table *table, struct error *err)
{
    return shape_new(router->job, route_of(router, table), table, router->fold_case, err);
}

struct table *router_preview(const struct router *router, struct table *table, struct error *err)
{
    struct shape *shape = make_shape(router, table, err);
    if (!shape) {
        struct table *name = table_new(table->db, table->name);
        shape = make_shape(router, name, err);
        table_release(name);
    }
    struct table *routed = shape ? table_retain(shape->to) : NULL;
    const struct merge *merge = routed ? map_get(&router->merges, routed->id) : NULL;
    if (merge)
        routed->is_shared = merge->sources.count > (map_get(&merge->sources, table->id) != NULL);
    shape_free(shape);
    return routed;
}

void router_learn_inputs(struct router *router, struct table *current)
{
    table_release(map_put(&router->current, current->id, table_retain(current)));
}

static bool check_secrets(const struct router *router, const struct shape *shape, struct error *err)
{
    return secrets_check(router->job, shape, map_get(&router->current, shape->from->id),
                         router->fold_case, err);
}

bool router_check_secrets(const struct router *router, struct table *table, struct error *err)
{
    struct shape *shape = make_shape(router, table, &(struct error){0});
    bool ok = !shape || check_secrets(router, shape, err);
    shape_free(shape);
    return ok;
}

void router_learn_definition(struct router *router, const struct table *from, struct table *to)
{
    struct merge *merge = map_get(&router->merges, to->id);
    if (merge)
        table_release(map_put(&merge->definitions, from->id, table_retain(to)));
}

static bool join_merge(struct router *router, const struct shape *shape, const struct route *route,
                       struct error *err)
{
    struct merge *merge = map_get(&router->merges, shape->to->id);
    if (!merge)
        map_put(&router->merges, shape->to->id, merge = memory_zeroed(1, sizeof *merge));
    struct map *sources = &merge->sources;
    merge->is_intended |= route && route->merges;
    if (!map_get(sources, shape->from->id) && sources->count && !merge->is_intended)
        return error_set(
            err, ERROR_SETUP,
            "%s and %s would both go to %s. Give one another name, or merge them, with "
            "`to` and `merge` in routes. 'tailrace convert' prints the routes of "
            "another program's file",
            sources->entries[0].key, shape->from->id, shape->to->id);
    map_put(sources, shape->from->id, merge);
    if (shape->from->column_count || !map_get(&merge->definitions, shape->from->id))
        router_learn_definition(router, shape->from, shape->to);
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
    if (!(shape = make_shape(router, table, err)) || !check_secrets(router, shape, err)) {
        shape_free(shape);
        return NULL;
    }
    shape_free(map_put(&router->shapes, table->id, shape));
    if (router->is_plain || join_merge(router, shape, route_of(router, table), err))
        return shape;
    shape_free(map_remove(&router->shapes, table->id));
    return NULL;
}

bool router_tells_apart(const struct table *table, const struct table *other)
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

bool router_is_merged(const struct router *router, const struct shape *shape)
{
    const struct merge *merge = map_get(&router->merges, shape->to->id);
    if (!merge)
        return false;
    bool has_columns = router->job->sink.format->truncate_scope != SCOPE_NAME;
    MAP_EACH(source, &merge->sources) {
        const struct shape *other = map_get(&router->shapes, source->key);
        if (other != shape && (!has_columns || !router_tells_apart(shape->to, other->to)))
            return true;
    }
    return false;
}

static bool keys_may_collide(const struct table *table, const struct table *other)
{
    for (size_t i = 0; i < table->key_count; i++) {
        const struct column *own = &table->columns[table->key[i]],
                            *theirs = table_find_column(other, own->name);
        if (own->constant && theirs && theirs->constant &&
            !text_equal(own->constant, theirs->constant))
            return false;
    }
    return table->key_count && other->key_count;
}

char *router_warn_of_collision(struct router *router, const struct table *from,
                               const struct table *to)
{
    struct merge *merge = map_get(&router->merges, to->id);
    if (!merge || merge->has_warned || job_only_appends(router->job))
        return NULL;
    MAP_EACH(other, &merge->definitions) {
        if (text_equal(other->key, from->id) || !keys_may_collide(to, other->value))
            continue;
        merge->has_warned = true;
        return string_printf(
            "%s and %s are merged into %s, and nothing in its key tells the merged tables apart, "
            "so rows with equal keys replace each other. Unless their keys always differ, add a "
            "column such as {\"shard\": \"{db}.{table}\"} with the route's addColumns, and name "
            "it in any `key`",
            from->id, other->key, to->id);
    }
    return NULL;
}

/* Another table may take the place of one that is gone, unless they were merged. */
static void leave_merge(struct router *router, const struct shape *shape)
{
    struct merge *merge = map_get(&router->merges, shape->to->id);
    table_release(map_remove(&merge->definitions, shape->from->id));
    if (!merge->is_intended)
        map_remove(&merge->sources, shape->from->id);
}

static void list_peers(const struct router *router, const struct shape *shape, struct batch *batch,
                       struct origin *origin)
{
    const struct merge *merge = map_get(&router->merges, shape->to->id);
    origin->peers =
        arena_alloc(&batch->arena, (merge->definitions.count + 1) * sizeof(struct table *));
    MAP_EACH(entry, &merge->definitions) {
        if (text_equal(entry->key, shape->from->id))
            continue;
        batch_hold(batch, entry->value);
        origin->peers[origin->peer_count++] = entry->value;
    }
}

bool router_refuse_emptying(const struct table *from, const struct table *to, enum error_kind kind,
                            struct error *err)
{
    return error_set(err, kind,
                     "%s.%s is to be emptied, but nothing tells its rows in %s.%s from those of "
                     "the other tables there. Remove them yourself and set sink.onTruncate to "
                     "skip; or start again with addColumns such as {\"shard\": \"{db}.{table}\"}, "
                     "in a format whose truncates have those",
                     from->db, from->name, to->db, to->name);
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

/* A later change of the batch can replace the shape, so the batch gets its own row. */
static const struct value *copy_constants(const struct shape *shape, struct batch *batch)
{
    size_t bytes = shape->to->column_count * sizeof *shape->constants;
    return bytes && shape->constants ? arena_copy(&batch->arena, shape->constants, bytes) : NULL;
}

/* Adds a `t` for the rows to which an earlier route gave other added columns. */
static bool route_former(struct router *router, struct routing *routing, struct change change,
                         struct error *err)
{
    const struct route *route = route_of(router, change.table);
    struct route former = {0};
    if (route)
        former = (struct route){
            .to_db = route->to_db, .to_table = route->to_table, .topic = route->topic};
    cJSON *columns = cJSON_Parse(change.origin->former_columns), *column;
    cJSON_ArrayForEach(column, columns)
        map_put(&former.add_columns, column->string, column->valuestring);
    struct shape *shape = shape_new(router->job, &former, change.table, router->fold_case, err);
    map_free(&former.add_columns, NULL);
    cJSON_Delete(columns);
    if (!shape)
        return false;
    struct batch *batch = routing->routed->batch;
    struct origin origin = *change.origin;
    origin.old_table = NULL;
    change.table = shape->to;
    change.origin = batch_begin_run(batch, shape->to, &origin);
    change.before = copy_constants(shape, batch);
    routing_add(routing, change, NULL);
    shape_free(shape);
    return true;
}

static bool route_truncate(struct router *router, struct routing *routing,
                           const struct shape *shape, struct change change, struct error *err)
{
    struct batch *batch = routing->routed->batch;
    struct origin origin = *change.origin;
    if (origin.former_columns)
        return route_former(router, routing, change, err);
    if (!origin.is_joint && router_is_merged(router, shape))
        return router_refuse_emptying(shape->from, shape->to, ERROR_FATAL, err);
    if (origin.old_table && !router->is_plain) {
        struct shape *old = make_shape(router, origin.old_table, &(struct error){0});
        origin.old_table = old ? hold_definition(old, batch) : NULL;
        shape_free(old);
        change.origin = batch_begin_run(batch, shape->to, &origin);
    }
    change.table = shape->to;
    change.before = copy_constants(shape, batch);
    routing_add(routing, change, NULL);
    return true;
}

/* Shapes the definition before a column's rename, for a job whose settings already use the new
 * names. */
static struct shape *shape_by_new_names(const struct router *router, const struct change *change)
{
    const struct table *old = change->origin->old_table, *new = change->table;
    struct table *renamed = table_copy(old, old->db, old->name);
    for (size_t i = 0; i < new->column_count; i++) {
        const struct column *was = table_find_ancestor(old, new, &new->columns[i]);
        if (!was)
            continue;
        string_replace(&renamed->columns[was - old->columns].lineage, column_lineage(was));
        string_replace(&renamed->columns[was - old->columns].name, new->columns[i].name);
    }
    struct shape *shape = make_shape(router, renamed, &(struct error){0});
    for (size_t i = 0; shape && i < shape->to->column_count; i++)
        if (!shape->to->columns[i].constant)
            string_replace(&shape->to->columns[i].name, old->columns[shape->sources[i]].name);
    table_release(renamed);
    return shape;
}

static bool route_schema(struct router *router, struct routing *routing, const struct shape *shape,
                         struct change change, struct error *err)
{
    struct batch *batch = routing->routed->batch;
    struct origin origin = *change.origin;
    struct shape *old = make_shape(router, origin.old_table, err);
    /* The job may have been changed to suit the new definition. */
    if (!old && !(old = shape_by_new_names(router, &change))) {
        struct table *name = table_new(origin.old_table->db, origin.old_table->name);
        old = make_shape(router, name, err);
        table_release(name);
    }
    if (!old)
        return false;
    old->to->is_shared = shape->to->is_shared;
    origin.old_table = hold_definition(old, batch);
    shape_free(old);
    shape->to->is_merged = router_is_merged(router, shape);
    list_peers(router, shape, batch, &origin);
    change.table = hold_definition(shape, batch);
    change.origin = batch_begin_run(batch, change.table, &origin);
    if (job_routes_schema_changes(router->job))
        routing_add(routing, change, NULL);
    if (!shape->from->column_count)
        leave_merge(router, shape);
    return true;
}

/* Gives the partitioning column its routed name. False if the sink lacks its values as they are in
 * the source, or could not tell the table's rows from another's. */
static bool route_partition_rows(const struct router *router, struct routing *routing,
                                 const struct shape *shape, const struct change *change)
{
    struct partition_rows *rows = change->origin->partition_rows;
    if (!rows->column || router_is_merged(router, shape))
        return !router_is_merged(router, shape);
    struct shape *whole = make_shape(router, change->origin->old_table, &(struct error){0});
    const struct column *routed = whole ? shape_unchanged_column(whole, rows->column) : NULL;
    if (routed)
        rows->column = arena_string(&routing->routed->batch->arena, routed->name);
    shape_free(whole);
    return routed != NULL;
}

/* Whether sink.onTruncate holds this `t` back. It never does for a copy that restarts, whose rows
 * would then repeat, and "fail" does not apply to a copy that the user has asked for. */
static bool is_under_policy(const struct change *change, enum on_truncate policy)
{
    enum emptying emptying = change->origin->emptying;
    return policy != TRUNCATE_EMIT && (emptying == EMPTIED_AT_SOURCE ||
                                       (emptying == EMPTIED_TO_RECOPY && policy == TRUNCATE_SKIP));
}

static bool route_change(struct router *router, struct routing *routing, const struct shape *shape,
                         enum on_truncate policy, struct error *err)
{
    const struct change *change = &routing->routed->batch->changes[routing->source];
    if (change_is_row(change))
        return route_row(routing, shape, change, err);
    if (change->op == OP_SCHEMA && !router->is_plain)
        return route_schema(router, routing, shape, *change, err);
    if (change->op == OP_SCHEMA) {
        if (job_routes_schema_changes(router->job))
            routing_add(routing, *change, NULL);
        return true;
    }
    if (job_has_outbox(router->job, shape->to)) /* its events outlast its rows */
        return true;
    enum emptying emptying = change->origin->emptying;
    if (emptying == EMPTIED_IN_PART && policy == TRUNCATE_FAIL)
        return error_set(
            err, ERROR_FATAL,
            "%s.%s has lost rows in bulk, and sink.onTruncate is fail. All before that "
            "is delivered; set it to emit or skip to go on",
            change->table->db, change->table->name);
    if (change->origin->partition_rows)
        return !route_partition_rows(router, routing, shape, change) ||
               route_truncate(router, routing, shape, *change, err);
    if (emptying == EMPTIED_IN_PART || emptying == EMPTIED_TO_OVERLAY)
        return true;
    if (!is_under_policy(change, policy))
        return route_truncate(router, routing, shape, *change, err);
    if (policy == TRUNCATE_FAIL)
        return error_set(err, ERROR_FATAL,
                         "%s.%s has been emptied, and sink.onTruncate is fail. All before that is "
                         "delivered; set it to emit or skip to go on",
                         change->table->db, change->table->name);
    if (change->origin->emptying == EMPTIED_AT_SOURCE)
        log_warning(
            "%s.%s has been emptied, which the sink is not told, since sink.onTruncate is skip",
            change->table->db, change->table->name);
    return true;
}

/* A table that is created or altered while the job runs has not been judged at its start. */
static const struct shape *shape_and_warn(struct router *router, struct table *table,
                                          struct error *err)
{
    const struct shape *shape = map_get(&router->shapes, table->id);
    if (shape && shape->from == table)
        return shape;
    shape = router_shape(router, table, err);
    char *warning = shape ? router_warn_of_collision(router, table, shape->to) : NULL;
    if (warning)
        log_warning("%s", warning);
    free(warning);
    return shape;
}

static bool route_all(struct router *router, struct routing *routing, enum on_truncate policy,
                      struct error *err)
{
    struct batch *batch = routing->routed->batch;
    const struct transforms *transforms = &router->job->transforms;
    if (transforms->has_masks && !change_is_row(batch->changes) && !batch->is_released &&
        !masking_check_ddl(transforms, batch, router->fold_case, err))
        return false;
    for (const struct shape *shape = NULL; routing->source < batch->count; routing->source++) {
        struct table *table = batch->changes[routing->source].table;
        if (routed_batch_holds(routing->routed, routing->source))
            continue;
        if (!shape || shape->from != table) {
            if (!(shape = shape_and_warn(router, table, err)))
                return false;
            batch_hold(batch, shape->to);
        }
        if (!route_change(router, routing, shape, policy, err))
            return false;
    }
    return true;
}

/* Rows that need no routing can still have a column that is computed from a secret one. */
static bool accepts_definitions(struct router *router, const struct batch *batch)
{
    for (size_t i = 0; router->job->transforms.has_secrets && i < batch->count; i++)
        if ((!i || batch->changes[i].table != batch->changes[i - 1].table) &&
            !router_shape(router, batch->changes[i].table, &(struct error){0}))
            return false;
    return true;
}

/* The shape of a merged table stays, since its rows may still be among the others'. */
static void forget(struct router *router, const char *id)
{
    const struct shape *shape = map_get(&router->shapes, id);
    const struct merge *merge = shape ? map_get(&router->merges, shape->to->id) : NULL;
    if (!shape || (merge && merge->is_intended))
        return;
    if (merge)
        leave_merge(router, shape);
    if (merge && !merge->sources.count)
        merge_free(map_remove(&router->merges, shape->to->id));
    shape_free(map_remove(&router->shapes, id));
}

/* Not every job is sent a DROP as DDL, so this goes by its `t` and the removal of the table's
 * record. A batch that is held has changes yet to be routed. */
static void forget_dropped(struct router *router, const struct routed_batch *routed)
{
    const struct batch *batch = routed->batch;
    if (routed->is_held || !batch->changes->origin->drops)
        return;
    for (const struct record *record = batch->records; record; record = record->next) {
        const char *id = record->value ? NULL : text_after(record->key, RECORD_TABLE);
        if (id)
            forget(router, id);
    }
}

bool router_apply(struct router *router, struct routed_batch *routed, enum on_truncate policy,
                  struct error *err)
{
    struct batch *batch = routed->batch;
    uint64_t most_bytes = (uint64_t)router->job->speed.byte_capacity;
    bool needs_inspection = batch->is_irregular || batch_bytes(batch) > most_bytes;
    if (!batch->count || (router->is_plain && !needs_inspection && !routed->is_held &&
                          change_is_row(batch->changes) && accepts_definitions(router, batch)))
        return true;
    routed->changes = arena_alloc(&batch->arena, 2 * batch->count * sizeof *routed->changes);
    routed->tags = arena_alloc(&batch->arena, 2 * batch->count * sizeof *routed->tags);
    routed->count = 0;
    struct routing routing = {routed, 0, needs_inspection ? most_bytes : 0};
    bool ok = route_all(router, &routing, policy, err);
    assert(routed->count <= 2 * batch->count);
    if (ok)
        forget_dropped(router, routed);
    else
        routed_batch_cut(routed, routing.source);
    return ok;
}
