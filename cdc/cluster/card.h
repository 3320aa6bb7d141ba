/* card.h: what a worker tells the others of itself. */
#pragma once

#include "common/base/json.h"
#include "common/base/map.h"

/* The maps are by job, with texts that they own. All zeros is empty. */
struct card {
    struct map files;   /* a digest of its settings */
    struct map duties;  /* empty ones, for those that have a process or are about to get one */
    struct map anchors; /* the same for those that are best left where they are */
    bool has_files;     /* they are sent only now and then */
    bool is_leaving;
};

void card_to_json(const struct card *card, bool with_files, cJSON *json);
/* Keeps the files if the JSON has none. */
void card_update(struct card *card, const cJSON *json);
void card_clear(struct card *card);

/* How the second's folder is unlike the first's, for the caller to free; NULL if it is not. */
char *card_compare_folders(const struct card *own, const struct card *other);
