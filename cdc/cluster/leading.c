/* leading.c: the leader's part: a new plan whenever the members or their cards call for one. */
#include "cdc/cluster/seat.h"
#include "common/base/clock.h"
#include "common/base/log.h"

enum { RETRY_MS = 250, CARDS_MS = 5000 };

/* A member whose card is late would lose its jobs, so that is given some time. */
static bool gather_cards(const struct seat *seat, const struct card **cards)
{
    const struct leadership *leadership = &seat->leadership;
    bool has_all = true;
    for (size_t i = 0; i < leadership->members.count; i++) {
        const struct peer *peer = map_get(&seat->peers, leadership->members.items[i]);
        cards[i] = peer && peer->card.has_files ? &peer->card : NULL;
        has_all &= cards[i] != NULL;
    }
    return has_all || clock_steady_ms() - leadership->began_ms > CARDS_MS;
}

/* Each generation gets one, since a newcomer has read none. */
static bool publish(struct seat *seat, const struct card *const *cards, struct error *err)
{
    struct leadership *leadership = &seat->leadership;
    struct plan plan = plan_make(&seat->plan, &leadership->members, cards);
    bool ok = true;
    if (!leadership->has_published || !plan_equals(&plan, &seat->plan)) {
        cJSON *note = note_new("plan");
        plan_to_json(&plan, note);
        ok = leadership->has_published = membership_publish(&seat->membership, note, err);
        leadership->ticket = seat_take_ticket(seat); /* so that the next starts from this one */
    }
    leadership->is_due = !ok;
    leadership->failures = ok ? 0 : leadership->failures;
    plan_free(&plan);
    return ok;
}

static bool list_members(struct seat *seat, struct error *err)
{
    struct leadership *leadership = &seat->leadership;
    bool is_stable = false,
         ok = board_list_members(&seat->board, &leadership->members, &is_stable, err);
    leadership->began_ms = clock_steady_ms();
    if (!is_stable) {
        strings_free(&leadership->members);
        leadership->retry_ms = clock_steady_ms() + RETRY_MS;
    }
    return ok;
}

static bool take_step(struct seat *seat, struct error *err)
{
    struct leadership *leadership = &seat->leadership;
    if (!seat->membership.publisher) {
        leadership->ticket = seat_take_ticket(seat);
        return membership_take_office(&seat->membership, err);
    }
    if (!leadership->members.count)
        return list_members(seat, err);
    if (!seat_confirms(seat, leadership->ticket))
        return true;
    const struct card **cards = memory_zeroed(leadership->members.count, sizeof(struct card *));
    bool ok = !gather_cards(seat, cards) || publish(seat, cards, err);
    free(cards);
    return ok;
}

bool seat_lead(struct seat *seat, struct error *err)
{
    struct leadership *leadership = &seat->leadership;
    if (leadership->joins != seat->membership.joins) {
        strings_free(&leadership->members);
        *leadership = (struct leadership){
            .joins = seat->membership.joins, .ticket = seat_take_ticket(seat), .is_due = true};
    }
    if (!seat->membership.office || !leadership->is_due ||
        clock_steady_ms() < leadership->retry_ms || take_step(seat, err))
        return true;
    leadership->retry_ms = clock_steady_ms() + RETRY_MS;
    if (err->kind == ERROR_SETUP)
        return false;
    /* One failure is usual, when a rebalance overtakes the plan. */
    log_line(++leadership->failures == 2 ? LOG_WARNING : LOG_DEBUG, "cannot share the jobs out: %s",
             err->message);
    return true;
}
