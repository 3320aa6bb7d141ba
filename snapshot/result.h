/* result.h: the definition of a query's rows, from what the server says of its columns. */
#pragma once

#include "common/model/table.h"
#include "common/mysql/client.h"

/* Text has to arrive in utf8mb4. A TIMESTAMP is a DATETIME, in the session's zone. Names that
 * repeat get a number. */
struct table *result_define(const char *db, const char *name, MYSQL_RES *description);
/* Whether values that were read under one definition are valid under the other. */
bool result_is_alike(const struct table *a, const struct table *b);
