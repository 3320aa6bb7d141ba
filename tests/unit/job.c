#include "tests/unit/unit.h"

#include <string.h>

#include "common/config/job_file.h"
#include "common/config/settings.h"
#include "common/config/url.h"

static cJSON *parse(const char *bytes, struct error *err)
{
    struct buffer text = {0};
    cJSON *json = job_file_decode(bytes, strlen(bytes), &text, err)
                      ? job_text_parse(text.data, text.length, false, err)
                      : NULL;
    buffer_free(&text);
    return json;
}

static void check_fault(const char *text, const char *expected)
{
    struct error err;
    assert_null(parse(text, &err));
    assert_contains(err.message, expected);
}

TEST(a_job_file_fault_has_its_line_and_column)
{
    check_fault("{\r\n /* é */ \"é\": 1\r\n \"b\": 2}", "line 3, column 2: this is not valid JSON");
    check_fault("{\"é\": nope}", "line 1, column 7");
    check_fault("{\n\"a\": \"b\n}", "line 2, column 6: this string has no closing quote");
    check_fault("{\"a\": \"C:\\dir\"}", "column 10: a backslash");
    check_fault("{\"a\": \"\\u0000\"}", "zero character");
    check_fault("{\"a\": 1} /* x", "never closed");
    check_fault("{\"a\": 1", "ends too early");
    check_fault("{\"a\": [,]}", "line 1");
    check_fault("{} {}", "column 4");
    check_fault("{\"caf\xe9\": 1}", "column 6: this is not UTF-8");
    check_fault(" // nothing", "empty");
    check_fault("[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "deeper than 32");
}

TEST(comment_markers_inside_strings_are_text)
{
    const char *text = "{\"a\": \"x://y#z/*,]\", # one\n \"b\": [1, 2,], /* two */ }";
    char *clean = json_finish(parse(text, &(struct error){0}));
    assert_string_equal(clean, "{\"a\":\"x://y#z/*,]\",\"b\":[1,2]}");
    free(clean);
}

static void check_url(const char *url, const char *user, const char *password, const char *host,
                      unsigned port)
{
    struct endpoint endpoint = {0};
    assert_true(url_read_source(url, &endpoint, &(struct error){0}));
    assert_string_equal(endpoint.user, user);
    assert_string_equal(endpoint.password ? endpoint.password : "none", password);
    assert_string_equal(endpoint.host, host);
    assert_int_equal(endpoint.port, port);
    free(endpoint.user);
    free(endpoint.password);
    free(endpoint.host);
}

TEST(source_urls_come_apart)
{
    check_url("mysql://cdc@db1", "cdc", "none", "db1", 3306);
    check_url("mysql://cdc@db1:3307/", "cdc", "none", "db1", 3307);
    check_url("mysql://a%40b:p@s:/s%2F%zz@[::1]:1", "a@b", "p@s:/s/%zz", "::1", 1);
}

TEST(every_default_is_a_valid_value)
{
    struct job job;
    struct error err;
    job_init(&job);
    for (const struct setting *setting = settings; setting->key; setting++)
        if (setting->fallback &&
            !settings_apply_text(&job, SCOPE_WHOLE_JOB, setting->key, setting->fallback, &err))
            fail_msg("%s", err.message);
    job_free(&job);
}

TEST(strings_read_the_environment)
{
    struct job job;
    struct error err;
    job_init(&job);
    setenv("TAILRACE_UNIT", "${X}", true);
    assert_true(
        settings_apply_text(&job, SCOPE_WHOLE_JOB, "name", "$a${TAILRACE_UNIT}$${B}", &err));
    assert_string_equal(job.name, "$a${X}${B}");
    assert_false(settings_apply_text(&job, SCOPE_WHOLE_JOB, "name", "${TAILRACE_UNSET}", &err));
    assert_contains(err.message, "name: the environment variable TAILRACE_UNSET is not set");
    job_free(&job);
}
