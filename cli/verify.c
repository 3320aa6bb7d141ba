/* verify.c: tailrace verify. Compares a database sink with the source, while both may be changing.
 *
 * The target has every change before the job's saved position. A row that the binlog does not touch
 * from there to the end of the comparison is still on both sides throughout, so a difference in it
 * is real. Any other is in flight. */
#include "cdc/capture/capture.h"
#include "cdc/capture/table_sync.h"
#include "cdc/check/comparison.h"
#include "cdc/check/lookback.h"
#include "cdc/engine/target_names.h"
#include "cli/commands.h"
#include "common/base/escape.h"
#include "common/base/log.h"
#include "common/base/number.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "common/model/records.h"
#include "common/state/lookup.h"
#include "common/state/state.h"
#include "common/state/status.h"

#include <inttypes.h>

struct verification {
    const struct job *job;
    bool as_json;
    struct capture capture;
    struct target_database house;
    struct map records, listing;
    struct table_registry registry;
    struct table_plan table_plan;
    struct comparisons comparisons;
    struct position since; /* from which changes are in flight; none without a binlog */
    const struct comparison *printing;
};

/* A job that runs elsewhere shows only in how its last checkpoint was made. */
static bool is_running(const struct verification *verify)
{
    struct state *state = state_exists(verify->job->state)
                              ? state_observe(verify->job->state, &(struct error){0})
                              : NULL;
    cJSON *checkpoint = records_parse(&verify->records, RECORD_SINK);
    bool runs = state ? state_is_in_use(state)
                      : checkpoint && !json_get_bool(checkpoint, CHECKPOINT_CLOSED);
    cJSON_Delete(checkpoint);
    state_close(state);
    return runs;
}

/* What a job that is not running has yet to deliver is a difference like any other. */
static bool find_window(struct verification *verify, struct error *err)
{
    struct source *source = &verify->capture.source;
    struct position saved =
        records_resume_offset(&verify->records, RECORD_POSITION, NULL).transaction;
    if (!server_binlog_end(&source->server, source->control, &verify->since, err)) {
        verify->since = (struct position){0};
        return err->kind != ERROR_TRANSIENT;
    }
    if (saved.file[0] && is_running(verify))
        verify->since = saved;
    else if (saved.file[0] && verify->job->mode != MODE_SNAPSHOT)
        log_info("the job is not running, so changes after %s count as differences",
                 position_text(&saved).text);
    return true;
}

static bool look_around(struct verification *verify, struct error *err)
{
    struct source *source = &verify->capture.source;
    struct target_connection *conn = target_db_control(&verify->house, err);
    struct ownership ownership = ownership_new(0);
    if (!conn || !source_open(source, err) ||
        !store_read(&verify->house.store, conn, &ownership, &verify->records, &verify->house.notes,
                    err) ||
        !registry_load(&verify->registry, &verify->records, err) || !find_window(verify, err) ||
        !catalog_list(source, true, &verify->listing, err))
        return false;
    for (size_t i = 0; i < source->selection.include.count; i++)
        if (!table_sync_check_pattern(source, source->selection.include.items[i], &verify->listing,
                                      err))
            return false;
    MAP_EACH(entry, &verify->listing) {
        const struct table *table = ((const struct listed *)entry->value)->table;
        registry_add(&source->registry, table->db, table->name, true);
    }
    struct findings findings = {0};
    struct router *router = verify->comparisons.router =
        router_new(verify->job, source->server.fold_names);
    struct plan_input from = {verify->job,      source,           router,
                              &verify->listing, &verify->records, true};
    bool ok = table_plan_take(&verify->table_plan, &from, &findings, err) &&
              findings_enforce(&findings, err);
    findings_free(&findings);
    return ok;
}

static void keep_quiet(void *context, enum log_level level, const char *text)
{
    (void)context, (void)level, (void)text;
}

static bool excuse_changes(struct verification *verify, struct error *err)
{
    if (!comparisons_have_failed(&verify->comparisons))
        return true;
    log_divert(keep_quiet, NULL); /* of tables that would go stale, which is the job's to say */
    bool ok = verify->since.file[0] ? look_back(verify->job, &verify->since, comparisons_excuse,
                                                &verify->comparisons, err)
                                    : error_set(err, ERROR_SETUP, "there is no position to be had");
    log_divert(NULL, NULL);
    if (verify->comparisons.has_failed_to_excuse) {
        *err = verify->comparisons.excuse_failure;
        return false;
    }
    if (ok || err->kind == ERROR_TRANSIENT)
        return ok;
    log_warning("some differences may be changes in flight, since the binlog cannot tell: %s",
                err->message);
    return true;
}

