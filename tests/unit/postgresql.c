#include "tests/unit/unit.h"

#include "sinks/database/postgresql/login.h"
#include "sinks/database/postgresql/pooler.h"

#define AT "connection to server at \"permit-password.db\" (10.0.0.1), port 5432 failed: "

TEST(postgresql_logins_are_judged_by_state)
{
    static const struct {
        const char *message;
        bool in_handshake;
        enum login_fault fault;
    } cases[] = {
        {AT "Connection refused\n\tIs the server running?\n", false, LOGIN_UNREACHABLE},
        {"could not translate host name \"authentication.pg_hba.certificate\" to address: "
         "Temporary failure in name resolution\n",
         false, LOGIN_UNREACHABLE},
        {AT "FATAL:  57P03: the database system is starting up\n", false, LOGIN_UNREACHABLE},
        {AT "FATAL:  53300: too many connections for role \"x:  28P01: \"\n", false,
         LOGIN_UNREACHABLE},
        {AT "FATAL:  08P01: no more connections allowed (max_client_conn)\n", false,
         LOGIN_UNREACHABLE},
        {AT "FATAL:  08P01: no such database: db\n", false, LOGIN_OTHER},
        {AT "FATAL:  3D000: database \"password\" does not exist\n", false, LOGIN_OTHER},
        {AT "SCHWERWIEGEND:  28P01: Passwort-Authentifizierung fehlgeschlagen\nLOCATION:  "
            "auth_failed, auth.c:329\n" AT "FATAL:  28000: no pg_hba.conf entry\n",
         false, LOGIN_PASSWORD},
        {AT "FATAL:  28000: no pg_hba.conf entry\n", false, LOGIN_HOST},
        {AT "FATAL:  28000: no pg_hba.conf entry\n" AT "FATAL:  53300: sorry, too many clients\n",
         false, LOGIN_UNREACHABLE},
        {AT "SSL error: certificate verify failed\n", true, LOGIN_TLS},
        {AT "server certificate for \"closed\" does not match host name \"geoff\"\n", true,
         LOGIN_TLS},
        {AT "SSL SYSCALL error: EOF detected\n", true, LOGIN_UNREACHABLE},
        {AT "server closed the connection unexpectedly\n", true, LOGIN_UNREACHABLE}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (pg_login_fault(cases[i].message, cases[i].in_handshake) != cases[i].fault)
            fail_msg("misjudged: %s", cases[i].message);
}

TEST(a_set_is_confined_to_its_transaction)
{
    static const char *const cases[][2] = {
        {"SET a = 1", "a = 1"},
        {" /* why */ set\nSESSION a TO 1", "a TO 1"},
        {"SET LOCAL a = 1", "a = 1"},
        {"SET session_replication_role = replica", "session_replication_role = replica"},
        {"SET session.tag = 1", "session.tag = 1"},
        {"SET SESSION AUTHORIZATION x", "SESSION AUTHORIZATION x"},
        {"SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE", "TRANSACTION READ WRITE"},
        {"SET default_transaction_read_only = off", "transaction_read_only = off"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer sql = {0}, expected = {0};
        assert_true(pooler_add_local(&sql, cases[i][0]));
        buffer_printf(&expected, "SET LOCAL %s\n;", cases[i][1]);
        assert_string_equal(buffer_text(&sql), buffer_text(&expected));
        buffer_free(&sql);
        buffer_free(&expected);
    }
    static const char *const others[] = {"", "SE", "SETTLE", "RESET a", "/* SET", "-- SET a = 1"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(pooler_add_local(&(struct buffer){0}, others[i]));
}

TEST(statements_that_outlast_their_transaction_are_known)
{
    assert_true(pooler_would_leak("set role x"));
    assert_true(pooler_would_leak("CREATE  temporary TABLE t ()"));
    assert_true(pooler_would_leak("PREPARE p AS SELECT 1"));
    assert_true(pooler_would_leak("SELECT pg_advisory_lock(1)"));
    assert_false(pooler_would_leak("SELECT pg_advisory_xact_lock(1)"));
    assert_false(pooler_would_leak("SET CONSTRAINTS ALL DEFERRED"));
    assert_false(pooler_would_leak("CREATE TABLE temp ()"));
    assert_false(pooler_would_leak("UPDATE t SET a = 1"));
}
