/* file.h: the sink for plain files. */
#pragma once

#include "sinks/file/store.h"
#include "sinks/sinks.h"

/* NULL on failure. */
struct sink *file_sink_open(const struct sink_request *request, struct error *err);

/* Checks the settings that every sink of files has, and sets their defaults. */
bool file_validate_settings(struct job *job, struct error *err);

/* These are for a sink that is built on this one. It must finish the parts before each flush, and
 * needs neither before_write, sync nor settle. The store must outlive the sink. */
struct sink *file_sink_open_for(const struct part_store *store, const struct sink_request *request,
                                struct error *err);
bool file_sink_finish_parts(struct sink *sink, struct error *err);
/* Hands over a part without rows, if the format gives an empty table one. That output must have no
 * unfinished part. */
bool file_sink_add_empty_part(struct sink *sink, const char *name, struct error *err);
/* Returns the name of the table's output, for the caller to free. */
char *file_sink_name_of(const struct sink *sink, const struct table *table);
