#include "sinks/database/segment.h"

#include "common/model/plain.h"
#include "sinks/database/warehouse.h"

void segment_reset(struct segment *segment, uint64_t number)
{
    for (struct wave *wave = segment->first; wave; wave = wave->next)
        map_free(&wave->latest, NULL);
    for (size_t i = 0; i < segment->table_count; i++)
        table_release(segment->tables[i]);
    free(segment->tables);
    for (size_t i = 0; i < segment->retired_count; i++)
        binding_free(segment->retired[i]);
    free(segment->retired);
    map_free(&segment->unsafe, NULL);
    map_free(&segment->records, free);
    arena_reset(&segment->arena);
    *segment = (struct segment){.number = number, .arena = segment->arena, .text = segment->text};
}

void segment_free(struct segment *segment)
{
    segment_reset(segment, 0);
    arena_free(&segment->arena);
    buffer_free(&segment->text);
}

void segment_retire(struct segment *segment, struct binding *binding)
{
    *APPEND(segment->retired, segment->retired_count) = binding;
}

void segment_put_record(struct segment *segment, const char *key, const char *value)
{
    free(map_put(&segment->records, key, string_copy(value)));
}

static struct wave *begin_wave(struct segment *segment, struct target *target, bool is_copy)
{
    struct wave wave = {.target = target,
                        .has_foreign_keys = target->is.has_foreign_keys,
                        .is_transactional = target->is.is_transactional,
                        .is_copy = is_copy,
                        .triggers_hash = target->triggers_hash};
    target->wave = arena_copy(&segment->arena, &wave, sizeof wave);
    target->segment = segment->number;
    *(segment->first ? &segment->last->next : &segment->first) = target->wave;
    segment->has_changes |= !is_copy;
    segment->is_irrevocable |= !target->is.is_transactional;
    return segment->last = target->wave;
}

static struct wave *wave_of(struct segment *segment, struct target *target, bool is_copy)
{
    return target->segment == segment->number && target->wave->is_copy == is_copy
               ? target->wave
               : begin_wave(segment, target, is_copy);
}

static struct entry *append(struct segment *segment, struct entries *entries, struct entry entry)
{
    struct entry *kept = arena_copy(&segment->arena, &entry, sizeof entry);
    *(entries->first ? &entries->last->next : &entries->first) = kept;
    return entries->last = kept;
}

/* Moves what has been rendered to the arena. */
static struct cell keep_text(struct segment *segment)
{
    struct buffer *text = &segment->text;
    const char *string = buffer_text(text);
    struct cell cell = {arena_copy(&segment->arena, string, text->length + 1), text->length};
    buffer_clear(text);
    return cell;
}

/* A statement may depend on the rows before it. Its condition begins at `where`, unless that is 0.
 */
static void add_statement(struct segment *segment, struct target *target, struct entry entry,
                          size_t where)
{
    struct wave *wave = wave_of(segment, target, false);
    entry.verb = VERB_STATEMENT;
    entry.text = keep_text(segment);
    entry.selector = where ? entry.text.text + where : NULL;
    append(segment, &(wave->rows.first ? begin_wave(segment, target, false) : wave)->removals,
           entry);
}

void segment_add_statement(struct segment *segment, struct target *target, const char *sql)
{
    buffer_add_text(&segment->text, sql);
    add_statement(segment, target, (struct entry){0}, 0);
}

void segment_add_emptying(struct segment *segment, struct target *target, const char *condition)
{
    buffer_printf(&segment->text, "DELETE FROM %s WHERE ", target->id);
    size_t where = segment->text.length;
    buffer_add_text(&segment->text, condition);
    add_statement(segment, target, (struct entry){0}, where);
}

struct addition {
    struct segment *segment;
    struct renderer *renderer;
    const struct change *change;
    struct entry entry;
};

static bool render_after(struct addition *addition, struct error *err)
{
    addition->renderer->is_lenient = false;
    if (!render_row(addition->renderer, addition->entry.binding, addition->change->after,
                    &addition->segment->text, err))
        return false;
    addition->entry.text = keep_text(addition->segment);
    addition->entry.is_lenient = addition->renderer->is_lenient;
    return true;
}

static bool render_key(struct addition *addition, const struct value *row, struct error *err)
{
    if (!render_selector(addition->renderer, addition->entry.binding, row, &addition->segment->text,
                         err))
        return false;
    addition->entry.selector = keep_text(addition->segment).text;
    return true;
}

static bool add_copied(struct addition *addition, struct error *err)
{
    struct entry *entry = &addition->entry;
    const struct binding *binding = entry->binding;
    bool overwrites =
        binding->key_count && addition->renderer->job->sink.write_mode != WRITE_INSERT;
    /* Only a unique key would tell that the table has the row already. */
    bool would_collide =
        binding->upsert || (binding->target->is.unique_count && !binding->is_ordered);
    entry->verb = !overwrites ? VERB_INSERT : would_collide ? VERB_LOAD : VERB_OVERWRITE;
    if (!render_after(addition, err) ||
        (overwrites && !binding->upsert && !render_key(addition, addition->change->after, err)))
        return false;
    append(addition->segment, &wave_of(addition->segment, binding->target, true)->rows, *entry);
    return true;
}

