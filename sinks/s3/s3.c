/* s3.c: numbered objects in a bucket, exactly once.
 *
 * The file sink writes parts in a staging directory (stager.h), the publisher uploads them
 * (publisher.h), and the job's state lies in the bucket too (bucket_state.h). A checkpoint finishes
 * every part, so the bucket then has all that the state covers, and the job needs no disk to
 * resume. That is why checkpoints come only as often as objects may.
 *
 * A job of queries keeps no state. Like a snapshot, it shows its objects only once it has all of
 * them. */
#include "sinks/s3/s3.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/config/source_kind.h"
#include "common/model/records.h"
#include "common/mysql/catalog.h"
#include "common/state/lookup.h"
#include "common/state/requests.h"
#include "sinks/file/names.h"
#include "sinks/s3/address.h"
#include "sinks/s3/bucket_state.h"
#include "sinks/s3/stager.h"

/* Readers pass over a name with an underscore, and no table's folder has a dot. */
#define STATE_FOLDER "_tailrace.state/"

enum { OWNER_CHECK_INTERVAL_MS = 10000, MOST_CLAIMS = 20 };

struct s3_sink {
    struct sink sink;
    struct sink_request request; /* without its checkpoint and records */
    char *folder;
    const char *template; /* the path below the folder */
    struct s3_client *client;
    struct request_pool *pool;
    struct bucket_state state;
    struct publisher publisher;
    struct stager stager;
    bool is_mirrored;   /* the state directory says that the bucket has the job's state */
    struct map frozen;  /* the names of the series that a frozen table goes to */
    struct map unknown; /* those whose tables are all new, until a copy takes them up */
    bool folds_names;
    bool has_finished; /* a job whose objects are held has nothing more to copy */
    int64_t owner_check_due_ms;
};

static bool is_engines(const char *key)
{
    return !text_equal(key, OWNER_KEY) && !publisher_owns_record(key);
}

/* An incomplete state becomes usable only through a commit, so a reset must get something to
 * remove. */
static void copy_records(const struct s3_sink *s3, struct map *records)
{
    map_free(records, free);
    MAP_EACH(record, &s3->state.records)
        if (is_engines(record->key))
            map_put(records, record->key, string_copy(record->value));
    if (s3->state.is_incomplete)
        map_put(records, RECORD_SINK, string_copy("{}"));
}

static bool check_name(const struct s3_sink *s3, struct error *err)
{
    const struct job *job = s3->request.job;
    cJSON *saved = records_parse(&s3->state.records, RECORD_JOB);
    const char *name = json_get_string(saved, "name");
    bool ok = !name || (s3->request.is_reset && job->sink.takes_over) ||
              (s3->sink.has_state_store && text_equal(name, job->name)) ||
              error_set(err, ERROR_OTHER_JOB,
                        "%s belongs to another job, which is named %s. Give this job a path of its "
                        "own, or reset that one first",
                        job->sink.url, name);
    cJSON_Delete(saved);
    return ok;
}

/* Fails unless the loaded state is whole and this job's. */
static bool check_state(const struct s3_sink *s3, struct error *err)
{
    bool is_missing = s3->state.is_incomplete || (s3->is_mirrored && !s3->state.last);
    if (is_missing && !s3->publisher.is_discarded)
        return error_set(
            err, ERROR_OTHER_JOB,
            "the job's state in s3://%s/%s %s. Check sink.s3.endpoint, and that nothing "
            "else changes objects there. Put the state back if you can; or run "
            "'tailrace reset --yes', and copy again with sink.writeMode=truncate",
            s3_client_bucket(s3->client), s3->state.folder,
            s3->state.last ? "is incomplete or damaged" : "is not there");
    return check_name(s3, err);
}

static bool load(struct s3_sink *s3, struct error *err)
{
    if (!bucket_state_load(&s3->state, err) || !check_state(s3, err))
        return false;
    publisher_load(&s3->publisher, &s3->state.records);
    return true;
}

static bool s3_recall(struct sink *sink, struct map *records, struct error *err)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    if (!load(s3, err))
        return false;
    copy_records(s3, records);
    return true;
}

/* Commits the engine's records, which may be NULL, together with the publisher's. */
static bool save(struct s3_sink *s3, const struct map *records, struct error *err)
{
    struct map own = {0}, all = {0};
    publisher_save(&s3->publisher, &own);
    MAP_EACH(record, &own)
        map_put(&all, record->key, record->value);
    for (size_t i = 0; records && i < records->count; i++)
        map_put(&all, records->entries[i].key, records->entries[i].value);
    bool ok = !all.count || !s3->sink.has_state_store || bucket_state_commit(&s3->state, &all, err);
    map_free(&all, NULL);
    map_free(&own, free);
    return ok;
}

