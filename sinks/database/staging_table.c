#include "sinks/database/staging_table.h"

#include <inttypes.h>

#include "common/base/text.h"

/* For the caller to free. */
static char *name_prefix(const struct target_database *target_db)
{
    const char *job = target_db->job->name, *store = target_db->store.id;
    uint64_t hash = hash_bytes(HASH_START, job, strlen(job) + 1);
    return string_printf(OWN_TABLE_PREFIX "copy_%016" PRIx64 "_",
                         hash_bytes(hash, store, strlen(store)));
}

struct target *staging_table_find(struct target_database *target_db, const char *db,
                                  uint64_t number)
{
    char *prefix = name_prefix(target_db), *name = string_printf("%s%016" PRIx64, prefix, number);
    struct target *staged = target_db_find(target_db, db, name);
    free(name);
    free(prefix);
    return staged;
}

bool staging_table_drop(struct target_database *target_db, struct target *staged, struct error *err)
{
    if (!target_db_describe(target_db, staged, err))
        return false;
    if (!staged->is.exists)
        return true;
    struct target_connection *conn = target_db_long_running(target_db, err);
    char *unsafe = note_key("unsafe", staged);
    bool ok =
        conn && store_check_claim(&target_db->store, conn, err) &&
        (target_run(conn, err, "DROP TABLE %s", staged->id) ||
         (conn->fault == FAULT_DENIED && target_run(conn, err, "DELETE FROM %s", staged->id))) &&
        store_confirm(&target_db->store, conn, err) &&
        (!map_get(&target_db->notes, unsafe) || target_db_note(target_db, unsafe, NULL, err)) &&
        target_db_describe(target_db, staged, err);
    free(unsafe);
    return ok;
}

struct listing {
    struct strings dbs, names;
};

static void take_table(void *context, const struct cell *cells)
{
    struct listing *listing = context;
    strings_add(&listing->dbs, cells[0].text, cells[0].length);
    strings_add(&listing->names, cells[1].text, cells[1].length);
}

bool staging_table_drop_others(struct target_database *target_db, const struct map *in_use,
                               struct error *err)
{
    struct listing listing = {0};
    char *prefix = name_prefix(target_db),
         *sql = string_printf("SELECT table_schema, table_name FROM information_schema.tables"
                              " WHERE POSITION('%s' IN table_name) = 1",
                              prefix);
    struct target_connection *conn = target_db_control(target_db, err);
    bool ok = conn && target_send(conn, sql, &(struct row_handler){take_table, &listing}, err);
    for (size_t i = 0; ok && i < listing.names.count; i++)
        ok = map_get(in_use, listing.names.items[i]) ||
             staging_table_drop(
                 target_db, target_db_find(target_db, listing.dbs.items[i], listing.names.items[i]),
                 err);
    strings_free(&listing.dbs);
    strings_free(&listing.names);
    free(sql);
    free(prefix);
    return ok;
}
