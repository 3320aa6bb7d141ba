/* job_folder.h: loads a worker's folder of job files, and sets aside those that cannot be run. */
#pragma once

#include "common/config/job.h"

struct job_file {
    char *path;
    struct job job;
    uint64_t content_hash; /* of its bytes, which have secrets; never sent to others */
    char digest[17];       /* of its settings, without the secrets */
};

/* All zeros is empty. */
struct job_folder {
    struct map files;     /* by the job's name */
    struct map bad_files; /* by path, why a file cannot be run */
};

/* `overrides` are texts such as KEY=VALUE, which win over each file. Fails only if the folder
 * cannot be listed. */
bool job_folder_read(struct job_folder *folder, const char *directory,
                     const struct strings *overrides, struct error *err);
void job_folder_free(struct job_folder *folder);

/* The sink of the first job, whose brokers all the jobs share. NULL if there is no job. */
const struct sink_settings *job_folder_sink(const struct job_folder *folder);

uint64_t job_file_hash(const char *path);
bool job_check_movable(const struct job *job, struct error *err);
/* Names the job after its file, unless a name is given. */
void job_name_after_file(struct job *job, const char *path);
