/* transforms.h: the job's `transforms`, as written. cdc/route/ applies them. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/json.h"

enum action {
    ACTION_SUBSTRING,
    ACTION_PAD,
    ACTION_REPLACE,
    ACTION_DIGEST,
    ACTION_DROP,
    ACTION_CAST,
    ACTION_MASK
};
enum mask { MASK_HMAC, MASK_REDACT, MASK_NULL };
enum drop_test {
    DROP_LIKE,
    DROP_UNLIKE,
    DROP_LESS,
    DROP_AT_MOST,
    DROP_MORE,
    DROP_AT_LEAST,
    DROP_EQUAL,
    DROP_UNEQUAL
};
enum pad_side { PAD_LEFT, PAD_RIGHT };
enum cast { CAST_INTEGER, CAST_DOUBLE, CAST_DATE, CAST_DATETIME, CAST_TEXT, CAST_DECIMAL };

/* In the order of their enums, and ending with NULL. */
extern const char *const action_names[], *const digest_names[];

struct transform {
    struct strings tables;
    char *column; /* or NULL, for the one at that place among those that are delivered */
    int64_t index;
    bool is_datax, is_upper_case;
    enum action action;
    int variant;           /* a mask, a side, a test, a cast, or a digest's place among the names */
    int64_t start, length; /* in characters, or -1; of a decimal, its scale and its digits */
    char *find, *with;     /* or NULL */
    char *key_file;
    struct buffer key;
};

struct transforms {
    struct transform *items;
    size_t count;
    bool has_masks;
    bool has_secrets;        /* it has masks, or the format debezium masks or excludes columns */
    struct strings unmasked; /* the job's allowUnmasked */
    char *key_file;          /* the job's own setting */
    struct buffer key;       /* the job's; empty if it has none */
    char *text;              /* all transforms as text, to notice a change; NULL for none */
};

/* Both take a struct transforms. Reading replaces its items. */
bool transforms_read(void *transforms, const cJSON *json, struct error *err);
void transforms_free(void *transforms);

/* Whether allowUnmasked names the column. */
bool transforms_allow(const struct transforms *transforms, const char *db, const char *table,
                      const char *column, bool fold_case);

/* Once all settings are in: reads the key files. */
bool transforms_resolve(struct transforms *transforms, struct error *err);