/* Does what the last commit has made due, and commits that it is done. */
static bool publish(struct s3_sink *s3, struct error *err)
{
    return publisher_publish(&s3->publisher, err) && save(s3, NULL, err) &&
           publisher_tidy(&s3->publisher, err);
}

static bool fence_others(struct s3_sink *s3, struct error *err)
{
    bool has_claimed = false;
    for (int tries = 0; !has_claimed; tries++) {
        if (tries == MOST_CLAIMS)
            return error_set(err, ERROR_TRANSIENT, "another process keeps committing to %s",
                             s3->request.job->sink.url);
        if (!bucket_state_claim(&s3->state, &has_claimed, err) ||
            (!has_claimed && !check_state(s3, err)))
            return false;
    }
    publisher_load(&s3->publisher, &s3->state.records);
    return true;
}

static bool s3_claim(struct sink *sink, struct map *records, struct error *err)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    if ((!s3->request.ownership->claims && !bucket_state_probe(&s3->state, err)) ||
        !publisher_find_uploads(&s3->publisher, err) || !fence_others(s3, err) ||
        (!s3->publisher.is_discarded && !publisher_check_held(&s3->publisher, err)) ||
        !publish(s3, err))
        return false;
    sink->has_lost_writes = s3->publisher.has_losses;
    copy_records(s3, records);
    return true;
}

/* The next start makes the tables of a lost upload stale, or begins the load again. A load is not
 * tried again unasked, since one that outlasts the bucket's limit would never end. */
static bool check_losses(const struct s3_sink *s3, struct error *err)
{
    const char *url = s3->request.job->sink.url;
    if (!s3->publisher.has_losses)
        return true;
    if (!s3->publisher.holds)
        return error_set(err, ERROR_TRANSIENT, "an upload to %s has been lost", url);
    return error_set(err, ERROR_FATAL,
                     "an upload to %s has been lost, so the earlier objects stay. See that the "
                     "bucket lets uploads stay open for as long as the copy takes, and run the job "
                     "again",
                     url);
}

static bool is_removal(const struct map *records, const char *key)
{
    MAP_EACH(record, records)
        if (!record->value && text_equal(record->key, key))
            return true;
    return false;
}

static bool s3_commit(struct sink *sink, const struct map *records, struct error *err)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    if (is_removal(records, RECORD_SINK))
        publisher_clear(&s3->publisher);
    return save(s3, records, err) && publish(s3, err) &&
           (!s3->stager.is_made || check_losses(s3, err));
}

/* The file sink needs the state, and to know whether the job starts afresh, so it is opened late.
 */
static bool open_stager(struct s3_sink *s3, const struct table_plan *table_plan, struct error *err)
{
    if (s3->stager.files)
        return true;
    cJSON *checkpoint = records_parse(&s3->state.records, RECORD_SINK);
    struct sink_request request = s3->request;
    request.checkpoint = checkpoint;
    request.records = &s3->state.records;
    request.afresh = table_plan->afresh;
    bool ok = stager_open(&s3->stager, request, s3->template, err);
    cJSON_Delete(checkpoint);
    return ok;
}

/* Maps the name of each planned series to one of its source tables. */
static void list_planned(const struct s3_sink *s3, const struct table_plan *table_plan,
                         struct map *planned)
{
    for (size_t i = 0; i < table_plan->count; i++) {
        char *name = file_sink_name_of(s3->stager.files, table_plan->items[i].table);
        map_put(planned, name, table_plan->items[i].source);
        free(name);
    }
}

static bool probe(struct s3_sink *s3, struct error *err)
{
    struct multipart upload = {.key = string_printf("%sprobe", s3->state.folder)};
    bool ok = (!s3->sink.has_state_store || bucket_state_probe(&s3->state, err)) &&
              multipart_begin(s3->client, &upload, err) &&
              multipart_is_open(s3->client, &upload, &(bool){0}, err) &&
              multipart_abort(s3->client, &upload, false, err);
    multipart_free(&upload);
    return ok;
}

/* A load also replaces the objects of tables that have been dropped, but not those of other days.
 * Returns false if it is to replace none of those. */
static bool select_replaced(const struct s3_sink *s3, const struct table_plan *table_plan,
                            struct selection *selection)
{
    const struct job *job = s3->request.job;
    *selection = (struct selection){job->source.tables, job->source.exclude, s3->folds_names};
    if (!table_plan->afresh || !strstr(s3->template, DATE_PLACE))
        return true;
    cJSON *checkpoint = records_parse(&s3->state.records, RECORD_SINK);
    bool is_same_day = json_get_u64(checkpoint, "day") == naming_today();
    cJSON_Delete(checkpoint);
    return is_same_day;
}

