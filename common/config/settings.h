/* settings.h: the one table of settings, which drives defaults, parsing, validation and help. */
#pragma once

#include "common/config/job.h"

enum setting_type {
    SETTING_TEXT,     /* char * */
    SETTING_LIST,     /* struct strings */
    SETTING_TEXTS,    /* struct strings, which commas do not split */
    SETTING_OBJECTS,  /* a list of objects, with its own `read` and `release` */
    SETTING_FRACTION, /* int64_t, as scalar_fraction gives it */
    SETTING_NUMBER,   /* int64_t */
    SETTING_FLAG,     /* bool */
    SETTING_CHOICE,   /* int */
    SETTING_MAP,      /* struct map of strings, whose keys are the user's */
};

/* Which jobs a setting is for. */
enum audience {
    FOR_ALL,
    FOR_EVENTS,
    FOR_FILES,
    FOR_S3,
    FOR_KAFKA,
    FOR_DATABASES,
    FOR_TRANSACTIONAL_DATABASES,
    FOR_POSTGRESQL,
    FOR_CLICKHOUSE,
    FOR_CHOSEN_TYPES,
    FOR_STATE_HOLDERS,
    FOR_FORMATS, /* those whose descriptors list it */
    FOR_QUERIES
};

struct setting {
    const char *key;
    enum setting_type type;
    size_t offset; /* in struct job */
    const char *help;
    const char *fallback;             /* the default, as a user would write it */
    const char *option, *placeholder; /* on the command line, if it has one */
    const char *const *choices;
    bool (*read)(void *field, const cJSON *json, struct error *err); /* these two for objects */
    void (*release)(void *field);
    const char *const *members; /* the keys of each such object, ending with NULL */
    int64_t min, max;
    enum audience audience;
    uint8_t idle_in; /* a bit for each mode in which it does nothing */
    bool is_for_all; /* it applies to every command, even those that only read the state */
    bool may_be_empty, keeps_blanks;
};

/* Ends with a NULL key. */
extern const struct setting settings[];

const struct setting *setting_for_key(const char *key);
const struct setting *setting_for_option(const char *option);

/* A hash of the settings that the user has given, apart from addresses and secrets. */
uint64_t settings_hash(const struct job *job);

void settings_set_defaults(struct job *job);
/* Sets the key unless the user has given it. The value must be valid. */
void setting_set_default(struct job *job, const char *key, const char *value);
void settings_free(struct job *job);

enum scope { SCOPE_WHOLE_JOB, SCOPE_STATE_ONLY, SCOPE_STATE_AND_SINK };

bool setting_is_in(const struct setting *setting, enum scope scope);

/* Sets the key from a JSON value; for a section, or "" for the whole job, from an object. A string
 * will do for any type. Settings outside the scope are checked only by name. */
bool settings_apply(struct job *job, enum scope scope, const char *key, const cJSON *value,
                    struct error *err);
/* A text from the command line, as the JSON that it means for that key. */
cJSON *settings_read_text(const char *key, const char *text);
bool settings_apply_text(struct job *job, enum scope scope, const char *key, const char *text,
                         struct error *err);
