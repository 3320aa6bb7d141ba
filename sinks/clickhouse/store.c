#include "sinks/clickhouse/store.h"

#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "sinks/clickhouse/block.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/clickhouse/wire.h"

/* The first marks a claim that has the whole state, and the second has its last commit's steps. */
#define BASE_KEY "base"
#define STEPS_KEY "steps"

/* Two processes can claim at once, so a claim's number ends with random bits. */
enum { RANDOM_BITS = 24 };

void ch_store_init(struct ch_store *store, const struct job *job)
{
    const struct sink_settings *sink = &job->sink;
    const char *db = sink->state_schema ? sink->state_schema
                     : sink->home       ? sink->home
                                        : "_tailrace";
    *store = (struct ch_store){job, db, .id = ch_table_id(db, CH_STATE_TABLE)};
}

void ch_store_free(struct ch_store *store)
{
    free(store->id);
}

struct reading {
    struct map *records;
    struct ch_steps steps;
};

static bool take_record(void *context, const struct ch_cell *cells, struct error *err)
{
    struct reading *reading = context;
    char *key = string_slice(cells[0].bytes, cells[0].length);
    bool ok = true;
    if (text_equal(key, STEPS_KEY))
        ok = ch_steps_parse(&reading->steps, cells[1].bytes, cells[1].length) ||
             error_set(err, ERROR_FATAL, "its last commit is damaged. Run: tailrace reset --yes");
    else if (!text_equal(key, BASE_KEY) && !text_equal(key, OWNER_KEY))
        free(map_put(reading->records, key, string_slice(cells[1].bytes, cells[1].length)));
    free(key);
    return ok;
}

static bool read_records(const struct ch_store *store, struct ch_client *client, bool has_steps,
                         struct reading *reading, struct error *err)
{
    map_free(reading->records, free);
    return ch_select(client, &(struct ch_rows){2, .take = take_record, .context = reading}, err,
                     "SELECT key, value FROM %s FINAL WHERE job = %T AND claim = (SELECT max(claim)"
                     " FROM %s WHERE job = %T AND key = '" BASE_KEY "') AND %s",
                     store->id, store->job->name, store->id, store->job->name,
                     has_steps ? "1" : "key != '" STEPS_KEY "'");
}

/* Sets *claim to the highest, or to 0 if there is none. */
static bool read_owner(const struct ch_store *store, struct ch_client *client,
                       struct ownership *ownership, uint64_t *claim, struct error *err)
{
    struct strings values = {0};
    bool ok = ch_fetch(client, 2, &values, err,
                       "SELECT toString(claim), value FROM %s WHERE job = %T AND key = '" OWNER_KEY
                       "' ORDER BY claim DESC LIMIT 1",
                       store->id, store->job->name) &&
              (!values.count || ownership_read(ownership, values.items[1], err)) &&
              ownership_check(ownership, store->job, err);
    *claim = ok && values.count ? strtoull(values.items[0], NULL, 10) : 0;
    strings_free(&values);
    return ok;
}

static bool failed(const struct ch_store *store, struct error *err)
{
    return error_wrap(err, "the state table %s." CH_STATE_TABLE, store->db);
}

bool ch_store_read(const struct ch_store *store, struct ch_client *client,
                   struct ownership *ownership, struct map *records, struct error *err)
{
    map_free(records, free);
    if (read_owner(store, client, ownership, &(uint64_t){0}, err) &&
        read_records(store, client, false, &(struct reading){.records = records}, err))
        return true;
    return client->code == CH_UNKNOWN_TABLE || client->code == CH_UNKNOWN_DATABASE ||
           (client->code && failed(store, err));
}

static bool make_table(const struct ch_store *store, struct ch_client *client, struct error *err)
{
    uint64_t exists;
    return ch_fetch_number(client, &exists, err,
                           "SELECT count() FROM system.tables WHERE database = %T AND name = %T",
                           store->db, CH_STATE_TABLE) &&
           (exists ||
            (ch_make_database(client, store->db, err) &&
             ch_run(client, err,
                    "CREATE TABLE IF NOT EXISTS %s (job String, claim UInt64, key String,"
                    " value String CODEC(NONE), sequence UInt64, deleted UInt8)"
                    " ENGINE = ReplacingMergeTree(sequence, deleted) PARTITION BY (job, claim)"
                    " ORDER BY (job, claim, key) SETTINGS " CH_DURABLE_SETTINGS
                    ", min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10"
                    " COMMENT 'The state of tailrace''s jobs'",
                    store->id)));
}

