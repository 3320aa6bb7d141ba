/* datax_reader.c: mysqlreader, as queries; or for a continuous job, as tables and a route. */
#include "cdc/import/datax.h"
#include "common/base/numeral.h"
#include "common/base/text.h"
#include "common/config/queries.h"
#include "common/model/selection.h"

#define NOT_CONTINUOUS "this job cannot follow the binlog, because "

struct reading {
    struct datax *datax;
    const char *user, *where, *split_by;
    struct strings columns;
    char *select;
    char *server; /* the address in source.url */
    struct map names;
    bool has_sql, has_tables;
};

static const char *without_semicolon(struct datax *datax, const char *sql)
{
    size_t length = sql ? strlen(sql) : 0;
    return length && sql[length - 1] == ';' ? datax_keep(datax, sql, length - 1) : sql;
}

static void note_source(struct datax *datax, const char *db, const char *name)
{
    char *own = pattern_for(db, name), *all = pattern_for(db, "-");
    all[strlen(all) - 1] = '*';
    strings_add(&datax->sources, own, strlen(own));
    strings_include(&datax->patterns, datax->is_continuous ? own : all);
    free(own);
    free(all);
    if (datax->sources.count > MOST_QUERIES)
        draft_refuse(datax->draft, "a job can read at most 10,000 tables and queries. Split it");
}

/* Adds a query to the job. If its name is in use, it gets a number after it. */
static cJSON *add_query(struct reading *reading, const struct jdbc *jdbc, const char *db,
                        const char *name)
{
    struct buffer label = {0};
    db = db && !strchr(db, '.') ? db : "datax";
    buffer_printf(&label, "%s.%s", db, name);
    for (size_t number = 2, length = label.length;
         map_put(&reading->names, buffer_text(&label), reading); number++) {
        label.length = length;
        buffer_printf(&label, "#%zu", number);
    }
    note_source(reading->datax, db, label.data + strlen(db) + 1);
    cJSON *query = draft_append(reading->datax->draft, "source.queries");
    json_put_string(query, "name", label.data);
    if (jdbc->addresses.count > 1 || !text_equal(jdbc->addresses.items[0], reading->server))
        json_put_strings(query, "servers", &jdbc->addresses);
    if (jdbc->database)
        json_put_string(query, "database", jdbc->database);
    buffer_free(&label);
    return query;
}

static void add_table(struct reading *reading, const struct jdbc *jdbc, const char *table)
{
    struct datax *datax = reading->datax;
    const char *db = jdbc->database, *name = "query";
    bool is_name = datax_name(datax, table, false, &db, &name) && db;
    if (datax->is_continuous && !is_name)
        return draft_refuse(datax->draft,
                            NOT_CONTINUOUS "%s is not the name of a table in a known database",
                            table);
    if (datax->is_continuous)
        return note_source(datax, db, name);
    cJSON *query = add_query(reading, jdbc, db, name);
    const char *members[][2] = {{"select", reading->select},
                                {"from", table},
                                {"where", reading->where},
                                {"splitBy", reading->split_by}};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (members[i][1])
            json_put_string(query, members[i][0], members[i][1]);
}

static void read_connection(struct reading *reading, cJSON *connection)
{
    struct datax *datax = reading->datax;
    struct draft *draft = datax->draft;
    struct strings urls = {0}, tables = {0}, statements = {0};
    struct jdbc jdbc = {0};
    datax_texts(datax, connection, "jdbcUrl", &urls);
    datax_texts(datax, connection, "querySql", &statements);
    datax_tables(datax, connection, &tables);
    for (size_t i = 0; i < urls.count; i++)
        jdbc_read(datax, urls.items[i], "mysql", "source", &jdbc);
    reading->has_sql |= statements.count > 0;
    reading->has_tables |= tables.count > 0;
    if (!jdbc.addresses.count || !tables.count == !statements.count ||
        (reading->has_sql && reading->has_tables))
        draft_refuse(draft, "each connection of mysqlreader needs a jdbcUrl, and all of them "
                            "either table or querySql");
    else if (!reading->server)
        draft_set_url(draft, "source.url", "mysql", reading->user,
                      reading->server = string_copy(jdbc.addresses.items[0]), NULL);
    else if (datax->is_continuous && !text_equal(reading->server, jdbc.addresses.items[0]))
        draft_refuse(draft, NOT_CONTINUOUS "it reads several servers. Make a job for each");
    if (datax->is_continuous && statements.count)
        draft_refuse(draft, NOT_CONTINUOUS "it has querySql. Give it table, column and where");
    for (size_t i = 0; !draft->is_refused && i < tables.count; i++)
        add_table(reading, &jdbc, tables.items[i]);
    for (size_t i = 0; !draft->is_refused && i < statements.count; i++)
        json_put_string(add_query(reading, &jdbc, jdbc.database, "query"), "sql",
                        without_semicolon(datax, statements.items[i]));
    strings_free(&jdbc.addresses);
    strings_free(&urls);
    strings_free(&tables);
    strings_free(&statements);
}

