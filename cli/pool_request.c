/* pool_request.c: tailrace freeze, thaw, and those pool commands that ask something of the job. */
#include <inttypes.h>

#include "cdc/freeze/submit.h"
#include "cdc/tasks/dispatcher.h"
#include "cli/pool_command.h"
#include "cli/report/pool_text.h"
#include "cli/report/print.h"
#include "common/base/clock.h"
#include "common/base/text.h"

enum { LONGEST_REASON = 1000 };

static bool read_choice(const struct invocation *invocation, struct freeze_request *request,
                        struct error *err)
{
    MAP_EACH(option, &invocation->options) {
        int how = text_index(thaw_names, option->key + strlen("--"));
        if (how > 0 && request->how)
            return error_set(err, ERROR_SETUP, "--%s and %s exclude each other. Give one",
                             thaw_names[request->how], option->key);
        request->how = how > 0 ? (enum thaw)how : request->how;
    }
    return true;
}

static bool read_request(const struct invocation *invocation, struct freeze_request *request,
                         struct error *err)
{
    const char *reason = map_get(&invocation->options, "--reason");
    if (reason && (strlen(reason) > LONGEST_REASON || !is_utf8_text(reason, strlen(reason))))
        return error_set(err, ERROR_SETUP, "--reason has to be UTF-8, of at most %d bytes",
                         LONGEST_REASON);
    request->time_ms = clock_wall_ms();
    if (request->verb == VERB_FREEZE)
        request->cause = alert_new("freeze", reason && *reason ? reason : "no reason was given");
    return read_choice(invocation, request, err) &&
           option_list(invocation, "--tables", &request->tables, err) &&
           option_list(invocation, "--tasks", &request->tasks, err);
}

/* For a thaw that does not say how: shows the pool and the choices, and returns false. */
static bool ask_for_choice(const struct pool_view *view, struct error *err)
{
    static const char *const meanings[] = {
        [THAW_DELIVER] = "sends the held changes, in order",
        [THAW_NET] = "sends only each key's net change",
        [THAW_RESNAPSHOT] = "drops the held changes, and copies the tables again"};
    struct buffer offers = {0};
    const struct pool *pool = pools_choose(&view->pools, view->number, VERB_THAW, err);
    for (size_t i = 0; i < view->pools.count; i++) {
        const struct pool *shown = view->pools.items[i];
        if (pool ? shown != pool : view->number || shown->stage != POOL_FROZEN)
            continue;
        pool_print(view, shown, false);
    }
    if (!pool)
        return false;
    print_line("Choose one:");
    for (enum thaw how = THAW_DELIVER; how <= THAW_RESNAPSHOT; how++) {
        if (!pool_can_thaw(&view->pools, pool, how))
            continue;
        print_line("  --%-12s%s", thaw_names[how], meanings[how]);
        buffer_printf(&offers, "%s--%s",
                      !offers.length           ? ""
                      : how == THAW_RESNAPSHOT ? " or "
                                               : ", ",
                      thaw_names[how]);
    }
    error_set(err, ERROR_SETUP, "say how to thaw pool %" PRIu64 ": %s", pool->number,
              buffer_text(&offers));
    buffer_free(&offers);
    return false;
}

static bool queue(struct pool_view *view, struct freeze_request *request, bool as_json,
                  struct error *err)
{
    if (request->verb == VERB_THAW && !request->how)
        return ask_for_choice(view, err);
    bool ok = freeze_request_submit(request, view, err);
    if (ok && as_json) {
        cJSON *json = cJSON_CreateObject();
        json_put_number(json, "id", request->pool);
        print_json(json);
    } else if (ok && request->verb == VERB_FREEZE) {
        print_line("pool %" PRIu64, request->pool);
    }
    return ok;
}

static bool thaw_all(struct pool_view *view, const struct freeze_request *request, bool as_json,
                     struct error *err)
{
    if (view->number)
        return error_set(err, ERROR_SETUP, "--all and --pool exclude each other. Give one");
    if (!request->how)
        return error_set(err, ERROR_SETUP,
                         "say how to thaw them: --deliver, --net or --resnapshot. 'tailrace pool "
                         "list' shows what is held");
    cJSON *json = cJSON_CreateObject();
    bool ok = freeze_request_submit_all(request, view, cJSON_AddArrayToObject(json, "ids"), err);
    if (ok && as_json)
        print_json(json);
    else
        cJSON_Delete(json);
    return ok;
}

int command_pool_request(struct invocation *invocation)
{
    struct error err;
    struct pool_view view = {0};
    const char *name = invocation->command->name, *last_word = strrchr(name, ' ');
    struct freeze_request request = {
        .verb = (enum verb)text_index(verb_names, last_word ? last_word + 1 : name)};
    bool ok =
        read_request(invocation, &request, &err) &&
        pool_command_begin(&view, invocation, true, &err) &&
        (map_get(&invocation->options, "--all") ? thaw_all(&view, &request, invocation->json, &err)
                                                : queue(&view, &request, invocation->json, &err));
    freeze_request_free(&request);
    return pool_command_end(&view, ok, &err);
}
