/* release.c: carries a thaw out, by turning held changes back into batches.
 *
 * Changes leave the hold store in their order of arrival. A hold that is thawed with --net is first
 * rewritten, once the source has caught up. A hold is removed when it is found empty just after a
 * checkpoint. */

#include "cdc/freeze/freezer.h"
#include "cdc/freeze/net.h"
#include "common/base/log.h"
#include "common/base/number.h"

/* A hold that cannot be read must not keep the other tables from flowing. */
static bool give_up(struct freezer *freezer, struct hold *hold, const struct error *err)
{
    if (err->kind != ERROR_SETUP)
        return false;
    pools_refreeze(&freezer->pools, hold, err->message);
    dispatcher_alert(freezer->dispatcher, alert_new("failure", err->message));
    return true;
}

static bool take_chunk(struct freezer *freezer, struct hold *hold, const struct chunk *chunk,
                       struct batch *batch, struct error *err)
{
    size_t before = batch->count;
    uint64_t most = batch->most_changes ? batch->most_changes - before : UINT64_MAX;
    if (!hold_store_read(&freezer->hold_store, chunk, hold->taken, most, batch, err))
        return give_up(freezer, hold, err);
    hold->taken += batch->count - before;
    hold->taken_definition = chunk->definition;
    return true;
}

static bool is_wanted(const struct hold *hold, const struct chunk *chunk)
{
    return hold && hold->thaw == THAW_DELIVER && hold->taken < chunk->first + chunk->count;
}

static bool take_held(struct freezer *freezer, struct batch *batch, struct error *err)
{
    batch->is_released = true;
    for (enum chunk_kind kind = CHUNK_CHANGED; !batch_is_full(batch);) {
        struct chunk chunk = {.id = freezer->released_id};
        if (!hold_store_step(&freezer->hold_store, &chunk, false, err))
            return false;
        if (!chunk.id)
            break;
        struct hold *hold = pools_hold_by_token(&freezer->pools, chunk.token);
        if (is_wanted(hold, &chunk)) {
            /* Like a batch from the source, this one must not have rows from both sides of an
             * ALTER. */
            bool is_altered = hold->taken_definition && hold->taken_definition != chunk.definition;
            if (batch->count && (chunk.kind != kind || kind == CHUNK_STATEMENT || is_altered))
                break;
            kind = chunk.kind;
            if (!take_chunk(freezer, hold, &chunk, batch, err))
                return false;
        }
        if (!is_wanted(hold, &chunk))
            freezer->released_id = chunk.id;
    }
    return true;
}

/* Rewrites the holds that are thawed with --net. No change may be on its way to them. */
static bool net_holds(struct freezer *freezer, struct cancel *cancel, struct error *err)
{
    MAP_EACH(entry, &freezer->pools.holds) {
        struct hold *hold = entry->value;
        if (hold->thaw == THAW_NET && !hold_check(hold, THAW_NET, err))
            give_up(freezer, hold, err);
    }
    MAP_EACH(entry, &freezer->pools.holds) {
        struct hold *hold = entry->value;
        if (hold->thaw != THAW_NET)
            continue;
        struct hold *netted = net_hold(freezer->job, &freezer->hold_store, hold, cancel, err);
        if (!netted && !give_up(freezer, hold, err))
            return false;
        if (!netted)
            continue;
        log_info("%s.%s: its %s held changes come to %s net", hold->table->db, hold->table->name,
                 group_digits(hold->count - hold->released).text, group_digits(netted->count).text);
        netted->thaw = THAW_DELIVER;
        netted->asked_ms = hold->asked_ms;
        pools_touch_hold(&freezer->pools, entry->value = netted);
        hold_free(hold);
    }
    return true;
}

/* Returns whether any table has stopped being frozen. */
static bool remove_emptied_holds(struct pools *pools, struct accounting *accounting)
{
    bool has_thawed = false;
    for (size_t i = pools->holds.count; i--;) {
        struct hold *hold = pools->holds.entries[i].value;
        if (hold->thaw != THAW_DELIVER)
            continue;
        if (hold->released < hold->count) {
            pools_refreeze(pools, hold, "some of its held changes are missing. Use --resnapshot");
            continue;
        }
        log_info("%s.%s is thawed, and flows again", hold->table->db, hold->table->name);
        accounting_write_off_held(accounting, hold->table, false);
        pools_remove_hold(pools, hold);
        has_thawed = true;
    }
    return has_thawed;
}

static bool advance_thaw(struct freezer *freezer, struct batch *batch,
                         const struct thaw_context *context, bool *has_thawed, struct error *err)
{
    if (!take_held(freezer, batch, err))
        return false;
    if (batch->count || !freezer->has_caught_up || !context->may_end)
        return true;
    /* A hold is empty for certain only once all the changes on their way to it are stored. */
    if (!context->commit(context->committer, err) || !net_holds(freezer, context->cancel, err) ||
        !take_held(freezer, batch, err))
        return false;
    if (!batch->count && !freezer->pools.changed.count)
        *has_thawed = remove_emptied_holds(&freezer->pools, context->accounting);
    return true;
}

/* Closes a pool whose tables are delivered and whose tasks are all released. */
static void close_finished_pool(struct freezer *freezer)
{
    struct pools *pools = &freezer->pools;
    for (size_t i = 0; i < pools->count; i++)
        if (pools->items[i]->stage == POOL_DELIVERED &&
            dispatcher_has_released(freezer->dispatcher, pools->items[i]))
            return pools_close(pools, pools->items[i]);
}

bool freezer_may_release(const struct freezer *freezer)
{
    return freezer->is_on_record && freezer->pools.count;
}

enum release freezer_release(struct freezer *freezer, struct batch *batch,
                             const struct thaw_context *context, struct error *err)
{
    bool has_thawed = false;
    if (freezer_is_thawing(freezer) && !advance_thaw(freezer, batch, context, &has_thawed, err))
        return RELEASE_FAILED;
    close_finished_pool(freezer);
    batch->barrier = batch->count ? BARRIER_NONE : BARRIER_PLAIN;
    if (has_thawed)
        return RELEASE_THAWED;
    return batch->count || freezer->pools.changed.count ? RELEASE_BATCH : RELEASE_NOTHING;
}
