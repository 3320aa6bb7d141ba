/* accounting.c: row counts and error limits; see docs/dirty.md. */
#include "common/base/text.h"
#include "tests/unit/unit.h"

#include "cdc/dirty/accounting.h"
#include "cdc/dirty/describe.h"
#include "cdc/route/router.h"
#include "tests/unit/fixtures.h"

#define LIMIT(members) "'errorLimit': {" members "}"

/* The steps that the pipeline takes between reading a batch and writing it. */
struct rig {
    struct router *router;
    struct describer describer;
    struct accounting accounting;
    struct dirty_store *store;
    struct map frozen;
    struct routed_batch *routed; /* the latest */
    struct error err;
    struct buffer text;
};

static void release_rig(void *released)
{
    struct rig *rig = released;
    router_free(rig->router);
    describer_free(&rig->describer);
    accounting_free(&rig->accounting);
    dirty_store_close(rig->store);
    map_free(&rig->frozen, NULL);
    buffer_free(&rig->text);
    free(rig);
}

static struct rig *rig_of(const char *members)
{
    const struct job *job = fixture_job(members);
    struct rig *rig = memory_zeroed(1, sizeof *rig);
    rig->router = router_new(job, false);
    describer_init(&rig->describer, job);
    accounting_init(&rig->accounting, job, false, &rig->frozen, (struct counts){0});
    assert_non_null(rig->store = dirty_store_open(fixture_directory(), 0, &rig->err));
    assert_true(accounting_review(&rig->accounting, rig->store, &rig->err));
    return fixture_keep(rig, release_rig);
}

static struct batch *batch_of(const char *table, const char *changes)
{
    return fixture_batch(fixture_table(table, "id INT PRIMARY KEY, s TEXT"), changes);
}

/* Gives "ok", or the place of the change that exceeds a limit and the reason. */
static const char *enter_routed(struct rig *rig, struct routed_batch *routed)
{
    size_t source;
    const struct row_error *row_error;
    assert_true(router_apply(rig->router, rig->routed = routed, TRUNCATE_EMIT, &rig->err));
    describe_row_errors(&rig->describer, routed);
    if (accounting_enter(&rig->accounting, routed, &source, &row_error, &rig->err)) {
        accounting_confirm(&rig->accounting);
        return "ok";
    }
    assert_int_equal(rig->err.kind, ERROR_LIMIT);
    accounting_undo(&rig->accounting);
    buffer_clear(&rig->text);
    buffer_printf(&rig->text, "at %zu: %s", source, rig->err.message);
    return buffer_text(&rig->text);
}

static const char *enter(struct rig *rig, const char *table, const char *changes)
{
    return enter_routed(rig, routed_batch_new(batch_of(table, changes)));
}

static const char *check(struct rig *rig, enum activity activity)
{
    return accounting_check(&rig->accounting, activity, &rig->err) ? "ok" : rig->err.message;
}

/* Of one table, or with NULL of the job. */
static const char *summary(struct rig *rig, const char *table)
{
    const struct counts *counts = table ? &account_of(&rig->accounting.accounts, "d", table)->counts
                                        : &rig->accounting.counts;
    buffer_clear(&rig->text);
    buffer_printf(&rig->text,
                  "%d read = %d written + %d filtered + %d held + %d discarded + %d dirty",
                  (int)counts_read(counts), (int)counts_written(counts), (int)counts->filtered,
                  (int)counts->held, (int)counts->discarded, (int)counts_dirty(counts));
    return buffer_text(&rig->text);
}

static struct dirty *record_at(const struct rig *rig, size_t i)
{
    return routed_batch_row_error(rig->routed, i)->record;
}

TEST(each_row_is_counted_once_for_its_table_and_once_for_the_job)
{
    struct rig *rig =
        rig_of(LIMIT("'record': 5") ", 'routes': [{'tables': ['d.a'], 'where': 'id < 9'}]");
    assert_string_equal(enter(rig, "a", "r 1,x; r 2,x; r 9,x; r 3,!"), "ok");
    assert_string_equal(enter(rig, "b", "c 9,x; u 9,x > 9,y; d 9,y"), "ok");
    assert_string_equal(summary(rig, "a"),
                        "4 read = 2 written + 1 filtered + 0 held + 0 discarded + 1 dirty");
    assert_string_equal(summary(rig, NULL),
                        "7 read = 5 written + 1 filtered + 0 held + 0 discarded + 1 dirty");
}

TEST(by_default_the_first_dirty_record_stops_the_job)
{
    assert_string_equal(enter(rig_of(""), "t", "c 1,a; c 2,!; c 3,a"),
                        "at 1: 1 record is dirty, and errorLimit.record is 0");
}

TEST(the_record_that_exceeds_the_count_limit_is_named_and_not_counted)
{
    struct rig *rig = rig_of(LIMIT("'record': 2"));
    assert_string_equal(enter(rig, "t", "c 1,!; c 2,!"), "ok");
    assert_string_equal(enter(rig, "t", "c 3,a; c 4,!"),
                        "at 1: 3 records are dirty, and errorLimit.record is 2");
    assert_string_equal(summary(rig, NULL),
                        "2 read = 0 written + 0 filtered + 0 held + 0 discarded + 2 dirty");
}

