#include "tests/unit/unit.h"

#include "cdc/engine/job_record.h"
#include "common/model/records.h"
#include "common/state/lookup.h"
#include "common/state/status.h"
#include "tests/unit/fixtures.h"

#define OTHER_TABLES "'source': {'tables': ['e.*']}"
#define UNNAMED "'name': 'tailrace'"

static const struct map no_records;

static void release_records(void *records)
{
    map_free(records, free);
    free(records);
}

/* The state of such a job, which has captured d.t. */
static struct map *records_of(const char *members)
{
    struct map *records = fixture_keep(memory_zeroed(1, sizeof *records), release_records);
    map_put(records, RECORD_JOB,
            json_finish(job_record_new(fixture_job(members), &(struct source){0})));
    map_put(records, RECORD_TABLE "`d`.`t`",
            string_copy("{\"db\": \"d\", \"name\": \"t\", \"captured\": true}"));
    return records;
}

static void expect_owner(const char *members, const struct map *directory, const struct map *sink)
{
    struct error err;
    if (!job_record_check_owner(fixture_job(members), directory, sink, &err))
        fail_msg("%s", err.message);
}

static void expect_stranger(const char *members, const struct map *sink, const char *difference)
{
    struct error err;
    assert_false(job_record_check_owner(fixture_job(members), &no_records, sink, &err));
    assert_int_equal(err.kind, ERROR_OTHER_JOB);
    assert_contains(err.message, difference);
}

TEST(the_shape_has_what_decides_events_and_not_the_speed)
{
    cJSON *saved = records_parse(records_of(""), RECORD_JOB);
    assert_true(job_record_has_same_shape(saved, fixture_job("'speed': {'channel': 7}")));
    assert_false(job_record_has_same_shape(saved, fixture_job(OTHER_TABLES)));
    assert_false(job_record_has_same_shape(saved, fixture_job("'sink': {'zeroDates': 'null'}")));
    cJSON_Delete(saved);
}

TEST(only_a_format_and_its_options_make_the_form)
{
    cJSON *saved = records_parse(records_of(""), RECORD_JOB);
    assert_true(job_record_has_same_form(saved, fixture_job(OTHER_TABLES)));
    assert_false(job_record_has_same_form(saved, fixture_job("'sink': {'format': 'canal'}")));
    cJSON_Delete(saved);
}

/* Runs a snapshot job on the saved record, which it replaces, and gives what it decides. */
static enum earlier_loads run_load(cJSON **saved, bool afresh)
{
    struct job *job = fixture_job("'mode': 'snapshot'");
    enum earlier_loads decided = job_record_earlier_loads(*saved, job, afresh);
    cJSON_Delete(*saved);
    *saved = job_record_new(job, &(struct source){0});
    job_record_put_earlier_loads(*saved, decided);
    return decided;
}

TEST(a_load_replaces_the_last_unless_the_job_is_from_before_loads_were_replaced)
{
    cJSON *saved = NULL;
    assert_int_equal(run_load(&saved, false), LOADS_NONE);
    assert_int_equal(run_load(&saved, false), LOADS_NONE);
    assert_int_equal(run_load(&saved, true), LOADS_REPLACED);
    assert_int_equal(run_load(&saved, false), LOADS_REPLACED);
    cJSON_DeleteItemFromObject(saved, "earlierLoads");
    for (int run = 0; run < 3; run++)
        assert_int_equal(run_load(&saved, run > 0), LOADS_KEPT);
    cJSON_Delete(saved);
}

TEST(a_job_owns_an_empty_sink_and_state_with_its_patterns_in_any_order)
{
    expect_owner(UNNAMED, &no_records, &no_records);
    expect_owner(UNNAMED ", 'source': {'tables': ['d.*', 'e.*']}", &no_records,
                 records_of(UNNAMED ", 'source': {'tables': ['e.*', 'd.*']}"));
}

TEST(a_job_of_other_tables_is_refused_unless_it_takes_over)
{
    expect_stranger(OTHER_TABLES, records_of(""), "in its source.tables");
    struct job *job = fixture_job(OTHER_TABLES);
    job->sink.takes_over = true;
    assert_true(job_record_check_owner(job, &no_records, records_of(""), &(struct error){0}));
}

TEST(an_edited_job_is_known_by_its_directory)
{
    expect_owner(OTHER_TABLES, records_of(""), records_of(""));
}

TEST(only_a_chosen_name_lets_a_job_widen_from_a_new_directory)
{
    expect_owner("'source': {'tables': ['d.*', 'e.*']}", &no_records, records_of(""));
    expect_stranger(UNNAMED ", 'source': {'tables': ['d.*', 'e.*']}", records_of(UNNAMED),
                    "in its source.tables");
}

TEST(a_job_that_copies_does_not_adopt_the_state_of_a_tail)
{
    expect_stranger("", records_of("'mode': 'tail'"), "in its mode");
    expect_owner("'mode': 'tail'", &no_records, records_of(""));
}

TEST(the_next_load_may_differ_once_the_last_has_finished)
{
    struct map *sink = records_of("'mode': 'snapshot'");
    expect_stranger("'mode': 'snapshot', " OTHER_TABLES, sink, "in its source.tables");
    map_put(sink, RECORD_STATUS,
            json_finish(status_to_json(&(struct status){.finished_once = true})));
    expect_owner("'mode': 'snapshot', " OTHER_TABLES, &no_records, sink);
}