/* The job checks its own tables too, but a load that has failed at its start has none on record. */
static bool check_gone(const struct s3_sink *s3, const struct table_plan *table_plan,
                       const struct map *planned, struct source *source, struct error *err)
{
    struct selection selection;
    if (!s3->sink.has_state_store || !select_replaced(s3, table_plan, &selection))
        return true;
    MAP_EACH(entry, &s3->publisher.series) {
        const struct series *series = entry->value;
        if (!map_get(planned, series->name) && series_is_selected(series, &selection) &&
            series->is_held &&
            !catalog_probe_unlisted(source, series->db, series->table, &(bool){0}, err))
            return false;
    }
    return true;
}

static void s3_validate(struct sink *sink, const struct table_plan *table_plan,
                        struct source *source, bool is_thorough, struct findings *findings)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    struct error err;
    s3->folds_names = source->server.fold_names;
    if (!findings_judge(findings, "sink",
                        (sink->has_state_store || s3->stager.files || load(s3, &err)) &&
                            open_stager(s3, table_plan, &err),
                        &err, NULL) ||
        (is_thorough &&
         !findings_judge(findings, "sink", probe(s3, &err), &err, "its bucket can be written")))
        return;
    sink_validate(s3->stager.files, table_plan, source, false, findings);
    struct map planned = {0};
    list_planned(s3, table_plan, &planned);
    findings_judge(findings, "sink", publisher_check_free(&s3->publisher, &planned, &err), &err,
                   NULL);
    findings_judge(findings, "source", check_gone(s3, table_plan, &planned, source, &err), &err,
                   NULL);
    map_free(&planned, NULL);
}

static bool s3_find_lost(struct sink *sink, struct table_plan *table_plan, struct error *err)
{
    (void)err;
    struct s3_sink *s3 = (struct s3_sink *)sink;
    for (size_t i = 0; s3->stager.files && i < table_plan->count; i++) {
        struct planned_table *planned = &table_plan->items[i];
        char *name = file_sink_name_of(s3->stager.files, planned->table);
        if (publisher_has_lost(&s3->publisher, name)) {
            planned->loss = "an upload of its events may have been aborted";
            planned->has_lost_events = true;
        }
        free(name);
    }
    return true;
}

static void note_tables(struct s3_sink *s3, const struct table_plan *table_plan)
{
    map_free(&s3->frozen, NULL);
    map_free(&s3->unknown, NULL);
    struct map known = {0};
    for (size_t i = 0; i < table_plan->count; i++) {
        const struct planned_table *planned = &table_plan->items[i];
        char *name = file_sink_name_of(s3->stager.files, planned->table);
        map_put(planned->is_new ? &s3->unknown : &known, name, s3);
        if (planned->is_frozen)
            map_put(&s3->frozen, name, s3);
        free(name);
    }
    MAP_EACH(entry, &known)
        map_remove(&s3->unknown, entry->key);
    map_free(&known, NULL);
}

static bool s3_prepare(struct sink *sink, const struct table_plan *table_plan, struct error *err)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    struct sink *files = s3->stager.files;
    struct map planned = {0};
    list_planned(s3, table_plan, &planned);
    note_tables(s3, table_plan);
    s3->publisher.is_discarded = s3->has_finished = sink->has_lost_writes = false;
    struct selection selection;
    if (table_plan->afresh)
        publisher_begin_load(&s3->publisher, &planned,
                             select_replaced(s3, table_plan, &selection) ? &selection : NULL);
    bool ok = stager_make(&s3->stager, err) && publisher_prepare(&s3->publisher, &planned, err) &&
              sink_prepare(files, table_plan, err);
    map_free(&planned, NULL);
    sink->reads_marks = files->reads_marks;
    sink->wants = files->wants;
    sink->wants_context = files->wants_context;
    return ok;
}

static bool s3_write(struct sink *sink, const struct batch *batch, struct write_result *result,
                     struct error *err)
{
    return stager_write(&((struct s3_sink *)sink)->stager, batch, result, err);
}

/* A frozen table's rows are still to come, so its earlier objects stay. A run that only replays or
 * thaws copies no table that has been made since the load. */
static bool release(struct s3_sink *s3, struct series *series, struct error *err)
{
    if (!series->is_held || map_get(&s3->unknown, series->name))
        return true;
    if (map_get(&s3->frozen, series->name)) {
        log_info("the objects of %s wait until no table of theirs is frozen", series->name);
        return true;
    }
    publisher_release(&s3->publisher, series);
    return !series_is_empty(series) ||
           file_sink_add_empty_part(s3->stager.files, series->name, err);
}

static bool end_load(struct s3_sink *s3, struct error *err)
{
    bool ok = stager_finish_parts(&s3->stager, err) && publisher_check_held(&s3->publisher, err) &&
              check_losses(s3, err);
    MAP_EACH(entry, &s3->publisher.series)
        ok = ok && release(s3, entry->value, err);
    return ok;
}