/* `rest` is the JSON members after the table's; `text` says the same to people. */
static void print_line(const struct verification *verify, const char *rest, const char *text)
{
    const char *label = verify->printing->target->label;
    struct buffer line = {0};
    if (verify->as_json) {
        buffer_add_text(&line, "{\"table\":");
        add_json_string(&line, label);
        buffer_printf(&line, ",%s}", rest);
    } else {
        buffer_printf(&line, "%s: %s", label, text);
        text_make_printable(buffer_text(&line));
    }
    puts(buffer_text(&line));
    buffer_free(&line);
}

static void print_difference(void *verify, enum difference difference, const char *key)
{
    static const char *const names[] = {"missing", "extra", "changed"};
    struct buffer rest = {0}, text = {0};
    buffer_printf(&rest, "\"difference\":\"%s\",\"key\":%s", names[difference], key);
    buffer_printf(&text, "%s %s", names[difference], key);
    print_line(verify, buffer_text(&rest), buffer_text(&text));
    buffer_free(&rest);
    buffer_free(&text);
}

static void print_summary(const struct verification *verify)
{
    const struct comparison *comparison = verify->printing;
    struct buffer rest = {0}, text = {0};
    if (comparison->unreadable && comparison->is_excused) {
        buffer_add_text(&rest, "\"rows\":0,\"differences\":0,\"inFlight\":0,\"changing\":true");
        buffer_add_text(&text, "its definition is changing, so it is not judged");
    } else if (comparison->unreadable) {
        buffer_add_text(&rest, "\"error\":");
        add_json_string(&rest, comparison->unreadable);
        buffer_printf(&text, "not compared: %s", comparison->unreadable);
    } else {
        buffer_printf(&rest,
                      "\"rows\":%" PRIu64 ",\"differences\":%" PRIu64 ",\"inFlight\":%" PRIu64,
                      comparison->rows, comparison->differences, comparison->in_flight);
        buffer_printf(&text, "%s row%s in the source, ", group_digits(comparison->rows).text,
                      comparison->rows == 1 ? "" : "s");
        buffer_printf(&text, "%s differ",
                      comparison->differences ? group_digits(comparison->differences).text
                                              : "none");
        if (comparison->in_flight)
            buffer_printf(&text, "; %s were changing, and are not judged",
                          group_digits(comparison->in_flight).text);
    }
    print_line(verify, buffer_text(&rest), buffer_text(&text));
    buffer_free(&rest);
    buffer_free(&text);
}

static bool report(struct verification *verify, bool *is_equal, struct error *err)
{
    *is_equal = true;
    MAP_EACH(entry, &verify->comparisons.by_target) {
        const struct comparison *comparison = verify->printing = entry->value;
        if (!row_diff_list(verify->comparisons.row_diff, comparison->number, print_difference,
                           verify, err))
            return false;
        print_summary(verify);
        *is_equal &= !comparison_has_failed(comparison);
    }
    return true;
}

static bool run(struct verification *verify, bool *is_equal, struct error *err)
{
    struct comparisons *comparisons = &verify->comparisons;
    *comparisons = (struct comparisons){
        .house = &verify->house, .source = &verify->capture.source, .listing = &verify->listing};
    return (comparisons->row_diff = row_diff_new(err)) && look_around(verify, err) &&
           comparisons_run(comparisons, &verify->table_plan, &verify->registry, err) &&
           excuse_changes(verify, err) && report(verify, is_equal, err);
}

int command_verify(struct invocation *invocation)
{
    struct error err;
    if (!job_source_kind(&invocation->job)->mirrors_tables) {
        error_set(&err, ERROR_SETUP,
                  "verify compares tables, and this job has queries. For a DataX job, add --mode "
                  "initial");
        return exit_with(&err);
    }
    if (!job_writes_database(&invocation->job)) {
        error_set(&err, ERROR_SETUP,
                  "verify compares a database with the source: give the job's mysql:// or "
                  "postgresql:// sink");
        return exit_with(&err);
    }
    struct verification verify = {.job = &invocation->job, .as_json = invocation->json};
    struct cancel *cancel = cancel_new(NULL);
    client_library_start();
    capture_init(&verify.capture, verify.job, NULL, cancel);
    target_db_init(&verify.house, verify.job, cancel);
    bool is_equal = false,
         ok = target_names_resolve(&invocation->job, cancel, &err) && run(&verify, &is_equal, &err);
    comparisons_free(&verify.comparisons);
    row_diff_free(verify.comparisons.row_diff);
    router_free(verify.comparisons.router);
    table_plan_free(&verify.table_plan);
    registry_free(&verify.registry);
    catalog_list_free(&verify.listing);
    map_free(&verify.records, free);
    target_db_free(&verify.house);
    capture_free(&verify.capture);
    cancel_free(cancel);
    client_library_end();
    return !ok ? exit_with(&err) : is_equal ? EXIT_OK : EXIT_FAILED;
}