TEST(the_snapshots_share_is_judged_at_its_end_and_may_equal_the_limit)
{
    struct rig *rig = rig_of(LIMIT("'percentage': 0.25"));
    assert_string_equal(enter(rig, "t", "r 1,!; r 2,a; r 3,a"), "ok");
    assert_string_equal(check(rig, ACTIVITY_SNAPSHOT), "ok");
    assert_string_equal(
        check(rig, ACTIVITY_STREAMING),
        "1 of the snapshot's 3 records is dirty, and errorLimit.percentage is 0.25");
    assert_string_equal(enter(rig, "t", "r 4,a"), "ok");
    assert_string_equal(check(rig, ACTIVITY_STREAMING), "ok");
}

TEST(both_limits_apply)
{
    const char *rows = "r 1,!; r 2,!; r 3,a; r 4,a";
    struct rig *both = rig_of(LIMIT("'record': 2, 'percentage': 0.5")),
               *share = rig_of(LIMIT("'record': 9, 'percentage': 0.49"));
    assert_string_equal(enter(both, "t", rows), "ok");
    assert_string_equal(check(both, ACTIVITY_FINISHED), "ok");
    assert_contains(enter(both, "t", "r 5,a; r 6,a; r 7,!"), "at 2: 3 records are dirty");
    assert_string_equal(enter(share, "t", rows), "ok");
    assert_contains(check(share, ACTIVITY_FINISHED), "errorLimit.percentage is 0.49");
}

TEST(a_bad_error_limit_is_refused)
{
    assert_contains(fixture_refusal(LIMIT("'record': -1")), "whole number");
    assert_contains(fixture_refusal(LIMIT("'tables': [{'tables': ['a.b'], 'records': 1}]")),
                    "nearest known one is record");
    assert_contains(fixture_refusal(LIMIT("'topic': 'dead'")), "only for a kafka:// sink");
}

TEST(the_tails_share_is_first_judged_at_the_row_that_fills_the_window)
{
    struct rig *rig = rig_of(LIMIT("'percentage': 0.25, 'window': 4"));
    assert_string_equal(enter(rig, "t", "c 1,!; c 2,!"), "ok");
    assert_string_equal(
        enter(rig, "t", "c 3,a; c 4,a; c 5,a"),
        "at 1: 2 of the last 4 records are dirty, and errorLimit.percentage is 0.25");
}

TEST(a_dirty_record_leaves_the_window_but_counts_at_the_end_of_the_job)
{
    struct rig *rig = rig_of(LIMIT("'percentage': 0.25, 'window': 4"));
    assert_string_equal(enter(rig, "t", "c 1,!; c 2,a; c 3,a; c 4,a; c 5,!"), "ok");
    assert_string_equal(check(rig, ACTIVITY_STREAMING), "ok");
    assert_string_equal(check(rig, ACTIVITY_FINISHED),
                        "2 of the job's 5 records are dirty, and errorLimit.percentage is 0.25");
    assert_contains(enter(rig, "t", "c 6,a; c 7,a; c 8,!"), "at 2: 2 of the last 4 records");
}

TEST(each_table_of_an_entry_has_that_limit_to_itself)
{
    struct rig *rig = rig_of(LIMIT("'record': 0, 'tables': [{'tables': ['d.log*'], 'record': 1}]"));
    assert_string_equal(enter(rig, "log1", "c 1,!"), "ok");
    assert_string_equal(enter(rig, "log2", "c 1,!"), "ok");
    assert_string_equal(check(rig, ACTIVITY_FINISHED), "ok");
    assert_string_equal(
        enter(rig, "log2", "c 2,!"),
        "at 0: in d.log2, 2 records are dirty, and errorLimit.tables[0].record is 1");
}

TEST(discarding_a_record_frees_its_budget)
{
    struct rig *rig = rig_of(LIMIT("'record': 1"));
    assert_string_equal(enter(rig, "t", "c 1,!"), "ok");
    accounting_write_off(&rig->accounting, record_at(rig, 0), true);
    assert_true(accounting_review(&rig->accounting, rig->store, &rig->err));
    assert_string_equal(enter(rig, "t", "c 2,!"), "ok");
    assert_string_equal(summary(rig, "t"),
                        "2 read = 0 written + 0 filtered + 0 held + 1 discarded + 1 dirty");
}

TEST(a_replayed_row_takes_the_place_of_its_dirty_record)
{
    struct rig *rig = rig_of(LIMIT("'record': 1"));
    struct batch *replay = fixture_batch(NULL, NULL);
    assert_string_equal(enter(rig, "t", "c 1,!"), "ok");
    fixture_add(replay, rig->routed->changes->table, "r 1,a")->replayed =
        &(struct replayed){.id = 1, .stage = STAGE_READ};
    assert_string_equal(enter_routed(rig, routed_batch_new(replay)), "ok");
    assert_string_equal(summary(rig, "t"),
                        "1 read = 1 written + 0 filtered + 0 held + 0 discarded + 0 dirty");
}

