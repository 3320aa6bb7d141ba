#include "sinks/s3/publisher.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "sinks/s3/upload.h"

#define RECORD_SERIES "objects:"
#define RECORD_UPLOAD "upload:"

enum { MOST_WAITING_BYTES = 512 << 20, MOST_FOUND_UPLOADS = 100000 };

static void touch(struct publisher *publisher, const char *kind, const char *name)
{
    char *key = string_printf("%s%s", kind, name);
    map_put(&publisher->changed, key, publisher);
    free(key);
}

static struct series *series_of(const struct publisher *publisher, const struct upload *upload)
{
    return map_get(&publisher->series, upload->series);
}

bool publisher_owns_record(const char *key)
{
    return text_after(key, RECORD_SERIES) || text_after(key, RECORD_UPLOAD);
}

void publisher_load(struct publisher *publisher, const struct map *records)
{
    map_free(&publisher->series, series_free);
    map_free(&publisher->former, series_free);
    map_free(&publisher->uploads, upload_free);
    publisher->has_losses = false;
    MAP_EACH(record, records) {
        const char *name = text_after(record->key, RECORD_SERIES);
        if (!name)
            continue;
        struct series *series = series_from_record(name, record->value);
        map_put(series->is_former ? &publisher->former : &publisher->series, name, series);
        publisher->has_losses |= series->has_lost_upload;
    }
    MAP_EACH(record, records) {
        const char *key = text_after(record->key, RECORD_UPLOAD);
        if (key)
            map_put(&publisher->uploads, key, upload_from_record(key, record->value));
    }
}

void publisher_save(struct publisher *publisher, struct map *changes)
{
    MAP_EACH(entry, &publisher->changed) {
        const char *name = text_after(entry->key, RECORD_SERIES),
                   *key = text_after(entry->key, RECORD_UPLOAD);
        struct series *series = name ? map_get(&publisher->series, name) : NULL;
        series = series || !name ? series : map_get(&publisher->former, name);
        struct upload *upload = key ? map_get(&publisher->uploads, key) : NULL;
        if (upload)
            upload->may_be_listed = publisher->has_state;
        map_put(changes, entry->key,
                series   ? series_to_record(series)
                : upload ? upload_to_record(upload)
                         : NULL);
    }
    map_free(&publisher->changed, NULL);
}

/* Forgets the chosen uploads. Those that have not ended are aborted after the next commit. */
static void remove_uploads(struct publisher *publisher,
                           bool (*is_chosen)(const struct upload *upload, const char *series),
                           const char *series)
{
    for (size_t i = publisher->uploads.count; i--;) {
        struct upload *upload = publisher->uploads.entries[i].value;
        if (!is_chosen(upload, series))
            continue;
        touch(publisher, RECORD_UPLOAD, upload->multipart.key);
        map_remove(&publisher->uploads, upload->multipart.key);
        if (upload->has_ended)
            upload_free(upload);
        else
            map_put(&publisher->dropped, upload->multipart.key, upload);
    }
}

static bool is_of_series(const struct upload *upload, const char *series)
{
    return !series || text_equal(upload->series, series);
}

static bool has_ended(const struct upload *upload, const char *series)
{
    (void)series;
    return upload->has_ended;
}

static void remove_series(struct publisher *publisher, const struct series *series)
{
    touch(publisher, RECORD_SERIES, series->name);
    series_free(map_remove(&publisher->series, series->name));
}

void publisher_clear(struct publisher *publisher)
{
    remove_uploads(publisher, is_of_series, NULL);
    for (size_t i = publisher->series.count; i--;) {
        const struct series *series = publisher->series.entries[i].value;
        struct series *former = series_new(series->name);
        former->next = series->next;
        former->is_former = true;
        map_put(&publisher->former, former->name, former);
        remove_series(publisher, series);
    }
}

