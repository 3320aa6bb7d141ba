/* postponement.c: keeps a snapshot job from beginning a load that would empty a frozen table.
 *
 * No part of such a load can go first, since nothing tells which tables a user's SQL touches. */
#include "cdc/engine/start.h"
#include "common/base/log.h"
#include "common/model/records.h"
#include "common/state/lookup.h"

static bool lacks_key(const struct map *records, const struct table *table)
{
    struct buffer key = {0};
    buffer_printf(&key, RECORD_DEFINITION "%s", table->id);
    cJSON *json = records_parse(records, buffer_text(&key));
    struct table *definition = json ? table_from_json(table->db, table->name, json) : NULL;
    bool lacks = definition && !definition->key_count;
    table_release(definition);
    cJSON_Delete(json);
    buffer_free(&key);
    return lacks;
}

bool postponement_protects(const struct start *start, const struct table *table)
{
    const struct sink_settings *sink = &start->job->sink;
    return start->job->mode == MODE_SNAPSHOT && job_writes_database(start->job) &&
           start->pipeline->status.finished_once &&
           (sink->pre_sql.count || sink->publish == PUBLISH_ATOMIC ||
            (sink->write_mode != WRITE_INSERT && lacks_key(&start->recovery.records, table)));
}

/* Or NULL. */
static const struct table *find_protected(const struct start *start)
{
    MAP_EACH(entry, &start->attempt->freezer.pools.holds) {
        const struct hold *hold = entry->value;
        if (!hold->thaw && postponement_protects(start, hold->table))
            return hold->table;
    }
    return NULL;
}

static bool is_load_wanted(const struct start *start)
{
    const struct pools *pools = &start->attempt->freezer.pools;
    for (size_t i = 0; i < pools->count; i++)
        if (pools->items[i]->stage == POOL_THAWING && !pools->items[i]->is_abandoned)
            return true;
    return start->wants_data;
}

void postponement_decide(struct start *start)
{
    bool is_due = start->afresh || start->session->postpones_load ||
                  map_get(&start->recovery.records, RECORD_POSTPONED);
    const struct table *protected = is_due ? find_protected(start) : NULL;
    start->session->postpones_load = false;
    if (protected) {
        log_warning(
            "no table is loaded until %s.%s is thawed, since the load would replace its rows",
            protected->db, protected->name);
        start->afresh = false;
        start->capture->only_mends = start->attempt->freezer.awaits_load = true;
        batch_put_record(start->batch, RECORD_POSTPONED, "", cJSON_CreateObject());
    } else if (map_get(&start->recovery.records, RECORD_POSTPONED)) {
        start->afresh |= start->resumes_load = is_load_wanted(start);
        start->capture->only_mends &= !start->afresh;
        batch_put_record(start->batch, RECORD_POSTPONED, "", NULL);
    }
}
