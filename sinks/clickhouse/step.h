/* step.h: a statement that a commit has decided on, and that is run once the commit is stored.
 *
 * Running a commit's steps again, in order, must change nothing. An INSERT does not, because each
 * of its rows has the version that it had before. */
#pragma once

#include <stdatomic.h>

#include "sinks/clickhouse/client.h"

struct ch_step {
    char *sql;
    /* A query for a number, or NULL. When steps are run again, 0 has this one left out. */
    char *only_if;
    struct buffer body; /* of an INSERT that has its rows along */
    bool is_long;       /* it takes as long as its table is large */
};

/* All zeros is none. */
struct ch_steps {
    struct ch_step *items;
    size_t count;
};

/* Takes over what the step points to. */
void ch_steps_add(struct ch_steps *steps, struct ch_step step);
void ch_steps_free(struct ch_steps *steps);

/* Appends all of a step but its body, which is to follow that. */
void ch_step_add_heading(struct buffer *out, const struct ch_step *step);
/* Reads the steps that have been stored in that way. False if the bytes are damaged. */
bool ch_steps_parse(struct ch_steps *steps, const char *bytes, size_t length);

/* Waits while the table has too many parts. Meanwhile it sets *is_waiting, which may be NULL. */
bool ch_step_run(const struct ch_step *step, struct ch_client *client, atomic_bool *is_waiting,
                 struct error *err);
/* A repeat leaves out the steps whose table or column someone has dropped since. */
bool ch_steps_run(const struct ch_steps *steps, struct ch_client *client, bool is_repeat,
                  atomic_bool *is_waiting, struct error *err);
