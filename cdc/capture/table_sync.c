#include "cdc/capture/table_sync.h"

#include "binlog/signals.h"
#include "cdc/capture/copy_scope.h"
#include "cdc/capture/deferral.h"
#include "cdc/dirty/account.h"
#include "cdc/dirty/key_encryption.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"

/* Version 0.1.0 kept no row counts, but its account gives one for a table that was copied once, and
 * all of whose changes were written. */
static bool tells_row_count(const struct account *account, const struct table_state *table_state)
{
    const struct counts *counts = &account->counts;
    return account->is_inherited && !table_state->row_count.is_known && !table_state->stale &&
           counts->snapshot && counts->snapshot == table_state->rows_scanned &&
           !counts->truncates && counts_read(counts) == counts_written(counts);
}

static void restore_row_counts(struct table_registry *registry, const struct map *records,
                               struct batch *batch)
{
    struct map accounts = {0};
    accounts_load(&accounts, records);
    MAP_EACH(entry, &accounts) {
        const struct account *account = entry->value;
        struct table_state *table_state = map_get(&registry->tables, account->id);
        if (table_state || map_get(&registry->uncaptured, account->id))
            *registry_net(registry, account->id) = account->net;
        if (table_state && tells_row_count(account, table_state)) {
            row_count_set(&table_state->row_count, account->net);
            table_state_save(table_state, batch);
        }
    }
    map_free(&accounts, account_free);
}

/* The pipeline learns that a table is gone from the removal of its record. That is repeated for
 * each table that it still has records of, which also covers those that version 0.1.0 kept. */
static void repeat_removals(const struct table_registry *registry, const struct map *records,
                            struct batch *batch)
{
    MAP_EACH(record, records) {
        const char *id = text_after(record->key, RECORD_ACCOUNT);
        id = id ? id : text_after(record->key, RECORD_WATCH);
        if (id && !text_equal(id, DROPPED_ID) && !map_get(&registry->tables, id) &&
            !map_get(&registry->uncaptured, id))
            batch_put_record(batch, RECORD_TABLE, id, NULL);
    }
}

bool table_sync_restore(struct capture *capture, const struct map *records, struct batch *batch,
                        struct error *err)
{
    struct source *source = &capture->source;
    if (!registry_load(&source->registry, records, err) ||
        !key_encryption_open_registry(&capture->job->transforms, &source->registry, err))
        return false;
    deferral_restore(capture, records);
    restore_row_counts(&source->registry, records, batch);
    if (capture->job->mode != MODE_SNAPSHOT)
        repeat_removals(&source->registry, records, batch);
    /* Each removed table gets a record of its own. Older state has the fact in the table's record,
     * which would lose it when next saved. */
    MAP_EACH(entry, &source->registry.removed)
        removed_table_save(entry->value, batch);
    bool scan_was_cut_off = map_get(records, RECORD_SCANNING) != NULL;
    batch_put_record(batch, RECORD_SCANNING, "", NULL);
    MAP_EACH(entry, &source->registry.tables) {
        struct table_state *table_state = entry->value;
        if (scan_was_cut_off && !coverage_is_whole(&table_state->copied)) {
            table_state->copied.unplaced = true;
            table_state_save(table_state, batch);
        }
    }
    return true;
}

bool table_sync_check_pattern(const struct source *source, const char *pattern,
                              const struct map *listing, struct error *err)
{
    MAP_EACH(entry, listing) {
        const struct table *table = ((const struct listed *)entry->value)->table;
        if (pattern_matches(pattern, table->db, table->name, source->selection.fold_case))
            return true;
    }
    return error_set(err, ERROR_SETUP,
                     "the pattern '%s' matches no table%s. Check its spelling and case in "
                     "--tables (source.tables), and that the user can see the tables: "
                     "GRANT SELECT ON db.* TO %s;",
                     pattern, source->selection.exclude.count ? " that is not excluded" : "",
                     source->control->account);
}

/* Only a new pattern must match a table, since those of an old one may well have been dropped. */
static bool check_patterns(const struct source *source, const struct map *listing,
                           const struct selection *earlier, struct error *err)
{
    const struct strings *patterns = &source->selection.include;
    for (size_t i = 0; i < patterns->count; i++) {
        size_t old = 0;
        while (old < earlier->include.count &&
               !text_equal(earlier->include.items[old], patterns->items[i]))
            old++;
        if (old == earlier->include.count &&
            !table_sync_check_pattern(source, patterns->items[i], listing, err))
            return false;
    }
    return true;
}

/* Loads the tables that the listing lacks, without their definitions. */
static bool load_unlisted(struct table_registry *unlisted, const struct map *records,
                          const struct map *listing, struct error *err)
{
    struct map chosen = {0};
    MAP_EACH(record, records) {
        const char *id = text_after(record->key, RECORD_TABLE);
        if (id && !map_get(listing, id))
            map_put(&chosen, record->key, record->value);
    }
    bool ok = registry_load(unlisted, &chosen, err);
    map_free(&chosen, NULL);
    return ok;
}

