/* guards.c: which transactions trip a guard, and what the alert says; see docs/guards.md. */
#include "tests/unit/unit.h"

#include "cdc/guard/evaluator.h"
#include "common/model/impact.h"
#include "tests/unit/fixtures.h"

#define GUARD(members) "'guards': [{'tables': ['d.t'], " members "}]"

enum { START_S = 1700000000 };

struct rig {
    struct guard_evaluator evaluator;
    struct journal journal;
    struct table *table;
    struct watch *watch;
    int64_t now_s;               /* by the source's clock */
    struct routed_batch *routed; /* the latest */
    size_t stop;                 /* the place of the change that has frozen the table */
    cJSON *freeze;               /* that alert, or NULL */
};

static void release_rig(void *released)
{
    struct rig *rig = released;
    guard_evaluator_free(&rig->evaluator);
    free(rig->journal.postings);
    cJSON_Delete(rig->freeze);
    free(rig);
}

/* For the table d.t, which has that many rows. */
static struct rig *rig_of(const char *members, uint64_t rows)
{
    struct rig *rig = memory_zeroed(1, sizeof *rig);
    guard_evaluator_init(&rig->evaluator, &fixture_job(members)->guards, false, &rig->journal,
                         &(struct map){0});
    rig->table = fixture_table("t", "id INT PRIMARY KEY, s TEXT");
    rig->watch = guard_evaluator_watch(&rig->evaluator, "d", "t");
    rig->watch->rows = rows;
    rig->now_s = START_S;
    return fixture_keep(rig, release_rig);
}

/* Adds one transaction, with the counts that the tail would send ahead of its rows. */
static struct origin *add_transaction(struct rig *rig, struct batch *batch, const char *changes)
{
    size_t first = batch->count;
    struct origin *origin = fixture_add(batch, rig->table, changes);
    origin->time_ms = 1000 * rig->now_s;
    if (!change_is_row(&batch->changes[first]))
        return origin;
    struct impact impact = {.table = rig->table,
                            .nulls =
                                arena_copy(&batch->arena, (uint64_t[2]){0}, sizeof(uint64_t[2]))};
    for (size_t i = first; i < batch->count; i++)
        impact_add(&impact, &batch->changes[i]);
    struct preview preview = {arena_copy(&batch->arena, &impact, sizeof impact)};
    origin->preview = arena_copy(&batch->arena, &preview, sizeof preview);
    return origin;
}

/* Gives "ok", or the message of the freeze. */
static const char *judge_batch(struct rig *rig, struct batch *batch)
{
    cJSON_Delete(rig->freeze);
    rig->routed = routed_batch_new(batch);
    if ((rig->freeze = guard_evaluator_judge(&rig->evaluator, rig->routed, &rig->stop)))
        journal_undo(&rig->journal);
    rig->journal.count = 0;
    return rig->freeze ? json_get_string(rig->freeze, "message") : "ok";
}

static const char *judge(struct rig *rig, const char *changes)
{
    struct batch *batch = fixture_batch(NULL, NULL);
    add_transaction(rig, batch, changes);
    return judge_batch(rig, batch);
}

TEST(a_guard_trips_only_when_one_transaction_exceeds_its_limit)
{
    struct rig *rig = rig_of(GUARD("'maxDeletedRows': 2"), 100);
    assert_string_equal(judge(rig, "d 1,a; d 2,a"), "ok");
    assert_string_equal(judge(rig, "d 3,a; d 4,a; c 5,a; u 5,a > 5,b"), "ok");
    assert_string_equal(
        judge(rig, "d 6,a; d 7,a; d 8,a"),
        "d.t: 3 rows are deleted in one transaction, and guards[0].maxDeletedRows is 2");
}

TEST(a_trip_stops_before_the_transactions_first_row_and_its_alert_names_that_transaction)
{
    struct rig *rig = rig_of(GUARD("'maxUpdatedRows': 1"), 100);
    struct batch *batch = fixture_batch(NULL, NULL);
    add_transaction(rig, batch, "u 1,a > 1,b");
    add_transaction(rig, batch, "c 2,a; u 1,b > 1,c; u 2,a > 2,b");
    assert_contains(judge_batch(rig, batch), "2 rows are updated in one transaction");
    assert_int_equal(rig->stop, 1);
    assert_contains(fixture_keep(cJSON_PrintUnformatted(rig->freeze), free),
                    "\"transaction\":\"binlog.000001:200\",\"gtid\":null,\"trips\":[{\"table\":"
                    "\"d.t\",\"rule\":\"maxUpdatedRows\",\"limit\":1,\"rows\":2}]");
}

