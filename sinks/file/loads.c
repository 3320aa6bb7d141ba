#include "sinks/file/loads.h"

#include "common/base/log.h"
#include "common/config/source_kind.h"
#include "common/model/selection.h"
#include "common/mysql/catalog.h"
#include "common/state/lookup.h"

void loads_fix_day(struct file_sink *file, const struct sink_request *request)
{
    if (!file->all.naming.is_dated || request->job->mode != MODE_SNAPSHOT)
        return;
    uint64_t saved = json_get_u64(request->checkpoint, "day");
    file->load_day = saved && !request->afresh ? saved : naming_today();
    file->has_new_day = file->load_day != saved;
    if (saved && file->has_new_day) {
        file->last_naming = (struct naming){.template = string_copy(file->all.naming.template)};
        naming_fix_day(&file->last_naming, saved);
    }
    naming_fix_day(&file->all.naming, file->load_day);
}

/* Whether a load is to remove the files of an output that it has no table for. */
static bool is_superseded(const struct file_sink *file, const struct output *output)
{
    const struct job *job = file->job;
    const struct publication *publication = &output->publication;
    struct selection selection = {job->source.tables, job->source.exclude, file->folds_names};
    return file->all.publishes_loads && publication->db &&
           (publication->from || output->part > 1) && !file->has_new_day &&
           job->sink.write_mode != WRITE_APPEND &&
           selection_has(&selection, publication->db, publication->name);
}

/* Returns an output that is as its saved record says, for the caller to free. */
static struct output *recall(struct file_sink *file, const char *name)
{
    struct output *output = output_new(&file->all, name);
    cJSON *record = records_parse(&file->recorded, name);
    output_load(output, record);
    cJSON_Delete(record);
    return output;
}

static void list_planned(const struct file_sink *file, const struct table_plan *table_plan,
                         struct map *planned)
{
    for (size_t i = 0; i < table_plan->count; i++) {
        char *name = naming_file_of(&file->all.naming, table_plan->items[i].table);
        map_put(planned, name, table_plan->items[i].table);
        free(name);
    }
}

/* The job checks its own tables too, but a load that has failed at its start has none on record. */
static bool check_gone(const struct file_sink *file, const struct output *output,
                       const struct map *planned, struct source *source, struct error *err)
{
    return map_get(planned, output->name) || !is_superseded(file, output) ||
           catalog_probe_unlisted(source, output->publication.db, output->publication.name,
                                  &(bool){0}, err);
}

bool loads_validate(struct file_sink *file, const struct table_plan *table_plan,
                    struct source *source, struct error *err)
{
    if (!file->all.publishes_loads || !job_source_kind(file->job)->mirrors_tables)
        return true;
    struct map planned = {0};
    list_planned(file, table_plan, &planned);
    bool ok = true;
    MAP_EACH(entry, &file->outputs)
        ok = ok && check_gone(file, entry->value, &planned, source, err);
    MAP_EACH(entry, &file->recorded) {
        struct output *output = recall(file, entry->key);
        ok = ok && check_gone(file, output, &planned, source, err);
        if (!file->afresh && !publication_check(output, &(struct error){0})) {
            log_warning("a part of %s%s has been moved, removed or changed before the job had "
                        "published them all",
                        file->all.naming.directory, output->name);
            file->sink.has_lost_writes = true;
        }
        output_free(output);
    }
    map_free(&planned, NULL);
    return ok;
}

/* The files of tables that a new snapshot does not have, and of other days, are left as they are.
 * But a load that is published as a whole also replaces those of tables that have been dropped. */
static bool forget_others(struct file_sink *file, const struct table_plan *table_plan,
                          struct error *err)
{
    struct map planned = {0};
    list_planned(file, table_plan, &planned);
    bool ok = true;
    for (size_t i = file->recorded.count; ok && i--;) {
        if (map_get(&planned, file->recorded.entries[i].key))
            continue;
        struct output *output = recall(file, file->recorded.entries[i].key);
        if (!is_superseded(file, output)) {
            ok = !file->all.publishes_loads || output_end_last_load(output, err);
            free(map_remove(&file->recorded, output->name));
        }
        output_free(output);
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

/* A day's outputs have names of their own, and go on with the field ids of the last load's. */
static void keep_field_ids(struct file_sink *file, const struct table_plan *table_plan)
{
    for (size_t i = 0; file->last_naming.template && i < table_plan->count; i++) {
        const struct table *table = table_plan->items[i].table;
        char *last_name = naming_file_of(&file->last_naming, table);
        struct output *last = recall(file, last_name);
        if (last->groups.field_ids)
            free(map_put(&file->field_ids, table->id, string_copy(last->groups.field_ids)));
        output_free(last);
        free(last_name);
    }
}

bool loads_begin(struct file_sink *file, const struct table_plan *table_plan, struct error *err)
{
    bool may_have_others = file->afresh && (file->all.naming.varies || file->load_day);
    keep_field_ids(file, table_plan);
    return (!may_have_others || forget_others(file, table_plan, err)) &&
           (!table_plan->afresh || file->all.store || rewrite_outputs(file, err));
}

void loads_plan(struct file_sink *file, const struct table_plan *table_plan)
{
    for (size_t i = 0; i < table_plan->count; i++) {
        const struct planned_table *planned = &table_plan->items[i];
        struct output *output = map_get(&file->outputs, planned->destination);
        if (!output->groups.field_ids)
            output->groups.field_ids = string_copy(map_get(&file->field_ids, planned->table->id));
    }
    map_free(&file->field_ids, free);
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
