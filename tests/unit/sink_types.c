#include "tests/unit/unit.h"

#include "common/config/settings.h"
#include "sinks/sinks.h"
#include "tests/unit/fixtures.h"

static void release_job(void *job)
{
    job_free(job);
    free(job);
}

/* Resolves a job with that sink and at most one more setting. NULL if it is refused. */
static struct job *resolve(const char *url, const char *key, const char *value, struct error *err)
{
    struct job *job = fixture_keep(memory_zeroed(1, sizeof *job), release_job);
    job_init(job);
    const char *given[][2] = {
        {"source.url", "mysql://u:p@h"}, {"source.tables", "d.*"}, {"sink.url", url}, {key, value}};
    for (size_t i = 0; i < COUNT_OF(given) && given[i][0]; i++)
        assert_true(settings_apply_text(job, SCOPE_WHOLE_JOB, given[i][0], given[i][1], err));
    return job_resolve(job, err) ? job : NULL;
}

static struct job *accepted(const char *url, const char *key, const char *value)
{
    struct error err;
    struct job *job = resolve(url, key, value, &err);
    if (!job)
        fail_msg("%s", err.message);
    return job;
}

static void check_refused(const char *url, const char *key, const char *value, const char *why)
{
    struct error err;
    assert_null(resolve(url, key, value, &err));
    assert_contains(err.message, why);
}

TEST(a_scheme_chooses_the_sink_and_its_target)
{
    assert_ptr_equal(accepted("-", NULL, NULL)->sink.type, &stdout_sink_type);
    assert_null(accepted("-", NULL, NULL)->sink.target);
    assert_string_equal(accepted("file:///a/b", NULL, NULL)->sink.target, "/a/b");
    assert_string_equal(accepted("file:a", NULL, NULL)->sink.target, "a");
    assert_string_equal(accepted("kafka://a:1,b:2", NULL, NULL)->sink.target, "a:1,b:2");
    assert_string_equal(accepted("mysql://u:p@h/d", NULL, NULL)->sink.home, "d");
    const struct job *job = accepted("postgres://u:p@h/d", "sink.schema", "s");
    assert_ptr_equal(job->sink.type, &postgresql_sink_type);
    assert_string_equal(job->sink.home, "s");
    assert_int_equal(job->sink.endpoint.port, 5432);
}

TEST(a_malformed_sink_url_is_refused)
{
    const char *urls[] = {"--", "file:", "file://", "kafka://", "out.json"};
    for (size_t i = 0; i < COUNT_OF(urls); i++)
        check_refused(urls[i], NULL, NULL, "must be - (standard output)");
    check_refused("kafka://u@h", NULL, NULL, "takes only brokers");
    check_refused("mysql://", NULL, NULL, "has no user");
    check_refused("postgresql://u:p@h", NULL, NULL, "has no database");
}

TEST(help_names_a_scheme_of_every_sink)
{
    for (const struct sink_type *const *type = sink_types; *type; type++) {
        const char *const *schemes = (*type)->schemes;
        assert_true(strstr(SINK_URL_FORMS, schemes[0]) ||
                    (schemes[1] && strstr(SINK_URL_FORMS, schemes[1])));
    }
}

TEST(a_sink_takes_only_its_own_settings)
{
    check_refused("-", "sink.compress", "gzip", "only for a file: sink");
    check_refused("file:a", "sink.delivery", "at-least-once", "only for a kafka:// sink");
    check_refused("file:a", "sink.takeOver", "true", "only for a Kafka or database sink");
    check_refused("mysql://u:p@h", "sink.schema", "s", "only for a postgresql:// sink");
    check_refused("mysql://u:p@h", "sink.format", "csv", "other than a database");
    assert_true(accepted("kafka://h", "sink.takeOver", "true")->sink.takes_over);
    assert_true(accepted("mysql://u:p@h", "sink.takeOver", "true")->sink.takes_over);
}

TEST(each_sink_has_its_own_write_modes)
{
    assert_int_equal(accepted("file:a", NULL, NULL)->sink.write_mode, WRITE_NEW);
    assert_int_equal(accepted("file:a", "sink.writeMode", "append")->sink.write_mode, WRITE_APPEND);
    assert_int_equal(accepted("mysql://u:p@h", NULL, NULL)->sink.write_mode, WRITE_UPSERT);
    check_refused("kafka://h", "sink.writeMode", "new", "only for a file: sink");
    check_refused("file:a", "sink.writeMode", "upsert", "only for a file: sink");
    check_refused("mysql://u:p@h", "sink.writeMode", "new", "for a database is upsert");
    check_refused("mysql://u:p@h", "sink.writeMode", "ignore", "only queries into MySQL");
}

TEST(databases_and_transactional_kafka_hold_the_state)
{
    assert_false(sink_holds_state(accepted("file:a", NULL, NULL)));
    assert_true(sink_holds_state(accepted("mysql://u:p@h", NULL, NULL)));
    assert_true(sink_holds_state(accepted("kafka://h", NULL, NULL)));
    assert_false(sink_holds_state(accepted("kafka://h", "sink.delivery", "at-least-once")));
}
