#include "cdc/check/check_source.h"

#include <inttypes.h>

#include "binlog/signals.h"
#include "binlog/stream.h"
#include "cdc/capture/copy_scope.h"
#include "cdc/capture/start_position.h"
#include "cdc/capture/table_sync.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/mysql/retention.h"
#include "common/mysql/variables.h"
#include "common/state/lookup.h"
#include "snapshot/quiet.h"
#include "snapshot/reader.h"
#include "snapshot/splitter.h"

/* A snapshot job can do without the binlog. */
static bool judge_binlog(const struct capture *capture, struct findings *findings, bool ok,
                         const struct error *err, const char *proven)
{
    if (ok || capture->job->mode != MODE_SNAPSHOT)
        return findings_judge(findings, "binlog", ok, err, proven);
    findings_add(findings, VERDICT_WARN, "binlog",
                 "a copy that is interrupted will have parts of different instants: %s",
                 err->message);
    return false;
}

static void check_retention(struct source *source, struct findings *findings)
{
    enum { DAY_S = 86400 };
    struct retention_answer answer;
    const struct retention *kept = &answer.retention;
    struct error err;
    if (!retention_ask(source->control, &answer, &err))
        return findings_add(findings, VERDICT_WARN, "binlog", "its retention is unknown: %s",
                            err.message);
    if (kept->bytes)
        findings_add(findings, VERDICT_WARN, "binlog",
                     "%s limits its retention to %.1f MiB, so how long a job may stop is unknown. "
                     "See that this holds the writes of the longest stop",
                     answer.size_variable, (double)kept->bytes / (1 << 20));
    if (kept->is_none)
        findings_add(findings, VERDICT_WARN, "binlog",
                     "its retention is not set, so the hosting service purges it as soon as it "
                     "can, and a job that stops loses its place. %s",
                     answer.advice);
    else if (!kept->seconds)
        findings_add(findings, VERDICT_WARN, "binlog", "its retention is unknown. %s",
                     answer.advice);
    else if (kept->seconds < DAY_S)
        findings_add(findings, VERDICT_WARN, "binlog",
                     "its retention is only %" PRIu64
                     " seconds, and a job that stops for longer loses its place. %s",
                     kept->seconds, answer.advice);
    else if (kept->seconds != RETENTION_ENDLESS)
        findings_add(findings, VERDICT_PASS, "binlog", "its retention is %s%.3g days",
                     kept->bytes ? "at most " : "", (double)kept->seconds / DAY_S);
    else if (!kept->bytes)
        findings_add(findings, VERDICT_PASS, "binlog", "the server sets no limit to its retention");
}

static void check_images(struct capture *capture, const char *image, struct findings *findings)
{
    const struct job *job = capture->job;
    bool needs_whole = job->sink.type->writes_tables || job->sink.format->needs_whole_rows;
    if (text_equal(image, "FULL") || text_equal(image, "FULL_NODUP"))
        findings_add(findings, VERDICT_PASS, "binlog", "binlog_row_image is %s", image);
    else
        findings_add(
            findings, VERDICT_WARN, "binlog",
            "binlog_row_image is %s, so %s. Run: SET GLOBAL binlog_row_image = 'FULL'; and put "
            "the same in the server's configuration",
            image,
            needs_whole ? "the job stops at a row that lacks a column it needs"
                        : "events leave columns out");
}

static void check_position(struct capture *capture, const struct map *records,
                           struct findings *findings)
{
    struct source *source = &capture->source;
    struct error err;
    if (!findings_judge(findings, "state", start_position_check_source(capture, records, &err),
                        &err, NULL))
        return;
    struct batch *batch = batch_new();
    if (records_resume_offset(records, RECORD_POSITION, NULL).transaction.file[0])
        findings_judge(findings, "state",
                       start_position_resume(capture, records, batch, &(bool){0}, &err), &err,
                       "the job can go on from its saved position");
    else if (capture->job->source.from)
        findings_judge(findings, "binlog", start_position_begin(capture, batch, &err), &err,
                       "it can be read from where the job starts");
    source->resume_offset = (struct resume_offset){0};
    batch_free(batch);
}

