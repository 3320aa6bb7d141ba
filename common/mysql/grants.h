/* grants.h: finds out whether the session has a privilege.
 *
 * information_schema leaves out what a user may not see, without an error. So an empty answer from
 * it means "none" only if the user has the privilege that reveals such objects. */
#pragma once

#include "common/mysql/connection.h"

/* `table` is NULL to ask about the whole database. The session's active roles count. */
bool grants_include(struct connection *connection, const char *privilege, const char *db,
                    const char *table, bool *answer, struct error *err);

/* What one line of SHOW GRANTS says: 1 if it grants the privilege, -1 if it revokes it, else 0. */
int grant_line_effect(const char *line, const char *privilege, const char *db, const char *table);
