#include "binlog/logged_sql.h"

#include "cdc/base/text.h"
#include "cdc/mysql/charsets.h"

static bool parse(struct logged_sql *sql, struct source *source, struct query *query,
                  struct error *err)
{
    struct buffer text = {0};
    bool ok = true;
    if (is_ascii(query->sql, query->length))
        buffer_add(&text, query->sql, query->length);
    else
        ok = charsets_convert(source, query->collation_id, query->sql, query->length, &text, err);
    query->dialect.fold_names = source->server.fold_names;
    if (ok)
        statement_parse(&sql->statement, buffer_text(&text), text.length, query->db,
                        &query->dialect);
    /* Other statements can hold passwords and row values. */
    if (sql->statement.kind == STATEMENT_DDL) {
        size_t length = utf8_prefix(text.data, sizeof sql->excerpt - sizeof "...");
        stpcpy(mempcpy(sql->excerpt, text.data, length), length < text.length ? "..." : "");
    }
    buffer_free(&text);
    return ok;
}

bool logged_sql_read(struct logged_sql *sql, struct source *source, const struct event *event,
                     const struct framing *framing, struct error *err)
{
    struct query query;
    sql->statement = (struct statement){0};
    sql->excerpt[0] = '\0';
    if (!query_read(&query, event, framing, err))
        return false;
    if (query_is(&query, "BEGIN"))
        sql->statement.kind = STATEMENT_BEGIN;
    else if (query_is(&query, "COMMIT"))
        sql->statement.kind = STATEMENT_COMMIT;
    else
        return parse(sql, source, &query, err);
    return true;
}