TEST(a_guard_leaves_other_tables_alone)
{
    struct rig *rig = rig_of(GUARD("'maxDeletedRows': 0"), 100);
    rig->table = fixture_table("other", "id INT, s TEXT");
    assert_string_equal(judge(rig, "d 1,a"), "ok");
}

TEST(a_row_count_change_is_a_fraction_of_the_rows_that_the_table_had)
{
    struct rig *rig = rig_of(GUARD("'maxRowCountChange': 0.5, 'minRows': 1"), 4);
    assert_string_equal(judge(rig, "c 5,a; c 6,a; c 7,a"),
                        "d.t: its 4 rows grow by 3 in one transaction, and "
                        "guards[0].maxRowCountChange is 0.5");
    assert_string_equal(judge(rig, "d 1,a; d 2,a; d 3,a; c 5,a"), "ok");
    assert_contains(judge(rig, "d 4,a; d 5,a"), "its 2 rows shrink by 2");
}

TEST(a_fraction_of_fewer_than_a_hundred_rows_is_not_judged)
{
    assert_string_equal(judge(rig_of(GUARD("'maxRowCountChange': 0"), 99), "d 1,a"), "ok");
    assert_contains(judge(rig_of(GUARD("'maxRowCountChange': 0"), 100), "d 1,a"),
                    "its 100 rows shrink by 1");
}

TEST(a_null_share_is_among_the_rows_that_are_inserted_or_updated)
{
    struct rig *rig = rig_of(GUARD("'maxNullShare': {'s': 0.5}, 'minRows': 2"), 100);
    assert_string_equal(judge(rig, "c 1,NULL; c 2,a; d 3,NULL"), "ok");
    assert_string_equal(judge(rig, "c 4,NULL; u 2,a > 2,NULL; c 5,a; d 6,a"),
                        "d.t: s is NULL in 2 of 3 rows in one transaction, and "
                        "guards[0].maxNullShare is 0.5");
}

TEST(a_window_adds_transactions_up_over_the_sources_time)
{
    struct rig *rig = rig_of(GUARD("'maxDeletedRows': 2, 'windowSeconds': 60"), 100);
    assert_string_equal(judge(rig, "d 1,a; d 2,a"), "ok");
    rig->now_s += 60;
    assert_string_equal(judge(rig, "d 3,a"),
                        "d.t: 3 rows are deleted within 60 s, and guards[0].maxDeletedRows is 2");
    rig->now_s++;
    assert_string_equal(judge(rig, "d 3,a"), "ok");
}

TEST(a_window_outlasts_a_restart_and_a_change_of_its_limit)
{
    struct rig *before = rig_of(GUARD("'maxDeletedRows': 9, 'windowSeconds': 60"), 100),
               *after = rig_of(GUARD("'maxDeletedRows': 2, 'windowSeconds': 60"), 0);
    assert_string_equal(judge(before, "d 1,a; d 2,a"), "ok");
    cJSON *record = watch_to_json(before->watch);
    watch_from_json(after->watch, record);
    cJSON_Delete(record);
    assert_int_equal(after->watch->rows, 98);
    assert_contains(judge(after, "d 3,a"), "3 rows are deleted within 60 s");
}

TEST(an_alert_guard_only_reports_and_its_window_then_starts_again)
{
    struct rig *rig =
        rig_of(GUARD("'maxDeletedRows': 1, 'windowSeconds': 60, 'action': 'alert'"), 9);
    assert_string_equal(judge(rig, "d 1,a; d 2,a"), "ok");
    assert_contains(
        rig->routed->alerts->text,
        "{\"event\":\"guard\",\"action\":\"alert\",\"message\":\"d.t: 2 rows are deleted");
    assert_string_equal(judge(rig, "d 3,a"), "ok");
    assert_null(rig->routed->alerts);
}

TEST(a_freezes_alert_includes_the_trips_of_the_tables_alert_guards)
{
    struct rig *rig = rig_of(GUARD("'maxDeletedRows': 0, 'action': 'alert'}, {'tables': ['d.*'],"
                                   "'maxDeletedRows': 1"),
                             100);
    assert_string_equal(
        judge(rig, "d 1,a; d 2,a"),
        "d.t: 2 rows are deleted in one transaction, and guards[1].maxDeletedRows is 1; "
        "d.t: 2 rows are deleted in one transaction, and guards[0].maxDeletedRows is 0");
    assert_null(rig->routed->alerts);
}

TEST(a_truncate_deletes_all_that_the_table_has_and_without_a_count_exceeds_any_limit)
{
    struct rig *rig = rig_of(GUARD("'maxDeletedRows': 5"), 5);
    assert_string_equal(judge(rig, "t"), "ok");
    assert_string_equal(judge(rig_of(GUARD("'maxDeletedRows': 5"), 6), "t"),
                        "d.t: it is truncated with 6 rows, and guards[0].maxDeletedRows is 5");
    rig->watch->uncounted = 1;
    assert_contains(judge(rig, "t"), "it is truncated with all its rows");
}

