/* file.c: a file of events, or one for each table, exactly once.
 *
 * Each path is an output (see output.h). A flush puts the length of each changed output in the
 * checkpoint's records, the checkpoint writer syncs the files and saves those records, and a
 * restart cuts each file back to its recorded length.
 *
 * Invariant: nothing is written to a path before a saved checkpoint has a record of it, so that
 * after a crash the job knows which files are its own. */
#include "sinks/file/file.h"

#include <errno.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/long_step.h"
#include "common/base/text.h"
#include "common/model/records.h"
#include "common/mysql/source.h"
#include "common/state/lookup.h"
#include "sinks/file/layouts.h"
#include "sinks/file/loads.h"
#include "sinks/file/part.h"
#include "sinks/file/siblings.h"
#include "sinks/format/encoder.h"

enum { WRITE_BYTES = 256 << 10, MOST_OPEN = 32 };

static bool rest_all(struct file_sink *file, struct error *err)
{
    MAP_EACH(entry, &file->busy) {
        struct output *output = entry->value;
        if (output->text.length && !output_drain(output, err))
            return false;
        output_rest(output);
        buffer_free(&output->text);
    }
    map_free(&file->busy, NULL);
    return true;
}

bool file_sink_use(struct file_sink *file, struct output *output, struct error *err)
{
    if (file->busy.count >= MOST_OPEN && !map_get(&file->busy, output->name) &&
        !rest_all(file, err))
        return false;
    map_put(&file->busy, output->name, output);
    map_put(&file->changed, output->name, output);
    return true;
}

static struct output *add_output(struct file_sink *file, const char *name)
{
    struct output *output = output_new(&file->all, name);
    map_put(&file->outputs, name, output);
    return output;
}

static bool makes_directories(const struct file_sink *file)
{
    const struct naming *naming = &file->all.naming;
    return naming->varies || naming->is_dated || file->load_day || file->job->sink.run.stem;
}

static bool make_directories(const struct file_sink *file, const struct output *output,
                             struct error *err)
{
    char *path = part_path(output);
    bool ok =
        !makes_directories(file) || file_make_parents(path) || file_failed(path, ERROR_SETUP, err);
    free(path);
    return ok;
}

static struct output *begin_output(struct file_sink *file, const char *name, struct error *err)
{
    struct output *output = add_output(file, name);
    return make_directories(file, output, err) && file_sink_use(file, output, err) &&
                   output_begin(output, err)
               ? output
               : NULL;
}

/* Returns the table's output, which it begins if need be. NULL on failure. */
static struct output *output_of(struct file_sink *file, const struct table *table,
                                struct error *err)
{
    if (!file->all.naming.varies && file->outputs.count)
        return file->outputs.entries[0].value;
    char *name = naming_file_of(&file->all.naming, table);
    struct output *output = map_get(&file->outputs, name);
    if (!output && (output = begin_output(file, name, err)) && file->all.publishes_loads)
        publication_set_source(&output->publication, table);
    free(name);
    return output;
}

static bool resume_outputs(struct file_sink *file, struct error *err)
{
    bool ok = true;
    struct long_step step = long_step_begin("reopening files", file->recorded.count);
    MAP_EACH(record, &file->recorded) {
        long_step_next(&step);
        struct output *output = add_output(file, record->key);
        cJSON *json = cJSON_Parse(record->value);
        ok = ok && file_sink_use(file, output, err) &&
             (!file->afresh || make_directories(file, output, err)) &&
             output_resume(output, json, file->was_closed, file->afresh, err);
        cJSON_Delete(json);
    }
    map_free(&file->recorded, free);
    return ok;
}

