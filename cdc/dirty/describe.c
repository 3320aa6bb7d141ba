#include "cdc/dirty/describe.h"

#include <inttypes.h>
#include <stdio.h>

#include "cdc/dirty/key_encryption.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/config/settings.h"
#include "common/model/identity.h"

void describer_init(struct describer *describer, const struct job *job)
{
    *describer = (struct describer){.job = job};
}

static void forget_plan(struct describer *describer)
{
    if (describer->plan)
        json_plan_free(describer->plan);
    table_release(describer->table);
}

void describer_free(struct describer *describer)
{
    forget_plan(describer);
    buffer_free(&describer->options.scratch);
    buffer_free(&describer->text);
}

static const char *keep_text(struct describer *describer, struct arena *arena)
{
    const char *text = arena_string(arena, buffer_text(&describer->text));
    buffer_clear(&describer->text);
    return text;
}

static char *put_stars(char *end, const struct json_writer *writer, const struct value *value)
{
    (void)writer, (void)value;
    return stpcpy(end, "\"***\"");
}

/* A format may mask and exclude columns as it encodes, so a routed row still has them. */
static struct json_plan *plan_row(const struct job *job, const struct table *table)
{
    struct json_writer *writers = memory_zeroed(table->column_count, sizeof *writers);
    for (size_t i = 0; i < table->column_count; i++) {
        enum column_visibility visibility = job_column_visibility(job, table, &table->columns[i]);
        writers[i] = (struct json_writer){.is_hidden = visibility == COLUMN_LEFT_OUT,
                                          .put = visibility == COLUMN_MASKED ? put_stars : NULL};
    }
    struct json_plan *plan = json_plan_new_with(table, writers);
    free(writers);
    return plan;
}

static void describe_row(struct describer *describer, const struct change *change,
                         struct dirty *dirty, struct arena *arena)
{
    const struct value *row = change->after ? change->after : change->before;
    if (change->table != describer->table) {
        forget_plan(describer);
        describer->table = table_retain(change->table);
        describer->plan = plan_row(describer->job, change->table);
    }
    if (change->table->key_count) {
        json_add_key(&describer->text, describer->plan, row, change->before, &describer->options);
        dirty->key = keep_text(describer, arena);
    }
    if (describer->job->error_limit.stores_rows) {
        json_add_row(&describer->text, describer->plan, row, &describer->options);
        dirty->row = keep_text(describer, arena);
    } else {
        message_add_cause(dirty->message, &describer->text);
        dirty->message = keep_text(describer, arena);
    }
}

static int64_t stored_size(const struct dirty *dirty)
{
    enum { FIXED_BYTES = 200 };
    const char *texts[] = {dirty->message, dirty->key, dirty->row, dirty->identity};
    size_t bytes = FIXED_BYTES;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        bytes += texts[i] ? strlen(texts[i]) : 0;
    return (int64_t)bytes;
}

static void describe(struct describer *describer, const struct change *source,
                     const struct change *output, struct row_error *row_error, struct arena *arena)
{
    const struct origin *origin = source->origin;
    const struct replayed *replayed = origin->replayed;
    char *identity = key_encryption_seal(
        &describer->job->transforms,
        identity_of(source->table, output->table, source->before ? source->before : source->after));
    struct dirty dirty = {.stage = row_error->stage,
                          .job = describer->job->name,
                          .db = source->table->db,
                          .table = source->table->name,
                          .op = arena_string(arena, (char[]){(char)output->op, '\0'}),
                          .kind = row_error->kind,
                          .message = row_error->message,
                          .identity = arena_string(arena, identity),
                          .file = origin->file[0] ? origin->file : NULL,
                          .offset = (int64_t)origin->offset,
                          .row_number = source->row,
                          .channel = origin->channel,
                          .version = VERSION,
                          .settings = describer->settings,
                          .time_ms = clock_wall_ms(),
                          .is_copied = replayed ? replayed->is_copied : source->op == OP_READ,
                          .ordinal = replayed ? (int64_t)replayed->ordinal : 0};
    describe_row(describer, output, &dirty, arena);
    dirty.bytes = stored_size(&dirty);
    row_error->record = arena_copy(arena, &dirty, sizeof dirty);
    free(identity);
}

void describe_row_errors(struct describer *describer, struct routed_batch *routed)
{
    if (!describer->settings[0])
        snprintf(describer->settings, sizeof describer->settings, "%016" PRIx64,
                 settings_hash(describer->job));
    for (size_t i = 0; routed->tags && i < routed->count; i++)
        if (routed->tags[i].row_error && !routed->tags[i].row_error->record)
            describe(describer, &routed->batch->changes[routed->tags[i].source],
                     &routed->changes[i], routed->tags[i].row_error, &routed->batch->arena);
}

void dirty_add_summary(const struct dirty *dirty, struct buffer *out)
{
    enum { SHOWN_BYTES = 160 };
    const char *name = dirty->key ? dirty->key : dirty->row ? dirty->row : "a row";
    size_t shown = utf8_prefix(name, SHOWN_BYTES);
    buffer_printf(out, "%s.%s %.*s%s, at the stage %s: %s", dirty->db, dirty->table, (int)shown,
                  name, name[shown] ? "..." : "", ROW_ERROR_STAGE_NAMES[dirty->stage],
                  dirty->message);
}
