#include "common/state/side_replication.h"

#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/state/home.h"
#include "common/state/lookup.h"
#include "common/state/side_rows.h"
#include "common/state/state.h"

struct replicated_row {
    uint64_t hash;
    size_t bytes;
};

/* The rows of one side table that the sink has, or is about to get. */
struct replicated_table {
    struct map rows; /* replicated_row by record key */
    size_t bytes;
    bool has_warned;
};

struct side_replication {
    struct side_replication_options options;
    bool is_in_use;
    char *home;
    char *previous_home;   /* the home that the sink names, until a commit replaces it */
    struct map to_restore; /* received records that are not yet in their files */
    struct map unconfirmed;

    pthread_mutex_t mutex;       /* the task dispatcher's thread has a side file too */
    struct map tables;           /* replicated_table by key prefix */
    struct map waiting;          /* staged records; a NULL value is a removal */
    struct map incomplete_files; /* by name: a required row of each did not fit */
    _Atomic uint64_t staged, packed, confirmed; /* counts of changes */
};

static void replicated_table_free(void *replicated)
{
    map_free(&((struct replicated_table *)replicated)->rows, free);
    free(replicated);
}

struct side_replication *side_replication_new(const struct side_replication_options *options)
{
    struct side_replication *replication = memory_zeroed(1, sizeof *replication);
    *replication =
        (struct side_replication){.options = *options,
                                  .is_in_use = options->has_worker || options->is_always_wanted,
                                  .mutex = PTHREAD_MUTEX_INITIALIZER};
    return replication;
}

static void empty(struct side_replication *replication)
{
    map_free(&replication->to_restore, free);
    map_free(&replication->unconfirmed, free);
    map_free(&replication->tables, replicated_table_free);
    map_free(&replication->waiting, free);
    map_free(&replication->incomplete_files, NULL);
}

void side_replication_free(struct side_replication *replication)
{
    if (!replication)
        return;
    empty(replication);
    free(replication->home);
    free(replication->previous_home);
    free(replication);
}

/* The table that a record belongs to. A key is RECORD_SIDE, then FILE:TABLE:ROWID. */
static struct replicated_table *replicated_table_of(struct side_replication *replication,
                                                    const char *key)
{
    char *start = string_slice(key, (size_t)(strrchr(key, ':') - key));
    struct replicated_table *replicated = map_get(&replication->tables, start);
    if (!replicated)
        map_put(&replication->tables, start, replicated = memory_zeroed(1, sizeof *replicated));
    free(start);
    return replicated;
}

/* Notes a row's new value, or with NULL its removal. Returns whether that is a change. */
static bool replicated_table_put(struct replicated_table *replicated, const char *key,
                                 const char *value)
{
    struct replicated_row *old = map_remove(&replicated->rows, key), *new = NULL;
    if (value) {
        map_put(&replicated->rows, key, new = memory_zeroed(1, sizeof *new));
        *new = (struct replicated_row){hash_bytes(HASH_START, value, strlen(value)), strlen(value)};
        replicated->bytes += new->bytes;
    }
    replicated->bytes -= old ? old->bytes : 0;
    bool differs = old && new ? old->hash != new->hash : old != new;
    free(old);
    return differs;
}

bool side_replication_left_ms(const struct side_replication *replication, const struct map *records,
                              int64_t *left_ms, struct error *err)
{
    cJSON *home = replication ? records_parse(records, RECORD_HOME) : NULL;
    char *own = NULL;
    bool ok = !home || home_read(replication->options.directory, &own, err);
    *left_ms =
        text_equal(own, json_get_string(home, "id")) ? 0 : (int64_t)json_get_u64(home, "sinceMs");
    free(own);
    cJSON_Delete(home);
    return ok;
}

static void stage_home(struct side_replication *replication)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "id", replication->home);
    json_put_u64(json, "sinceMs", (uint64_t)clock_wall_ms());
    map_put(&replication->waiting, RECORD_HOME, json_finish(json));
}

/* Whether the holds are as they were when the job left this directory. If so, the local hold store
 * is still valid, and may have more rows than were replicated. */
static bool has_same_holds(const struct map *records, const struct map *local)
{
    bool has_some = false, is_same = true;
    MAP_EACH(record, records) {
        if (!text_after(record->key, RECORD_HOLD))
            continue;
        cJSON *now = cJSON_Parse(record->value), *then = records_parse(local, record->key);
        is_same &= then && json_get_u64(now, "token") == json_get_u64(then, "token") &&
                   json_get_u64(now, "count") == json_get_u64(then, "count");
        has_some = true;
        cJSON_Delete(now);
        cJSON_Delete(then);
    }
    return has_some && is_same;
}