static bool s3_begin_activity(struct sink *sink, enum activity activity, struct error *err)
{
    (void)err;
    struct s3_sink *s3 = (struct s3_sink *)sink;
    s3->has_finished = activity >= ACTIVITY_STREAMING && s3->publisher.holds;
    if (activity == ACTIVITY_SNAPSHOT) {
        publisher_hold(&s3->publisher);
        map_free(&s3->unknown, NULL);
    }
    return true;
}

static bool s3_flush(struct sink *sink, struct flush *flush, struct error *err)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    if ((s3->has_finished && !end_load(s3, err)) || !stager_flush(&s3->stager, flush, err) ||
        !request_pool_await(s3->pool, err))
        return false;
    return sink->has_state_store || !s3->has_finished ||
           (publish(s3, err) && check_losses(s3, err));
}

static bool s3_idle(struct sink *sink, enum commit_hint *commit_hint, struct error *err)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    if (!request_pool_await_room(s3->pool, UINT64_MAX, err))
        return false;
    if (!sink->has_state_store)
        return true;
    if (!*commit_hint && bucket_state_is_old(&s3->state))
        *commit_hint = HINT_COMMIT;
    if (clock_steady_ms() < s3->owner_check_due_ms)
        return true;
    bool ok = bucket_state_check_owner(&s3->state, err);
    s3->owner_check_due_ms = clock_steady_ms() + OWNER_CHECK_INTERVAL_MS;
    return ok;
}

static void s3_close(struct sink *sink)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    request_pool_free(s3->pool);
    publisher_free(&s3->publisher);
    stager_close(&s3->stager);
    bucket_state_free(&s3->state);
    s3_client_free(s3->client);
    map_free(&s3->frozen, NULL);
    map_free(&s3->unknown, NULL);
    free(s3->folder);
    free(s3);
}

static bool is_being_reset(const struct sink_request *request)
{
    struct requests requests = {0};
    if (request->records)
        requests_read(&requests, request->records);
    bool is_reset = request->is_reset || requests.reset;
    requests_free(&requests);
    return is_reset;
}

/* The folder is the path up to the last slash before anything that varies. Jobs with other paths
 * can share it, so each path's state is under a hash of the rest. */
static void split_path(struct s3_sink *s3)
{
    const char *path = s3_path_of(&s3->request.job->sink);
    const char *slash = memrchr(path, '/', strcspn(path, "{"));
    s3->template = slash ? slash + 1 : path;
    s3->folder = string_slice(path, (size_t)(s3->template - path));
    s3->state.folder = string_printf("%s" STATE_FOLDER "%016" PRIx64 "/", s3->folder,
                                     hash_bytes(HASH_START, s3->template, strlen(s3->template)));
}

struct sink *s3_sink_open(const struct sink_request *request, struct error *err)
{
    static const struct sink_state_store store = {s3_recall, s3_claim, s3_commit};
    static const struct sink_ops ops = {.state_store = &store,
                                        .validate = s3_validate,
                                        .find_lost = s3_find_lost,
                                        .prepare = s3_prepare,
                                        .write = s3_write,
                                        .begin_activity = s3_begin_activity,
                                        .flush = s3_flush,
                                        .idle = s3_idle,
                                        .close = s3_close};
    const struct job *job = request->job;
    struct s3_client *client =
        sink_check_identity(request, job->sink.url, err) ? s3_client_new(request, err) : NULL;
    if (!client)
        return NULL;
    struct s3_sink *s3 = memory_zeroed(1, sizeof *s3);
    *s3 =
        (struct s3_sink){.sink = {.ops = &ops,
                                  .has_state_store = sink_holds_state(job),
                                  .exactly_once = true,
                                  .can_lose_last_commit = true,
                                  .commit_interval_ms = 1000 * job->sink.rotate.seconds},
                         .request = *request,
                         .client = client,
                         .pool = request_pool_new(),
                         .stager.publisher = &s3->publisher,
                         .is_mirrored = json_get_bool(request->checkpoint, CHECKPOINT_HOLDS_STATE),
                         .owner_check_due_ms = clock_steady_ms() + OWNER_CHECK_INTERVAL_MS};
    s3->request.checkpoint = NULL;
    s3->request.records = NULL;
    s3->state = (struct bucket_state){job, client, s3->pool, .ownership = request->ownership};
    split_path(s3);
    s3->publisher =
        (struct publisher){job,
                           client,
                           s3->pool,
                           s3->folder,
                           s3->sink.has_state_store,
                           .holds = job->mode == MODE_SNAPSHOT || !s3->sink.has_state_store,
                           .is_discarded = is_being_reset(request)};
    return &s3->sink;
}
