/* verification.c: compares the target with the source, for a cutover.
 *
 * Reading every row takes as long as the data is large. So a preparation does that while the
 * application runs, and notes the tables that it has found equal. Of those, the cutover reads only
 * the small ones again, up to a fixed number of rows. For the others it relies on the job, which
 * has applied every later change exactly once or else has a dirty, held or stale table to show for
 * it. The user can clear those without mending the target, so a table is read again if any of its
 * changes has been discarded, accepted as lost or skipped since. */
#include <inttypes.h>

#include "cdc/check/verify.h"
#include "cdc/cutover/context.h"
#include "cdc/dirty/account.h"
#include "common/base/log.h"
#include "common/base/number.h"
#include "common/base/text.h"
#include "common/state/lookup.h"

/* It is a note, so a reset removes it. */
#define VERIFIED_NOTE NOTE "verified"

struct verify_result {
    /* For each routed table that is equal: its `rows`, and the id of its `source`. */
    cJSON *verified;
    size_t failed;
    char *first; /* what is wrong with the first of those */

    /* These are for comparing twice. A row is named by its table and its key. */
    bool notes_rows, is_second;
    struct map rows; /* that differed the first time */
    const struct comparison *comparison;
    uint64_t repeated; /* in the present table */
};

static void take_difference(void *context, enum difference difference, const char *key)
{
    (void)difference;
    struct verify_result *result = context;
    char *row = string_printf("%s %s", result->comparison->digester->id, key);
    if (result->is_second)
        result->repeated += map_get(&result->rows, row) != NULL;
    else
        map_put(&result->rows, row, result);
    free(row);
}

static void note_equal(struct verify_result *result, const struct comparison *comparison)
{
    const struct table *table = comparison->sources[0]->table;
    cJSON *entry = cJSON_AddObjectToObject(result->verified, table->id);
    json_put_u64(entry, "rows", comparison->rows);
    json_put_string(entry, "source", table_source_id(table));
}

static bool take_comparison(void *context, const struct comparison *comparison,
                            struct row_diff *row_diff, struct error *err)
{
    enum { MOST_NOTED_ROWS = 200000 };
    struct verify_result *result = context;
    const char *label = comparison->digester->label;
    result->comparison = comparison;
    result->repeated = 0;
    result->notes_rows &= result->rows.count + comparison->differences <= MOST_NOTED_ROWS;
    if ((result->notes_rows || result->is_second) &&
        !row_diff_list(row_diff, comparison->number, take_difference, result, err))
        return false;
    uint64_t differences = result->is_second ? result->repeated : comparison->differences;
    result->notes_rows &= !comparison->unreadable;
    if (!comparison->unreadable && !differences)
        note_equal(result, comparison);
    else if (!result->failed++)
        result->first =
            comparison->unreadable
                ? string_printf("%s cannot be compared: %s", label, comparison->unreadable)
                : string_printf("%s differs from the source in %s row%s", label,
                                group_digits(differences).text, differences == 1 ? "" : "s");
    return true;
}

/* Fails only if it cannot compare. */
static bool compare(struct cutover *cutover, const struct verify_scope *scope,
                    struct verify_result *result, struct error *err)
{
    bool is_equal;
    result->failed = 0;
    string_replace(&result->first, NULL);
    return verify_job(cutover->job, scope, take_comparison, result, &is_equal, err);
}

static bool check_equal(const struct verify_result *result, struct error *err)
{
    return !result->failed ||
           error_set(err, ERROR_FATAL,
                     "%s%s. 'tailrace verify' lists the rows, and 'tailrace resnapshot' mends them",
                     result->first, result->failed > 1 ? ", and it is not the only table" : "");
}

static void result_free(struct verify_result *result)
{
    cJSON_Delete(result->verified);
    free(result->first);
    map_free(&result->rows, NULL);
}

/* The binlog does not show the rows that a cascade changes, so those that are in flight pass for
 * differences. A real one is still there once the job has caught up. */
static bool compare_again(struct cutover *cutover, struct verify_result *result, struct error *err)
{
    struct verify_scope scope = {.window = WINDOW_FROM_SAVED};
    const cJSON *table;
    cJSON_ArrayForEach(table, result->verified)
        map_put(&scope.skipped, table->string, result);
    log_info("some rows differ, and may only be changing. Comparing their tables again");
    result->notes_rows = false;
    result->is_second = true;
    bool ok = cutover_find_end(cutover, &cutover->end, err) && cutover_catch_up(cutover, err) &&
              compare(cutover, &scope, result, err);
    map_free(&scope.skipped, NULL);
    return ok;
}

