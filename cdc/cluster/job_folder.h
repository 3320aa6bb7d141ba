/* job_folder.h: the job files of a worker. */
#pragma once

#include "common/config/job.h"

struct job_file {
    char *path;
    struct job job;
    uint64_t
        content_hash; /* a hash of its bytes, which stays on this machine since they have secrets */
    char digest[17];  /* of its settings, without those */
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

/* That of its first job, whose brokers all share. NULL if it has none. */
const struct sink_settings *job_folder_sink(const struct job_folder *folder);

uint64_t job_file_hash(const char *path);
bool job_check_movable(const struct job *job, struct error *err);
/* A job without a name has its file's. */
void job_name_after_file(struct job *job, const char *path);