static bool check_stream(struct capture *capture, struct findings *findings)
{
    struct source *source = &capture->source;
    struct error err;
    struct resume_offset end = {0};
    bool has_end =
        judge_binlog(capture, findings,
                     server_binlog_end(&source->server, source->control, &end.transaction, &err),
                     &err, "the user has REPLICATION CLIENT");
    if (has_end)
        return judge_binlog(capture, findings, stream_probe(source, &end, &err), &err,
                            "the user has REPLICATION SLAVE: a stream opens");
    /* The server looks at the privilege before it looks for the file. */
    position_set(&end.transaction, "none.000001", strlen("none.000001"), FIRST_EVENT_OFFSET);
    struct stream stream;
    bool ok = stream_open(&stream, source, &end.transaction, 0, &err) &&
              stream_next(&stream, &(struct event){0}, &err);
    stream_close(&stream);
    if (!ok && err.kind == ERROR_SETUP)
        judge_binlog(capture, findings, false, &err, NULL);
    return false;
}

void check_server(struct capture *capture, const struct map *records, struct findings *findings)
{
    struct source *source = &capture->source;
    struct error err;
    if (job_only_appends(capture->job))
        return;
    bool logs = judge_binlog(capture, findings,
                             server_check_logging(&source->server, source->control, &err), &err,
                             "it is on, and logs rows");
    struct map variables = {0};
    bool has_variables = judge_binlog(
        capture, findings,
        variables_read(source->control, "log_bin|binlog_row_image", &variables, &err), &err, NULL);
    if (!text_equal(variables_text(&variables, "log_bin"), "OFF") &&
        check_stream(capture, findings) && logs && capture->job->mode != MODE_SNAPSHOT)
        check_position(capture, records, findings);
    if (capture->job->mode != MODE_SNAPSHOT) {
        if (has_variables)
            check_images(capture, variables_text(&variables, "binlog_row_image"), findings);
        check_retention(source, findings);
    }
    map_free(&variables, free);
}

static void check_lock(struct capture *capture, struct findings *findings)
{
    static const char *const methods[] = {
        [LOCKING_GLOBAL] =
            "the user has RELOAD, so the copy takes the global read lock for a moment",
        [LOCKING_TABLES] = "the user has LOCK TABLES, so the copy locks the tables for a moment",
        [LOCKING_NONE] = NULL};
    struct error err;
    bool ok = locking_choose(&capture->locking, &capture->source, &err);
    findings_judge(findings, "lock", ok, &err, ok ? methods[capture->locking.chosen] : NULL);
    if (!ok && capture->locking.wanted != LOCKING_TABLES)
        quiet_check_privilege(&capture->source, &err);
}

bool check_selection(struct capture *capture, struct map *listing, struct findings *findings)
{
    struct source *source = &capture->source;
    const struct strings *patterns = &source->selection.include;
    struct error err;
    if (!findings_judge(findings, "tables", catalog_list(source, true, listing, &err), &err, NULL))
        return false;
    for (size_t i = 0; i < patterns->count; i++)
        findings_judge(findings, "tables",
                       table_sync_check_pattern(source, patterns->items[i], listing, &err), &err,
                       NULL);
    const char *checked = NULL;
    MAP_EACH(entry, listing) {
        const struct table *table = ((const struct listed *)entry->value)->table;
        registry_add(&source->registry, table->db, table->name, true);
        if (capture->job->mode != MODE_SNAPSHOT && !text_equal(checked, table->db))
            findings_judge(findings, "binlog",
                           server_check_logged(&source->server, source->control, table->db, &err),
                           &err, NULL);
        checked = table->db;
    }
    if (!signals_check_table(source, &err))
        findings_add(findings, VERDICT_WARN, "signals", "%s", err.message);
    if (capture->job->mode != MODE_TAIL)
        check_lock(capture, findings);
    return true;
}

static bool read_first_row(struct connection *connection, const struct table *table,
                           const struct range *chunk, const char *where, struct error *err)
{
    struct reader *reader =
        reader_open_range(connection, table, key_index_order(table), chunk, where, " LIMIT 1", err);
    struct arena arena = {0};
    bool ok = reader && reader_next(reader, &arena, &(const struct value *){0}, err);
    if (reader)
        reader_close(reader);
    arena_free(&arena);
    return ok;
}

