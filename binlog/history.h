/* history.h: searches the binlog for DDL, to prove what a table was at an earlier position.
 *
 * The catalog only knows the present. Its definition also holds for a past position if no DDL on
 * the table lies in between. Nothing else proves that: a query may succeed, and two definitions may
 * be equal, after a table has been swapped for another. The search has its own replication
 * connection, and remembers the latest DDL on each table and database. */
#pragma once

#include "common/mysql/source.h"

struct history;

struct history *history_new(struct source *source);
void history_free(struct history *history);

/* Reads from `since` to the present end of the binlog, skipping what earlier searches have read. */
bool history_search(struct history *history, const struct position *since, struct error *err);

/* Forgets earlier searches, and reads from `since` to `until`. */
bool history_search_between(struct history *history, const struct position *since,
                            const struct position *until, struct error *err);

/* What DDL has done to a table: nothing, at most changed its rows (as TRUNCATE does), or possibly
 * changed its definition. */
enum trace { TRACE_NONE, TRACE_TOUCHED, TRACE_RESHAPED };

/* What the searches have found after `since` for a table, or with a NULL name for a database's
 * default collation. */
enum trace history_trace(const struct history *history, const char *db, const char *name,
                         const struct position *since);

/* Searches, and says whether DDL has touched the table. */
bool history_touched(struct history *history, const char *db, const char *name,
                     const struct position *since, bool *touched, struct error *err);

/* Closes the replication connection until it is next needed. */
void history_disconnect(struct history *history);