TEST(a_held_row_is_read_once_although_it_passes_twice)
{
    struct rig *rig = rig_of("");
    struct routed_batch *held = routed_batch_new(batch_of("t", "c 1,a; c 2,a"));
    struct batch *released = batch_of("t", "c 1,a");
    held->is_held = (bool[]){true, true};
    released->is_released = true;
    assert_string_equal(enter_routed(rig, held), "ok");
    assert_string_equal(enter_routed(rig, routed_batch_new(released)), "ok");
    assert_string_equal(summary(rig, "t"),
                        "2 read = 1 written + 0 filtered + 1 held + 0 discarded + 0 dirty");
}

TEST(a_breach_that_freezes_no_longer_counts_once_its_tables_are_frozen)
{
    struct rig *rig = rig_of(LIMIT("'percentage': 0.1, 'action': 'freeze'"));
    assert_string_equal(enter(rig, "bad", "r 1,!"), "ok");
    assert_string_equal(enter(rig, "good", "r 1,a"), "ok");
    assert_contains(check(rig, ACTIVITY_STREAMING), "1 of the snapshot's 2 records is dirty");
    map_put(&rig->frozen, "`d`.`bad`", rig);
    assert_string_equal(check(rig, ACTIVITY_STREAMING), "ok");
}

TEST(a_dirty_record_has_the_sources_table_and_the_row_as_it_would_be_delivered)
{
    struct rig *rig = rig_of(LIMIT("'record': 1") ", 'routes': [{'tables': ['d.t'], 'to': 'x.y',"
                                                  "'addColumns': {'k': 'v'}}]");
    assert_string_equal(enter(rig, "t", "c 6,a; u 7,a > 7,!"), "ok");
    dirty_add_json(record_at(rig, 1), true, &rig->text);
    assert_contains(buffer_text(&rig->text),
                    "\"table\":\"d.t\",\"key\":{\"id\":7},\"op\":\"u\",\"position\":{\"file\":"
                    "\"binlog.000001\",\"pos\":150,\"row\":1},\"stage\":\"read\",\"kind\":"
                    "\"invalid\",\"message\":\"the column s holds what is not a valid text\","
                    "\"row\":{\"id\":7,\"k\":\"v\"},");
}

TEST(without_store_rows_a_dirty_record_has_no_value_but_its_key)
{
    struct rig *rig =
        rig_of(LIMIT("'record': 1, 'storeRows': false") ", 'transforms': [{'tables': ['d.t'],"
                                                        "'column': 's', 'cast': 'integer'}]");
    assert_string_equal(enter(rig, "t", "c 7,private"), "ok");
    assert_string_equal(record_at(rig, 0)->key, "{\"id\":7}");
    assert_null(record_at(rig, 0)->row);
    assert_string_equal(record_at(rig, 0)->message,
                        "the cast of the column s has failed on ...: it is no number");
}

static bool passes(const char *term, struct dirty dirty)
{
    struct dirty_filter filter = {.statuses = DIRTY_LISTED_SET};
    assert_true(dirty_filter_add_term(&filter, term, &(struct error){0}));
    bool result = dirty_filter_passes(&filter, &dirty);
    dirty_filter_free(&filter);
    return result;
}

TEST(the_options_of_the_dirty_commands_each_take_a_list)
{
    struct dirty dirty = {.id = 9, .stage = STAGE_WRITE, .db = "d", .table = "t", .kind = "value"};
    assert_true(passes("id=7,9", dirty) && !passes("id=7,90", dirty));
    assert_true(passes("stage=read,write", dirty) && !passes("stage=read,transform", dirty));
    assert_true(passes("kind=cast,value", dirty) && !passes("kind=cast", dirty));
    assert_true(passes("tables=x.y,d.*", dirty) && !passes("tables=d.u", dirty));
}

TEST(folding_dropped_tables_leaves_the_error_budget_as_it_was)
{
    struct rig *rig =
        rig_of(LIMIT("'percentage': 0.5, 'tables': [{'tables': ['d.t0'], 'record': 1}]"));
    struct state *state = state_own(fixture_directory(), &rig->err);
    for (int i = 0; i < 30; i++) {
        char *name = fixture_keep(string_printf("t%d", i), free);
        assert_string_equal(enter(rig, name, "r 1,a; c 2,a; c 3,a"), "ok");
        accounting_note_table(&rig->accounting, fixture_keep(table_id("d", name), free), true);
    }
    accounting_save(&rig->accounting, state, true);
    assert_int_equal(rig->accounting.accounts.count, 30); /* until the sink has their drops */
    accounting_save(&rig->accounting, state, true);
    state_close(state);
    assert_int_equal(rig->accounting.accounts.count, 20 + 1);
    assert_int_equal(counts_read(&account_of_dropped(&rig->accounting.accounts)->counts), 10 * 3);
    for (int reviews = 0; reviews < 2; reviews++) {
        const struct budget *budget = &rig->accounting.common;
        assert_true(budget->read == 87 && budget->copied == 29 && budget->tailed == 58);
        assert_true(accounting_review(&rig->accounting, rig->store, &rig->err));
    }
}
