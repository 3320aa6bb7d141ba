#include "cdc/check/value_search.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/mysql/key.h"

static bool has_timed_out(const struct connection *connection)
{
    enum { SORT_ABORTED = 1028, MARIADB_TIMEOUT = 1969, MYSQL_TIMEOUT = 3024 };
    unsigned number = connection->error_number;
    return number == SORT_ABORTED || number == MARIADB_TIMEOUT || number == MYSQL_TIMEOUT;
}

/* Selects a character for each condition, which is 1 if the row meets it. Gives NULL if all are met
 * already, and otherwise a string for the caller to free. */
static char *write_query(const struct value_search *search, const struct source *source,
                         const struct table *table, bool descends, int64_t limit_ms)
{
    struct buffer sql = {0}, any = {0};
    if (source->server.mariadb)
        buffer_printf(&sql, "SET STATEMENT max_statement_time = %" PRId64 "e-3 FOR SELECT",
                      limit_ms);
    else
        buffer_printf(&sql, "SELECT /*+ MAX_EXECUTION_TIME(%" PRId64 ") */", limit_ms);
    for (size_t i = 0; i < search->conditions.count; i++) {
        const char *condition = search->are_met[i] ? "FALSE" : search->conditions.items[i];
        buffer_printf(&sql, "%sIF(%s, 1, 0)", i ? ", " : " CONCAT(", condition);
        if (!search->are_met[i])
            buffer_printf(&any, "%s(%s)", any.length ? " OR " : "", condition);
    }
    buffer_printf(&sql, ") FROM %s WHERE %s", table->id, buffer_text(&any));
    struct key_order order = key_index_order(table);
    for (size_t i = 0; descends && i < table->key_count; i++) {
        buffer_add_text(&sql, i ? ", " : " ORDER BY ");
        add_quoted_name(&sql, table->columns[table->key[i]].name);
        buffer_add_text(&sql, key_order_descends(order, i) ? "" : " DESC");
    }
    buffer_add_text(&sql, " LIMIT 1");
    char *query = any.length ? buffer_take(&sql) : NULL;
    buffer_free(&sql);
    buffer_free(&any);
    return query;
}

static bool scan(struct value_search *search, const struct source *source,
                 const struct table *table, bool descends, int64_t limit_ms, struct error *err)
{
    int64_t end_ms = clock_steady_ms() + limit_ms;
    for (; !search->is_complete && limit_ms > 0; limit_ms = end_ms - clock_steady_ms()) {
        struct buffer answer = {0};
        char *sql = write_query(search, source, table, descends, limit_ms);
        bool ok = !sql || connection_fetch(source->control, sql, &answer, err);
        for (size_t i = 0; i < answer.length && i < search->conditions.count; i++)
            search->are_met[i] |= answer.data[i] == '1';
        search->is_complete = ok && !answer.length;
        buffer_free(&answer);
        free(sql);
        if (!ok)
            return has_timed_out(source->control);
    }
    return true;
}

bool value_search_run(struct value_search *search, const struct source *source,
                      const struct table *table, int64_t limit_ms, struct error *err)
{
    search->are_met = memory_zeroed(search->conditions.count, sizeof *search->are_met);
    return scan(search, source, table, false, limit_ms, err) &&
           (!table->key_count || scan(search, source, table, true, limit_ms, err));
}

void value_search_free(struct value_search *search)
{
    strings_free(&search->conditions);
    free(search->are_met);
}