static bool file_prepare(struct sink *sink, const struct table_plan *table_plan, struct error *err)
{
    struct file_sink *file = (struct file_sink *)sink;
    if (!loads_begin(file, table_plan, err))
        return false;
    /* A crash may have left the watermark behind, and a job that was reset leaves it ahead. */
    if ((!file->outputs.count && !watermark_store(&file->watermark, UINT64_MAX, err)) ||
        !siblings_remove(&file->job->sink, &file->all.naming, err) || !resume_outputs(file, err) ||
        (!file->all.naming.varies && !file->outputs.count &&
         !begin_output(file, file->all.naming.template, err)))
        return false;
    struct long_step step = long_step_begin("opening files", table_plan->count);
    for (size_t i = 0; i < table_plan->count; i++) {
        long_step_next(&step);
        struct table *table = table_plan->items[i].table;
        struct output *output = output_of(file, table, err);
        if (!output)
            return false;
        table_plan->items[i].destination = output->name;
        if (file->job->sink.format->is_tabular && table->column_count) {
            table_release(output->expected);
            output->expected = table_retain(table);
        }
    }
    loads_plan(file, table_plan);
    return true;
}

static bool validate_output(struct file_sink *file, struct table *table, struct map *tables,
                            struct error *err)
{
    char *name = naming_file_of(&file->all.naming, table);
    struct table *other = map_put(tables, name, table);
    struct output *output = output_new(&file->all, name);
    cJSON *record = other ? NULL : records_parse(&file->recorded, name);
    const struct format_type *format = file->job->sink.format;
    /* The readers of such a change log put tables with different columns together. */
    bool may_differ =
        format->is_read_by_name && file->all.is_log && other && text_equal(other->id, table->id);
    bool ok = (!format->is_tabular ||
               layout_validate(file->all.encoder, table, may_differ ? NULL : other, err)) &&
              (other || map_get(&file->outputs, name) ||
               (record ? file->afresh || output_check_own(output, record, file->is_overtaken, err)
                       : output_check_free(output, err)));
    cJSON_Delete(record);
    output_free(output);
    free(name);
    return ok;
}

static void file_validate(struct sink *sink, const struct table_plan *table_plan,
                          struct source *source, bool is_thorough, struct findings *findings)
{
    struct file_sink *file = (struct file_sink *)sink;
    file->folds_names = source && source->server.fold_names;
    struct error err;
    struct map tables = {0};
    if (is_thorough) {
        errno = file_probe_directory(file->all.naming.directory, makes_directories(file));
        findings_judge(findings, "sink", !errno || file_failed(file->identity, ERROR_SETUP, &err),
                       &err, "its directory can be written");
    }
    findings_judge(findings, "sink", siblings_check(&file->job->sink, &file->all.naming, &err),
                   &err, NULL);
    findings_judge(findings, "source", loads_validate(file, table_plan, source, &err), &err, NULL);
    for (size_t i = 0; i < table_plan->count; i++)
        findings_judge(findings, "sink",
                       validate_output(file, table_plan->items[i].table, &tables, &err), &err,
                       NULL);
    map_free(&tables, NULL);
}

static bool file_before_write(struct sink *sink, const struct batch *batch, bool would_split,
                              bool *needs_checkpoint, struct error *err)
{
    (void)would_split;
    struct file_sink *file = (struct file_sink *)sink;
    if (!file->all.naming.varies && !file->job->sink.format->is_tabular)
        return true;
    struct map met = {0};
    size_t known = file->outputs.count;
    bool ok = true;
    for (size_t i = 0; ok && i < batch->count; i++) {
        const struct change *change = &batch->changes[i];
        if (i && change->table == change[-1].table)
            continue;
        struct output *output = output_of(file, change->table, err);
        ok = output != NULL;
        if (ok && !map_put(&met, output->name, output) && !file->all.rotates &&
            layout_is_outgrown(output, change)) {
            ok = file_sink_use(file, output, err) && output_advance(output, err);
            *needs_checkpoint = true;
        }
    }
    map_free(&met, NULL);
    *needs_checkpoint |= file->outputs.count > known;
    return ok;
}

