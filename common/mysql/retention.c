#include "common/mysql/retention.h"

#include <stdio.h>

#include "common/base/text.h"
#include "common/mysql/variables.h"

#define VARIABLES                                                                                  \
    "binlog_expire_logs_seconds|binlog_expire_logs_auto_purge|expire_logs_days|"                   \
    "max_binlog_total_size|binlog_space_limit|max_binlog_files|max_binlog_size|"                   \
    "basedir|version|aurora_version|aad_auth_only|rds_.*|cloudsql_.*|cdb_.*"
#define RDS_SETTING "binlog retention hours"

enum { HOUR_S = 3600, DAY_S = 86400 };

static void advise(struct retention_answer *answer, const char *advice)
{
    snprintf(answer->advice, sizeof answer->advice, "%s", advice);
}

/* 0 if neither variable sets one. */
static uint64_t age_limit_s(const struct map *variables)
{
    double seconds = variables_number(variables, "binlog_expire_logs_seconds");
    if (text_equal(variables_text(variables, "binlog_expire_logs_auto_purge"), "OFF"))
        return 0;
    return (uint64_t)(seconds ? seconds : variables_number(variables, "expire_logs_days") * DAY_S);
}

/* MariaDB has the first two, as synonyms, and Percona Server the last two. */
static void find_size_limit(const struct map *variables, struct retention_answer *answer)
{
    const struct {
        const char *name;
        double unit_bytes;
    } limits[] = {{"max_binlog_total_size", 1},
                  {"binlog_space_limit", 1},
                  {"max_binlog_files", variables_number(variables, "max_binlog_size")}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        double bytes = variables_number(variables, limits[i].name) * limits[i].unit_bytes;
        uint64_t *least = &answer->retention.bytes;
        if (bytes >= 1 && bytes < (double)INT64_MAX && (!*least || bytes < (double)*least)) {
            *least = (uint64_t)bytes;
            answer->size_variable = limits[i].name;
        }
    }
}

static bool is_amazon(const struct map *variables, const char *host)
{
    return text_after(variables_text(variables, "basedir"), "/rdsdbbin/") ||
           map_get(variables, "aurora_version") || strcasestr(host, ".rds.amazonaws.com");
}

static bool is_azure(const struct map *variables, const char *host)
{
    return map_get(variables, "aad_auth_only") ||
           strstr(variables_text(variables, "version"), "-azure") ||
           strcasestr(host, ".database.azure.com");
}

/* Whether it is a service of Google, Alibaba, Huawei or Tencent, whose rule cannot be read with
 * SQL. */
static bool is_other_service(const struct map *variables)
{
    return strstr(variables_text(variables, "version"), "-google") ||
           variables_have_prefix(variables, "cloudsql_") ||
           variables_have_prefix(variables, "rds_") || variables_have_prefix(variables, "cdb_");
}

bool retention_from_variables(const struct map *variables, const char *host,
                              struct retention_answer *answer)
{
    uint64_t seconds = age_limit_s(variables);
    *answer = (struct retention_answer){0};
    if (is_amazon(variables, host))
        return false;
    find_size_limit(variables, answer);
    if (is_azure(variables, host)) {
        answer->retention.seconds = seconds;
        answer->retention.is_none = !seconds;
        advise(answer, "Set the server parameter binlog_expire_logs_seconds to 604800 in Azure");
    } else if (is_other_service(variables)) {
        advise(answer, "The hosting service has a rule of its own: look it up in its console");
    } else {
        answer->retention.seconds = seconds ? seconds : RETENTION_ENDLESS;
        snprintf(answer->advice, sizeof answer->advice,
                 "Run: SET GLOBAL %s; and put the same in the server's configuration",
                 map_get(variables, "binlog_expire_logs_seconds")
                     ? "binlog_expire_logs_seconds = 604800"
                     : "expire_logs_days = 7");
    }
    return true;
}

/* Behind a proxy, RDS may show only by its procedure or its table, if the user may see those. */
static bool find_rds_objects(struct connection *connection, bool *is_found, struct error *err)
{
    struct buffer name = {0};
    bool ok = connection_fetch(
        connection,
        "SELECT 1 FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = 'mysql' AND "
        "ROUTINE_NAME = 'rds_show_configuration' UNION SELECT 1 FROM information_schema.TABLES "
        "WHERE TABLE_SCHEMA = 'mysql' AND TABLE_NAME = 'rds_configuration'",
        &name, err);
    *is_found = name.length > 0;
    buffer_free(&name);
    return ok;
}

/* The statement gives names and values. A procedure's rows are followed by its status. */
static bool read_rds_setting(struct connection *connection, const char *sql,
                             struct retention *retention, struct error *err)
{
    MYSQL_RES *rows = connection_query(connection, err, "%s", sql);
    if (!rows)
        return false;
    for (MYSQL_ROW row; mysql_num_fields(rows) >= 2 && (row = mysql_fetch_row(rows));) {
        if (!text_equal(row[0], RDS_SETTING))
            continue;
        retention->seconds = row[1] ? strtoul(row[1], NULL, 10) * HOUR_S : 0;
        retention->is_none = !retention->seconds;
    }
    mysql_free_result(rows);
    int more;
    while (!(more = mysql_next_result(connection->mysql)))
        mysql_free_result(mysql_store_result(connection->mysql));
    return more < 0 || connection_fail(connection, err);
}

static bool ask_rds(struct connection *connection, struct retention_answer *answer,
                    struct error *err)
{
    static const char *const statements[] = {"CALL mysql.rds_show_configuration",
                                             "SELECT name, value FROM mysql.rds_configuration"};
    *answer = (struct retention_answer){0};
    advise(answer, "Run: CALL mysql.rds_set_configuration('" RDS_SETTING "', 168);");
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        if (read_rds_setting(connection, statements[i], &answer->retention, err))
            return true;
        if (err->kind == ERROR_TRANSIENT || err->kind == ERROR_CANCELLED)
            return false;
    }
    snprintf(answer->advice, sizeof answer->advice,
             "RDS and Aurora keep next to none by default. For the job to see their setting, run: "
             "GRANT EXECUTE ON PROCEDURE mysql.rds_show_configuration TO %s;",
             connection->account);
    return true;
}

bool retention_ask(struct connection *connection, struct retention_answer *answer,
                   struct error *err)
{
    struct map variables = {0};
    bool ok = variables_read(connection, VARIABLES, &variables, err);
    bool is_rds = ok && !retention_from_variables(&variables, connection->endpoint->host, answer);
    map_free(&variables, free);
    return ok && (is_rds || find_rds_objects(connection, &is_rds, err)) &&
           (!is_rds || ask_rds(connection, answer, err));
}
