#include "snapshot/locking.h"

#include "common/base/log.h"
#include "snapshot/quiet.h"

#include <stdlib.h>

/* Naming a table that does not exist needs the same privilege, and does nothing. */
#define NO_TABLE "tailrace_no_such_table"

bool locking_needs_grant(const struct connection *connection, const char *db, struct error *err)
{
    struct buffer on = {0};
    add_quoted_name(&on, db);
    buffer_add_text(&on, ".*");
    connection_needs(connection, "SELECT, LOCK TABLES", buffer_text(&on), err);
    buffer_free(&on);
    return false;
}

static bool may_lock_in(struct connection *control, const char *db, struct error *err)
{
    char *id = table_id(db, NO_TABLE);
    bool ok = connection_run(control, err, "LOCK TABLES %s READ", id)
                  ? connection_run(control, err, "UNLOCK TABLES")
                  : connection_found_nothing(control) || locking_needs_grant(control, db, err);
    free(id);
    return ok;
}

static bool may_lock_tables(struct source *source, struct error *err)
{
    struct map databases = {0};
    MAP_EACH(entry, &source->registry.tables) {
        const struct table_state *table_state = entry->value;
        if (table_state_awaits_copy(table_state))
            map_put(&databases, table_state->db, NULL);
    }
    bool ok = true;
    MAP_EACH(db, &databases)
        ok = ok && may_lock_in(source->control, db->key, err);
    map_free(&databases, NULL);
    return ok;
}

static bool go_without(struct locking *locking, const char *why)
{
    locking->chosen = LOCKING_NONE;
    log_warning("taking no lock, because %s. Changes around the boundary may repeat, and channels "
                "may see different instants",
                why);
    return true;
}

bool locking_fall_back(struct locking *locking, struct source *source, struct error *err)
{
    if (locking->wanted != LOCKING_AUTO || err->kind != ERROR_SETUP)
        return false;
    struct error global = *err;
    locking->chosen = LOCKING_TABLES;
    if (may_lock_tables(source, err)) {
        log_info("locking the tables themselves (snapshot.lock: tables), because the user may not "
                 "take the global read lock");
        return true;
    }
    if (err->kind != ERROR_SETUP)
        return false;
    if (locking->may_go_without)
        return go_without(locking,
                          "the user may take neither the global read lock nor LOCK TABLES");
    return error_set(err, ERROR_SETUP,
                     "a copy needs the global read lock, or where that cannot be had, as on RDS, "
                     "the LOCK TABLES privilege on each database: %s",
                     global.message);
}

bool locking_choose(struct locking *locking, struct source *source, struct error *err)
{
    locking->chosen = locking->wanted == LOCKING_AUTO ? LOCKING_GLOBAL : locking->wanted;
    if (locking->chosen == LOCKING_NONE)
        return go_without(locking, "snapshot.lock is none");
    if (locking->chosen == LOCKING_TABLES)
        return may_lock_tables(source, err);
    if (connection_run(source->control, err, "FLUSH LOCAL TABLES mysql." NO_TABLE))
        return quiet_check_privilege(source, err);
    connection_needs(source->control, "RELOAD", "*.*", err);
    return locking_fall_back(locking, source, err);
}
