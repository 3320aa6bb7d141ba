#include "common/mysql/variables.h"

#include "common/base/text.h"

bool variables_read(struct connection *connection, const char *names, struct map *variables,
                    struct error *err)
{
    MYSQL_RES *rows = connection_query(
        connection, err, "SHOW GLOBAL VARIABLES WHERE Variable_name REGEXP '^(%s)$'", names);
    if (!rows)
        return false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));)
        free(map_put(variables, row[0], string_copy(row[1] ? row[1] : "")));
    mysql_free_result(rows);
    return true;
}

const char *variables_text(const struct map *variables, const char *name)
{
    const char *text = map_get(variables, name);
    return text ? text : "";
}

double variables_number(const struct map *variables, const char *name)
{
    return strtod(variables_text(variables, name), NULL);
}

bool variables_have_prefix(const struct map *variables, const char *prefix)
{
    MAP_EACH(variable, variables)
        if (text_after(variable->key, prefix))
            return true;
    return false;
}

/* Percona XtraDB Cluster has wsrep_on for sessions only. */
bool variables_show_galera(const struct map *variables)
{
    static const char *const no_provider[] = {"", "none", NULL};
    return !text_equal(variables_text(variables, "wsrep_on"), "OFF") &&
           text_index(no_provider, variables_text(variables, "wsrep_provider")) < 0;
}
