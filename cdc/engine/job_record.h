/* job_record.h: the state record `job`, which says whose state this is.
 *
 * A Kafka or database sink finds a job's state by the job's name alone, and two jobs can have one
 * name, above all the default. A job that adopted another's state would move that job's offset past
 * rows that it never delivers. So the record also holds the settings that decide which rows go
 * where, and a job must show that it is the record's owner before it may use the state. */
#pragma once

#include "common/config/job.h"
#include "common/mysql/source.h"

/* Returns the record of a job whose source is open, for cJSON_Delete. */
cJSON *job_record_new(const struct job *job, const struct source *source);

/* Returns whether the settings that decide the job's events are those in the saved record. */
bool job_record_has_same_shape(const cJSON *saved, const struct job *job);

/* Returns whether the job has the format that the saved record says, with the same options. */
bool job_record_has_same_form(const cJSON *saved, const struct job *job);

/* What becomes of the rows that earlier loads of a snapshot job have left in its topics. */
enum earlier_loads {
    LOADS_NONE,     /* this is the first load, or the job makes no loads of tables */
    LOADS_REPLACED, /* each load replaces the last */
    LOADS_KEPT,     /* version 0.1.0 began the job, and its user may want those rows */
};

/* `saved` may be NULL. `afresh` says that the next load begins now. */
enum earlier_loads job_record_earlier_loads(const cJSON *saved, const struct job *job, bool afresh);
void job_record_put_earlier_loads(cJSON *record, enum earlier_loads earlier_loads);

/* Fails with ERROR_OTHER_JOB if the records that the sink holds may be another job's. They are
 * this job's if they have its settings, or if its directory has the same `job` record, in which
 * case the user has edited the job. A job without source.tables, as `reset` may be given, is
 * judged by its directory alone. */
bool job_record_check_owner(const struct job *job, const struct map *in_directory,
                            const struct map *in_sink, struct error *err);
