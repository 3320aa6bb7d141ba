#include "cdc/tasks/herald.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"

enum { MOST_WAITING = 1000 };

struct tiding {
    struct tiding *next;
    char *text, *pool_key;
};

static bool is_told(const struct herald *herald, const char *pool_key)
{
    const bool *is_alerted = map_get(&herald->agenda->pools, pool_key);
    for (const struct tiding *tiding = herald->first; tiding; tiding = tiding->next)
        if (text_equal(tiding->pool_key, pool_key))
            return true;
    return !is_alerted || *is_alerted;
}

void herald_add(struct herald *herald, cJSON *alert, const char *pool_key)
{
    bool is_wanted = herald->job->alerts.command.count && !(pool_key && is_told(herald, pool_key));
    if (is_wanted && !pool_key && herald->count >= MOST_WAITING) {
        log_warning("an alert is only logged, since %d wait for the command", MOST_WAITING);
        is_wanted = false;
    }
    if (!is_wanted)
        return cJSON_Delete(alert);
    json_put_string(alert, "job", herald->job->name);
    json_put_string(alert, "time", clock_text(clock_wall_ms()).text);
    char *json = json_finish(alert);
    struct buffer line = {0};
    buffer_printf(&line, "%s\n", json);
    free(json);
    struct tiding *tiding = memory_zeroed(1, sizeof *tiding);
    *tiding = (struct tiding){.text = buffer_take(&line), .pool_key = string_copy(pool_key)};
    *(herald->first ? &herald->last->next : &herald->first) = tiding;
    herald->last = tiding;
    herald->count++;
}

static void drop(struct herald *herald, struct tiding **link)
{
    struct tiding *tiding = *link;
    *link = tiding->next;
    herald->count--;
    free(tiding->text);
    free(tiding->pool_key);
    free(tiding);
}

void herald_poll(struct herald *herald)
{
    const struct alerts *alerts = &herald->job->alerts;
    while (herald->first) {
        if (!herald->is_running)
            child_start(&herald->child, "alerts", &alerts->command, herald->environment,
                        herald->first->text, alerts->timeout_s);
        if ((herald->is_running = !child_poll(&herald->child)))
            return;
        const char *pool_key = herald->first->pool_key;
        if (herald->child.failure[0])
            log_warning("the command in alerts %s", herald->child.failure);
        else if (pool_key && map_get(&herald->agenda->pools, pool_key))
            agenda_note_pool(herald->agenda, pool_key, true);
        drop(herald, &herald->first);
    }
}

void herald_give_up(struct herald *herald)
{
    struct tiding **rest = herald->is_running ? &herald->first->next : &herald->first;
    while (*rest)
        drop(herald, rest);
    herald->last = herald->first;
}