TEST(a_ddl_rule_tells_a_drop_from_a_truncate_and_from_a_new_copy)
{
    struct rig *rig = rig_of(GUARD("'ddl': ['truncate']"), 100);
    struct batch *drop = fixture_batch(NULL, NULL), *recopy = fixture_batch(NULL, NULL);
    add_transaction(rig, drop, "t")->drops = true;
    add_transaction(rig, recopy, "t")->emptying = EMPTIED_TO_RECOPY;
    assert_string_equal(judge(rig, "t"), "d.t: it is truncated, and guards[0].ddl has truncate");
    assert_string_equal(judge_batch(rig, recopy), "ok");
    assert_string_equal(judge_batch(rig, drop), "ok");
    assert_string_equal(judge_batch(rig_of(GUARD("'ddl': ['drop']"), 100), drop),
                        "d.t: it is dropped, and guards[0].ddl has drop");
}

TEST(a_dropped_column_trips_its_rule_and_an_added_one_does_not)
{
    struct rig *rig = rig_of(GUARD("'ddl': ['dropColumn']"), 100);
    struct batch *adds = fixture_batch(NULL, NULL), *drops = fixture_batch(NULL, NULL);
    add_transaction(rig, adds, "s")->old_table = fixture_table("t", "id INT");
    add_transaction(rig, drops, "s")->old_table = fixture_table("t", "id INT, gone INT, s TEXT");
    assert_string_equal(judge_batch(rig, adds), "ok");
    assert_string_equal(judge_batch(rig, drops),
                        "d.t: its column gone is dropped, and guards[0].ddl has dropColumn");
}

TEST(guards_apply_again_only_to_transactions_after_the_thaw_was_asked_for)
{
    struct rig *rig = rig_of(GUARD("'maxDeletedRows': 0"), 100);
    rig->watch->exempt_until_ms = 1000 * rig->now_s;
    assert_string_equal(judge(rig, "d 1,a"), "ok");
    rig->now_s++;
    assert_contains(judge(rig, "d 2,a"), "1 row is deleted");
}

TEST(a_window_nets_growth_against_shrinkage_and_a_drop_shrinks_a_table_to_nothing)
{
    struct rig *rig = rig_of(GUARD("'maxRowCountChange': 0.02, 'windowSeconds': 60"), 100);
    struct batch *drop = fixture_batch(NULL, NULL);
    assert_string_equal(judge(rig, "d 1,a; d 2,a"), "ok");
    assert_contains(judge(rig, "d 3,a"), "its 100 rows shrink by 3 within 60 s");
    assert_string_equal(judge(rig, "c 1,a"), "ok");
    assert_string_equal(judge(rig, "d 3,a"), "ok");
    add_transaction(rig, drop, "t")->drops = true;
    assert_string_equal(judge_batch(rig_of(GUARD("'maxRowCountChange': 0.9"), 200), drop),
                        "d.t: it is dropped with 200 rows, and guards[0].maxRowCountChange is 0.9");
}

TEST(a_bad_guard_is_refused)
{
    assert_contains(fixture_refusal(GUARD("")), "has no rule");
    assert_contains(fixture_refusal(GUARD("'maxDeletedRows': -1")), "maxDeletedRows");
    assert_contains(fixture_refusal(GUARD("'maxRowCountChange': 30")), "maxRowCountChange");
    assert_contains(fixture_refusal(GUARD("'ddl': ['rename']")), "dropColumn");
    assert_contains(fixture_refusal(GUARD("'ddl': ['drop'], 'windowSeconds': 5")),
                    "only for rules that count");
    assert_contains(fixture_refusal(GUARD("'maxDeletedRows': 1, 'action': 'stop'")), "freeze");
}

TEST(a_dropped_tables_watch_lasts_as_long_as_its_window)
{
    struct rig *rig = rig_of(GUARD("'maxUpdatedRows': 2, 'windowSeconds': 60"), 0);
    struct state *state = state_own(fixture_directory(), &(struct error){0});
    assert_string_equal(judge(rig, "u 1,a > 1,b"), "ok");
    guard_evaluator_note_table(&rig->evaluator, rig->table->id, true);
    for (int64_t later_s = 59; later_s <= 62; later_s += 3) {
        rig->evaluator.time_ms = 1000 * (rig->now_s + later_s);
        guard_evaluator_save(&rig->evaluator, state);
        assert_int_equal(rig->evaluator.watches.count, later_s < 60);
    }
    state_close(state);
}
