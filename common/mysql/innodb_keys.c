#include "common/mysql/innodb_keys.h"

#include "common/base/number.h"
#include "common/base/text.h"

/* Some servers encode any other character in the dictionary, as they do in a file's name. */
static bool is_plain(const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    return *name && !name[strspn(name, plain)];
}

/* The lowest of the bits says CASCADE, and the next SET NULL. */
static enum referential_action action_of(uint64_t bits)
{
    return bits & 1 ? REFERENCE_CASCADES : bits & 2 ? REFERENCE_SETS_NULL : REFERENCE_RESTRICTS;
}

static bool add_key(struct foreign_keys *keys, MYSQL_ROW row)
{
    enum { NAME, PARENT_DB, PARENT_NAME, TYPE };
    uint64_t type;
    if (!row[NAME] || !row[PARENT_DB] || !row[PARENT_NAME] || !is_plain(row[PARENT_DB]) ||
        !is_plain(row[PARENT_NAME]) || !parse_unsigned(row[TYPE], &type))
        return false;
    *APPEND(keys->items, keys->count) =
        (struct foreign_key){.name = string_copy(row[NAME]),
                             .parent_db = string_copy(row[PARENT_DB]),
                             .parent_name = string_copy(row[PARENT_NAME]),
                             .on_delete = action_of(type),
                             .on_update = action_of(type >> 2)};
    return true;
}

bool innodb_keys_read(struct source *source, const char *db, const char *name,
                      struct foreign_keys *keys, bool *is_known, struct error *err)
{
    const struct server *server = &source->server;
    *is_known = false;
    if (!is_plain(db) || !is_plain(name))
        return true;
    /* Without PROCESS, some servers answer with no rows. The table is some key's parent, so a
     * dictionary that can be read has a row for that. */
    MYSQL_RES *rows = connection_query(
        source->control, err,
        "SELECT SUBSTRING_INDEX(ID, '/', -1), SUBSTRING_INDEX(REF_NAME, '/', 1),"
        " SUBSTRING_INDEX(REF_NAME, '/', -1), TYPE, FOR_NAME = '%s/%s' FROM information_schema.%s"
        " WHERE '%s/%s' IN (FOR_NAME, REF_NAME)",
        db, name,
        server->mariadb || server->version < 80000 ? "INNODB_SYS_FOREIGN" : "INNODB_FOREIGN", db,
        name);
    if (!rows)
        return err->kind == ERROR_SETUP || err->kind == ERROR_FATAL;
    enum { IS_OWN = 4 };
    *is_known = mysql_num_rows(rows) > 0;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));)
        *is_known &= !text_equal(row[IS_OWN], "1") || add_key(keys, row);
    mysql_free_result(rows);
    return true;
}
