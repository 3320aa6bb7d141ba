#include "common/mysql/error_class.h"

/* The names are those of mysqld_error.h and errmsg.h. No one library's headers have them all. */
enum error_class error_number_class(unsigned number)
{
    switch (number) {
    case 1040: /* ER_CON_COUNT_ERROR */
    case 1135: /* ER_CANT_CREATE_THREAD */
    case 1203: /* ER_TOO_MANY_USER_CONNECTIONS */
    case 1226: /* ER_USER_LIMIT_REACHED */
    case 1461: /* ER_MAX_PREPARED_STMT_COUNT_REACHED */
    case 1637: /* ER_TOO_MANY_CONCURRENT_TRXS */
        return ERROR_CLASS_LIMIT;

    case 1037: /* ER_OUTOFMEMORY */
    case 1041: /* ER_OUT_OF_RESOURCES */
    case 1042: /* ER_BAD_HOST_ERROR: the server cannot resolve the client's address */
    case 1047: /* ER_UNKNOWN_COM_ERROR: a Galera node is not ready */
    case 1129: /* ER_HOST_IS_BLOCKED, after many interrupted logins */
    case 1205: /* ER_LOCK_WAIT_TIMEOUT */
    case 1213: /* ER_LOCK_DEADLOCK */
    case 1317: /* ER_QUERY_INTERRUPTED */
    case 1412: /* ER_TABLE_DEF_CHANGED */
    case 1615: /* ER_NEED_REPREPARE */
    case 1689: /* ER_LOCK_ABORTED */
    case 3032: /* ER_SERVER_OFFLINE_MODE */
    case 3101: /* ER_TRANSACTION_ROLLBACK_DURING_COMMIT: a conflict in Group Replication */
    case 3168: /* ER_SERVER_ISNT_AVAILABLE */
    case 9001: /* ProxySQL has reached no server in time. */
        return ERROR_CLASS_BUSY;

    case 1053: /* ER_SERVER_SHUTDOWN */
    case 1080: /* ER_FORCING_CLOSE */
    case 1184: /* ER_NEW_ABORTING_CONNECTION */
    case 1927: /* MariaDB's ER_CONNECTION_KILLED */
    case 3169: /* ER_SESSION_WAS_KILLED */
    case 4031: /* ER_CLIENT_INTERACTION_TIMEOUT */
    case 2002: /* CR_CONNECTION_ERROR */
    case 2003: /* CR_CONN_HOST_ERROR */
    case 2004: /* CR_IPSOCK_ERROR */
    case 2005: /* CR_UNKNOWN_HOST */
    case 2006: /* CR_SERVER_GONE_ERROR */
    case 2012: /* CR_SERVER_HANDSHAKE_ERR */
    case 2013: /* CR_SERVER_LOST */
    case 2026: /* CR_SSL_CONNECTION_ERROR */
    case 2027: /* CR_MALFORMED_PACKET */
    case 2055: /* CR_SERVER_LOST_EXTENDED */
    case 5013: /* Connector/C's CR_ERR_NET_READ */
    case 5014: /* Connector/C's CR_ERR_NET_WRITE */
        return ERROR_CLASS_LOST;

    default: /* ER_ABORTING_CONNECTION to ER_NET_WRITE_INTERRUPTED are faults of the network. */
        return number >= 1152 && number <= 1161 ? ERROR_CLASS_LOST : ERROR_CLASS_LASTING;
    }
}
