#include "sinks/database/provenance_reset.h"

#include "common/base/text.h"
#include "sinks/tables/earlier_rows.h"

/* A note lists no sources until the next start, so any table may have written there. */
static bool may_have_source_in(const struct provenance *provenance, const struct map *ids)
{
    for (size_t i = 0; i < provenance->sources.count; i++)
        if (map_get(ids, provenance->sources.items[i]))
            return true;
    return !provenance->sources.count && ids->count;
}

static void dispute(struct provenance *provenance)
{
    provenance->is_own = false;
    provenance->is_disputed = true;
}

void provenance_outlast_reset(struct target_database *target_db,
                              struct target_transaction *transaction, const struct map *records)
{
    struct map notes = target_db->notes;
    struct kept_tables kept = {0};
    target_db->notes = (struct map){0};
    kept_tables_find(&kept, records);
    MAP_EACH(note, &notes) {
        if (!text_after(note->key, PROVENANCE_PREFIX))
            continue;
        struct provenance *provenance = provenance_note_parse(note->key, note->value);
        provenance->was_reset = true;
        if (provenance->is_own && !may_have_source_in(provenance, &kept.histories)) {
            if (may_have_source_in(provenance, &kept.undecided))
                dispute(provenance);
            provenance_note_save_with(target_db, transaction, provenance);
        }
        provenance_note_free(provenance);
    }
    kept_tables_free(&kept);
    map_free(&notes, free);
}

/* No guard sees the rows that a load deletes. */
void provenance_heed_guards(const struct target_database *target_db, const struct table *source,
                            struct provenance *provenance)
{
    if (provenance->was_reset && provenance->is_own &&
        earlier_rows_are_guarded(target_db->job, source, target_db->folds_source_names))
        dispute(provenance);
}

/* Another server may be the same source after a failover, or a second one with the same tables. */
void provenance_take_up(const struct target_database *target_db, struct provenance *provenance)
{
    const struct endpoint *endpoint = &target_db->job->source.endpoint;
    char *server = string_printf("%s:%u", endpoint->host, endpoint->port);
    if (provenance->was_reset && provenance->is_own && !text_equal(server, provenance->server))
        dispute(provenance);
    provenance->was_reset = false;
    free(provenance->server);
    provenance->server = server;
}

bool provenance_is_from_before_reset(const struct target_database *target_db,
                                     const struct planned_table *planned)
{
    struct provenance *provenance = provenance_note_recall(target_db, planned->routed);
    provenance_heed_guards(target_db, planned->source, provenance);
    bool answer =
        provenance->was_reset && provenance->is_own &&
        (!provenance->sources.count || strings_have(&provenance->sources, planned->source->id));
    provenance_note_free(provenance);
    return answer;
}
