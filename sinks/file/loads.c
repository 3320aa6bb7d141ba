#include "sinks/file/loads.h"

#include "common/model/selection.h"
#include "common/state/lookup.h"

void loads_fix_day(struct file_sink *file, const struct sink_request *request)
{
    if (!file->all.naming.is_dated || request->job->mode != MODE_SNAPSHOT)
        return;
    uint64_t saved = json_get_u64(request->checkpoint, "day");
    file->load_day = saved && !request->afresh ? saved : naming_today();
    file->has_new_day = file->load_day != saved;
    naming_fix_day(&file->all.naming, file->load_day);
}

/* Whether the next load is to remove the files of an output that it has no table for. */
static bool is_superseded(const struct file_sink *file, const cJSON *record)
{
    const struct job *job = file->job;
    struct selection selection = {job->source.tables, job->source.exclude, file->folds_names};
    struct publication publication = {0};
    publication_from_json(&publication, record);
    bool is_superseded = publication.db && (publication.from || json_get_u64(record, "part") > 1) &&
                         !file->has_new_day && job->sink.write_mode != WRITE_APPEND &&
                         selection_has(&selection, publication.db, publication.name);
    publication_free(&publication);
    return is_superseded;
}

/* Removes what an unfinished load has left of an output. */
static bool abandon(struct file_sink *file, const char *name, const cJSON *record,
                    struct error *err)
{
    struct output *output = output_new(&file->all, name);
    bool ok = output_resume(output, record, file->was_closed, true, err);
    output_free(output);
    return ok;
}

/* The files of tables that a new snapshot does not have, and of other days, are left as they are.
 * But a load that is published as a whole also replaces those of tables that have been dropped. */
static bool forget_others(struct file_sink *file, const struct table_plan *table_plan,
                          struct error *err)
{
    struct map planned = {0};
    for (size_t i = 0; i < table_plan->count; i++) {
        char *name = naming_file_of(&file->all.naming, table_plan->items[i].table);
        map_put(&planned, name, file);
        free(name);
    }
    bool ok = true;
    for (size_t i = file->recorded.count; ok && i--;) {
        char *name = string_copy(file->recorded.entries[i].key);
        cJSON *record = records_parse(&file->recorded, name);
        if (!map_get(&planned, name) &&
            !(file->all.publishes_loads && is_superseded(file, record))) {
            ok = !file->all.publishes_loads || abandon(file, name, record, err);
            free(map_remove(&file->recorded, name));
        }
        cJSON_Delete(record);
        free(name);
    }
    map_free(&planned, NULL);
    return ok;
}

/* A job of queries starts afresh after a fault, too, while its sink stays open. */
static bool rewrite_outputs(struct file_sink *file, struct error *err)
{
    MAP_EACH(entry, &file->outputs)
        if (!file_sink_use(file, entry->value, err) || !output_rewrite(entry->value, true, err))
            return false;
    return true;
}

bool loads_begin(struct file_sink *file, const struct table_plan *table_plan, struct error *err)
{
    bool may_have_others = file->afresh && (file->all.naming.varies || file->load_day);
    return (!may_have_others || forget_others(file, table_plan, err)) &&
           (!table_plan->afresh || file->all.store || rewrite_outputs(file, err));
}

void loads_plan(struct file_sink *file, const struct table_plan *table_plan)
{
    if (file->all.publishes_loads)
        publication_plan(&file->outputs, table_plan);
    file->sink.is_loading = file->all.publishes_loads;
}

/* The pipeline saves a checkpoint between this and loads_end_load or loads_end_copy. */
bool loads_begin_activity(struct sink *sink, enum activity activity, struct error *err)
{
    struct file_sink *file = (struct file_sink *)sink;
    sink->is_loading = file->all.publishes_loads;
    MAP_EACH(entry, &file->outputs) {
        struct output *output = entry->value;
        output->publication.is_new &= activity != ACTIVITY_SNAPSHOT;
        if (activity != ACTIVITY_SNAPSHOT && publication_is_due(&output->publication) &&
            !(file_sink_use(file, output, err) && publication_complete(output, err)))
            return false;
    }
    return true;
}

static bool publish(struct file_sink *file, struct error *err)
{
    MAP_EACH(entry, &file->outputs) {
        struct output *output = entry->value;
        if (output->publication.is_complete &&
            !(file_sink_use(file, output, err) && publication_publish(output, err)))
            return false;
    }
    return true;
}

bool loads_end_load(struct sink *sink, struct error *err)
{
    sink->is_loading = false;
    return publish((struct file_sink *)sink, err);
}

bool loads_end_copy(struct sink *sink, const struct table *table, struct error *err)
{
    return table || publish((struct file_sink *)sink, err);
}
