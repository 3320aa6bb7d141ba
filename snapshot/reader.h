/* reader.h: streams the rows of one SELECT as typed values, a row at a time.
 *
 * It uses the binary protocol: the text protocol rounds FLOAT, and costs the server more. */
#pragma once

#include "common/base/arena.h"
#include "common/model/table.h"
#include "common/mysql/source.h"

struct reader;

/* Opens a session for readers, on which text arrives in its stored character set, as it does from
 * the binlog. A watchdog ends the session if this process is lost. NULL on failure. */
struct connection *reader_connect(const struct source *source, struct error *err);

/* Selects every column, or only the key's, FROM the table with `clause`. NULL on failure. */
struct reader *reader_open(struct connection *connection, const struct table *table, bool only_key,
                           const char *clause, struct error *err);

/* Selects every column of a range, in that order if the table has a usable key. `where`
 * is a further condition that has passed plain_condition_check, or NULL. */
struct reader *reader_open_range(struct connection *connection, const struct table *table,
                                 struct key_order order, const struct range *range,
                                 const char *where, const char *limit, struct error *err);

/* Runs any SELECT. Its rows have the expected definition if the result still fits that, and
 * otherwise a new one. */
struct reader *reader_open_query(struct connection *connection, struct table *expected,
                                 const char *sql, struct error *err);
/* The definition that a SELECT's rows would have, without running it. NULL on failure. */
struct table *reader_describe(struct connection *connection, const char *db, const char *name,
                              const char *sql, struct error *err);

/* Adds rows to an empty batch until it is full, or there are no more. A large row first waits for a
 * reservation, which the caller releases once it has queued the batch. */
bool reader_fill(struct reader *reader, const struct origin *origin, struct batch *batch,
                 struct reservation *reservation, bool *more, struct error *err);

/* Sets *row to a value for each of the table's columns, in the arena; or to NULL at the end. */
bool reader_next(struct reader *reader, struct arena *arena, const struct value **row,
                 struct error *err);

/* Whether any row so far has had an unsound value. */
bool reader_met_unsound(const struct reader *reader);

/* Reads and drops whatever rows are left. */
void reader_close(struct reader *reader);
