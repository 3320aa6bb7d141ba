#include "tests/unit/unit.h"

#include "cdc/engine/job_record.h"
#include "cdc/engine/start_plan.h"
#include "common/model/records.h"
#include "common/state/status.h"
#include "tests/unit/fixtures.h"

#define SNAPSHOT "'mode': 'snapshot'"
#define QUERIES SNAPSHOT ", 'source': {'queries': [{'name': 'd.q', 'sql': 'SELECT 1'}]}"
#define UPSERTS SNAPSHOT ", 'sink': {'url': 'mysql://u:p@127.0.0.1/t'}"
#define EMPTIES SNAPSHOT ", 'sink': {'url': 'mysql://u:p@127.0.0.1/t', 'preSql': ['DO 1']}"

struct scene {
    struct start_input input;
    struct map records;
    struct requests requests;
    struct pools pools;
};

static void release_scene(void *object)
{
    struct scene *scene = object;
    map_free(&scene->records, free);
    requests_free(&scene->requests);
    pools_free(&scene->pools);
    free(scene);
}

static void put(struct scene *scene, const char *key, cJSON *json)
{
    free(map_put(&scene->records, key, json_finish(json)));
}

static struct scene *new_job(const char *members)
{
    struct scene *scene = fixture_keep(memory_zeroed(1, sizeof *scene), release_scene);
    scene->input = (struct start_input){.job = fixture_job(members),
                                        .records = &scene->records,
                                        .requests = &scene->requests,
                                        .pools = &scene->pools};
    return scene;
}

/* A job that has committed once, at a position unless it lacks the binlog. */
static struct scene *begun_job(const char *members, bool lacks_binlog)
{
    struct scene *scene = new_job(members);
    put(scene, RECORD_JOB,
        job_record_new(scene->input.job, &(struct source){.lacks_binlog = lacks_binlog}));
    if (!lacks_binlog)
        put(scene, RECORD_POSITION,
            resume_offset_to_json(
                &(struct resume_offset){.transaction = {.file = "bin.000001", .offset = 4}}, NULL));
    return scene;
}

static struct scene *finished_job(const char *members)
{
    struct scene *scene = begun_job(members, false);
    put(scene, RECORD_STATUS, status_to_json(&(struct status){.finished_once = true}));
    return scene;
}

static struct pool *freeze(struct scene *scene)
{
    struct pool *pool = pools_open(&scene->pools, cJSON_CreateObject(), 1);
    pools_add_table(&scene->pools, pool, "d", "t");
    return pool;
}

static struct scene *postponed_job(void)
{
    struct scene *scene = finished_job(EMPTIES);
    put(scene, RECORD_POSTPONED, cJSON_CreateObject());
    return scene;
}

static struct start_plan expect(const struct scene *scene, enum start_kind kind)
{
    struct start_plan plan = start_plan_make(&scene->input);
    assert_int_equal(plan.kind, kind);
    return plan;
}

TEST(a_new_job_begins_a_load_unless_it_only_follows)
{
    assert_true(expect(new_job(""), START_NEW).begins_load);
    assert_true(expect(new_job(SNAPSHOT), START_NEW).begins_load);
    assert_false(expect(new_job("'mode': 'tail'"), START_NEW).begins_load);
}

TEST(a_job_that_stopped_before_its_first_boundary_keeps_its_load)
{
    struct scene *scene = new_job("");
    put(scene, RECORD_JOB, job_record_new(scene->input.job, &(struct source){0}));
    assert_false(expect(scene, START_NEW).begins_load);
}

TEST(a_load_that_the_sink_has_lost_a_part_of_begins_again)
{
    struct scene *scene = begun_job(SNAPSHOT, true);
    scene->input.sink_has_lost_load = true;
    assert_true(expect(scene, START_AFRESH).begins_load);
    scene->input.job = fixture_job("");
    expect(scene, START_RESUME_WITHOUT_BINLOG);
}

TEST(a_continuous_job_resumes_even_with_other_settings)
{
    struct scene *scene = finished_job("");
    scene->input.job = fixture_job("'source': {'tables': ['other.*']}");
    assert_false(expect(scene, START_RESUME).begins_load);
}

TEST(a_request_to_move_replaces_the_saved_position)
{
    struct scene *scene = begun_job("", false);
    scene->requests.move = string_copy("now");
    expect(scene, START_MOVE);
}

TEST(an_unfinished_load_resumes_as_it_began)
{
    expect(begun_job(SNAPSHOT, false), START_RESUME);
    expect(begun_job(SNAPSHOT, true), START_RESUME_WITHOUT_BINLOG);
}

