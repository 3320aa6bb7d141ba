/* member_info.h: what a worker tells the others of itself. */
#pragma once

#include "common/base/json.h"
#include "common/base/map.h"

/* The maps are by job, with texts that they own. All zeros is empty. */
struct member_info {
    struct map files;  /* a digest of its settings */
    struct map active; /* empty ones, for those that have a process or are about to get one */
    struct map pinned; /* the same for those that are best left where they are */
    bool has_files;    /* they are sent only now and then */
    bool is_leaving;
};

void member_info_to_json(const struct member_info *info, bool with_files, cJSON *json);
/* Keeps the files if the JSON has none. */
void member_info_update(struct member_info *info, const cJSON *json);
void member_info_clear(struct member_info *info);

/* How the second's folder is unlike the first's, for the caller to free; NULL if it is not. */
char *member_info_compare_folders(const struct member_info *own, const struct member_info *other);
