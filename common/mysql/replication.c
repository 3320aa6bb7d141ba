#include "common/mysql/replication.h"

#include "common/base/text.h"
#include "common/mysql/variables.h"

#define POSITIVE_STATUS(name) "SHOW GLOBAL STATUS WHERE Variable_name = '" name "' AND Value > 0"

static bool refuse(const struct server *server, const char *role, const char *other,
                   struct error *err)
{
    return error_set(err, ERROR_SETUP,
                     "the server is %s that does not log what it replicates. Turn %s on in its "
                     "configuration and restart it, or capture %s. If the job has followed it so, "
                     "the sink lacks those changes: run tailrace resnapshot too",
                     role,
                     server->mariadb || server->version < 80026 ? "log_slave_updates"
                                                                : "log_replica_updates",
                     other);
}

static bool refuse_replica(const struct server *server, struct error *err)
{
    return refuse(server, "a replica", "its primary", err);
}

static bool gives_rows(struct connection *connection, const char *sql, bool *has_rows,
                       struct error *err)
{
    MYSQL_RES *rows = connection_query(connection, err, "%s", sql);
    if (!rows)
        return false;
    *has_rows = mysql_num_rows(rows) > 0;
    mysql_free_result(rows);
    return true;
}

/* The statement lists every channel, whether or not it is running. */
static bool check_mysql(const struct server *server, struct connection *connection,
                        struct error *err)
{
    bool is_replica;
    if (!gives_rows(connection,
                    server->version < 80022 ? "SHOW SLAVE STATUS" : "SHOW REPLICA STATUS",
                    &is_replica, err))
        return connection_needs(connection, "REPLICATION CLIENT", "*.*", err);
    return !is_replica || refuse_replica(server, err);
}

/* Listing MariaDB's replication connections takes a privilege that most jobs have no use for, since
 * log_slave_updates is off by default. Any user can see whether one is running, whether the server
 * has ever applied a primary's transaction, and the heartbeat period that CHANGE MASTER sets. */
static bool check_mariadb(const struct server *server, struct connection *connection,
                          const char *applied_gtids, struct error *err)
{
    bool is_replica;
    if (hash_bytes(HASH_START, applied_gtids, strlen(applied_gtids)) != server->applied_hash)
        return refuse_replica(server, err);
    if (gives_rows(connection, "SHOW ALL SLAVES STATUS", &is_replica, err))
        return !is_replica || refuse_replica(server, err);
    bool has_had_primary;
    if (!connection_was_denied(connection) ||
        !gives_rows(connection, POSITIVE_STATUS("Slaves_running"), &is_replica, err) ||
        !gives_rows(connection, POSITIVE_STATUS("Slave_heartbeat_period"), &has_had_primary, err))
        return false;
    if (is_replica)
        return refuse_replica(server, err);
    return (!*applied_gtids && !has_had_primary) ||
           error_set(err, ERROR_SETUP,
                     "the server has been set up as a replica, and does not log what it "
                     "replicates. Turn log_slave_updates on in its configuration and restart "
                     "it. If it is a replica no longer, let the job see that. Run: GRANT SLAVE "
                     "MONITOR ON *.* TO %s;",
                     connection->account);
}

bool replication_check(const struct server *server, struct connection *connection,
                       struct error *err)
{
    if (server->logs_updates)
        return true;
    struct map variables = {0};
    bool ok = variables_read(connection, "gtid_slave_pos|wsrep_on|wsrep_provider", &variables, err);
    if (ok && variables_show_galera(&variables))
        ok = refuse(server, "a Galera node", "a node that has it on", err);
    else if (ok && server->mariadb)
        ok = check_mariadb(server, connection, variables_text(&variables, "gtid_slave_pos"), err);
    else if (ok)
        ok = check_mysql(server, connection, err);
    map_free(&variables, free);
    return ok;
}
