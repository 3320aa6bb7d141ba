#include "tests/unit/unit.h"

#include "cdc/engine/retry.h"
#include "tests/unit/fixtures.h"

#define QUERIES "'mode': 'snapshot', 'source': {'queries': [{'name': 'd.q', 'sql': 'SELECT 1'}]}"

static struct retry_decision decide(const char *members, int64_t failures)
{
    return retry_decide(fixture_job(members), (struct retry_input){failures, true, true});
}

TEST(the_retry_delay_doubles_up_to_its_limit)
{
    struct job *job = fixture_job("");
    job->retry.max_delay_ms = 1500;
    const int64_t delays_ms[] = {250, 500, 1000, 1500, 1500};
    for (int64_t i = 0; i < (int64_t)COUNT_OF(delays_ms); i++)
        assert_int_equal(retry_decide(job, (struct retry_input){i + 1, true, true}).delay_ms,
                         delays_ms[i]);
}

TEST(a_continuous_job_retries_for_ever_without_overflow)
{
    const int64_t failures[] = {29, 30, 64, INT64_MAX - 1};
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        struct retry_decision decision = decide("", failures[i]);
        assert_int_equal(decision.verdict, RETRY_AFTER_DELAY);
        assert_int_equal(decision.delay_ms, fixture_job("")->retry.max_delay_ms);
    }
}

TEST(a_job_with_an_end_makes_eight_attempts)
{
    assert_int_equal(decide("'mode': 'snapshot'", 7).verdict, RETRY_AFTER_DELAY);
    assert_int_equal(decide("'mode': 'snapshot'", 8).verdict, RETRY_EXHAUSTED);
    assert_int_equal(decide("'untilCaughtUp': true", 8).verdict, RETRY_EXHAUSTED);
}

TEST(a_job_that_has_never_worked_is_not_retried)
{
    assert_int_equal(retry_decide(fixture_job(""), (struct retry_input){.failures = 1}).verdict,
                     RETRY_EXHAUSTED);
}

TEST(max_attempts_overrides_every_default)
{
    struct job *job = fixture_job("'mode': 'snapshot', 'retry': {'maxAttempts': 10}");
    assert_int_equal(retry_decide(job, (struct retry_input){.failures = 9}).verdict,
                     RETRY_AFTER_DELAY);
    assert_int_equal(decide("'retry': {'maxAttempts': 3}", 3).verdict, RETRY_EXHAUSTED);
}

TEST(queries_are_not_retried_where_their_rows_would_repeat)
{
    struct job *job = fixture_job(QUERIES);
    assert_int_equal(retry_decide(job, (struct retry_input){1, true, true}).verdict,
                     RETRY_WOULD_REPEAT);
    assert_int_equal(retry_decide(job, (struct retry_input){1, true, false}).verdict,
                     RETRY_AFTER_DELAY);
}

TEST(queries_are_retried_into_a_file_that_is_written_anew)
{
    assert_int_equal(
        decide(QUERIES ", 'sink': {'url': 'file:out', 'writeMode': 'truncate'}", 1).verdict,
        RETRY_AFTER_DELAY);
}
