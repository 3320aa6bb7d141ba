/* position.c: tailrace position. Shows the saved position, or asks the job to move. */
#include "cli/commands.h"
#include "cli/report/print.h"
#include "common/base/json.h"
#include "common/model/records.h"
#include "common/model/start_spec.h"
#include "common/state/lookup.h"
#include "common/state/state_view.h"

#include <stdio.h>
#include <stdlib.h>

static void print_report(const struct position *position, const char *gtids, const char *requested)
{
    cJSON *json = cJSON_CreateObject();
    json_put_string(json, "file", position->file[0] ? position->file : NULL);
    if (position->file[0])
        json_put_number(json, "pos", position->offset);
    else
        cJSON_AddNullToObject(json, "pos");
    json_put_string(json, "gtids", gtids);
    json_put_string(json, "requested", requested);
    print_json(json);
}

static void show(const struct map *records, const char *requested, bool as_json)
{
    struct gtids set = {0};
    struct requests requests = {0};
    struct position position = records_resume_offset(records, RECORD_POSITION, &set).transaction;
    char *gtids = gtids_text(&set);
    requests_read(&requests, records);
    requested = requested ? requested : requests.move;
    if (as_json) {
        print_report(&position, gtids, requested);
    } else {
        puts(position.file[0] ? position_text(&position).text : "none");
        if (gtids)
            printf("GTIDs: %s\n", gtids);
        if (requested)
            printf("asked to move to: %s\n", requested);
    }
    free(gtids);
    gtids_free(&set);
    requests_free(&requests);
}

static bool ask_to_move(struct state_view *state_view, const char *to, struct error *err)
{
    if (!start_spec_parse(&(struct start_spec){0}, to, err))
        return error_wrap(err, "--to");
    if (!map_get(&state_view->records, RECORD_POSITION))
        return error_set(
            err, ERROR_SETUP,
            "the job has no position yet. A new one starts with --mode tail --from POS");
    return state_view_queue(state_view, REQUEST_MOVE, &(struct strings){(char *[]){(char *)to}, 1},
                            err);
}

int command_position(struct invocation *invocation)
{
    struct error err;
    struct state_view state_view = {0};
    const char *to = map_get(&invocation->options, "--to");
    bool ok = state_view_open(&state_view, invocation->job.state, &err) &&
              (!to || ask_to_move(&state_view, to, &err));
    if (ok && (!to || invocation->json))
        show(&state_view.records, to, invocation->json);
    state_view_close(&state_view);
    return ok ? EXIT_OK : exit_with(&err);
}
