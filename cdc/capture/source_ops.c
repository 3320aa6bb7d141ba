#include "cdc/capture/source_ops.h"

#include "cdc/capture/rounds.h"
#include "cdc/capture/start_position.h"
#include "common/config/source_kind.h"
#include "common/mysql/catalog.h"
#include "snapshot/queries.h"

static bool connect_to_tables(struct capture *capture, const struct map *records, struct error *err)
{
    return source_open(&capture->source, err) &&
           (!records || start_position_check_source(capture, records, err));
}

static bool list_tables(struct capture *capture, struct map *listing, struct error *err)
{
    return catalog_list(&capture->source, false, listing, err);
}

static bool list_queries(struct capture *capture, struct map *listing, struct error *err)
{
    return queries_describe(capture->job, &capture->source, listing, err);
}

static bool copy_queries(struct capture *capture, struct error *err)
{
    return queries_run(capture->job, &capture->source, err);
}

const struct source_ops *source_ops_for(const struct job *job)
{
    static const struct source_ops ops[] = {
        [SOURCE_TABLES] = {.connect = connect_to_tables,
                           .begin = start_position_begin,
                           .list = list_tables,
                           .copy = rounds_run},
        [SOURCE_QUERIES] = {.list = list_queries, .copy = copy_queries},
    };
    return &ops[job_source_kind(job)->id];
}
