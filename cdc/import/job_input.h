/* job_input.h: builds a job from its file and from the settings that override the file. */
#pragma once

#include "common/base/buffer.h"
#include "common/config/settings.h"

/* All zeros is empty. */
struct job_input {
    const char *job_file;        /* or NULL */
    struct buffer variables;     /* of a DataX job, as -p gives them */
    struct strings keys, values; /* the overrides, in pairs */
};

/* Adds an override. A list that is given twice grows, so that neither half is silently dropped. */
void job_input_add(struct job_input *input, const char *key, size_t key_length, const char *value);
/* The last override of that key, or NULL. */
const char *job_input_value(const struct job_input *input, const char *key);
void job_input_free(struct job_input *input);

/* The file as a tailrace job, without the overrides. NULL on failure. */
cJSON *job_input_read_file(struct job_input *input, enum scope scope, struct error *err);
/* Call these in this order. The job is then still to be resolved. */
bool job_input_apply_file(struct job_input *input, enum scope scope, struct job *job,
                          struct error *err);
bool job_input_apply_overrides(const struct job_input *input, enum scope scope, struct job *job,
                               struct error *err);

/* Both steps, for a whole job. Each override is KEY=VALUE. */
bool job_load(const char *path, const struct strings *overrides, struct job *job,
              struct error *err);