static void note_found(void *context, const char *key, const char *id)
{
    struct publisher *publisher = context;
    if (publisher->found_keys.count >= MOST_FOUND_UPLOADS)
        return;
    strings_printf(&publisher->found_keys, "%s", key);
    strings_printf(&publisher->found_ids, "%s", id);
}

/* Uploads that stay open cost money, but do no other harm. */
bool publisher_find_uploads(struct publisher *publisher, struct error *err)
{
    if (multipart_list(publisher->client, publisher->folder, note_found, publisher, err))
        return true;
    if (err->kind == ERROR_SETUP)
        log_warning("uploads that a crash has left open stay in the bucket: %s", err->message);
    return err->kind == ERROR_SETUP;
}

/* This goes by keys alone, since a listing may spell an id in another way. */
static bool is_orphan(const struct publisher *publisher, const char *key)
{
    return !map_get(&publisher->uploads, key) &&
           series_of_path(&publisher->series, key + strlen(publisher->folder), &(uint64_t){0});
}

static void drop_orphans(struct publisher *publisher)
{
    for (size_t i = 0; i < publisher->found_keys.count; i++) {
        const char *key = publisher->found_keys.items[i], *id = publisher->found_ids.items[i];
        if (!is_orphan(publisher, key) || map_get(&publisher->dropped, id))
            continue;
        struct upload *upload = upload_new(key, NULL);
        upload->multipart.id = string_copy(id);
        upload->may_be_listed = true;
        map_put(&publisher->dropped, id, upload);
    }
    strings_free(&publisher->found_keys);
    strings_free(&publisher->found_ids);
}

/* Fills the map with a series for each planned name that has none, as the bucket has it. */
static bool scan_new(struct publisher *publisher, const struct map *planned, struct map *found,
                     struct error *err)
{
    MAP_EACH(entry, planned)
        if (!map_get(&publisher->series, entry->key))
            map_put(found, entry->key, series_new(entry->key));
    if (found->count &&
        !series_scan(found, publisher->folder, publisher->client, publisher->pool, err))
        return false;
    const char *remedy = job_refuses_earlier_files(publisher->job);
    MAP_EACH(entry, found) {
        const struct series *series = entry->value;
        if (series->highest && remedy)
            return error_set(err, ERROR_SETUP, "s3://%s/%s is there already. %s",
                             s3_client_bucket(publisher->client), series->highest_key, remedy);
    }
    return true;
}

bool publisher_check_free(struct publisher *publisher, const struct map *planned, struct error *err)
{
    struct map found = {0};
    bool ok =
        !job_refuses_earlier_files(publisher->job) || scan_new(publisher, planned, &found, err);
    map_free(&found, series_free);
    return ok;
}

static void replace_earlier(struct publisher *publisher, struct series *series)
{
    if (publisher->job->sink.write_mode != WRITE_APPEND && series->next > 1)
        series->replaces_below = series->next;
    touch(publisher, RECORD_SERIES, series->name);
}

static bool begin_series(struct publisher *publisher, const struct map *planned, struct error *err)
{
    struct map found = {0};
    bool ok = scan_new(publisher, planned, &found, err);
    for (size_t i = 0; ok && i < found.count; i++) {
        struct series *series = found.entries[i].value;
        struct series *former = map_remove(&publisher->former, series->name);
        series->next =
            former && former->next > series->highest ? former->next : series->highest + 1;
        if (former)
            series_free(former);
        series->is_held = publisher->holds;
        map_put(&publisher->series, series->name, series);
        replace_earlier(publisher, series);
    }
    map_free(&found, ok ? NULL : series_free);
    return ok;
}

void publisher_begin_load(struct publisher *publisher, const struct map *planned,
                          const struct selection *selection)
{
    remove_uploads(publisher, is_of_series, NULL);
    for (size_t i = publisher->series.count; i--;) {
        struct series *series = publisher->series.entries[i].value;
        if (series_is_selected(series, selection) || map_get(planned, series->name))
            replace_earlier(publisher, series);
        else
            remove_series(publisher, series);
    }
}

