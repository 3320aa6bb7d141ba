/* field_ids.c: gives each column a number that it keeps through renames, drops and adds.
 *
 * The text is {"last": N, "ids": {NAME: ID}, "lineages": {LINEAGE: NAME}}. A column is known by its
 * lineage if it has one. A definition that is read from the catalog again has none, so the name
 * serves otherwise. */
#include "sinks/format/change_log.h"
#include "sinks/format/parquet/schema.h"

struct assignment {
    struct map unclaimed; /* the earlier ids, as JSON numbers by name */
    const cJSON *earlier_lineages;
    cJSON *ids;
    uint64_t last;
};

static bool claim(struct assignment *assignment, const char *name, const char *earlier_name)
{
    const cJSON *id = earlier_name ? map_remove(&assignment->unclaimed, earlier_name) : NULL;
    return id && cJSON_AddNumberToObject(assignment->ids, name, id->valueint);
}

static bool claim_by_lineage(struct assignment *assignment, const char *name, const char *lineage)
{
    return claim(assignment, name, json_get_string(assignment->earlier_lineages, lineage)) ||
           claim(assignment, name, lineage);
}

static void draw(struct assignment *assignment, const char *name)
{
    cJSON_AddNumberToObject(assignment->ids, name, (double)++assignment->last);
}

/* A column that has been given its first name back has no lineage any more. */
static void assign_by_name(struct assignment *assignment, const char *name)
{
    if (!claim(assignment, name, name) && !claim_by_lineage(assignment, name, name))
        draw(assignment, name);
}

void parquet_assign_ids(char **field_ids, const struct table *table, bool is_log)
{
    cJSON *earlier = cJSON_Parse(*field_ids), *json = cJSON_CreateObject();
    cJSON *lineages = cJSON_AddObjectToObject(json, "lineages");
    struct assignment assignment = {.earlier_lineages = json_get(earlier, "lineages"),
                                    .ids = cJSON_AddObjectToObject(json, "ids"),
                                    .last = json_get_u64(earlier, "last")};
    const cJSON *id;
    cJSON_ArrayForEach(id, json_get(earlier, "ids"))
        if (id->string)
            map_put(&assignment.unclaimed, id->string, (void *)id);
    const struct column *column, *end = table->columns + table->column_count;
    for (column = table->columns; column < end; column++) {
        if (!column->lineage)
            continue;
        json_put_string(lineages, column->lineage, column->name);
        if (!claim_by_lineage(&assignment, column->name, column->lineage))
            draw(&assignment, column->name);
    }
    for (column = table->columns; column < end; column++)
        if (!column->lineage)
            assign_by_name(&assignment, column->name);
    for (size_t i = 0; is_log && i < LOG_COLUMNS; i++)
        assign_by_name(&assignment, change_log_columns[i]);
    /* Another of the merged tables may still have a column that this one lacks. */
    MAP_EACH(entry, &assignment.unclaimed)
        if (table->is_shared && !json_get(assignment.ids, entry->key))
            cJSON_AddNumberToObject(assignment.ids, entry->key, ((cJSON *)entry->value)->valueint);
    json_put_u64(json, "last", assignment.last);
    map_free(&assignment.unclaimed, NULL);
    cJSON_Delete(earlier);
    free(*field_ids);
    *field_ids = json_finish(json);
}
