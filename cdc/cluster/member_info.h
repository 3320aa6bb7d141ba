/* member_info.h: what a worker tells the others of itself. */
#pragma once

#include "common/base/json.h"
#include "common/base/map.h"

/* The maps are keyed by a job's name, and own their values. All zeros is empty. */
struct member_info {
    struct map files;  /* to a digest of the job's settings */
    struct map active; /* the set of jobs that have a process, or soon will */
    struct map pinned; /* the set of jobs with held changes, which should not move */
    bool has_files;    /* since `files` is not in every message */
    bool is_leaving;
};

void member_info_to_json(const struct member_info *info, bool with_files, cJSON *json);
/* Keeps the files if the JSON has none. */
void member_info_update(struct member_info *info, const cJSON *json);
void member_info_clear(struct member_info *info);

/* Says how the other's folder differs from the own, for the caller to free. NULL if it does not. */
char *member_info_compare_folders(const struct member_info *own, const struct member_info *other);
