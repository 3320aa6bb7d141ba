/* datax_writer.c: the writers, as a sink and its routes. */
#include <strings.h>

#include "cdc/import/datax.h"
#include "common/base/text.h"
#include "common/config/format_type.h"

/* Adds a route for those tables, with the members that the reader has set. */
static cJSON *add_route(struct datax *datax, const struct strings *patterns)
{
    cJSON *route = draft_append(datax->draft, "routes");
    json_put_strings(route, "tables", patterns);
    for (const cJSON *member = datax->route->child; member; member = member->next)
        cJSON_AddItemToObject(route, member->string, cJSON_Duplicate(member, true));
    return route;
}

static bool is_constant(const struct datax *datax, size_t place)
{
    return json_get(json_get(datax->route, "addColumns"), datax->columns.items[place]) != NULL;
}

static bool has_constant_before_name(const struct datax *datax)
{
    for (size_t i = 1; i < datax->columns.count; i++)
        if (is_constant(datax, i - 1) && !is_constant(datax, i))
            return true;
    return false;
}

/* Sets the route's `as` from the writer's columns. A route puts constants last, so they move. */
static void name_columns(struct datax *datax, cJSON *parameter, bool folds)
{
    struct strings written = {0};
    datax_texts(datax, parameter, "column", &written);
    bool is_all = written.count == 1 && text_equal(written.items[0], "*"),
         reorders = has_constant_before_name(datax);
    if (!written.count || (reorders && (is_all || written.count != datax->columns.count)))
        draft_refuse(datax->draft,
                     "the writer needs column, with a name for each of the reader's%s",
                     reorders ? "" : "; or [\"*\"]");
    cJSON *names = cJSON_AddArrayToObject(datax->route, "as");
    for (size_t step = 0; !datax->draft->is_refused && step < (1 + reorders) * written.count;
         step++) {
        const char *name = written.items[step % written.count], *table = NULL;
        datax_name(datax, name, folds, &table, &name);
        if (!reorders || is_constant(datax, step % written.count) == (step >= written.count))
            cJSON_AddItemToArray(names, cJSON_CreateString(name));
    }
    strings_free(&written);
}

static void route_to(struct datax *datax, const struct strings *patterns, const char *table,
                     const char *db, bool folds)
{
    const char *name = NULL;
    struct buffer to = {0};
    if (!datax_name(datax, table, folds, &db, &name) || !db || strchr(db, '.'))
        return draft_refuse(datax->draft, "the writer's table %s is not a name in a known database",
                            table);
    buffer_printf(&to, "%s.%s", db, name);
    json_put_string(add_route(datax, patterns), "to", buffer_text(&to));
    buffer_free(&to);
}

static void read_target(struct datax *datax, cJSON *connection, struct jdbc *first,
                        const char *scheme, struct strings *tables, struct strings *homes)
{
    struct strings urls = {0};
    struct jdbc jdbc = {0};
    datax_texts(datax, connection, "jdbcUrl", &urls);
    if (urls.count == 1)
        jdbc_read(datax, urls.items[0], scheme, "sink", &jdbc);
    bool has_schemas = text_equal(scheme, "postgresql");
    if (!jdbc.database && text_equal(scheme, "clickhouse"))
        jdbc.database = "default";
    if (jdbc.addresses.count != 1)
        draft_refuse(datax->draft,
                     "each connection of the writer needs one jdbcUrl, of one server");
    else if (!first->addresses.count)
        strings_include(&first->addresses, jdbc.addresses.items[0]),
            first->database = jdbc.database, first->schema = jdbc.schema;
    else if (!strings_have(&first->addresses, jdbc.addresses.items[0]) ||
             (has_schemas && !text_equal(first->database, jdbc.database)))
        draft_refuse(datax->draft, "the writer's connections are to several servers, and a job "
                                   "writes to one. Make a job for each");
    datax_tables(datax, connection, tables);
    const char *home = !has_schemas ? jdbc.database : jdbc.schema ? jdbc.schema : "*";
    while (homes->count < tables->count)
        strings_add(homes, home ? home : ".", strlen(home ? home : "."));
    strings_free(&urls);
    strings_free(&jdbc.addresses);
}