/* A name that can be read is a view's by now, unless the table has come back since the listing. */
bool table_sync_check_unlisted(struct source *source, const struct map *records,
                               const struct map *listing, struct error *err)
{
    struct table_registry unlisted = {0};
    struct map relisted = {0};
    bool ok = load_unlisted(&unlisted, records, listing, err), is_any_readable = false;
    MAP_EACH(entry, &unlisted.tables) {
        const struct table_state *table_state = entry->value;
        bool exists = false;
        if (ok && table_state_is_table(table_state) &&
            selection_has(&source->selection, table_state->db, table_state->name))
            ok = catalog_probe_unlisted(source, table_state->db, table_state->name, &exists, err);
        is_any_readable |= exists;
    }
    ok = ok && (!is_any_readable || catalog_list(source, false, &relisted, err));
    MAP_EACH(entry, &unlisted.tables)
        if (ok && map_get(&relisted, entry->key))
            ok = error_set(err, ERROR_TRANSIENT, "%s has come back just now", entry->key);
    catalog_list_free(&relisted);
    registry_free(&unlisted);
    return ok;
}

static bool check_logged(struct source *source, const struct map *listing, struct error *err)
{
    const char **databases = memory_zeroed(listing->count, sizeof *databases);
    for (size_t i = 0; i < listing->count; i++)
        databases[i] = ((const struct listed *)listing->entries[i].value)->table->db;
    bool ok = !listing->count || server_check_all_logged(&source->server, source->control,
                                                         databases, listing->count, err);
    free(databases);
    return ok;
}

static void drop_unselected(struct source *source, struct batch *batch)
{
    const struct map *tables = &source->registry.tables;
    for (size_t i = tables->count; i--;) {
        struct table_state *table_state = tables->entries[i].value;
        if (selection_has(&source->selection, table_state->db, table_state->name))
            continue;
        log_info("%s.%s is no longer captured", table_state->db, table_state->name);
        signal_queue_drop(&source->registry.signals, table_state->id, batch);
        if (table_state_was_delivered(table_state))
            registry_note_removed(&source->registry, table_state, batch);
        if (table_state->object_kind == OBJECT_NONE)
            registry_remove(&source->registry, table_state, batch);
        else
            table_state_save(
                registry_add(&source->registry, table_state->db, table_state->name, false), batch);
    }
}

static void register_table(struct capture *capture, const struct table *table,
                           const struct selection *earlier, struct batch *batch)
{
    struct source *source = &capture->source;
    struct table_state *table_state = registry_add(&source->registry, table->db, table->name, true);
    if (capture->job->mode == MODE_TAIL)
        coverage_set_whole(&table_state->copied);
    if (source->resume_offset.transaction.file[0]) /* or else the first boundary saves it */
        table_state_save(table_state, batch);
    if (earlier->include.count)
        log_info("%s.%s is newly captured", table->db, table->name);
}

/* A table that was created since the resume offset is left to the tail, which will deliver every
 * row that it has had. One search serves all, since it comes after the listing. */
static bool register_tables(struct capture *capture, const struct map *listing,
                            const struct selection *earlier, struct batch *batch, struct error *err)
{
    const struct position *since = &capture->source.resume_offset.transaction;
    bool has_searched = false;
    MAP_EACH(entry, listing) {
        const struct table *table = ((const struct listed *)entry->value)->table;
        if (map_get(&capture->source.registry.tables, entry->key))
            continue;
        bool was_selected = selection_has(earlier, table->db, table->name);
        if (was_selected && !has_searched && !history_search(capture->history, since, err))
            return false;
        has_searched |= was_selected;
        if (!was_selected ||
            history_trace(capture->history, table->db, table->name, since) == TRACE_NONE)
            register_table(capture, table, earlier, batch);
    }
    return true;
}

/* Sends the `t` for a table that is gone, or that has no key for a copy to overwrite its rows by.
 * If the format skips that `t` unasked, a table that may have lost rows stays stale. */
static void recopy_without_repair(struct source *source, struct table_state *table_state,
                                  bool is_gone, struct batch *batch)
{
    struct origin origin = source_emptying(source, EMPTIED_TO_RECOPY);
    struct repair *repair = &table_state->repair;
    bool was_delivered = table_state_was_delivered(table_state);
    bool stays_stale = source->skips_truncates_unasked && was_delivered &&
                       !table_state->is_outbox && (repair->pending || repair->in_progress);
    if (was_delivered)
        coverage_set_whole(&table_state->copied);
    table_state->is_copied_again |= was_delivered;
    table_state_clear_stale(table_state);
    table_state_start_again(table_state, &origin, batch);
    if (is_gone && !stays_stale)
        return registry_remove(&source->registry, table_state, batch);
    if (is_gone) {
        table_state->object_kind =
            table_state_is_table(table_state) ? OBJECT_NONE : table_state->object_kind;
        table_state_define(table_state, NULL, batch);
        coverage_set_whole(&table_state->copied);
    }
    if (stays_stale)
        table_state_mark_surplus(table_state, STALE_SURPLUS_CAUSE, batch);
}