/* The old row of a keyless update is added even if the new one is dirty. */
static bool add_to_group(struct file_sink *file, struct output *output, const struct change *change,
                         struct write_result *result, struct error *err)
{
    struct record_writer records = {.rows = output->groups.open};
    if (!records.rows && output->layout.heading && !(records.rows = row_groups_open(output, err)))
        return false;
    uint64_t before = records.rows ? records.rows->bytes : 0;
    bool ok = encoder_emit(file->all.encoder, change, &records, err);
    uint64_t added = records.rows ? records.rows->bytes - before : 0;
    output->bytes += added;
    result->bytes += added;
    file->has_written |= added > 0;
    if (!ok) {
        result->refused = change;
        return false;
    }
    if (added && output->bytes >= (uint64_t)file->all.settings->rotate.bytes)
        return output_advance(output, err);
    return !added || !row_group_is_full(records.rows) ||
           (row_groups_are_many(output) ? output_advance : row_groups_close)(output, err);
}

static bool add_change(struct file_sink *file, struct output *output, const struct change *change,
                       struct write_result *result, struct error *err)
{
    if (file->all.settings->format->has_footer)
        return add_to_group(file, output, change, result, err);
    size_t length = output->text.length;
    struct record_writer records = {.value = &output->text, .layout = &output->layout};
    if (!encoder_emit(file->all.encoder, change, &records, err)) {
        result->refused = change;
        return false;
    }
    result->bytes += output->text.length - length;
    file->has_written |= result->bytes > 0;
    uint64_t most = (uint64_t)file->all.settings->rotate.bytes;
    if (most && output->bytes + output->text.length >= most)
        return output_advance(output, err);
    return output->text.length < WRITE_BYTES || output_drain(output, err);
}

/* Writes the changes from *next on for as long as they are of one table. */
static bool write_run(struct file_sink *file, const struct change **next, const struct change *end,
                      struct write_result *result, struct error *err)
{
    const struct change *first = *next;
    struct output *output = output_of(file, first->table, err);
    if (!output || !file_sink_use(file, output, err) ||
        (file->all.naming.is_dated && !output_enter_day(output, naming_today(), err)))
        return false;
    if (first->op == OP_TRUNCATE && layout_is_of_other_table(output, first->table)) {
        ++*next;
        return true;
    }
    if (first->op == OP_TRUNCATE && !file->all.is_log &&
        (!first->table->is_shared || first->origin->is_joint) && output_void(output)) {
        result->commit_hint = HINT_COMMIT_AND_WAIT;
        ++*next;
        return true;
    }
    for (; *next < end && (*next)->table == first->table; ++*next)
        if ((file->job->sink.format->is_tabular && (*next == first || !output->layout.heading) &&
             !layout_prepare(output, *next, err)) ||
            !add_change(file, output, *next, result, err))
            return false;
    return row_groups_keep_to_budget(output, err);
}

static bool file_write(struct sink *sink, const struct batch *batch, struct write_result *result,
                       struct error *err)
{
    struct file_sink *file = (struct file_sink *)sink;
    const struct change *next = batch->changes, *end = next + batch->count;
    encoder_start_batch(file->all.encoder, clock_wall_ms());
    while (next < end)
        if (!write_run(file, &next, end, result, err))
            return false;
    /* Small pieces would compress badly, and so wait for the checkpoint. */
    MAP_EACH(entry, &file->busy)
        if (!file->all.settings->compression && ((struct output *)entry->value)->text.length &&
            !output_drain(entry->value, err))
            return false;
    return true;
}

static bool rotate_old(struct file_sink *file, bool all, enum commit_hint *commit_hint,
                       struct error *err)
{
    int64_t age_ms = 1000 * file->all.settings->rotate.seconds;
    if (!file->all.rotates || (!all && !age_ms))
        return true;
    int64_t due_ms = all ? INT64_MAX : clock_wall_ms() - age_ms;
    uint64_t today = naming_today();
    MAP_EACH(entry, &file->outputs) {
        struct output *output = entry->value;
        bool is_due =
            output->begun_ms <= due_ms || (file->all.naming.is_dated && output->day != today);
        /* A load's parts stay hidden anyway, so a stop need not end them. */
        if (!(output->length || (all && output->text.length)) || !is_due ||
            (all && output->publication.from))
            continue;
        if (!file_sink_use(file, output, err) || !output_advance(output, err))
            return false;
        *commit_hint = HINT_COMMIT;
    }
    return true;
}

