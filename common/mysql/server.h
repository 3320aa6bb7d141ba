/* server.h: what the source is, whether it is set up for capture, and where its binlog stands. */
#pragma once

#include "common/model/value.h"
#include "common/mysql/connection.h"

struct server {
    bool mariadb;
    uint32_t version; /* 80402 for 8.4.2 */
    uint32_t id;
    bool fold_names, has_gtids;
    bool
        has_implicit_keys; /* it is Alibaba's RDS, which adds a hidden key to a table without one */
    bool logs_cascades;    /* it logs the rows that foreign keys change, as MySQL 9.6 does */
    bool defaults_to_innodb; /* for a table that is created without an engine */
    struct json_style json_style;
    char version_text[64];
    char identity[640]; /* tells this server's binlog from any other's, from run to run */
    char instance[320]; /* its host name and port, which a server with a copied id does not share */
    bool logs_updates;  /* log_replica_updates is on */
    /* It is a Galera node without wsrep_gtid_mode, so a GTID means another transaction elsewhere.
     */
    bool has_local_gtids;
    uint64_t applied_hash; /* of MariaDB's gtid_slave_pos, which moves when it replicates */
};

/* From text such as "10.11.6-MariaDB-log". */
uint32_t server_parse_version(const char *text, bool *mariadb);

/* Whether the server may leave generated columns out of the row images of updates and deletes, even
 * under binlog_row_image FULL. MariaDB 11.8.9 does, and 10.11.19 does not. */
static inline bool server_may_omit_generated(bool mariadb, uint32_t version)
{
    return mariadb && version >= 110000;
}

/* The part of an identity that names a Galera node, or NULL. A cluster's nodes often share both a
 * server_id and an address. */
const char *server_identity_node(const char *identity);

bool server_inspect(struct server *server, struct connection *connection, struct error *err);
/* Fails as transient if the address now leads to another server. */
bool server_check_same(const struct server *server, struct connection *connection,
                       struct error *err);
/* Fails, with the setting to change, unless the server logs all its changes as rows. */
bool server_check_logging(const struct server *server, struct connection *connection,
                          struct error *err);
/* Adds the GTIDs that the server has applied but that no binlog file holds, as after it was seeded
 * from a backup. */
bool server_add_unlogged_gtids(const struct server *server, struct connection *connection,
                               struct gtids *set, struct error *err);
/* Appends the GTIDs that are or were in the server's binlog. With `each_writer`, MariaDB gives the
 * latest for each domain and server, rather than for each domain. */
bool server_gtids(const struct server *server, struct connection *connection, bool each_writer,
                  struct buffer *text, struct error *err);

bool server_binlog_end(const struct server *server, struct connection *connection,
                       struct position *end, struct error *err);
bool server_binlog_start(struct connection *connection, struct position *start, struct error *err);

/* Where each file ends, oldest first, in an array for the caller to free. */
bool server_binlog_files(struct connection *connection, struct position **ends, size_t *count,
                         struct error *err);

/* Fails, saying what the server does hold, unless the position lies within its binlog. */
bool server_check_position(struct connection *connection, const struct position *position,
                           struct error *err);

/* These fail if the server's binlog filters leave a database out. */
bool server_check_all_logged(const struct server *server, struct connection *connection,
                             const char *const *databases, size_t count, struct error *err);
bool server_check_logged(const struct server *server, struct connection *connection, const char *db,
                         struct error *err);
