/* reader.h: streams the rows of one SELECT as typed values, a row at a time.
 *
 * It uses the binary protocol: the text protocol rounds FLOAT, and costs the server more. */
#pragma once

#include "cdc/base/arena.h"
#include "cdc/model/table.h"
#include "cdc/mysql/connection.h"

struct reader;

/* Selects every column, or only the key's, FROM the table with `clause`. NULL on failure. */
struct reader *reader_open(struct connection *connection, const struct table *table, bool only_key,
                           const char *clause, struct error *err);

/* Sets *row to a value for each of the table's columns, in the arena; or to NULL at the end. */
bool reader_next(struct reader *reader, struct arena *arena, const struct value **row,
                 struct error *err);

/* Reads and drops whatever rows are left. */
void reader_close(struct reader *reader);