static void add_quoted(struct buffer *sql, char quote, const char *text)
{
    buffer_add_char(sql, quote);
    for (; *text; text++)
        buffer_add(sql, (char[]){*text, *text}, *text == quote ? 2 : 1);
    buffer_add_char(sql, quote);
}

static void set_for_postgresql(struct datax *datax, const char *setting, char quote,
                               const char *value)
{
    struct buffer sql = {0};
    cJSON *sink = cJSON_GetObjectItem(datax->draft->job, "sink"),
          *list = cJSON_GetObjectItem(sink, "session");
    if (!value || datax->draft->is_refused)
        return;
    buffer_printf(&sql, "SET %s TO ", setting);
    add_quoted(&sql, quote, value);
    cJSON_AddItemToArray(list ? list : cJSON_AddArrayToObject(sink, "session"),
                         cJSON_CreateString(buffer_text(&sql)));
    buffer_free(&sql);
}

/* Several tables are paired with the reader's, in order. */
static void read_targets(struct datax *datax, cJSON *parameter, const char *scheme)
{
    struct strings tables = {0}, homes = {0};
    struct jdbc first = {0};
    cJSON *connections = datax_find(parameter, "connection"), *connection;
    const char *user = datax_need(datax, parameter, "username", "the writer");
    cJSON_ArrayForEach(connection, connections)
        read_target(datax, connection, &first, scheme, &tables, &homes);
    if (tables.count != 1 && tables.count != datax->sources.count)
        draft_refuse(datax->draft,
                     "the writer needs one table, or one for each of the reader's %zu; it has %zu",
                     datax->sources.count, tables.count);
    if (!datax->draft->is_refused && first.addresses.count)
        draft_set_url(datax->draft, "sink.url", scheme, user, first.addresses.items[0],
                      first.database);
    bool is_postgresql = text_equal(scheme, "postgresql");
    if (is_postgresql) {
        set_for_postgresql(datax, "search_path", '"', first.schema);
        set_for_postgresql(datax, "TimeZone", '\'',
                           datax->is_continuous ? NULL : datax->source_zone);
    }
    for (size_t i = 0; !datax->draft->is_refused && i < tables.count; i++)
        route_to(datax,
                 tables.count > 1 ? &(struct strings){&datax->sources.items[i], 1}
                                  : &datax->patterns,
                 tables.items[i], homes.items[i], is_postgresql);
    strings_free(&first.addresses);
    strings_free(&tables);
    strings_free(&homes);
}

static const char *write_mode_of(const char *written)
{
    if (!written || strncasecmp(written, "insert", strlen("insert")) == 0)
        return written && strcasestr(written, "ignore") ? "ignore" : "insert";
    return !strncasecmp(written, "replace", strlen("replace")) ? "replace"
           : !strncasecmp(written, "update", strlen("update")) ? "upsert"
                                                               : NULL;
}

