#include "cdc/route/masking.h"

#include "common/model/selection.h"

struct masks {
    const struct transforms *transforms;
    bool fold_case;
};

bool masking_covers(const struct transforms *transforms, const struct table *table,
                    const char *column, bool fold_case)
{
    for (size_t i = 0; i < transforms->count; i++) {
        const struct transform *transform = &transforms->items[i];
        if (transform->action == ACTION_MASK && same_name(transform->column, column) &&
            patterns_match(&transform->tables, table->db, table->name, fold_case))
            return true;
    }
    return false;
}

static bool is_masked(const struct masks *masks, const struct table *table, const char *column)
{
    return masking_covers(masks->transforms, table, column, masks->fold_case);
}

static bool plan_one(struct shape *shape, const struct masks *masks,
                     const struct transform *transform, struct error *err)
{
    const struct table *from = shape->from;
    if (!transform->column && (uint64_t)transform->index >= shape->to->column_count)
        return error_set(err, ERROR_SETUP,
                         "its index is %d, and there are only %zu columns, counted from 0",
                         (int)transform->index, shape->to->column_count);
    const char *name =
        transform->column ? transform->column : shape->to->columns[transform->index].name;
    const struct column *source = table_find_column(from, name);
    if (!source)
        return error_set(err, ERROR_SETUP,
                         "there is no column %s. If it has been renamed, give its new name there",
                         name);
    bool is_secret = is_masked(masks, from, name);
    if (is_secret && !masks->transforms->key.length &&
        table_key_has(from, (size_t)(source - from->columns)))
        return error_set(err, ERROR_SETUP,
                         "%s is in the table's key, which the state has to keep encrypted. Add a "
                         "keyFile",
                         source->name);
    struct column *column = table_find_column(shape->to, name);
    if (!column || column->constant) /* a route has left it out */
        return true;
    struct rewrite *rewrite = APPEND(shape->rewrites, shape->rewrite_count);
    if (!rewrite_init(rewrite, transform, column, (size_t)(column - shape->to->columns), err))
        return false;
    rewrite->is_secret = is_secret;
    column_free(column);
    *column = column_copy_bound(&rewrite->out);
    return true;
}

bool masking_plan(struct shape *shape, const struct transforms *transforms, bool fold_case,
                  struct error *err)
{
    const struct table *from = shape->from;
    for (size_t i = 0; i < transforms->count; i++)
        if (patterns_match(&transforms->items[i].tables, from->db, from->name, fold_case) &&
            !plan_one(shape, &(struct masks){transforms, fold_case}, &transforms->items[i], err))
            return error_wrap(err, "transforms[%zu], for %s.%s", i, from->db, from->name);
    return true;
}

bool masking_check_key(const struct shape *shape, const struct transforms *transforms,
                       struct error *err)
{
    for (size_t i = 0; i < shape->rewrite_count; i++) {
        const struct rewrite *rewrite = &shape->rewrites[i];
        const struct transform *transform = rewrite->transform;
        if (transform->action == ACTION_MASK && transform->variant != MASK_HMAC &&
            table_key_has(shape->to, rewrite->number))
            return error_set(err, ERROR_SETUP,
                             "transforms[%td] would give every row of %s.%s the same %s, which is "
                             "in its key. Use hmac-sha256, or give it another key in routes",
                             transform - transforms->items, shape->from->db, shape->from->name,
                             transform->column);
    }
    return true;
}

/* Finds what the column that the schema change `of` had before has become in `change`. The batch
 * does not pair a renamed table with its new name, so any other table of the statement may be
 * it. */
static const struct column *successor_in(const struct change *change, const struct change *of,
                                         const struct column *column)
{
    const struct table *table = change->table, *old = of->origin->old_table;
    if (change != of)
        return change->op == OP_SCHEMA ? table_find_column(table, column->name) : NULL;
    for (size_t i = 0; i < table->column_count; i++)
        if (table_find_ancestor(old, table, &table->columns[i]) == column)
            return &table->columns[i];
    return NULL;
}

static bool check_successors(const struct masks *masks, const struct batch *batch,
                             const struct change *of, const struct column *column,
                             struct error *err)
{
    const struct table *old = of->origin->old_table;
    bool has_left = of->origin->renames && !of->table->column_count;
    for (const struct change *change = batch->changes; change < batch->changes + batch->count;
         change++) {
        const struct column *successor = successor_in(change, of, column);
        has_left &= !successor;
        if (successor && !is_masked(masks, change->table, successor->name))
            return error_set(err, ERROR_SETUP,
                             "the masked column %s.%s.%s has become %s.%s.%s, which has no mask. "
                             "Give it one in transforms",
                             old->db, old->name, column->name, change->table->db,
                             change->table->name, successor->name);
    }
    return !has_left ||
           error_set(
               err, ERROR_SETUP,
               "%s.%s has been renamed out of the job, and could come back under a name which "
               "has no mask. Change its transform, or leave it out with --exclude",
               old->db, old->name);
}

bool masking_check_ddl(const struct transforms *transforms, const struct batch *batch,
                       bool fold_case, struct error *err)
{
    struct masks masks = {transforms, fold_case};
    for (const struct change *change = batch->changes; change < batch->changes + batch->count;
         change++) {
        const struct table *old = change->op == OP_SCHEMA ? change->origin->old_table : NULL;
        for (size_t i = 0; old && i < old->column_count; i++)
            if (is_masked(&masks, old, old->columns[i].name) &&
                !check_successors(&masks, batch, change, &old->columns[i], err))
                return false;
    }
    return true;
}
