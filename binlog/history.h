/* history.h: looks ahead in the binlog for DDL, to prove what a table was at an earlier position.
 *
 * The catalog only knows the present. It holds for the past too, if no DDL on the table lies in
 * between; errors and equal definitions prove nothing. */
#pragma once

#include "cdc/mysql/source.h"

struct history;

struct history *history_new(struct source *source);
void history_free(struct history *history);

/* Whether DDL has touched the table between `since` and now. */
bool history_touched(struct history *history, const char *db, const char *name,
                     const struct position *since, bool *touched, struct error *err);

/* Gives each table that lacks one the definition it had at `at`, where that can be proved. */
bool history_define(struct history *history, const struct position *at, struct batch *batch,
                    struct error *err);

/* Drops its connection until it is next needed. */
void history_rest(struct history *history);