/* One INSERT into the state table, in the format RowBinary. */
struct insertion {
    const struct ch_store *store;
    ZSTD_CCtx *stream;
    struct buffer plain, body;
};

/* The value's bytes are to follow. */
static void begin_row(struct insertion *insertion, const char *key, bool is_removed, size_t length)
{
    struct buffer *plain = &insertion->plain;
    wire_add_text(plain, insertion->store->job->name);
    wire_add_number(plain, insertion->store->claim, sizeof(uint64_t));
    wire_add_text(plain, key);
    wire_add_number(plain, insertion->store->sequence, sizeof(uint64_t));
    wire_add_number(plain, is_removed, 1);
    wire_add_varint(plain, length);
}

static void add_bytes(struct insertion *insertion, const void *bytes, size_t length)
{
    ch_stream_add(&insertion->stream, insertion->plain.data, insertion->plain.length,
                  &insertion->body);
    ch_stream_add(&insertion->stream, bytes, length, &insertion->body);
    insertion->plain.length = 0;
}

static void add_row(struct insertion *insertion, const char *key, const char *value)
{
    size_t length = value ? strlen(value) : 0;
    begin_row(insertion, key, !value, length);
    add_bytes(insertion, value, length);
}

static void add_steps(struct insertion *insertion, const struct ch_steps *steps)
{
    size_t length = 0;
    for (size_t i = 0; i < steps->count; i++) {
        ch_step_add_heading(&insertion->plain, &steps->items[i]);
        length += insertion->plain.length + steps->items[i].body.length;
        insertion->plain.length = 0;
    }
    buffer_reserve(&insertion->body, ZSTD_compressBound(length) + ZSTD_CStreamOutSize());
    begin_row(insertion, STEPS_KEY, false, length);
    add_bytes(insertion, NULL, 0);
    for (size_t i = 0; i < steps->count; i++) {
        ch_step_add_heading(&insertion->plain, &steps->items[i]);
        add_bytes(insertion, steps->items[i].body.data, steps->items[i].body.length);
    }
}

static bool send_rows(struct insertion *insertion, struct ch_client *client, struct error *err)
{
    /* The first setting keeps the rows of even a large commit in one part. */
    struct ch_step step = {.sql =
                               ch_sql("INSERT INTO %s (job, claim, key, sequence, deleted, value)"
                                      " SETTINGS min_insert_block_size_bytes = 0,"
                                      " min_insert_block_size_rows = 100000000, async_insert = 0,"
                                      " optimize_on_insert = 0 FORMAT RowBinary",
                                      insertion->store->id)};
    ch_stream_end(&insertion->stream, &insertion->body);
    step.body = insertion->body;
    bool ok = ch_step_run(&step, client, NULL, err);
    if (!ok && ch_client_missed_object(client))
        err->kind = ERROR_TRANSIENT;
    free(step.sql);
    buffer_free(&insertion->plain);
    buffer_free(&insertion->body);
    return ok || failed(insertion->store, err);
}

bool ch_store_check(const struct ch_store *store, struct ch_client *client, struct error *err)
{
    struct strings values = {0};
    bool ok = ch_fetch(client, 2, &values, err,
                       "SELECT toString(max(claim)), toString(maxIf(sequence, claim = %U)) FROM %s"
                       " WHERE job = %T AND claim >= %U",
                       store->claim, store->id, store->job->name, store->claim);
    uint64_t claim = values.count ? strtoull(values.items[0], NULL, 10) : 0,
             sequence = values.count ? strtoull(values.items[1], NULL, 10) : 0;
    strings_free(&values);
    if (!ok && !ch_client_missed_object(client))
        return failed(store, err);
    if (claim > store->claim)
        return error_set(err, ERROR_TRANSIENT, "another process has claimed the job %s",
                         store->job->name);
    return sequence == store->sequence ||
           error_set(err, ERROR_TRANSIENT,
                     "the target lacks the job's last commit, as after a failover or a restore");
}