/* Ends the statement that the segment's text has begun with a condition on the old row. */
static bool add_for_old_row(struct addition *addition, struct error *err)
{
    struct segment *segment = addition->segment;
    const struct binding *binding = addition->entry.binding;
    size_t where = segment->text.length;
    if (!render_single(addition->renderer, binding, addition->change->before, &segment->text, err))
        return false;
    add_statement(segment, binding->target, addition->entry, where);
    return true;
}

static bool add_keyless(struct addition *addition, struct error *err)
{
    struct segment *segment = addition->segment;
    const struct binding *binding = addition->entry.binding;
    if (addition->change->op == OP_INSERT) {
        addition->entry.verb = VERB_INSERT;
        if (!render_after(addition, err))
            return false;
        append(segment, &wave_of(segment, binding->target, false)->rows, addition->entry);
        return true;
    }
    buffer_add_text(&segment->text, binding->removal);
    bool ok = add_for_old_row(addition, err);
    buffer_clear(&segment->text);
    /* What the target cannot hold, it does not have, unless it got the row with other values. */
    return ok || (err->kind == ERROR_DIRTY && !binding->mismatch);
}

static bool is_partial(const struct change *change)
{
    for (size_t i = 0; change->op == OP_UPDATE && i < change->table->column_count; i++)
        if (change->after[i].state == VALUE_ABSENT)
            return true;
    return false;
}

static bool add_partial(struct addition *addition, struct error *err)
{
    struct segment *segment = addition->segment;
    const struct binding *binding = addition->entry.binding;
    return render_update(addition->renderer, binding, addition->change, &segment->text, err) &&
           (!segment->text.length || add_for_old_row(addition, err));
}

static bool add_keyed(struct addition *addition, struct error *err)
{
    const struct change *change = addition->change;
    struct segment *segment = addition->segment;
    struct entry *entry = &addition->entry;
    struct target *target = entry->binding->target;
    bool only_inserts = addition->renderer->job->sink.write_mode == WRITE_INSERT;
    entry->verb = change->op == OP_DELETE                   ? VERB_DELETE
                  : change->op == OP_INSERT && only_inserts ? VERB_INSERT
                                                            : VERB_OVERWRITE;
    if (!render_key(addition, change->after ? change->after : change->before, err))
        return !change->after && err->kind == ERROR_DIRTY; /* so it has no such row */
    if (change->after && !render_after(addition, err))
        return false;
    struct wave *wave = wave_of(segment, target, false);
    struct entry *earlier = map_remove(&wave->latest, entry->selector);
    /* An insert has to meet any row that has its key. */
    if (earlier && (earlier->verb == VERB_INSERT || entry->verb == VERB_INSERT ||
                    (change->after && entry->binding->is_ordered) ||
                    limits_tolerate(&addition->renderer->job->error_limit)))
        wave = begin_wave(segment, target, false);
    else if (earlier)
        earlier->verb = VERB_NONE;
    if (change->after)
        map_put(&wave->latest, entry->selector, append(segment, &wave->rows, *entry));
    else
        append(segment, &wave->removals, *entry);
    return true;
}

static bool add(struct addition *addition, struct error *err)
{
    const struct change *change = addition->change;
    if (change->op == OP_READ && !(change->origin->replayed && addition->entry.binding->key_count))
        return add_copied(addition, err);
    if (is_partial(change))
        return add_partial(addition, err);
    if (addition->entry.binding->key_count)
        return add_keyed(addition, err);
    if (change->op != OP_UPDATE)
        return add_keyless(addition, err);
    struct change removal = *change, arrival = *change;
    removal.op = OP_DELETE;
    arrival.op = OP_INSERT;
    struct addition first = *addition, second = *addition;
    first.change = &removal;
    second.change = &arrival;
    return add_keyless(&first, err) && add_keyless(&second, err);
}

static void hold(struct segment *segment, const struct job *job, const struct binding *binding,
                 struct table *table)
{
    *APPEND(segment->tables, segment->table_count) = table_retain(table);
    if (binding->target->is.is_transactional ||
        (binding->key_count && job->sink.write_mode != WRITE_INSERT))
        return;
    char *key = note_key("unsafe", binding->target);
    map_put(&segment->unsafe, key, segment);
    free(key);
}

bool segment_add_change(struct segment *segment, struct renderer *renderer,
                        const struct binding *binding, const struct change *change,
                        struct error *err)
{
    if (!segment->table_count || segment->tables[segment->table_count - 1] != change->table)
        hold(segment, renderer->job, binding, change->table);
    struct addition addition = {segment, renderer, change, {.binding = binding, .change = change}};
    segment->rows++;
    bool ok = add(&addition, err);
    buffer_clear(&segment->text);
    if (ok || err->kind == ERROR_DIRTY)
        return ok;
    plain_describe_row(&segment->text, change->table,
                       change->after && !is_partial(change) ? change->after : change->before);
    return error_wrap(err, "cannot write the row %s to %s", buffer_text(&segment->text),
                      binding->target->label);
}
