#include "binlog/logged_sql.h"

#include "binlog/decode/status_variables.h"
#include "common/base/text.h"
#include "common/mysql/charsets.h"

/* Whether the server wrote this CREATE TABLE itself. `first` is the first column's line, and
 * `options` what follows the last. A statement from mysqldump has the same layout, but always names
 * both the engine and the character set. */
static bool was_rewritten(const struct query_event *query, const struct framing *writer,
                          const char *first, const char *options)
{
    enum { ATOMIC_SINCE = 80021 };
    if (writer->mariadb)
        return query->uses_session || !writer->is_standalone;
    if (query->uses_session || strstr(options, " START TRANSACTION") ||
        text_after(first, "`my_row_id` "))
        return true;
    const char *engine = strstr(options, " ENGINE=");
    if (writer->version >= ATOMIC_SINCE && (!engine || text_after(engine, " ENGINE=InnoDB")))
        return false;
    return (*first == '`' || *first == '"') && !(engine && strstr(options, " DEFAULT CHARSET="));
}

/* Whether the server, rather than the client, wrote the statement's text. It does so for
 * savepoints, and for CREATE TABLE ... SELECT and the like, where it logs what SHOW CREATE TABLE
 * would print. Such text is UTF-8, though the event names the client's character set. */
static bool is_printed(const struct query_event *query, const struct framing *writer)
{
    char *text = string_slice(query->sql, query->length);
    const char *line = strchr(text, '\n'), *options = line ? strstr(line, "\n)") : NULL;
    bool printed = text_after(text, "SAVEPOINT ") || text_after(text, "ROLLBACK TO ") ||
                   (text_after(text, "CREATE ") && options && text_after(line - 2, " (\n  ") &&
                    was_rewritten(query, writer, line + 3, options));
    free(text);
    return printed && is_utf8_text(query->sql, query->length);
}

static bool complete_dialect(struct query_event *query, struct source *source, struct error *err)
{
    struct dialect *dialect = &query->dialect;
    dialect->fold_names = source->server.fold_names;
    for (size_t i = 0; i < query->default_collation_count; i++)
        if (!(dialect->defaults.collations[i] =
                  charsets_collation(source, query->default_collations[i], err)))
            return false;
    if (dialect->is_printed || is_ascii(query->sql, query->length))
        return true;
    if (!query->client_collation) /* so not even the names in the statement can be read */
        return query->unreadable_variable < 0 ||
               error_set(err, ERROR_FATAL,
                         "a statement's character set is hidden by status variable %d, which "
                         "tailrace cannot read. A newer tailrace may know it",
                         query->unreadable_variable);
    const struct collation *client = charsets_collation(source, query->client_collation, err);
    if (!client)
        return false;
    dialect->binary_client = text_equal(client->charset, "binary");
    if (dialect->binary_client || charset_is_utf8(client->charset))
        return true;
    return (dialect->charset = charsets_get(source, client->charset, err)) != NULL;
}

static void note_hidden_settings(struct statement *statement, int code)
{
    char *problem = string_printf(
        "its session's settings are hidden by status variable %d, which tailrace cannot "
        "read",
        code);
    string_replace(&statement->problem, problem);
    free(problem);
}

/* Normalises a savepoint's name. The server ignores accents as well as case in it, except for
 * MariaDB from 11.5 on. The parser has already folded the case. */
static bool fold_savepoint(struct statement *statement, const struct framing *writer,
                           struct source *source, struct error *err)
{
    enum { MARIADB_HEEDS_ACCENTS = 110500 };
    if (!statement->name || is_ascii(statement->name, strlen(statement->name)) ||
        (writer->mariadb && writer->version >= MARIADB_HEEDS_ACCENTS))
        return true;
    struct buffer sql = {0}, folded = {0};
    buffer_add_text(&sql, "SELECT LOWER(CONVERT(WEIGHT_STRING(CONVERT(");
    add_quoted_text(&sql, statement->name);
    buffer_add_text(&sql, " USING utf8mb4) COLLATE utf8mb4_general_ci) USING ucs2))");
    bool ok = source_revive(source, err) &&
              connection_fetch(source->control, buffer_text(&sql), &folded, err);
    string_replace(&statement->name, buffer_text(&folded));
    buffer_free(&folded);
    buffer_free(&sql);
    if (!ok)
        statement_free(statement);
    return ok;
}

bool logged_sql_read(struct logged_sql *sql, struct source *source, const struct event *event,
                     const struct framing *framing, struct error *err)
{
    struct query_event *query = &sql->query;
    sql->statement = (struct statement){0};
    sql->is_parsed = false;
    if (!query_read(query, event, err))
        return false;
    if (query_is(query, "BEGIN") || query_is(query, "COMMIT")) {
        sql->statement.kind = *query->sql == 'B' ? STATEMENT_BEGIN : STATEMENT_COMMIT;
        return true;
    }
    status_variables_read(query, framing);
    if (framing->is_tentative)
        return true;
    query->dialect.is_printed = is_printed(query, framing);
    if (!complete_dialect(query, source, err))
        return false;
    statement_parse(&sql->statement, query->sql, query->length, query->db, &query->dialect);
    sql->is_parsed = true;
    if (query->error_number && statement_undo_failed(&sql->statement))
        query->error_number = 0;
    if (query->unreadable_variable >= 0)
        note_hidden_settings(&sql->statement, query->unreadable_variable);
    return fold_savepoint(&sql->statement, framing, source, err);
}

void logged_sql_free(struct logged_sql *sql)
{
    if (sql->is_parsed)
        statement_free(&sql->statement);
}

/* Masks the password of each URL in the text, such as a federated table's CONNECTION. */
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
    const struct query_event *query = &sql->query;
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
