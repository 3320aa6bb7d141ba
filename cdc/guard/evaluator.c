#include "cdc/guard/evaluator.h"

#include "common/base/text.h"
#include "common/model/impact.h"
#include "common/model/records.h"

struct watch *guard_evaluator_watch(struct guard_evaluator *evaluator, const char *db,
                                    const char *name)
{
    struct watch *watch = find_by_name(&evaluator->watches, db, name);
    if (!watch) {
        watch = watch_new(evaluator->guards, db, name, evaluator->fold_case);
        map_put(&evaluator->watches, watch->table->id, watch);
    }
    map_put(&evaluator->changed, watch->table->id, watch);
    return watch;
}

void guard_evaluator_init(struct guard_evaluator *evaluator, const struct guards *guards,
                          bool fold_case, struct journal *journal, const struct map *records)
{
    *evaluator = (struct guard_evaluator){guards, fold_case, .journal = journal};
    MAP_EACH(record, records) {
        cJSON *json = text_after(record->key, RECORD_WATCH) ? cJSON_Parse(record->value) : NULL;
        const char *db = json_get_string(json, "db"), *name = json_get_string(json, "name");
        if (db && name)
            watch_from_json(guard_evaluator_watch(evaluator, db, name), json);
        cJSON_Delete(json);
    }
}

void guard_evaluator_note_table(struct guard_evaluator *evaluator, const char *id, bool is_gone)
{
    struct watch *watch = is_gone ? map_get(&evaluator->watches, id) : NULL;
    if (watch)
        map_put(&evaluator->gone, id, watch);
    else
        map_remove(&evaluator->gone, id);
}

/* A copy's time can be ahead of the tail's. */
void guard_evaluator_note_time(struct guard_evaluator *evaluator, const struct batch *batch)
{
    const struct change *first = batch->count ? batch->changes : NULL;
    if (first && !first->origin->replayed && !first->origin->announces && first->op != OP_READ &&
        (first->op != OP_TRUNCATE || first->origin->emptying == EMPTIED_AT_SOURCE))
        evaluator->time_ms = first->origin->time_ms;
}

/* Takes the record over. NULL removes it. */
static void put_watch(struct state *state, struct watch *watch, cJSON *json)
{
    char *key = string_printf(RECORD_WATCH "%s", watch->table->id);
    if (json || watch->is_on_record)
        state_put_json(state, key, json);
    watch->is_on_record = json != NULL;
    free(key);
}

/* The journal points into the watches, so none is freed while it has postings. */
static void forget_gone(struct guard_evaluator *evaluator, struct state *state)
{
    for (size_t i = evaluator->gone.count; i-- && !evaluator->journal->count;) {
        struct watch *watch = evaluator->gone.entries[i].value;
        if (!watch_is_blank(watch, evaluator->time_ms))
            continue;
        put_watch(state, watch, NULL);
        map_remove(&evaluator->gone, watch->table->id);
        map_remove(&evaluator->changed, watch->table->id);
        watch_free(map_remove(&evaluator->watches, watch->table->id));
    }
}

void guard_evaluator_save(struct guard_evaluator *evaluator, struct state *state)
{
    forget_gone(evaluator, state);
    MAP_EACH(entry, &evaluator->changed) {
        struct watch *watch = entry->value;
        put_watch(state, watch, watch->check_count ? watch_to_json(watch) : NULL);
    }
    map_free(&evaluator->changed, NULL);
}

void guard_evaluator_free(struct guard_evaluator *evaluator)
{
    map_free(&evaluator->watches, watch_free);
    map_free(&evaluator->gone, NULL);
    map_free(&evaluator->changed, NULL);
}

struct evaluation {
    struct guard_evaluator *evaluator;
    struct trip_alerts reports;
    const struct table *table;
    struct watch *watch; /* of that table */
    int64_t growth;      /* of its row count, not yet in the journal */
};