static bool try_copying(const struct job *job, const struct copy_filter *filter,
                        struct connection *read_connection, const struct table *table,
                        uint64_t rows, uint64_t *chunks, struct error *err)
{
    uint64_t chunk_rows = (uint64_t)job->snapshot.chunk_rows;
    struct splitter splitter;
    struct range chunk = {0};
    bool ok =
        splitter_init(&splitter, read_connection, table,
                      &(struct coverage){.order = key_index_order(table)}, rows, chunk_rows, err) &&
        splitter_next(&splitter, read_connection, &chunk, &(bool){0}, err) &&
        read_first_row(read_connection, table, &chunk, filter ? filter->where : NULL, err) &&
        (!filter || copy_scope_check(job, filter, table, err));
    *chunks = !chunk.through ? 1 : rows > chunk_rows ? rows / chunk_rows + 1 : 2;
    range_free(&chunk);
    splitter_free(&splitter);
    return ok || connection_needs(read_connection, "SELECT", table->id, err);
}

static void check_key(const struct job *job, const struct planned_table *planned, const char *name,
                      struct findings *findings)
{
    const struct table *table = planned->source;
    if (!table->key_count)
        findings_add(
            findings, VERDICT_WARN, name,
            "%s has no primary key, so one channel copies it, an interrupted copy starts again, "
            "and a change is matched by all its values. Run: ALTER TABLE %s ADD PRIMARY KEY (...);",
            name, table->id);
    else if (!key_is_usable(table) && job->mode != MODE_TAIL)
        findings_add(findings, VERDICT_WARN, name,
                     "%s has a key that cannot be read in ranges, so one channel copies it, and an "
                     "interrupted copy starts again",
                     name);
    if (table->key_count && !planned->table->key_count)
        findings_add(findings, VERDICT_WARN, name,
                     "the route leaves %s without a key, so a change is matched by all its values. "
                     "Keep the key's columns, or name others in the route's key",
                     name);
    if (planned->is_merged)
        findings_add(
            findings, VERDICT_WARN, name,
            "nothing tells apart the tables that are merged into %s.%s, so emptying one stops the "
            "job. Give the route addColumns such as {\"shard\": \"{db}.{table}\"}",
            planned->table->db, planned->table->name);
}

static void check_generated(const struct planned_table *planned, const char *name,
                            struct findings *findings)
{
    for (size_t i = 0; i < planned->table->column_count; i++)
        if (planned->table->columns[i].is_generated)
            findings_add(findings, VERDICT_WARN, name,
                         "%s has the generated column %s, which MariaDB 11.8 leaves out of an "
                         "update in its binlog, so every updated row would be dirty. Name it in a "
                         "route's excludeColumns",
                         name, planned->table->columns[i].name);
}

uint64_t check_table(struct capture *capture, struct connection *read_connection,
                     const struct planned_table *planned, const struct listed *listed,
                     struct findings *findings)
{
    const struct job *job = capture->job;
    struct table *table = planned->source;
    struct buffer name = {0};
    struct error err;
    uint64_t chunks = 0;
    const struct copy_filter *filter = copy_filters_find(
        &job->snapshot.filters, table->db, table->name, capture->source.selection.fold_case);
    buffer_printf(&name, "%s.%s", table->db, table->name);
    if (table->column_count)
        findings_judge(
            findings, buffer_text(&name),
            try_copying(job, filter, read_connection, table, listed->rows, &chunks, &err), &err,
            "its query and its split work");
    check_key(job, planned, buffer_text(&name), findings);
    const struct server *server = &capture->source.server;
    if (job->mode != MODE_SNAPSHOT && server_may_omit_generated(server->mariadb, server->version))
        check_generated(planned, name.data, findings);
    if (job->mode != MODE_SNAPSHOT && table_has_external_rows(table))
        findings_add(findings, VERDICT_WARN, name.data,
                     "%s is in %s, which keeps its rows elsewhere. The binlog has only the writes "
                     "that name it, so it is stale unless you accept that. Capture the tables "
                     "behind it in its place",
                     name.data, table->engine);
    else if (!listed->has_read_view && job->mode != MODE_TAIL)
        findings_add(
            findings, VERDICT_WARN, name.data,
            "%s is not in InnoDB but in %s, so its writers wait while it is copied, and that needs "
            "the LOCK TABLES privilege. Run: ALTER TABLE %s ENGINE = InnoDB;",
            name.data, table->engine ? table->engine : "another engine", table->id);
    buffer_free(&name);
    return chunks;
}
