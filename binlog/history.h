/* history.h: looks ahead in the binlog for DDL, to prove what a table was at an earlier position.
 *
 * The catalog only knows the present. It holds for the past too, if no DDL on the table lies in
 * between; errors and equal definitions prove nothing. */
#pragma once

#include "common/mysql/source.h"

struct history;

struct history *history_new(struct source *source);
void history_free(struct history *history);

/* Reads from `since` to the present end of the binlog, as far as it has not yet. */
bool history_search(struct history *history, const struct position *since, struct error *err);

/* The same, but afresh, and no further than `until`. */
bool history_search_between(struct history *history, const struct position *since,
                            const struct position *until, struct error *err);

enum trace { TRACE_NONE, TRACE_TOUCHED, TRACE_RESHAPED };

/* What the last search found for a table, or with a NULL name for a database's default. */
enum trace history_trace(const struct history *history, const char *db, const char *name,
                         const struct position *since);

/* Searches, and says whether DDL has touched the table. */
bool history_touched(struct history *history, const char *db, const char *name,
                     const struct position *since, bool *touched, struct error *err);

/* Drops its connection until it is next needed. */
void history_rest(struct history *history);
