#include "sinks/clickhouse/step.h"

#include "common/base/log.h"
#include "sinks/clickhouse/wire.h"

enum { FIRST_WAIT_MS = 250, LONGEST_WAIT_MS = 8000, SHOWN_BYTES = 120 };

void ch_steps_add(struct ch_steps *steps, struct ch_step step)
{
    *APPEND(steps->items, steps->count) = step;
}

void ch_steps_free(struct ch_steps *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        free(steps->items[i].sql);
        free(steps->items[i].only_if);
        buffer_free(&steps->items[i].body);
    }
    free(steps->items);
    *steps = (struct ch_steps){0};
}

void ch_step_add_heading(struct buffer *out, const struct ch_step *step)
{
    wire_add_text(out, step->sql);
    wire_add_text(out, step->only_if ? step->only_if : "");
    wire_add_text(out, step->is_long ? "long" : "");
    wire_add_varint(out, step->body.length);
}

bool ch_steps_parse(struct ch_steps *steps, const char *bytes, size_t length)
{
    enum { SQL, ONLY_IF, IS_LONG, BODY, FIELDS };
    for (const char *end = bytes + length; bytes < end;) {
        struct ch_cell fields[FIELDS];
        for (size_t i = 0; i < FIELDS; i++) {
            uint64_t size;
            if (!wire_take_varint(&bytes, end, &size) || size > (uint64_t)(end - bytes))
                return false;
            fields[i] = (struct ch_cell){bytes, size};
            bytes += size;
        }
        struct ch_step step = {string_slice(fields[SQL].bytes, fields[SQL].length),
                               .is_long = fields[IS_LONG].length > 0};
        if (fields[ONLY_IF].length)
            step.only_if = string_slice(fields[ONLY_IF].bytes, fields[ONLY_IF].length);
        buffer_add(&step.body, fields[BODY].bytes, fields[BODY].length);
        ch_steps_add(steps, step);
    }
    return true;
}

static bool try_step(const struct ch_step *step, struct ch_client *client, struct error *err)
{
    if (step->body.length)
        return ch_insert(client, step->sql, &step->body, err);
    return (step->is_long ? ch_run_long : ch_run)(client, err, "%s", step->sql);
}

bool ch_step_run(const struct ch_step *step, struct ch_client *client, atomic_bool *is_waiting,
                 struct error *err)
{
    bool ok, has_waited = false;
    for (int64_t wait_ms = FIRST_WAIT_MS;
         !(ok = try_step(step, client, err)) && client->code == CH_TOO_MANY_PARTS;
         wait_ms += wait_ms < LONGEST_WAIT_MS ? wait_ms : 0) {
        if (!has_waited)
            log_warning("waiting for the target to merge its parts. %s", err->message);
        has_waited = true;
        if (is_waiting)
            *is_waiting = true;
        if (!cancel_sleep(client->stop, wait_ms, err))
            break;
    }
    if (has_waited && is_waiting)
        *is_waiting = false;
    if (has_waited && ok)
        log_info("the target takes rows again");
    return ok;
}

bool ch_steps_run(const struct ch_steps *steps, struct ch_client *client, bool is_repeat,
                  atomic_bool *is_waiting, struct error *err)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct ch_step *step = &steps->items[i];
        uint64_t is_due = 1;
        if (((!is_repeat || !step->only_if ||
              ch_fetch_number(client, &is_due, err, "%s", step->only_if)) &&
             (!is_due || ch_step_run(step, client, is_waiting, err))) ||
            (is_repeat && ch_client_missed_object(client)))
            continue;
        if (ch_client_missed_object(client)) /* the next start finds out what is lost */
            err->kind = ERROR_TRANSIENT;
        size_t shown = strcspn(step->sql, "(");
        error_wrap(err, "%.*s",
                   (int)(shown < SHOWN_BYTES ? shown - (step->sql[shown] == '(') : SHOWN_BYTES),
                   step->sql);
        if (err->kind == ERROR_FATAL || err->kind == ERROR_SETUP)
            error_wrap(err,
                       "the target has refused what the job has committed, which the next run "
                       "tries again. Mend the table or the grant, or drop the table to have it "
                       "copied again");
        return false;
    }
    return true;
}