static void set_held(struct publisher *publisher, struct series *series, bool is_held)
{
    if (series->is_held != is_held)
        touch(publisher, RECORD_SERIES, series->name);
    series->is_held = is_held;
}

void publisher_hold(struct publisher *publisher)
{
    MAP_EACH(entry, &publisher->series)
        set_held(publisher, entry->value, publisher->holds);
}

void publisher_release(struct publisher *publisher, struct series *series)
{
    set_held(publisher, series, false);
}

bool publisher_prepare(struct publisher *publisher, const struct map *planned, struct error *err)
{
    if (!begin_series(publisher, planned, err))
        return false;
    MAP_EACH(entry, &publisher->series) {
        struct series *series = entry->value;
        const struct table *source = map_get(planned, series->name);
        bool learns_source = publisher->holds && source && !series->table;
        if (learns_source) {
            series->db = string_copy(source->db);
            series->table = string_copy(source->name);
        }
        if (learns_source || series->has_lost_upload)
            touch(publisher, RECORD_SERIES, series->name);
        series->has_lost_upload = false;
    }
    publisher->has_losses = false;
    publisher_hold(publisher);
    drop_orphans(publisher);
    return true;
}

static bool begin_unplanned(struct publisher *publisher, const char *name, struct error *err)
{
    struct map one = {0};
    map_put(&one, name, NULL);
    bool ok = begin_series(publisher, &one, err);
    map_free(&one, NULL);
    return ok;
}

bool publisher_add(struct publisher *publisher, const char *name, const char *dated_name,
                   char *path, uint64_t bytes, struct error *err)
{
    if (!request_pool_await_room(publisher->pool, MOST_WAITING_BYTES, err) ||
        !begin_unplanned(publisher, name, err)) {
        free(path);
        return false;
    }
    struct series *series = map_get(&publisher->series, name);
    char *key = series_key(publisher->folder, dated_name, series->next++);
    struct upload *upload = upload_new(key, name);
    upload->path = path;
    upload->bytes = bytes;
    map_put(&publisher->uploads, key, upload);
    touch(publisher, RECORD_SERIES, name);
    touch(publisher, RECORD_UPLOAD, key);
    request_pool_add(publisher->pool, upload_send, publisher->client, upload, bytes);
    free(key);
    return true;
}

bool publisher_empty(struct publisher *publisher, const char *name)
{
    struct series *series = map_get(&publisher->series, name);
    if (!publisher->holds || !series)
        return publisher->holds;
    request_pool_await(publisher->pool, &(struct error){0}); /* the next wait fails as well */
    remove_uploads(publisher, is_of_series, name);
    replace_earlier(publisher, series);
    return true;
}

static bool is_held(const struct publisher *publisher, const struct upload *upload)
{
    const struct series *series = series_of(publisher, upload);
    return series && series->is_held;
}

/* Runs the task on the uploads that are held, or on the others. */
static bool run_on_uploads(struct publisher *publisher, bool are_held, request_task *task,
                           struct error *err)
{
    if (!request_pool_await(publisher->pool, err))
        return false;
    MAP_EACH(entry, &publisher->uploads)
        if (is_held(publisher, entry->value) == are_held)
            request_pool_add(publisher->pool, task, publisher->client, entry->value, 0);
    return request_pool_await(publisher->pool, err);
}

static void note_loss(struct publisher *publisher, const struct upload *upload)
{
    struct series *series = series_of(publisher, upload);
    if (series && series->has_lost_upload)
        return;
    log_warning("the upload of s3://%s/%s is gone, and that object is not there, so it counts as "
                "lost. Either something has aborted the upload, or a reader has taken the object "
                "before the job saw it",
                s3_client_bucket(publisher->client), upload->multipart.key);
    publisher->has_losses = true;
    if (!series)
        return;
    series->has_lost_upload = true;
    touch(publisher, RECORD_SERIES, series->name);
}

