/* retention.c: what the variables of servers that no test can start say of their binlog. */
#include "tests/unit/unit.h"

#include "common/mysql/retention.h"

#define MONTH "binlog_expire_logs_seconds", "2592000"
#define NEVER "binlog_expire_logs_seconds", "0"

TEST(a_hosted_or_capped_binlog_is_not_endless)
{
    static const struct {
        const char *host, *variables[7];
        struct retention expected;
        bool is_amazon;
    } cases[] = {
        {"db", {NEVER}, .expected = {.seconds = RETENTION_ENDLESS}},
        {"db", {NEVER, "expire_logs_days", "0.5"}, .expected = {.seconds = 43200}},
        {"db",
         {MONTH, "binlog_expire_logs_auto_purge", "OFF"},
         .expected = {.seconds = RETENTION_ENDLESS}},
        {"db",
         {MONTH, "binlog_space_limit", "4096"},
         .expected = {.seconds = 2592000, .bytes = 4096}},
        {"db",
         {"max_binlog_files", "3", "max_binlog_size", "4096"},
         .expected = {.seconds = RETENTION_ENDLESS, .bytes = 12288}},
        {"db", {NEVER, "aad_auth_only", "OFF"}, .expected = {.is_none = true}},
        {"a.mysql.database.azure.com", {NEVER}, .expected = {.is_none = true}},
        {"db", {MONTH, "version", "8.0.40-azure"}, .expected = {.seconds = 2592000}},
        {"db", {MONTH, "version", "8.0.31-google"}, .expected = {0}},
        {"db", {NEVER, "rds_release_date", "20240731"}, .expected = {0}},
        {"db", {MONTH, "basedir", "/rdsdbbin/mysql-8.0.28.R4/"}, .is_amazon = true},
        {"db", {NEVER, "aurora_version", "3.05.2"}, .is_amazon = true},
        {"a.b.eu-west-1.rds.amazonaws.com", {NEVER}, .is_amazon = true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct map variables = {0};
        struct retention_answer answer;
        for (const char *const *pair = cases[i].variables; *pair; pair += 2)
            map_put(&variables, pair[0], (char *)pair[1]);
        assert_int_equal(retention_from_variables(&variables, cases[i].host, &answer),
                         !cases[i].is_amazon);
        assert_int_equal(answer.retention.seconds, cases[i].expected.seconds);
        assert_int_equal(answer.retention.bytes, cases[i].expected.bytes);
        assert_int_equal(answer.retention.is_none, cases[i].expected.is_none);
        map_free(&variables, NULL);
    }
}