bool ch_store_commit(struct ch_store *store, struct ch_client *client, const struct map *records,
                     const struct ch_steps *steps, struct error *err)
{
    struct insertion insertion = {.store = store};
    store->sequence++;
    store->has_steps = steps->count > 0;
    MAP_EACH(record, records)
        add_row(&insertion, record->key, record->value);
    add_steps(&insertion, steps);
    return send_rows(&insertion, client, err) && ch_store_check(store, client, err);
}

static bool store_owner(struct ch_store *store, struct ch_client *client,
                        struct ownership *ownership, struct error *err)
{
    uint64_t highest;
    if (!read_owner(store, client, ownership, &highest, err))
        return false;
    store->claim =
        ((highest >> RANDOM_BITS) + 1) << RANDOM_BITS | random_number() >> (64 - RANDOM_BITS);
    store->sequence = 1;
    struct insertion insertion = {.store = store};
    char *record = ownership_claim(ownership);
    add_row(&insertion, OWNER_KEY, record);
    free(record);
    return send_rows(&insertion, client, err);
}

static bool finish_last_commit(const struct ch_steps *steps, struct ch_client *client,
                               bool is_reset, struct error *err)
{
    if (ch_steps_run(steps, client, true, NULL, err))
        return true;
    if (!is_reset || !client->code || err->kind == ERROR_CANCELLED)
        return false;
    log_warning("the job's last commit is given up: %s", err->message);
    return true;
}

/* The earlier claims are of no further use, and nothing depends on their removal. */
static bool drop_earlier_claims(const struct ch_store *store, struct ch_client *client,
                                struct error *err)
{
    struct strings partitions = {0};
    bool ok =
        ch_fetch(client, 1, &partitions, err,
                 "SELECT DISTINCT toString(_partition_id) FROM %s WHERE job = %T AND claim < %U",
                 store->id, store->job->name, store->claim);
    for (size_t i = 0; ok && i < partitions.count; i++)
        ok = ch_run(client, err, "ALTER TABLE %s DROP PARTITION ID %T", store->id,
                    partitions.items[i]);
    strings_free(&partitions);
    if (ok || client->code != CH_ACCESS_DENIED)
        return ok || failed(store, err);
    log_warning("%s." CH_STATE_TABLE " keeps a copy of the state from each start, since the user "
                "lacks ALTER DELETE on it",
                store->db);
    return true;
}

bool ch_store_claim(struct ch_store *store, struct ch_client *client, struct ownership *ownership,
                    bool is_reset, struct map *records, struct error *err)
{
    struct reading reading = {.records = records};
    bool ok = (make_table(store, client, err) || failed(store, err)) &&
              store_owner(store, client, ownership, err) &&
              (read_records(store, client, true, &reading, err) || failed(store, err)) &&
              ch_store_check(store, client, err) &&
              finish_last_commit(&reading.steps, client, is_reset, err);
    ch_steps_free(&reading.steps);
    map_put(records, BASE_KEY, "");
    ok = ok && ch_store_commit(store, client, records, &(struct ch_steps){0}, err);
    map_remove(records, BASE_KEY);
    return ok && drop_earlier_claims(store, client, err);
}

bool ch_store_read_others(const struct ch_store *store, struct ch_client *client,
                          const char *prefix, struct strings *values, struct error *err)
{
    struct strings databases = {0};
    bool ok = ch_fetch(client, 1, &databases, err,
                       "SELECT database FROM system.tables WHERE name = %T AND endsWith(engine,"
                       " 'ReplacingMergeTree')",
                       CH_STATE_TABLE);
    for (size_t i = 0; ok && i < databases.count; i++) {
        char *id = ch_table_id(databases.items[i], CH_STATE_TABLE);
        ok = ch_fetch(client, 1, values, err,
                      "SELECT value FROM %s FINAL WHERE startsWith(key, %T) AND (job, claim) IN"
                      " (SELECT job, max(claim) FROM %s WHERE key = '" BASE_KEY "' GROUP BY job)"
                      " AND (job != %T OR %s)",
                      id, prefix, id, store->job->name, text_equal(id, store->id) ? "0" : "1") ||
             client->code == CH_ACCESS_DENIED || ch_client_missed_object(client);
        free(id);
    }
    strings_free(&databases);
    return ok || error_wrap(err, "looking for other jobs that write to the target");
}