/* NULL unless the SQL is a number, a truth, or a string without escapes. */
static const char *constant_of(struct datax *datax, const char *sql)
{
    size_t length = strlen(sql);
    int truth = text_index((const char *[]){"false", "true", NULL}, sql);
    if (truth >= 0 || numeral_parse(&(struct numeral){0}, sql, length))
        return truth < 0 ? sql : truth ? "1" : "0";
    return length > 1 && *sql == '\'' && strcspn(sql + 1, "'\\{}") == length - 2 &&
                   sql[length - 1] == '\''
               ? datax_keep(datax, sql + 1, length - 2)
               : NULL;
}

static void route_columns(struct reading *reading)
{
    struct datax *datax = reading->datax;
    cJSON *kept = cJSON_AddArrayToObject(datax->route, "columns"), *added = NULL;
    struct buffer own = {0};
    for (size_t i = 0; i < reading->columns.count; i++) {
        const char *sql = reading->columns.items[i], *constant = constant_of(datax, sql),
                   *table = NULL, *name;
        own.length = 0;
        buffer_printf(&own, "constant_%zu", i);
        name = buffer_text(&own);
        if (constant)
            json_put_string(added =
                                added ? added : cJSON_AddObjectToObject(datax->route, "addColumns"),
                            name, constant);
        else if (text_index((const char *[]){"null", NULL}, sql) < 0 &&
                 datax_name(datax, sql, false, &table, &name))
            cJSON_AddItemToArray(kept, cJSON_CreateString(name));
        else
            draft_refuse(datax->draft,
                         NOT_CONTINUOUS "its column %s is neither a name nor a plain constant",
                         sql);
        strings_add(&datax->columns, name, strlen(name));
    }
    buffer_free(&own);
}

static void finish(struct reading *reading)
{
    struct datax *datax = reading->datax;
    struct draft *draft = datax->draft;
    if (!datax->sources.count)
        draft_refuse(draft, "mysqlreader needs a connection");
    if (reading->has_tables && !reading->columns.count)
        draft_refuse(draft, "mysqlreader needs column; [\"*\"] is all of them");
    if (reading->has_sql && (reading->columns.count || reading->where || reading->split_by))
        draft_warn(draft, "with querySql, the reader's column, where and splitPk have no effect");
    if (!datax->is_continuous)
        return;
    draft_warn(draft, "a continuous job has each TIMESTAMP in UTC, and not in the server's zone: "
                      "in where, in text, and in a target column that has no zone");
    import_put(draft->job, "source.tables",
               cJSON_CreateStringArray((const char *const *)datax->patterns.items,
                                       (int)datax->patterns.count));
    if (!text_equal(reading->select, "*"))
        route_columns(reading);
    if (reading->where)
        json_put_string(datax->route, "where", reading->where);
}

void datax_read_reader(struct datax *datax, cJSON *reader)
{
    const char *name = datax_need(datax, reader, "name", "the reader");
    if (!text_equal(name, "mysqlreader"))
        draft_refuse(datax->draft, "the reader %s cannot be run; only mysqlreader can", name);
    cJSON *parameter = datax_find(reader, "parameter"),
          *connections = datax_find(parameter, "connection"), *connection;
    struct reading reading = {datax, datax_need(datax, parameter, "username", "mysqlreader"),
                              without_semicolon(datax, datax_text(datax, parameter, "where")),
                              .split_by = datax_text(datax, parameter, "splitPk")};
    datax_texts(datax, parameter, "column", &reading.columns);
    reading.select = reading.columns.count ? strings_join(&reading.columns, ", ") : NULL;
    cJSON_ArrayForEach(connection, connections)
        read_connection(&reading, connection);
    draft_set(datax->draft, "source.password", datax_any_text(datax, parameter, "password"),
              "password");
    if (!datax->is_continuous)
        datax_pass_list(datax, parameter, "session", "source.session");
    else if (cJSON_GetArraySize(datax_find(parameter, "session")))
        draft_refuse(datax->draft, NOT_CONTINUOUS "its reader has session. Take that out");
    if (datax_text(datax, parameter, "mandatoryEncoding"))
        draft_refuse(datax->draft,
                     "mandatoryEncoding cannot be honoured. Use CONVERT in the reader's column");
    finish(&reading);
    strings_free(&reading.columns);
    map_free(&reading.names, NULL);
    free(reading.select);
    free(reading.server);
}