static bool file_idle(struct sink *sink, enum commit_hint *commit_hint, struct error *err)
{
    return rotate_old((struct file_sink *)sink, false, commit_hint, err);
}

/* Even without a row, a tabular file has its header, and a compressed file its frame. */
static bool fill_empty(struct file_sink *file, struct error *err)
{
    MAP_EACH(entry, &file->outputs) {
        struct output *output = entry->value;
        if (output_has_content(output) || output->is_void ||
            !(output->expected || file->all.settings->compression))
            continue;
        if (!file_sink_use(file, output, err) ||
            (output->expected && !layout_begin(output, output->expected, err)) ||
            !output_drain(output, err))
            return false;
    }
    return true;
}

static bool record_changed(struct file_sink *file, struct map *records, struct error *err)
{
    struct buffer key = {0};
    cJSON *record = NULL;
    MAP_EACH(entry, &file->changed) {
        if (!(record = output_flush(entry->value, err)))
            break;
        if (!map_get(&file->busy, entry->key))
            output_rest(entry->value);
        key.length = 0;
        buffer_printf(&key, RECORD_FILE "%s", entry->key);
        map_put(records, buffer_text(&key), json_finish(record));
    }
    bool ok = record || !file->changed.count;
    if (file->all.naming.varies) /* a single file is checked at every checkpoint */
        map_free(&file->changed, NULL);
    buffer_free(&key);
    return ok;
}

static bool file_flush(struct sink *sink, struct flush *flush, struct error *err)
{
    struct file_sink *file = (struct file_sink *)sink;
    bool closes = json_get_bool(flush->checkpoint, CHECKPOINT_CLOSED);
    if (!rotate_old(file, closes, &(enum commit_hint){0}, err) ||
        (closes && !file->all.rotates && !fill_empty(file, err)) ||
        !record_changed(file, &flush->records, err))
        return false;
    pending_ops_date(&file->all.pending_ops, json_get_u64(flush->checkpoint, CHECKPOINT_SEQUENCE));
    bool has_appended = file->all.settings->write_mode == WRITE_APPEND && file->has_written;
    if (!file->all.store)
        watermark_flush(&file->watermark, file->all.has_finished_part || has_appended,
                        flush->checkpoint);
    file->all.has_finished_part = file->has_written = false;
    sink_save_identity(flush->checkpoint, file->identity);
    encoder_save(file->all.encoder, flush->checkpoint);
    if (file->load_day)
        json_put_u64(flush->checkpoint, "day", file->load_day);
    if (file->form)
        json_put_string(flush->checkpoint, "form", file->form);
    return true;
}

static bool file_sync(struct sink *sink, struct error *err)
{
    return pending_ops_sync(&((struct file_sink *)sink)->all.pending_ops, err);
}

static bool file_settle(struct sink *sink, uint64_t sequence, struct error *err)
{
    struct file_sink *file = (struct file_sink *)sink;
    return watermark_store(&file->watermark, sequence, err) &&
           pending_ops_settle(&file->all.pending_ops, sequence, err);
}

static void file_close(struct sink *sink)
{
    struct file_sink *file = (struct file_sink *)sink;
    map_free(&file->outputs, output_free);
    row_group_pool_free(&file->all.pool);
    map_free(&file->changed, NULL);
    map_free(&file->busy, NULL);
    map_free(&file->recorded, free);
    pending_ops_free(&file->all.pending_ops);
    packer_free(&file->all.packer);
    encoder_free(file->all.encoder);
    naming_free(&file->all.naming);
    naming_free(&file->last_naming);
    map_free(&file->field_ids, free);
    free(file->identity);
    free(file->form);
    free(file);
}

