#include "common/config/source_kind.h"

const struct source_kind *job_source_kind(const struct job *job)
{
    static const struct source_kind tables = {.id = SOURCE_TABLES,
                                              .can_resume = true,
                                              .mirrors_tables = true},
                                    queries = {.id = SOURCE_QUERIES, .leaves_conversion = true};
    return job_has_queries(job) ? &queries : &tables;
}
