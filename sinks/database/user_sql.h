/* user_sql.h: @table in the statements of preSql and postSql. */
#pragma once

#include "sinks/database/target_database.h"

bool user_sql_is_for_each(const char *statement);

/* For the caller to free; the target may be NULL. Alone or in a name's quotes, @table is the table
 * that is written, and with letters after it another of that longer name. In a string it is the
 * bare name. */
char *user_sql_fill(const struct target_database *target_db, const char *statement,
                    const struct target *target);
