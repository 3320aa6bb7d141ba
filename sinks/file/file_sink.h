/* file_sink.h: what the files that make up the file sink share. */
#pragma once

#include "sinks/file/output.h"
#include "sinks/file/watermark.h"

struct file_sink {
    struct sink sink;
    const struct job *job;
    uint64_t load_day; /* which stands for {date} throughout a snapshot job's load; or 0 */
    struct outputs all;
    struct map outputs; /* by name */
    struct map changed; /* the outputs whose records are out of date */
    struct map busy;    /* the outputs that may hold a descriptor or a buffer */
    char *identity, *form;
    struct watermark watermark;
    bool has_written; /* since the last flush */

    struct map recorded; /* the outputs' saved records by name, until they are resumed */
    bool was_closed, afresh, is_overtaken;
    bool has_new_day;          /* the last load's files are of another */
    struct naming last_naming; /* has only the template, with that day filled in; or nothing */
    struct map field_ids;      /* that load's, by table, until today's outputs have taken them */
    bool folds_names;
};

/* Call it before an output is changed. It has the next checkpoint record the output, and keeps the
 * number of open files small. */
bool file_sink_use(struct file_sink *file, struct output *output, struct error *err);