static bool check_form(const struct file_sink *file, const struct sink_request *request,
                       struct error *err)
{
    const char *saved = json_get_string(request->checkpoint, "form");
    bool rewrites = request->afresh && request->job->sink.write_mode != WRITE_APPEND;
    return !request->checkpoint || rewrites || text_equal(saved, file->form) ||
           error_set(
               err, ERROR_OTHER_JOB,
               "%s was begun as %s, and cannot go on as %s. Put those settings back, or start "
               "again with a new file and state directory",
               file->identity, saved ? saved : "json", file->form ? file->form : "json");
}

bool file_sink_finish_parts(struct sink *sink, struct error *err)
{
    return rotate_old((struct file_sink *)sink, true, &(enum commit_hint){0}, err);
}

bool file_sink_add_empty_part(struct sink *sink, const char *name, struct error *err)
{
    struct file_sink *file = (struct file_sink *)sink;
    struct output *output = map_get(&file->outputs, name);
    return !output || !output->expected || !file->all.settings->format->has_footer ||
           file->all.is_log ||
           (file_sink_use(file, output, err) && layout_begin(output, output->expected, err) &&
            output_advance(output, err));
}

char *file_sink_name_of(const struct sink *sink, const struct table *table)
{
    return naming_file_of(&((const struct file_sink *)sink)->all.naming, table);
}

struct sink *file_sink_open(const struct sink_request *request, struct error *err)
{
    return file_sink_open_for(NULL, request, err);
}

struct sink *file_sink_open_for(const struct part_store *store, const struct sink_request *request,
                                struct error *err)
{
    static const struct sink_ops ops = {.validate = file_validate,
                                        .prepare = file_prepare,
                                        .before_write = file_before_write,
                                        .write = file_write,
                                        .flush = file_flush,
                                        .sync = file_sync,
                                        .settle = file_settle,
                                        .idle = file_idle,
                                        .begin_activity = loads_begin_activity,
                                        .end_load = loads_end_load,
                                        .end_copy = loads_end_copy,
                                        .close = file_close};
    const struct sink_settings *settings = &request->job->sink;
    struct file_sink *file = memory_zeroed(1, sizeof *file);
    *file = (struct file_sink){
        .sink = {.ops = &ops, .exactly_once = true},
        .job = request->job,
        .all = {.settings = settings,
                .rotates = settings->rotate.bytes || settings->rotate.seconds ||
                           settings->format->has_footer,
                .is_log = !job_only_appends(request->job),
                .publishes_loads =
                    settings->format->has_footer && job_only_appends(request->job) && !store,
                .remedy_for_earlier_files = job_refuses_earlier_files(request->job),
                .packer = packer_new(settings->compression)},
        .form = job_describe_form(request->job),
        .was_closed = json_get_bool(request->checkpoint, CHECKPOINT_CLOSED),
        .afresh = request->afresh,
        .is_overtaken = request->is_overtaken};
    pending_ops_init(&file->all.pending_ops);
    naming_init(&file->all.naming, store ? store->template : settings->target);
    if ((file->all.store = store))
        string_replace(&file->all.naming.directory, store->directory);
    file->identity = store ? string_copy(settings->url)
                           : naming_path(&file->all.naming, file->all.naming.template);
    loads_fix_day(file, request);
    MAP_EACH(record, request->records)
        if (text_after(record->key, RECORD_FILE))
            map_put(&file->recorded, text_after(record->key, RECORD_FILE),
                    string_copy(record->value));
    if (sink_check_identity(request, file->identity, err) && check_form(file, request, err) &&
        watermark_open(&file->watermark, request, &file->all.naming, err) &&
        (file->all.encoder =
             encoder_open(request->job, &file->sink, request->checkpoint, request->cancel, err)))
        return &file->sink;
    file_close(&file->sink);
    return NULL;
}