static void note_growth(struct evaluation *evaluation)
{
    if (evaluation->watch && evaluation->growth && evaluation->watch->counts_rows)
        journal_add(evaluation->evaluator->journal, &evaluation->watch->rows, evaluation->growth);
    evaluation->growth = 0;
}

static void find_watch(struct evaluation *evaluation, const struct table *table)
{
    note_growth(evaluation);
    evaluation->table = table;
    if (!(evaluation->watch = map_get(&evaluation->evaluator->changed, table->id)))
        evaluation->watch = guard_evaluator_watch(evaluation->evaluator, table->db, table->name);
}

static inline struct watch *watch_of(struct evaluation *evaluation, const struct table *table)
{
    if (!evaluation->watch || table != evaluation->table)
        find_watch(evaluation, table);
    return evaluation->watch;
}

static struct measurement read_impact(const struct check *check, const struct impact *impact)
{
    switch (check->rule->kind) {
    case RULE_DELETED:
        return (struct measurement){impact->deleted, 0};
    case RULE_UPDATED:
        return (struct measurement){impact->updated, 0};
    case RULE_SWING:
        return (struct measurement){
            impact->is_partly_copied ? 0 : impact->inserted - impact->deleted, 0};
    default:
        return check->column
                   ? (struct measurement){impact->nulls[check->column - impact->table->columns],
                                          impact->inserted + impact->updated}
                   : (struct measurement){0};
    }
}

/* A window starts again once it has tripped, so that each later transaction does not trip too. */
static void check_limit(struct evaluation *evaluation, struct trip trip)
{
    const struct check *check = trip.check;
    struct journal *journal = evaluation->evaluator->journal;
    uint64_t own = trip.reading.amount;
    if (check->window) {
        window_advance(check->window, check->guard->window_s, trip.origin->time_ms, journal);
        window_add(check->window, trip.reading, journal);
        trip.reading = check->window->sum;
    }
    if (check->rule->kind == RULE_SWING)
        trip.reading.among =
            trip.watch->uncounted
                ? 0
                : trip.watch->rows + (uint64_t)evaluation->growth + own - trip.reading.amount;
    if (!own || !check_is_exceeded(check, trip.reading))
        return;
    trip_report(&trip, &evaluation->reports);
    if (check->window)
        window_clear(check->window, journal);
}

static void judge_transaction(struct evaluation *evaluation, const struct origin *origin)
{
    for (const struct impact *impact = origin->preview->impacts; impact; impact = impact->next) {
        struct watch *watch = watch_of(evaluation, impact->table);
        if (origin->time_ms <= watch->exempt_until_ms)
            continue;
        watch_define(watch, impact->table);
        for (size_t i = 0; i < watch->check_count; i++) {
            const struct check *check = &watch->checks[i];
            struct measurement reading = read_impact(check, impact);
            if (reading.amount || (reading.among && check->window))
                check_limit(evaluation, (struct trip){watch, check, reading, .origin = origin});
        }
    }
}

/* A TRUNCATE or a DROP also counts as deleting every row of the table. */
static void judge_emptying(struct evaluation *evaluation, struct trip trip)
{
    enum rule_kind kind = trip.check->rule->kind;
    uint64_t rows = (int64_t)trip.watch->rows < 0 ? 0 : trip.watch->rows;
    bool counts = kind == RULE_DELETED || kind == RULE_SWING;
    trip.reading.amount = kind == RULE_SWING ? 0 - rows : rows;
    if (kind == (trip.origin->drops ? RULE_DROP : RULE_TRUNCATE) ||
        (counts && trip.watch->uncounted))
        trip_report(&trip, &evaluation->reports);
    else if (counts)
        check_limit(evaluation, trip);
}

static const char *find_dropped_column(const struct table *old, const struct table *table)
{
    for (size_t i = 0; table->column_count && i < old->column_count; i++) {
        bool has_successor = false;
        for (size_t successor = 0; !has_successor && successor < table->column_count; successor++)
            has_successor =
                table_find_ancestor(old, table, &table->columns[successor]) == &old->columns[i];
        if (!has_successor)
            return old->columns[i].name;
    }
    return NULL;
}