static void read_database(struct datax *datax, cJSON *parameter, const char *scheme)
{
    struct draft *draft = datax->draft;
    bool is_mysql = text_equal(scheme, "mysql"), is_clickhouse = text_equal(scheme, "clickhouse");
    const char *written = datax_text(datax, parameter, "writeMode"), *mode = write_mode_of(written);
    if (!mode || (!is_mysql && !text_equal(mode, "insert")))
        draft_refuse(draft, "writeMode %s cannot be honoured. %s", written,
                     is_mysql        ? "Use insert, replace or update"
                     : is_clickhouse ? "clickhousewriter only inserts"
                                     : "postgresqlwriter only inserts");
    if (datax->is_continuous && text_equal(mode, "ignore"))
        draft_refuse(draft, "this job cannot follow the binlog, because its writeMode ignores a "
                            "row that is there. Use update");
    name_columns(datax, parameter, !is_mysql && !is_clickhouse);
    read_targets(datax, parameter, scheme);
    draft_set(draft, "sink.password", datax_any_text(datax, parameter, "password"), "password");
    /* ClickHouse wants large inserts, whose size the job chooses by itself. */
    if (!is_clickhouse) {
        draft_set(draft, "sink.writeMode", mode, "writeMode");
        draft_set(draft, "sink.batchSize", datax_text(datax, parameter, "batchSize"), "batchSize");
        draft_set(draft, "sink.batchByteSize", datax_text(datax, parameter, "batchByteSize"),
                  "batchByteSize");
    }
    datax_pass_list(datax, parameter, "preSql", "sink.preSql");
    datax_pass_list(datax, parameter, "postSql", "sink.postSql");
    if (is_mysql)
        datax_pass_list(datax, parameter, "session", "sink.session");
    if (datax->is_continuous)
        draft_set(draft, "sink.onSchemaChange", "ignore", "the writer");
    if (!datax_flag(datax, parameter, "emptyAsNull", true))
        draft_refuse(draft, "emptyAsNull: false cannot be honoured. Take it out");
}

/* Sets sink.url to the file directory/stem, followed by the ending. */
static void set_file(struct datax *datax, const char *directory, const char *stem,
                     const char *ending)
{
    char *url = string_printf("file:%s%s%s%s", directory,
                              *directory && directory[strlen(directory) - 1] == '/' ? "" : "/",
                              stem, ending);
    draft_set(datax->draft, "sink.url", url, "path");
    free(url);
}

static void set_text(struct datax *datax, cJSON *parameter, const char *dialect,
                     const char *delimiter)
{
    static const char *const formats[][3] = {
        {"common.column.dateFormat", "sink.dateFormat", "yyyy-MM-dd"},
        {"common.column.timeFormat", "sink.timeFormat", "HH:mm:ss"},
        {"common.column.datetimeFormat", "sink.datetimeFormat", "yyyy-MM-dd HH:mm:ss"}};
    struct draft *draft = datax->draft;
    const char *given = datax_any_text(datax, parameter, "fieldDelimiter"),
               *former = datax_text(datax, parameter, "format"),
               *all = datax_text(datax, parameter, "dateFormat");
    draft_set(draft, "sink.format", "csv", "the writer");
    draft_set(draft, "sink.dialect", dialect, "fileFormat");
    draft_set(draft, "sink.delimiter", given ? given : delimiter, "fieldDelimiter");
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *common = datax_text(datax, datax->document, formats[i][0]);
        draft_set(draft, formats[i][1],
                  all      ? all
                  : former ? former
                  : common ? common
                           : formats[i][2],
                  "dateFormat");
    }
    if (text_index((const char *[]){"base64", NULL}, datax_text(datax, parameter, "byteEncoding")) <
        0)
        draft_set(draft, "sink.base64", "false", "byteEncoding");
    if (datax->is_continuous && has_constant_before_name(datax))
        draft_refuse(draft, "this job cannot follow the binlog into a file, because a constant "
                            "comes before a column. Put it last");
    if (datax->sources.count > 1)
        json_put_string(add_route(datax, &datax->patterns), "to", "datax.rows");
}