/* Makes this directory the job's home. `previous_home` is "" if the sink names none; the side files
 * are then kept, since no others are known. */
static bool become_home(struct side_replication *replication, struct map *received,
                        const char *previous_home, bool keeps_hold_store, struct error *err)
{
    const char *directory = replication->options.directory;
    char *home;
    if (!home_read(directory, &home, err))
        return false;
    bool is_home = text_equal(home, previous_home), has_moved = !is_home && *previous_home;
    if (!is_home) {
        free(home);
        if ((has_moved && !state_remove_side_files(directory, keeps_hold_store, err)) ||
            !(home = home_make(directory, err)))
            return false;
    }
    pthread_mutex_lock(&replication->mutex);
    empty(replication);
    free(replication->home);
    replication->home = home;
    string_replace(&replication->previous_home, previous_home);
    MAP_EACH(record, received) {
        replicated_table_put(replicated_table_of(replication, record->key), record->key,
                             record->value);
        if (has_moved)
            map_put(&replication->to_restore, record->key, string_copy(record->value));
    }
    if (!is_home)
        stage_home(replication);
    pthread_mutex_unlock(&replication->mutex);
    return true;
}

bool side_replication_receive(struct side_replication *replication, struct map *records,
                              const struct map *local, struct error *err)
{
    if (!replication)
        return true;
    cJSON *home = records_parse(records, RECORD_HOME);
    const char *previous_home = json_get_string(home, "id") ? json_get_string(home, "id") : "";
    struct map received = {0};
    free(map_remove(records, RECORD_HOME));
    MAP_EACH(record, records)
        if (text_after(record->key, RECORD_SIDE))
            map_put(&received, record->key, record->value);
    MAP_EACH(record, &received)
        map_remove(records, record->key);
    replication->is_in_use |= *previous_home != '\0';
    bool goes_on = text_equal(previous_home, replication->home) ||
                   text_equal(previous_home, replication->previous_home);
    bool ok =
        !replication->is_in_use || goes_on ||
        become_home(replication, &received, previous_home, has_same_holds(records, local), err);
    map_free(&received, free);
    cJSON_Delete(home);
    return ok;
}

/* The context for staging one table's rows. */
struct table_staging {
    struct side_replication *replication;
    const struct side_file *file;
    const struct side_table *table;
    struct buffer key;
    size_t start_length; /* of the key, before the row's id */
    struct map seen;
};

static struct table_staging staging_new(struct side_replication *replication,
                                        const struct side_file *file,
                                        const struct side_table *table)
{
    struct table_staging staging = {replication, file, table, .key = {0}};
    buffer_printf(&staging.key, RECORD_SIDE "%s:%s:", file->name, table->name);
    staging.start_length = staging.key.length;
    return staging;
}

static void staging_free(struct table_staging *staging)
{
    buffer_free(&staging->key);
    map_free(&staging->seen, NULL);
}

static const char *key_of(struct table_staging *staging, int64_t id)
{
    staging->key.length = staging->start_length;
    buffer_printf(&staging->key, "%" PRId64, id);
    return buffer_text(&staging->key);
}

static void stage(struct side_replication *replication, const char *key, const char *value)
{
    if (!replicated_table_put(replicated_table_of(replication, key), key, value))
        return;
    free(map_put(&replication->waiting, key, string_copy(value)));
    replication->staged++;
}

static void stage_row(void *context, int64_t id, sqlite3_stmt *row)
{
    struct table_staging *staging = context;
    struct side_replication *replication = staging->replication;
    const char *key = key_of(staging, id);
    struct replicated_table *replicated = replicated_table_of(replication, key);
    bool has_room = replicated->bytes < SIDE_REPLICATION_TABLE_BYTES &&
                    !map_get(&replication->incomplete_files, staging->file->name);
    char *value = has_room || map_get(&replicated->rows, key)
                      ? side_row_to_text(row, replication->options.record_bytes)
                      : NULL;
    if (!value && staging->table->is_required)
        map_put(&replication->incomplete_files, staging->file->name, replication);
    if (value) {
        stage(replication, key, value);
        map_put(&staging->seen, key, staging);
    } else if (!replicated->has_warned) {
        replicated->has_warned = true;
        log_warning("not all the %s fit in the sink's state. The others are only in %s, and stay "
                    "behind if the job moves",
                    staging->file->content, replication->options.directory);
    }
    free(value);
}

