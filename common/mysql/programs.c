#include "common/mysql/programs.h"

#include "common/model/table.h"

#define DROP_TRIGGER "DROP TRIGGER %s;"

void programs_add(struct programs *programs, const char *name, const char *body,
                  const char *removal)
{
    *APPEND(programs->items, programs->count) =
        (struct program){string_copy(name), string_copy(body), string_copy(removal)};
}

void programs_free(struct programs *programs)
{
    for (size_t i = 0; i < programs->count; i++) {
        free(programs->items[i].name);
        free(programs->items[i].body);
        free(programs->items[i].removal);
    }
    free(programs->items);
    *programs = (struct programs){0};
}

/* `removal` is a format that takes the program's qualified name. */
static void add(struct programs *programs, const char *db, const char *name, const char *body,
                const char *removal)
{
    char *id = table_id(db, name);
    char *sql = string_printf(removal, id);
    programs_add(programs, name, body, sql);
    free(sql);
    free(id);
}

void programs_add_trigger(struct programs *triggers, const char *db, const char *name)
{
    add(triggers, db, name, NULL, DROP_TRIGGER);
}

/* Runs and frees a query that gives names and bodies. */
static bool list(struct connection *connection, struct buffer *sql, const char *db,
                 const char *removal, struct programs *programs, struct error *err)
{
    MYSQL_RES *rows = connection_query(connection, err, "%s ORDER BY 1", buffer_text(sql));
    buffer_free(sql);
    if (!rows)
        return false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));)
        add(programs, db, row[0], row[1], removal);
    mysql_free_result(rows);
    return true;
}

bool programs_list_triggers(struct connection *connection, const char *db, const char *table,
                            struct programs *triggers, struct error *err)
{
    struct buffer sql = {0};
    buffer_add_text(&sql, "SELECT TRIGGER_NAME, ACTION_STATEMENT FROM information_schema.TRIGGERS"
                          " WHERE EVENT_OBJECT_SCHEMA = ");
    add_quoted_text(&sql, db);
    buffer_add_text(&sql, " AND EVENT_OBJECT_TABLE = ");
    add_quoted_text(&sql, table);
    return list(connection, &sql, db, DROP_TRIGGER, triggers, err);
}

bool programs_list_events(struct connection *connection, const char *db, struct programs *events,
                          struct error *err)
{
    struct buffer sql = {0};
    buffer_add_text(&sql, "SELECT EVENT_NAME, EVENT_DEFINITION FROM information_schema.EVENTS"
                          " WHERE EVENT_SCHEMA = ");
    add_quoted_text(&sql, db);
    buffer_add_text(&sql, " AND STATUS = 'ENABLED'");
    return list(connection, &sql, db, "ALTER EVENT %s DISABLE;", events, err);
}

/* The server looks for the trigger first, and asks for the privilege only if there is one. */
bool programs_has_trigger(struct connection *connection, const char *db, const char *name,
                          bool *answer, struct error *err)
{
    enum { NAME_TOO_LONG = 1059, NEEDS_PRIVILEGE = 1227, NO_SUCH_TRIGGER = 1360 };
    char *id = table_id(db, name);
    *answer = connection_run(connection, err, "SHOW CREATE TRIGGER %s", id) ||
              connection->error_number == NEEDS_PRIVILEGE;
    free(id);
    return *answer || connection->error_number == NO_SUCH_TRIGGER ||
           connection->error_number == NAME_TOO_LONG || connection_found_nothing(connection);
}
