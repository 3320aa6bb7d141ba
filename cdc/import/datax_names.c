/* datax_names.c: how a DataX job names servers and tables. */
#include <ctype.h>
#include <stdio.h>

#include "cdc/import/datax.h"
#include "common/base/regex.h"
#include "common/base/text.h"
#include "common/config/queries.h"
#include "common/config/scalars.h"

/* ClickHouse's driver verifies the server unless its sslmode is none. */
static bool read_clickhouse_tls(struct datax *datax, const char *options, const char *name,
                                const char *value)
{
    if (text_equal(name, "sslrootcert"))
        draft_set(datax->draft, "sink.tls.ca", value, name);
    if (text_equal(name, "ssl") && text_equal(value, "true"))
        draft_set(datax->draft, "sink.tls.mode",
                  strcasestr(options, "sslmode=none") ? "required" : "verify-identity", name);
    return text_index((const char *[]){"ssl", "sslmode", "sslrootcert", NULL}, name) >= 0;
}

static void read_option(struct datax *datax, const char *url, char *value, const char *section,
                        struct jdbc *jdbc)
{
    const char *name = strsep(&value, "=");
    if (value && (text_after(url, "jdbc:clickhouse:")
                      ? read_clickhouse_tls(datax, url, name, value)
                      : draft_set_jdbc_tls(datax->draft, section, name, value)))
        return;
    if (value && text_equal(name, "serverTimezone") && text_equal(section, "source") &&
        regex_names("UTC|[a-z]+/[a-z_/]+", value)) {
        datax->source_zone = datax_keep(datax, value, strlen(value));
    } else if (value && text_equal(name, "currentSchema")) {
        jdbc->schema = datax_keep(datax, value, strcspn(value, ","));
    } else if (text_equal(name, "sessionVariables")) {
        draft_refuse(
            datax->draft,
            "sessionVariables in a jdbcUrl cannot be honoured. Put a SET statement in session");
    } else if (*name && value) {
        char key[80];
        snprintf(key, sizeof key, "jdbcUrl's %s", name);
        strings_include(&datax->draft->idle, key);
    }
}

void jdbc_read(struct datax *datax, const char *url, const char *scheme, const char *section,
               struct jdbc *jdbc)
{
    const char *named = text_after(url, "jdbc:"), *after = named ? text_after(named, scheme) : NULL;
    char *text = string_copy(after ? text_after(after, "://") : NULL), *options = text;
    if (!text || strcspn(text, "@(") < strcspn(text, "/?")) {
        draft_refuse(datax->draft, "a jdbcUrl has to be of the form jdbc:%s://host:port/database",
                     scheme);
        return free(text);
    }
    char *database = strsep(&options, "?");
    split_list(strsep(&database, "/"), &jdbc->addresses);
    const char *kept = database && *database ? datax_keep(datax, database, strlen(database)) : NULL;
    if (jdbc->database && !text_equal(jdbc->database, kept))
        draft_refuse(datax->draft, "the jdbcUrls of one connection name different databases. Give "
                                   "each a connection of its own");
    jdbc->database = kept;
    for (char *option; (option = strsep(&options, "&"));)
        read_option(datax, url, option, section, jdbc);
    free(text);
}

static void expand(struct datax *datax, const char *entry, struct strings *tables)
{
    static const char range[] = "(.*)\\[(\\d{1,9})-(\\d{1,9})\\](.*)";
    char *parts[] = {regex_replace(range, entry, "$1"), regex_replace(range, entry, "$2"),
                     regex_replace(range, entry, "$3"), regex_replace(range, entry, "$4")};
    if (!parts[0])
        return strings_add(tables, entry, strlen(entry));
    bool is_reversed = strtol(parts[1], NULL, 10) > strtol(parts[2], NULL, 10);
    const char *first = parts[1 + is_reversed];
    for (long number = strtol(first, NULL, 10), last = strtol(parts[2 - is_reversed], NULL, 10);
         number <= last && !datax->draft->is_refused; number++) {
        strings_printf(tables, "%s%0*ld%s", parts[0], *first == '0' ? (int)strlen(first) : 0,
                       number, parts[3]);
        if (tables->count > MOST_QUERIES)
            draft_refuse(datax->draft, "%s stands for more than 10,000 tables. Split the job",
                         entry);
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        free(parts[i]);
}

void datax_tables(struct datax *datax, cJSON *connection, struct strings *tables)
{
    struct strings lists = {0}, entries = {0};
    datax_texts(datax, connection, "table", &lists);
    for (size_t i = 0; i < lists.count; i++)
        split_list(lists.items[i], &entries);
    for (size_t i = 0; i < entries.count; i++)
        expand(datax, entries.items[i], tables);
    strings_free(&lists);
    strings_free(&entries);
}

/* Reads one SQL identifier, quoted or not. NULL if none comes next. */
static const char *take_name(struct datax *datax, const char **sql, bool folds)
{
    char quote = folds ? '"' : '`';
    struct buffer name = {0};
    const char *next = *sql;
    bool is_quoted = *next == quote;
    for (next += is_quoted;
         is_quoted ? *next && (*next != quote || *++next == quote)
                   : isalnum((uint8_t)*next) || *next == '_' || *next == '$' || *next & 0x80;
         next++)
        buffer_add_char(&name, (char)(folds && !is_quoted ? tolower((uint8_t)*next) : *next));
    const char *kept = name.length ? datax_keep(datax, name.data, name.length) : NULL;
    buffer_free(&name);
    *sql = next;
    return kept;
}

bool datax_name(struct datax *datax, const char *sql, bool folds, const char **db,
                const char **name)
{
    const char *first = take_name(datax, &sql, folds), *second = NULL;
    if (first && *sql == '.') {
        sql++;
        if (!(second = take_name(datax, &sql, folds)))
            return false;
    }
    if (!first || *sql)
        return false;
    *db = second ? first : *db;
    *name = second ? second : first;
    return true;
}