/* Starts a table's copy again, or forgets a table that is gone. */
static void recopy(struct capture *capture, struct table_state *table_state, bool is_gone,
                   bool has_gap, struct batch *batch)
{
    struct source *source = &capture->source;
    bool skips = capture->job->sink.on_truncate == TRUNCATE_SKIP;
    bool has_key =
        table_state->definition &&
        routes_give_key(&capture->job->routes, table_state->definition, source->server.fold_names);
    signalled_copy_free(&table_state->repair.signal); /* this copy has all that it asked for */
    if (has_gap)
        table_state->repair.pending |= STALE_ROWS;
    if (is_gone || !table_state_was_delivered(table_state) || (skips && !has_key))
        return recopy_without_repair(source, table_state, is_gone, batch);
    struct origin origin = source_emptying(source, EMPTIED_TO_RECOPY);
    table_state_begin_repair(table_state, skips ? REPAIR_OVERLAY : REPAIR_REPLACE, true, &origin,
                             batch);
}

/* The sink has the rows that a table had when it left the job, and has missed its changes since.
 * A copy replaces those rows. Without one, in mode tail or since the table is gone, it is stale. So
 * is a table whose history that copy would delete, and its repair then spares the history. */
static void take_back(struct capture *capture, const struct removed_table *removed,
                      struct batch *batch)
{
    struct source *source = &capture->source;
    struct table_state *table_state = registry_find_or_add_gone(&source->registry, removed->name);
    struct origin origin = source_emptying(source, EMPTIED_TO_RECOPY);
    table_state->repair.keeps_history = removed->keeps_history;
    if (!table_state_is_unfinished(table_state) || removed->is_inherited ||
        table_state->is_outbox || (removed->keeps_history && !source->skips_truncates_asked)) {
        coverage_set_whole(&table_state->copied);
        table_state_mark_stale(
            table_state, STALE_ROWS | (removed->is_inherited ? STALE_INHERITED : 0),
            "it was out of the job for a time", "its changes of that time are missing", batch);
    } else if (source->skips_truncates_unasked) {
        coverage_set_whole(&table_state->copied);
        recopy(capture, table_state, false, true, batch);
    } else if (source->skips_truncates_asked) {
        table_state_add_truncate(table_state, &origin, batch);
        table_state_save(table_state, batch);
    } else {
        table_state_begin_repair(table_state, REPAIR_REPLACE, true, &origin, batch);
    }
}

static void take_back_removed(struct capture *capture, struct batch *batch)
{
    struct source *source = &capture->source;
    for (size_t i = source->registry.removed.count; i--;) {
        const struct removed_table *removed = source->registry.removed.entries[i].value;
        if (!selection_has(&source->selection, removed->name->db, removed->name->name))
            continue;
        take_back(capture, removed, batch);
        registry_forget_removed(&source->registry, removed->name->id, batch);
    }
}

static void warn_of_idle_settings(struct source *source)
{
    struct error cause;
    copy_scope_warn_of_idle(source);
    if (!signals_check_table(source, &cause))
        log_warning("no signal can be read yet: %s", cause.message);
}

bool table_sync_update(struct capture *capture, const struct map *listing, const cJSON *earlier,
                       struct batch *batch, struct error *err)
{
    struct source *source = &capture->source;
    const struct position *position = &source->resume_offset.transaction;
    struct selection before = {.fold_case = source->selection.fold_case};
    json_get_strings(earlier, "tables", &before.include);
    json_get_strings(earlier, "exclude", &before.exclude);
    drop_unselected(source, batch);
    bool ok = check_patterns(source, listing, &before, err) &&
              (capture->job->mode == MODE_SNAPSHOT || check_logged(source, listing, err)) &&
              register_tables(capture, listing, &before, batch, err);
    if (ok) {
        take_back_removed(capture, batch);
        warn_of_idle_settings(source);
    }
    ok = ok && (!position->file[0] || capture_load_catalog(capture, batch, err));
    history_disconnect(capture->history);
    strings_free(&before.include);
    strings_free(&before.exclude);
    return ok;
}

bool table_sync_names(const struct source *source, const struct strings *patterns,
                      const struct table_state *table_state)
{
    return !patterns || patterns_match(patterns, table_state->db, table_state->name,
                                       source->selection.fold_case);
}

void table_sync_recopy(struct capture *capture, const struct strings *patterns,
                       const struct map *listing, struct batch *batch)
{
    struct source *source = &capture->source;
    for (size_t i = source->registry.tables.count; i--;) {
        struct table_state *table_state = source->registry.tables.entries[i].value;
        if (!table_sync_names(source, patterns, table_state))
            continue;
        bool is_gone =
            !table_state_is_table(table_state) || (!patterns && !map_get(listing, table_state->id));
        if (patterns && !is_gone)
            log_info("copying %s.%s again, as asked", table_state->db, table_state->name);
        bool misses_events = !patterns && !is_gone && table_state->is_outbox;
        recopy(capture, table_state, is_gone, !patterns, batch);
        if (misses_events)
            table_state_mark_stale(table_state, STALE_ROWS,
                                   "its events in the purged binlog were never read",
                                   "a copy has only those whose rows are left", batch);
    }
    capture->progress.rows = 0;
}
