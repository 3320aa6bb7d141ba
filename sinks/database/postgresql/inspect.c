/* inspect.c: what makes a PostgreSQL table lose the rows that the server has acknowledged. */
#include "common/base/text.h"
#include "sinks/database/postgresql/postgresql.h"
#include "sinks/database/postgresql/rows.h"

/* Each row is a finding about the table or one of its partitions: a kind, the table, a name and a
 * body. A table with foreign keys is written with session_replication_role set to replica, which
 * changes the rules and triggers that fire. */
static const char query[] =
    "WITH RECURSIVE tree (id, is_root) AS (SELECT to_regclass(%s)::oid, true"
    "  UNION ALL SELECT inhrelid, false FROM pg_inherits JOIN tree ON inhparent = id),"
    " part AS (SELECT id, is_root, relkind, relpersistence,"
    "  format('%%s.%%I', relnamespace::regnamespace, relname) AS label"
    "  FROM tree JOIN pg_class c ON c.oid = id),"
    " firing AS (SELECT CASE WHEN EXISTS (SELECT FROM pg_constraint, tree WHERE is_root"
    "  AND contype = 'f' AND id IN (conrelid, confrelid))"
    "  OR current_setting('session_replication_role') = 'replica' THEN 'R' ELSE 'O' END AS mode)"
    " SELECT CASE WHEN is_root AND relkind NOT IN ('r', 'p') THEN 'other'"
    "  WHEN relkind = 'r' AND relpersistence <> 'p' THEN 'unlogged'"
    "  WHEN is_root AND row_security_active(id) THEN 'secured' ELSE 'table' END,"
    "  label, quote_ident(current_user), NULL FROM part"
    " UNION ALL SELECT 'rule', label, quote_ident(rulename), NULL"
    "  FROM part JOIN pg_rewrite ON ev_class = id WHERE is_root AND is_instead AND ev_type <> '1'"
    "  AND ev_enabled::text IN ('A', (SELECT mode FROM firing))"
    " UNION ALL (SELECT DISTINCT ON (tgname) 'trigger', label, tgname::text,"
    "  (SELECT prosrc FROM pg_proc p WHERE p.oid = tgfoid)"
    "  FROM part JOIN pg_trigger ON tgrelid = id WHERE NOT tgisinternal"
    "  AND tgenabled::text IN ('A', (SELECT mode FROM firing)) ORDER BY tgname, NOT is_root, id)";

static void add_trigger(struct programs *triggers, const char *table, const char *name,
                        const char *body)
{
    struct buffer removal = {0};
    buffer_add_text(&removal, "DROP TRIGGER ");
    pg_add_name(&removal, name);
    buffer_printf(&removal, " ON %s;", table);
    programs_add(triggers, name, body, buffer_text(&removal));
    buffer_free(&removal);
}

static void take_finding(void *context, const struct cell *cells)
{
    struct inspection *inspection = context;
    struct buffer *defect = &inspection->defect;
    const char *kind = cells[0].text, *table = cells[1].text, *name = cells[2].text;
    inspection->exists = true;
    if (text_equal(kind, "trigger"))
        return add_trigger(&inspection->triggers, table, name, cells[3].text);
    if (defect->length)
        return;
    if (text_equal(kind, "other"))
        buffer_add_text(defect, "is no table. Make it one, or name another.");
    else if (text_equal(kind, "unlogged"))
        buffer_printf(
            defect,
            "keeps rows in an UNLOGGED table, which a crash or a failover empties. Run on "
            "the target: ALTER TABLE %s SET LOGGED;",
            table);
    else if (text_equal(kind, "secured"))
        buffer_printf(defect,
                      "has row-level security, which can hide rows from the job's updates and "
                      "deletes. Run on the target: ALTER ROLE %s BYPASSRLS; or: ALTER TABLE %s "
                      "DISABLE ROW LEVEL SECURITY;",
                      name, table);
    else if (text_equal(kind, "rule"))
        buffer_printf(
            defect,
            "has the rule %s, which does something else in place of the job's writes. Run "
            "on the target: DROP RULE %s ON %s;",
            name, name, table);
}

bool pg_inspect(struct target_connection *conn, const struct target *target,
                struct inspection *inspection, struct error *err)
{
    char *id = driver_text(conn->driver, target->id);
    char *sql = string_printf(query, id);
    bool ok = target_send(conn, sql, &(struct row_handler){take_finding, inspection}, err);
    free(sql);
    free(id);
    return ok;
}

/* The values are compared as text, since not every type has an equality. Equal rows without a key
 * cannot be told apart, so there a row that was not counted is lost, unless a trigger can have put
 * it in a child table. */
void pg_add_absence(struct buffer *sql, const struct target *target, const struct pairing *pairings,
                    size_t key_count, size_t count)
{
    buffer_printf(sql, "NOT EXISTS (SELECT FROM %s t WHERE true", target->id);
    for (size_t i = 0, number = 0; i < count; i++) {
        const struct target_column *target_column = pairings[i].target_column;
        if (target_column->is_generated)
            continue;
        buffer_add_text(sql, " AND t.");
        pg_add_name(sql, target_column->name);
        buffer_printf(sql,
                      i < key_count ? " = sent.column%zu::%s"
                                    : "::text IS NOT DISTINCT FROM sent.column%zu::%s::text",
                      ++number, target_column->type);
    }
    buffer_add_char(sql, ')');
    if (key_count)
        return;
    buffer_add_text(sql, " OR NOT (SELECT relhassubclass AND relkind = 'r' FROM pg_class"
                         " WHERE oid = to_regclass(");
    pg_add_text(sql, target->id, strlen(target->id));
    buffer_add_text(sql, "))");
}

void pg_add_lacking(struct buffer *sql, const struct insertion *insertion, const char *absence)
{
    buffer_add_text(sql, "SELECT FROM (VALUES ");
    pg_add_tuples(sql, insertion, NULL);
    buffer_printf(sql, ") sent WHERE %s LIMIT 1", absence);
}
