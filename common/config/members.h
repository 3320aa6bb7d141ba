/* members.h: reads the objects in a job's lists, such as its routes. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

/* Gives `read` each member that is not null, with the place of its name among `keys`, which end
 * with NULL. `path` is for errors, such as "routes[2]". */
bool members_read(const cJSON *object, const char *path, const char *const *keys,
                  bool (*read)(void *item, int key, const cJSON *value, struct error *err),
                  void *item, struct error *err);

/* Calls `read` for each item, with its path. */
bool items_read(const cJSON *list, const char *path,
                bool (*read)(void *all, const cJSON *item, const char *path, struct error *err),
                void *all, struct error *err);

/* Reads a text, and frees the one that *text held. */
bool member_text(const cJSON *value, bool may_be_empty, char **text, struct error *err);
/* Appends the names in a JSON list, or in a text that separates them with commas. */
bool member_names(const cJSON *value, struct strings *names, struct error *err);
bool member_number(const cJSON *value, int64_t least, int64_t most, int64_t *number,
                   struct error *err);
bool member_flag(const cJSON *value, bool *flag, struct error *err);
bool member_fraction(const cJSON *value, int64_t *parts, struct error *err);
bool member_choice(const cJSON *value, const char *const *choices, int *choice, struct error *err);

bool members_check_tables(const struct strings *patterns, const char *path, struct error *err);