static void read_file(struct datax *datax, cJSON *parameter)
{
    static const char *const modes[] = {"nonConflict", "append", "truncate", NULL},
                             *const ours[] = {"new", "append", "truncate"};
    struct draft *draft = datax->draft;
    const char *path = datax_need(datax, parameter, "path", "txtfilewriter"),
               *name = datax_need(datax, parameter, "fileName", "txtfilewriter"),
               *format = datax_text(datax, parameter, "fileFormat"),
               *line_end = datax_any_text(datax, parameter, "lineDelimiter"),
               *null = datax_any_text(datax, parameter, "nullFormat");
    int mode = text_index(modes, datax_text(datax, parameter, "writeMode")),
        kind = format ? text_index((const char *[]){"text", "csv", NULL}, format) : 0;
    if (mode < 0)
        return draft_refuse(draft,
                            "txtfilewriter needs a writeMode of truncate, append or nonConflict");
    if (kind < 0)
        return draft_refuse(draft, "fileFormat %s cannot be written. Use text or csv", format);
    set_file(datax, path, name, datax->is_continuous ? "" : "{run}");
    set_text(datax, parameter, kind ? "datax-csv" : "datax-text", ",");
    draft_set(draft, "sink.writeMode", ours[mode], "writeMode");
    draft_set(draft, "sink.lineEnd", line_end ? line_end : "\n", "lineDelimiter");
    draft_set(draft, "sink.nullFormat", null ? null : "null", "nullFormat");
    draft_set(draft, "sink.encoding", datax_text(datax, parameter, "encoding"), "encoding");
    const char *compression = datax_text(datax, parameter, "compress");
    draft_set(draft, "sink.compress", compression ? compression : "none", "compress");
    struct strings header = {0};
    datax_any_texts(datax, parameter, "header", &header);
    if (header.count)
        import_put(draft->job, "sink.headerNames",
                   cJSON_CreateStringArray((const char *const *)header.items, (int)header.count));
    else
        draft_set(draft, "sink.header", "false", "header");
    strings_free(&header);
}

static void read_stream(struct datax *datax, cJSON *parameter)
{
    struct draft *draft = datax->draft;
    const char *path = datax_text(datax, parameter, "path"),
               *name = datax_text(datax, parameter, "fileName");
    bool prints = datax_flag(datax, parameter, "print", true);
    if (path && name) {
        set_file(datax, path, name, "");
        draft_set(draft, "sink.writeMode", "truncate", "path");
    } else if (!prints) {
        set_file(datax, "/dev", "null", "");
    }
    set_text(datax, parameter, "datax-text", "\t");
    draft_set(draft, "sink.lineEnd", "\n", "streamwriter");
    draft_set(draft, "sink.nullFormat", "null", "streamwriter");
    draft_set(draft, "sink.header", "false", "streamwriter");
}

/* Whether the command line has put another kind of sink in the writer's place. */
static bool is_replaced(const struct import_hints *hints, const char *scheme)
{
    return hints->format || (hints->sink && (scheme ? !text_after(hints->sink, scheme)
                                                    : strstr(hints->sink, "://") &&
                                                          !text_after(hints->sink, "file:")));
}

void datax_read_writer(struct datax *datax, cJSON *writer)
{
    enum { FILES = 3 };
    static const char *const schemes[FILES] = {"mysql", "postgresql", "clickhouse"};
    static const char *const names[] = {"mysqlwriter",   "postgresqlwriter", "clickhousewriter",
                                        "txtfilewriter", "streamwriter",     NULL};
    struct draft *draft = datax->draft;
    const char *name = datax_need(datax, writer, "name", "the writer");
    int kind = text_index(names, name);
    const char *scheme = kind >= 0 && kind < FILES ? schemes[kind] : NULL;
    cJSON *parameter = datax_find(writer, "parameter");
    if (is_replaced(draft->hints, scheme) || (kind < 0 && draft->hints->sink)) {
        datax_take(datax, writer, "parameter");
        draft_warn(draft,
                   "the command line's sink takes the place of %s, whose settings have no effect",
                   name);
    } else if (kind < 0) {
        draft_refuse(draft,
                     "the writer %s cannot be run; only mysqlwriter, postgresqlwriter, "
                     "clickhousewriter, txtfilewriter and streamwriter can",
                     name);
    } else if (scheme) {
        read_database(datax, parameter, scheme);
    } else {
        (kind == FILES ? read_file : read_stream)(datax, parameter);
    }
    if (datax->route->child && !json_get(draft->job, "routes"))
        add_route(datax, &datax->patterns);
    int format = text_index(format_names, draft->hints->format);
    if (format < 0 || !format_types[format]->has_own_zero_dates)
        draft_set(draft, "sink.zeroDates", "null", "the reader");
}