static bool put_note(struct cutover *cutover, const cJSON *verified, struct error *err)
{
    struct target_connection *conn = target_db_control(&cutover->target_db, err);
    char *text = json_finish(cJSON_Duplicate(verified, true));
    bool ok =
        conn && store_put_unclaimed(&cutover->target_db.store, conn, VERIFIED_NOTE, text, err);
    free(text);
    return ok;
}

/* Whether the user has agreed that the table may go on differing, which leaves no further trace. */
static bool may_drift(const struct table_state *table_state)
{
    const struct repair *repair = &table_state->repair;
    return repair->keeps_history || repair->accepts_engine || repair->accepts_purges ||
           table_state->skips_misfits;
}

/* Maps each source table's id to a text, to free, that changes whenever the user discards some of
 * its changes or accepts it as it is. A table that may drift gets none. */
static bool read_losses(const struct cutover *cutover, struct map *losses, struct error *err)
{
    struct table_registry registry = {0};
    struct map accounts = {0};
    bool ok = registry_load(&registry, &cutover->records, err);
    accounts_load(&accounts, &cutover->records);
    /* A table that was dropped and made again may have left its count here. */
    uint64_t of_dropped = account_of_dropped(&accounts)->counts.discarded;
    MAP_EACH(entry, &registry.tables) {
        const struct table_state *table_state = entry->value;
        const struct account *account = account_of(&accounts, table_state->db, table_state->name);
        if (!may_drift(table_state))
            map_put(losses, table_state->id,
                    string_printf("%" PRIu64 " %" PRId64, account->counts.discarded + of_dropped,
                                  table_state->accepted_ms));
    }
    map_free(&accounts, account_free);
    registry_free(&registry);
    return ok;
}

/* The losses are those from before the comparison, so that one during it counts as later. */
bool cutover_verify_early(struct cutover *cutover, struct error *err)
{
    struct verify_result result = {.verified = cJSON_CreateObject(), .notes_rows = true};
    struct map losses = {0};
    bool ok = read_losses(cutover, &losses, err) && put_note(cutover, NULL, err) &&
              compare(cutover, &(struct verify_scope){.window = WINDOW_FROM_SAVED}, &result, err) &&
              (!result.failed || !result.notes_rows || compare_again(cutover, &result, err)) &&
              check_equal(&result, err);
    cJSON *table;
    cJSON_ArrayForEach(table, result.verified)
        json_put_string(table, "losses", map_get(&losses, json_get_string(table, "source")));
    ok = ok && put_note(cutover, result.verified, err);
    map_free(&losses, free);
    result_free(&result);
    return ok;
}

/* Picks the verified tables that are not to be read again, by their sizes at that time. */
static bool choose_skipped(const struct cutover *cutover, struct map *skipped, struct error *err)
{
    enum { SMALL_ROWS = 10000, MOST_ROWS = 100000 };
    cJSON *verified = records_parse(&cutover->target_db.notes, VERIFIED_NOTE);
    struct map losses = {0};
    bool ok = read_losses(cutover, &losses, err);
    uint64_t total = 0;
    const cJSON *table;
    cJSON_ArrayForEach(table, verified) {
        uint64_t rows = json_get_u64(table, "rows");
        const char *source = json_get_string(table, "source"),
                   *now = source ? map_get(&losses, source) : NULL;
        if (rows <= SMALL_ROWS && total + rows <= MOST_ROWS)
            total += rows;
        else if (now && text_equal(now, json_get_string(table, "losses")))
            map_put(skipped, table->string, skipped);
        else
            log_info("%s is read again, since the job may have left out changes to it",
                     table->string);
    }
    map_free(&losses, free);
    cJSON_Delete(verified);
    return ok;
}

bool cutover_verify(struct cutover *cutover, struct error *err)
{
    struct verify_scope scope = {.window = WINDOW_NONE};
    struct verify_result result = {.verified = cJSON_CreateObject()};
    /* A snapshot job follows no changes, so only reading the rows can show that there were none. */
    bool ok = cutover->request->verifies_all || cutover->job->mode == MODE_SNAPSHOT ||
              choose_skipped(cutover, &scope.skipped, err);
    if (scope.skipped.count)
        log_info("%zu large table%s verified by --prepare, and not read again; --verify would",
                 scope.skipped.count, scope.skipped.count == 1 ? " was" : "s were");
    ok = ok && compare(cutover, &scope, &result, err) && check_equal(&result, err);
    map_free(&scope.skipped, NULL);
    result_free(&result);
    return ok;
}
