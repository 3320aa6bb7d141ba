#include "common/mysql/grants.h"

#include <fnmatch.h>

#include "common/base/text.h"
#include "common/ddl/lexer.h"

/* A grant on a whole database may name it with the wildcards of LIKE. */
static bool matches_database(const char *pattern, const char *db)
{
    struct buffer glob = {0};
    for (const char *next = pattern; *next; next++) {
        if (*next == '%' || *next == '_') {
            buffer_add_char(&glob, *next == '%' ? '*' : '?');
            continue;
        }
        next += *next == '\\' && next[1];
        buffer_printf(&glob, "\\%c", *next);
    }
    bool matches = fnmatch(buffer_text(&glob), db, 0) == 0;
    buffer_free(&glob);
    return matches;
}

/* Reads what follows ON. */
static bool covers(struct lexer *lexer, const char *db, const char *table)
{
    if (lexer_accept(lexer, "*"))
        return true;
    char *granted_db = lexer_take_name(lexer);
    bool is_covered = granted_db && lexer_accept(lexer, ".") &&
                      (lexer_is(lexer, "*") ? matches_database(granted_db, db)
                                            : text_equal(granted_db, db) &&
                                                  text_equal(buffer_text(&lexer->text), table));
    free(granted_db);
    return is_covered;
}

int grant_line_effect(const char *line, const char *privilege, const char *db, const char *table)
{
    struct lexer lexer;
    lexer_open(&lexer, line, strlen(line), &(struct dialect){.sql_mode = MODE_ANSI_QUOTES});
    int effect = lexer_is(&lexer, "REVOKE") ? -1 : 1;
    bool is_listed = false;
    for (; lexer.kind != TOKEN_END && !lexer_is(&lexer, "ON"); lexer_skip(&lexer))
        is_listed |= lexer_is(&lexer, privilege) || lexer_is(&lexer, "ALL");
    bool applies = is_listed && lexer_accept(&lexer, "ON") && covers(&lexer, db, table);
    lexer_close(&lexer);
    return applies ? effect : 0;
}

/* MySQL prints a partial revoke after the global grant that it limits, and before narrower grants.
 */
bool grants_include(struct connection *connection, const char *privilege, const char *db,
                    const char *table, bool *answer, struct error *err)
{
    MYSQL_RES *rows = connection_query(connection, err, "SHOW GRANTS");
    if (!rows)
        return false;
    *answer = false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        int effect = grant_line_effect(row[0], privilege, db, table);
        *answer = effect ? effect > 0 : *answer;
    }
    mysql_free_result(rows);
    return true;
}