bool publisher_check_held(struct publisher *publisher, struct error *err)
{
    if (!run_on_uploads(publisher, true, upload_check, err))
        return false;
    MAP_EACH(entry, &publisher->uploads)
        if (((const struct upload *)entry->value)->has_ended)
            note_loss(publisher, entry->value);
    remove_uploads(publisher, has_ended, NULL);
    return true;
}

static bool judge_completions(struct publisher *publisher, struct error *err)
{
    MAP_EACH(entry, &publisher->uploads) {
        const struct upload *upload = entry->value;
        if (upload->completion == COMPLETION_OCCUPIED && !publisher->is_discarded)
            return error_set(err, ERROR_SETUP,
                             "something else has written s3://%s/%s, which is the job's next "
                             "object. Move that away, and run the job again",
                             s3_client_bucket(publisher->client), entry->key);
        if (upload->completion == COMPLETION_GONE)
            note_loss(publisher, upload);
    }
    remove_uploads(publisher, has_ended, NULL);
    return true;
}

static bool delete_replaced(struct publisher *publisher, struct error *err)
{
    struct map due = {0};
    struct strings keys = {0};
    MAP_EACH(entry, &publisher->series) {
        const struct series *series = entry->value;
        if (series->replaces_below && !series->is_held && !publisher->has_losses)
            map_put(&due, entry->key, entry->value);
    }
    bool ok = series_scan(&due, publisher->folder, publisher->client, publisher->pool, err);
    MAP_EACH(entry, &due) {
        struct series *series = entry->value;
        for (size_t i = 0; i < series->replaced.count; i++)
            strings_printf(&keys, "%s", series->replaced.items[i]);
        strings_free(&series->replaced);
        series->replaces_below = 0;
        touch(publisher, RECORD_SERIES, series->name);
    }
    if (ok && keys.count)
        log_info("deleting %zu earlier object%s", keys.count, keys.count == 1 ? "" : "s");
    ok = ok && bucket_delete_all(publisher->client, publisher->pool, &keys, err);
    strings_free(&keys);
    map_free(&due, NULL);
    return ok;
}

bool publisher_publish(struct publisher *publisher, struct error *err)
{
    return run_on_uploads(publisher, false, upload_complete, err) &&
           judge_completions(publisher, err) && delete_replaced(publisher, err);
}

bool publisher_tidy(struct publisher *publisher, struct error *err)
{
    MAP_EACH(entry, &publisher->dropped)
        request_pool_add(publisher->pool, upload_abort, publisher->client, entry->value, 0);
    bool ok = request_pool_await(publisher->pool, err);
    map_free(&publisher->dropped, upload_free);
    return ok;
}

bool publisher_has_lost(const struct publisher *publisher, const char *name)
{
    const struct series *series = map_get(&publisher->series, name);
    return series && series->has_lost_upload;
}

/* Gives up at the first failure, since the next start aborts whatever is left. */
static bool abort_unlisted(const struct publisher *publisher, const struct map *uploads)
{
    MAP_EACH(entry, uploads) {
        const struct upload *upload = entry->value;
        if (upload->multipart.id && !upload->may_be_listed && !upload->has_ended &&
            !multipart_abort(publisher->client, &upload->multipart, true, &(struct error){0}))
            return false;
    }
    return true;
}

void publisher_free(struct publisher *publisher)
{
    if (abort_unlisted(publisher, &publisher->uploads))
        abort_unlisted(publisher, &publisher->dropped);
    map_free(&publisher->series, series_free);
    map_free(&publisher->former, series_free);
    map_free(&publisher->uploads, upload_free);
    map_free(&publisher->dropped, upload_free);
    map_free(&publisher->changed, NULL);
    strings_free(&publisher->found_keys);
    strings_free(&publisher->found_ids);
}