/* A rename counts as a drop, since the guard would not see the table dropped under its new name. */
static bool is_renamed_away(const struct change *change)
{
    return change_ddl_kind(change) == DDL_VACATES && change->origin->old_table->column_count;
}

static bool breaks_ddl_rule(struct trip *trip)
{
    const struct change *change = trip->change;
    if (trip->check->rule->kind == RULE_DROP_COLUMN)
        trip->column = find_dropped_column(change->origin->old_table, change->table);
    return trip->column || (trip->check->rule->kind == RULE_DROP && is_renamed_away(change));
}

static void judge_statement(struct evaluation *evaluation, const struct change *change)
{
    const struct watch *watch = watch_of(evaluation, change->table);
    for (size_t i = 0; change->origin->time_ms > watch->exempt_until_ms && i < watch->check_count;
         i++) {
        struct trip trip = {watch, &watch->checks[i], .change = change, .origin = change->origin};
        if (change->op == OP_TRUNCATE && (change->origin->emptying == EMPTIED_AT_SOURCE ||
                                          change->origin->emptying == EMPTIED_IN_PART))
            judge_emptying(evaluation, trip);
        else if (change->op == OP_SCHEMA && breaks_ddl_rule(&trip))
            trip_report(&trip, &evaluation->reports);
    }
}

static void count_rows(struct evaluation *evaluation, const struct change *change)
{
    struct watch *watch = watch_of(evaluation, change->table);
    if (change->op != OP_TRUNCATE) {
        bool is_counted = change->origin->replayed || change->origin->is_resent;
        evaluation->growth +=
            (change->after && !change->before && !is_counted) - (change->op == OP_DELETE);
        return;
    }
    /* Unless the sink has counted the rows that it deleted, the repair counts what is left. */
    if (change->origin->emptying == EMPTIED_IN_PART) {
        const struct partition_rows *rows = change->origin->partition_rows;
        evaluation->growth -= rows ? (int64_t)rows->count : 0;
        return note_growth(evaluation);
    }
    evaluation->growth = (int64_t)(0 - watch->rows);
    note_growth(evaluation);
    journal_add(evaluation->evaluator->journal, &watch->uncounted, -(int64_t)watch->uncounted);
}

static void queue_alert(struct routed_batch *routed, size_t source, cJSON **alert)
{
    char *text = json_finish(*alert);
    struct pending_alert pending_alert = {NULL, arena_string(&routed->batch->arena, text), source};
    free(text);
    *alert = NULL;
    if (source < routed->alerted)
        return;
    struct pending_alert *added =
        arena_copy(&routed->batch->arena, &pending_alert, sizeof pending_alert);
    *(routed->alerts ? &routed->last_alert->next : &routed->alerts) = added;
    routed->last_alert = added;
}

cJSON *guard_evaluator_judge(struct guard_evaluator *evaluator, struct routed_batch *routed,
                             size_t *source)
{
    const struct batch *batch = routed->batch;
    const struct preview *judged = NULL;
    struct evaluation evaluation = {.evaluator = evaluator};
    cJSON **alert = &evaluation.reports.of[GUARD_ALERT],
          **freeze = &evaluation.reports.of[GUARD_FREEZE];
    routed->alerts = NULL;
    if (!evaluator->guards->count || batch->is_released)
        return NULL;
    for (size_t i = 0; i < batch->count && !*freeze; *source = i++) {
        const struct change *change = &batch->changes[i];
        const struct preview *preview = change->origin->preview;
        if (preview && preview != judged) {
            judged = preview;
            judge_transaction(&evaluation, change->origin);
        } else if (!change_is_row(change)) {
            judge_statement(&evaluation, change);
        }
        if (*alert)
            queue_alert(routed, i, alert);
        count_rows(&evaluation, change);
    }
    note_growth(&evaluation);
    return *freeze;
}
