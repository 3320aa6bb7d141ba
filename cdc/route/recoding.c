#include "cdc/route/recoding.h"

#include "cdc/route/shape.h"
#include "common/base/escape.h"
#include "common/base/text.h"
#include "common/model/backfill.h"
#include "common/model/staleness.h"

static void describe_key(const struct job *job, const struct table *table, struct buffer *out)
{
    if (job->sink.format->describe_key)
        return job->sink.format->describe_key(job, table, out);
    for (size_t i = 0; i < table->key_count; i++)
        add_json_string(out, table->columns[table->key[i]].name);
}

static bool changes_key(const struct job *job, const struct table *old, const struct table *table)
{
    struct buffer was = {0}, is = {0};
    describe_key(job, old, &was);
    describe_key(job, table, &is);
    bool moves = !text_equal(buffer_text(&was), buffer_text(&is));
    buffer_free(&was);
    buffer_free(&is);
    return moves;
}

/* Whether the rows that have been written, read by the column's name, lack its values. */
static bool is_misread(const struct column *was, const struct column *is)
{
    if (was)
        return !text_equal(was->name, is->name);
    struct buffer storage = {0};
    struct value value;
    bool is_null = column_backfill(is, &value, &storage) && value.state == VALUE_NULL;
    buffer_free(&storage);
    return !is_null;
}

static unsigned compare(const struct job *job, const struct table *old, const struct table *table)
{
    const struct format_type *format = job->sink.format;
    unsigned staleness =
        job->sink.type->sends_messages && changes_key(job, old, table) ? STALE_SURPLUS : 0;
    size_t kept = 0;
    for (size_t i = 0; format->recodes && i < table->column_count; i++) {
        const struct column *is = &table->columns[i], *was = table_find_ancestor(old, table, is);
        kept += was != NULL;
        if ((was && was->type && is->type && format->recodes(job, table, was, is)) ||
            (format->is_read_by_name && is_misread(was, is)))
            staleness |= !table->key_count || table_key_has(table, i) ? STALE_ROWS : STALE_VALUES;
    }
    /* Without a key, a delete has to equal its row. A plain table's files must all be alike. */
    bool drops = kept < old->column_count, adds = kept < table->column_count;
    if (format->is_read_by_name && (changes_key(job, old, table) || (drops && !table->key_count) ||
                                    ((drops || adds) && job_only_appends(job))))
        staleness |= STALE_ROWS;
    return staleness;
}

unsigned recoding_staleness(const struct job *job, struct table *old, struct table *table,
                            bool fold_case)
{
    if (job->sink.type->writes_tables)
        return 0;
    const struct route *route = routes_find(&job->routes, table->db, table->name, fold_case);
    /* A route that does not suit a definition stops the job at its first row. */
    struct shape *was = shape_new(job, route, old, fold_case, &(struct error){0}),
                 *is = shape_new(job, route, table, fold_case, &(struct error){0});
    unsigned staleness = was && is ? compare(job, was->to, is->to) : 0;
    shape_free(was);
    shape_free(is);
    return staleness;
}