TEST(an_unfinished_load_starts_afresh_when_its_shape_changes)
{
    struct scene *scene = begun_job(SNAPSHOT, false);
    scene->input.job = fixture_job(SNAPSHOT ", 'source': {'exclude': ['d.x']}");
    assert_contains(expect(scene, START_AFRESH).afresh_reason, "settings that shape the data");
}

TEST(a_finished_load_is_followed_by_a_new_one)
{
    struct start_plan plan = expect(finished_job(SNAPSHOT), START_AFRESH);
    assert_contains(plan.afresh_reason, "last snapshot finished");
    assert_true(plan.begins_load);
}

TEST(a_finished_load_copies_only_the_requested_tables_again)
{
    struct scene *scene = finished_job(SNAPSHOT);
    strings_include(&scene->requests.resnapshot, "d.t");
    assert_false(expect(scene, START_RECOPY).begins_load);
}

TEST(a_finished_load_serves_requests_in_place_of_a_new_load)
{
    struct scene *replays = finished_job(SNAPSHOT), *freezes = finished_job(SNAPSHOT),
                 *thaws = finished_job(SNAPSHOT);
    put(replays, RECORD_REPLAYING, cJSON_CreateObject());
    expect(replays, START_REQUESTS_ONLY);
    strings_include(&freezes->requests.freeze_requests, "{}");
    expect(freezes, START_REQUESTS_ONLY);
    freeze(thaws)->stage = POOL_THAWING;
    expect(thaws, START_REQUESTS_ONLY);
}

TEST(one_process_does_not_load_twice)
{
    struct scene *scene = finished_job(SNAPSHOT);
    scene->input.has_finished = true;
    expect(scene, START_REQUESTS_ONLY);
}

TEST(queries_always_start_afresh_and_in_silence)
{
    expect(new_job(QUERIES), START_NEW);
    assert_null(expect(begun_job(QUERIES, true), START_AFRESH).afresh_reason);
}

TEST(a_job_of_tables_does_not_resume_from_the_state_of_queries)
{
    struct scene *scene = begun_job(QUERIES, true);
    scene->input.job = fixture_job("");
    assert_true(expect(scene, START_AFRESH).begins_load);
}

TEST(a_load_that_would_empty_a_frozen_table_is_postponed)
{
    struct scene *scene = finished_job(EMPTIES);
    freeze(scene);
    struct start_plan plan = expect(scene, START_REQUESTS_ONLY);
    assert_int_equal(plan.postponement, POSTPONEMENT_IN_FORCE);
    assert_string_equal(plan.frozen_table->name, "t");
    assert_false(plan.begins_load);
}

TEST(upserts_are_postponed_only_for_a_frozen_table_without_a_key)
{
    struct scene *scene = finished_job(UPSERTS);
    freeze(scene);
    put(scene, RECORD_DEFINITION "`d`.`t`", table_to_json(fixture_table("t", "i INT PRIMARY KEY")));
    assert_int_equal(expect(scene, START_AFRESH).postponement, POSTPONEMENT_NONE);
    put(scene, RECORD_DEFINITION "`d`.`t`", table_to_json(fixture_table("t", "i INT")));
    assert_int_equal(expect(scene, START_REQUESTS_ONLY).postponement, POSTPONEMENT_IN_FORCE);
}

TEST(a_load_is_postponed_after_a_guard_has_refused_it)
{
    struct scene *scene = finished_job(EMPTIES);
    freeze(scene);
    strings_include(&scene->requests.freeze_requests, "{}");
    assert_int_equal(expect(scene, START_REQUESTS_ONLY).postponement, POSTPONEMENT_NONE);
    scene->input.load_was_refused = true;
    assert_int_equal(expect(scene, START_REQUESTS_ONLY).postponement, POSTPONEMENT_IN_FORCE);
}

TEST(a_thaw_that_wants_rows_begins_the_postponed_load)
{
    struct scene *scene = postponed_job();
    strings_include(&scene->requests.freeze_requests, "{}");
    scene->input.thaw_wants_rows = true;
    struct start_plan plan = expect(scene, START_AFRESH);
    assert_int_equal(plan.postponement, POSTPONEMENT_LIFTED);
    assert_true(plan.begins_load);
}

TEST(a_thaw_that_discards_lets_the_postponed_load_lapse)
{
    struct scene *scene = postponed_job();
    strings_include(&scene->requests.freeze_requests, "{}");
    assert_int_equal(expect(scene, START_REQUESTS_ONLY).postponement, POSTPONEMENT_LAPSED);
}
