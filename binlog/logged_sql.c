#include "binlog/logged_sql.h"

#include "cdc/base/text.h"
#include "cdc/mysql/charsets.h"

/* For CREATE TABLE ... SELECT and the like, the server logs what SHOW CREATE TABLE would print.
 * That is UTF-8, though the event names the client's character set. */
static bool is_printed(const struct query *query)
{
    char *text = string_slice(query->sql, query->length);
    const char *line = strchr(text, '\n');
    bool printed = text_after(text, "CREATE ") && line && text_after(line - 2, " (\n  ") &&
                   (line[3] == '`' || line[3] == '"') && utf8_valid_length(text) == query->length;
    free(text);
    return printed;
}

static bool complete_dialect(struct query *query, struct source *source, struct error *err)
{
    struct dialect *dialect = &query->dialect;
    dialect->fold_names = source->server.fold_names;
    dialect->is_printed = is_printed(query);
    if (dialect->is_printed || !query->client_collation || is_ascii(query->sql, query->length))
        return true;
    const struct collation *client = charsets_collation(source, query->client_collation, err);
    if (!client)
        return false;
    dialect->binary_client = text_equal(client->charset, "binary");
    if (dialect->binary_client || text_after(client->charset, "utf8"))
        return true;
    return (dialect->charset = charsets_get(source, client->charset, err)) != NULL;
}

bool logged_sql_read(struct logged_sql *sql, struct source *source, const struct event *event,
                     const struct framing *framing, struct error *err)
{
    struct query *query = &sql->query;
    sql->statement = (struct statement){0};
    if (!query_read(query, event, err))
        return false;
    if (query_is(query, "BEGIN") || query_is(query, "COMMIT")) {
        sql->statement.kind = *query->sql == 'B' ? STATEMENT_BEGIN : STATEMENT_COMMIT;
        return true;
    }
    query_read_session(query, framing);
    if (query->is_tentative)
        return true;
    if (!complete_dialect(query, source, err))
        return false;
    statement_parse(&sql->statement, query->sql, query->length, query->db, &query->dialect);
    if (query->error_number && statement_undo_failed(&sql->statement))
        query->error_number = 0;
    return true;
}

void logged_sql_free(struct logged_sql *sql)
{
    statement_free(&sql->statement);
}

/* A federated table's CONNECTION is such a URL. */
static void add_without_passwords(struct buffer *out, const char *text)
{
    for (const char *url; (url = strstr(text, "://"));) {
        const char *user = url + strlen("://");
        size_t length = strcspn(user, "'\"");
        const char *host = memrchr(user, '@', length), *colon = memchr(user, ':', length);
        bool has_password = host && colon && colon < host;
        buffer_add(out, text, (size_t)((has_password ? colon : user) - text));
        buffer_add_text(out, has_password ? ":***" : "");
        text = has_password ? host : user;
    }
    buffer_add_text(out, text);
}

char *logged_sql_text(const struct logged_sql *sql)
{
    const struct query *query = &sql->query;
    struct buffer text = {0}, safe = {0};
    if (query->dialect.charset)
        charset_convert(query->dialect.charset, (const uint8_t *)query->sql, query->length, &text);
    else
        buffer_add(&text, query->sql, query->length);
    char *start = buffer_text(&text);
    for (size_t at = 0; (at += utf8_valid_length(start + at)) < text.length;) /* binary strings */
        start[at] = '?';
    add_without_passwords(&safe, start);
    buffer_free(&text);
    return buffer_take(&safe);
}

struct excerpt logged_sql_excerpt(const struct logged_sql *sql)
{
    struct excerpt excerpt;
    char *text = logged_sql_text(sql);
    size_t length = utf8_prefix(text, sizeof excerpt.text - sizeof "...");
    stpcpy(mempcpy(excerpt.text, text, length), text[length] ? "..." : "");
    free(text);
    return excerpt;
}