static bool stage_table(struct side_replication *replication, struct side_file *file,
                        const struct side_table *table, bool is_excluded, struct error *err)
{
    struct table_staging staging = staging_new(replication, file, table);
    struct strings gone = {0};
    bool ok = is_excluded || side_rows_each(file, table, 0, INT64_MAX, stage_row, &staging, err);
    const struct map *rows = &replicated_table_of(replication, key_of(&staging, 0))->rows;
    MAP_EACH(row, rows)
        if (!map_get(&staging.seen, row->key))
            strings_add(&gone, row->key, strlen(row->key));
    for (size_t i = 0; ok && i < gone.count; i++)
        stage(replication, gone.items[i], NULL);
    strings_free(&gone);
    staging_free(&staging);
    return ok;
}

static bool stage_touched(struct side_replication *replication, struct side_file *file,
                          const struct touch *touch, struct error *err)
{
    struct table_staging staging = staging_new(replication, file, touch->table);
    bool ok = side_rows_each(file, touch->table, touch->id, touch->id, stage_row, &staging, err);
    if (ok && !staging.seen.count)
        stage(replication, key_of(&staging, touch->id), NULL);
    staging_free(&staging);
    return ok;
}

static bool stage_committed(void *context, struct side_file *file, struct error *err)
{
    struct side_replication *replication = context;
    bool ok = true;
    pthread_mutex_lock(&replication->mutex);
    for (size_t i = 0; ok && i < file->touch_count; i++)
        ok = stage_touched(replication, file, &file->touches[i], err);
    for (const struct side_table *table = file->tables; ok && table->name; table++)
        if (text_after(table->name, "sqlite_")) /* SQLite reports no changes to these */
            ok = stage_table(replication, file, table, false, err);
    pthread_mutex_unlock(&replication->mutex);
    return ok;
}

static bool restore_table(struct side_replication *replication, struct side_file *file,
                          const struct side_table *table, struct strings *done, struct error *err)
{
    struct table_staging staging = staging_new(replication, file, table);
    bool ok = true;
    MAP_EACH(record, &replication->to_restore) {
        if (!ok || !text_after(record->key, buffer_text(&staging.key)))
            continue;
        ok = side_row_insert(file, table, record->key, record->value, err);
        strings_add(done, record->key, strlen(record->key));
    }
    staging_free(&staging);
    return ok;
}

static bool restore(struct side_replication *replication, struct side_file *file, struct error *err)
{
    struct strings done = {0};
    bool ok = true;
    for (const struct side_table *table = file->tables; ok && table->name; table++)
        ok = restore_table(replication, file, table, &done, err);
    ok = ok && side_file_commit(file, err);
    for (size_t i = 0; ok && i < done.count; i++)
        free(map_remove(&replication->to_restore, done.items[i]));
    strings_free(&done);
    return ok;
}

bool side_replication_attach(struct side_replication *replication, struct side_file *file,
                             struct error *err)
{
    if (!replication || !replication->is_in_use)
        return true;
    bool is_excluded = replication->options.leaves_holds && text_equal(file->name, HOLD_STORE_FILE);
    bool ok = restore(replication, file, err);
    pthread_mutex_lock(&replication->mutex);
    for (const struct side_table *table = file->tables; ok && table->name; table++)
        ok = stage_table(replication, file, table, is_excluded, err);
    pthread_mutex_unlock(&replication->mutex);
    if (!is_excluded)
        file->watcher = (struct side_watcher){stage_committed, replication};
    return ok;
}

bool side_replication_has_staged(const struct side_replication *replication)
{
    return replication && replication->staged > replication->packed;
}

uint64_t side_replication_mark(const struct side_replication *replication)
{
    return replication && replication->options.has_worker ? replication->staged : 0;
}

bool side_replication_has_reached(const struct side_replication *replication, uint64_t mark)
{
    return !replication || replication->confirmed >= mark;
}

void side_replication_add_staged(struct side_replication *replication, struct map *records)
{
    if (!replication)
        return;
    pthread_mutex_lock(&replication->mutex);
    MAP_EACH(record, &replication->waiting)
        free(map_put(&replication->unconfirmed, record->key, record->value));
    map_free(&replication->waiting, NULL);
    replication->packed = replication->staged;
    pthread_mutex_unlock(&replication->mutex);
    MAP_EACH(record, &replication->unconfirmed)
        map_put(records, record->key, record->value);
}

void side_replication_confirm(struct side_replication *replication)
{
    if (!replication)
        return;
    map_free(&replication->unconfirmed, free);
    assert(replication->confirmed <= replication->packed);
    replication->confirmed = replication->packed;
    string_replace(&replication->previous_home, NULL);
}
