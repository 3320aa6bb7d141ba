#include "sinks/database/transaction.h"

#include <assert.h>

#include "common/model/plain.h"
#include "sinks/database/target_database.h"

void target_transaction_drop_rows(struct target_transaction *transaction)
{
    for (struct table_batch *table_batch = transaction->first; table_batch;
         table_batch = table_batch->next)
        map_free(&table_batch->latest, NULL);
    transaction->first = transaction->last = NULL;
    transaction->failed = NULL;
    transaction->rejections = NULL;
    strings_free(&transaction->large_texts);
    arena_reset(&transaction->arena);
}

void target_transaction_reset(struct target_transaction *transaction, uint64_t number)
{
    target_transaction_drop_rows(transaction);
    for (size_t i = 0; i < transaction->table_count; i++)
        table_release(transaction->tables[i]);
    free(transaction->tables);
    for (size_t i = 0; i < transaction->retired_count; i++)
        binding_free(transaction->retired[i]);
    free(transaction->retired);
    map_free(&transaction->unsafe, NULL);
    map_free(&transaction->records, free);
    *transaction = (struct target_transaction){
        .number = number, .arena = transaction->arena, .text = transaction->text};
}

void target_transaction_free(struct target_transaction *transaction)
{
    target_transaction_reset(transaction, 0);
    arena_free(&transaction->arena);
    buffer_free(&transaction->text);
}

void target_transaction_retire(struct target_transaction *transaction, struct binding *binding)
{
    *APPEND(transaction->retired, transaction->retired_count) = binding;
}

void target_transaction_put_record(struct target_transaction *transaction, const char *key,
                                   const char *value)
{
    free(map_put(&transaction->records, key, string_copy(value)));
}

void target_transaction_note(struct target_transaction *transaction,
                             struct target_database *target_db, const char *key, const char *value)
{
    char *earlier = value ? map_put(&target_db->notes, key, string_copy(value))
                          : map_remove(&target_db->notes, key);
    if (value || earlier)
        target_transaction_put_record(transaction, key, value);
    free(earlier);
}

static struct table_batch *begin_table_batch(struct target_transaction *transaction,
                                             struct target *target, bool is_copy)
{
    struct table_batch table_batch = {.target = target,
                                      .has_foreign_keys = target->is.has_foreign_keys,
                                      .is_transactional = target->is.is_transactional,
                                      .is_copy = is_copy,
                                      .is_staged = target->is_staging_copy,
                                      .triggers_hash = target->triggers_hash};
    target->table_batch = arena_copy(&transaction->arena, &table_batch, sizeof table_batch);
    target->transaction = transaction->number;
    *(transaction->first ? &transaction->last->next : &transaction->first) = target->table_batch;
    transaction->has_changes |= !is_copy;
    transaction->is_irrevocable |= !target->is.is_transactional;
    return transaction->last = target->table_batch;
}

static struct table_batch *table_batch_of(struct target_transaction *transaction,
                                          struct target *target, bool is_copy)
{
    return target->transaction == transaction->number && target->table_batch->is_copy == is_copy
               ? target->table_batch
               : begin_table_batch(transaction, target, is_copy);
}

static struct entry *append(struct target_transaction *transaction, struct entries *entries,
                            struct entry entry)
{
    struct entry *kept = arena_copy(&transaction->arena, &entry, sizeof entry);
    *(entries->first ? &entries->last->next : &entries->first) = kept;
    return entries->last = kept;
}

/* Keeps what has been rendered as long as the transaction's rows. */
static struct cell keep_text(struct target_transaction *transaction)
{
    struct buffer *text = &transaction->text;
    struct strings *large = &transaction->large_texts;
    if (text->length >= LARGE_ROW_BYTES) {
        size_t length = text->length;
        char *taken = *APPEND(large->items, large->count) = buffer_take(text);
        transaction->large_bytes += length;
        return (struct cell){taken, length};
    }
    const char *string = buffer_text(text);
    struct cell cell = {arena_copy(&transaction->arena, string, text->length + 1), text->length};
    buffer_clear(text);
    return cell;
}

/* Adds the rendered text as a statement. It may depend on the rows before it, so it starts a new
 * table batch if there are any. Its condition begins at the offset `where`, unless that is 0. */
static void add_statement(struct target_transaction *transaction, struct target *target,
                          struct entry entry, size_t where)
{
    struct table_batch *table_batch = table_batch_of(transaction, target, false);
    entry.verb = VERB_STATEMENT;
    entry.text = keep_text(transaction);
    entry.selector = where ? entry.text.text + where : NULL;
    append(transaction,
           &(table_batch->rows.first ? begin_table_batch(transaction, target, false) : table_batch)
                ->removals,
           entry);
}

void target_transaction_add_statement(struct target_transaction *transaction, struct target *target,
                                      const char *sql)
{
    buffer_add_text(&transaction->text, sql);
    add_statement(transaction, target, (struct entry){0}, 0);
}

void target_transaction_add_emptying(struct target_transaction *transaction, struct target *target,
                                     const char *condition)
{
    buffer_printf(&transaction->text, "DELETE FROM %s WHERE ", target->id);
    size_t where = transaction->text.length;
    buffer_add_text(&transaction->text, condition);
    add_statement(transaction, target, (struct entry){0}, where);
}

struct addition {
    struct target_transaction *transaction;
    struct renderer *renderer;
    const struct change *change;
    struct entry entry;
};

static bool render_after(struct addition *addition, struct error *err)
{
    addition->renderer->is_lenient = false;
    if (!render_row(addition->renderer, addition->entry.binding, addition->change->after,
                    &addition->transaction->text, err))
        return false;
    addition->entry.text = keep_text(addition->transaction);
    addition->entry.is_lenient = addition->renderer->is_lenient;
    return true;
}

static bool render_key(struct addition *addition, const struct value *row, struct error *err)
{
    if (!render_selector(addition->renderer, addition->entry.binding, row,
                         &addition->transaction->text, err))
        return false;
    addition->entry.selector = keep_text(addition->transaction).text;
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
    /* The first row of a table batch may serve for a spot check. */
    bool is_first = binding->target->transaction != addition->transaction->number ||
                    !binding->target->table_batch->is_copy;
    bool needs_key =
        (overwrites && !binding->upsert) || (is_first && binding->sample_columns.layout);
    if (!render_after(addition, err) ||
        (needs_key && !render_key(addition, addition->change->after, err)))
        return false;
    append(addition->transaction,
           &table_batch_of(addition->transaction, binding->target, true)->rows, *entry);
    return true;
}

/* Completes the rendered statement with a condition on the old row, and adds it. */
static bool add_for_old_row(struct addition *addition, struct error *err)
{
    struct target_transaction *transaction = addition->transaction;
    const struct binding *binding = addition->entry.binding;
    size_t where = transaction->text.length;
    if (!render_single(addition->renderer, binding, addition->change->before, &transaction->text,
                       err))
        return false;
    add_statement(transaction, binding->target, addition->entry, where);
    return true;
}

static bool add_keyless(struct addition *addition, struct error *err)
{
    struct target_transaction *transaction = addition->transaction;
    const struct binding *binding = addition->entry.binding;
    if (addition->change->op == OP_INSERT) {
        addition->entry.verb = VERB_INSERT;
        if (!render_after(addition, err))
            return false;
        append(transaction, &table_batch_of(transaction, binding->target, false)->rows,
               addition->entry);
        return true;
    }
    buffer_add_text(&transaction->text, binding->removal);
    bool ok = add_for_old_row(addition, err);
    buffer_clear(&transaction->text);
    /* A row that the target cannot hold is not there to delete, unless it was written with other
     * values. */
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
    struct target_transaction *transaction = addition->transaction;
    const struct binding *binding = addition->entry.binding;
    addition->entry.sets_values = true;
    return render_update(addition->renderer, binding, addition->change, &transaction->text, err) &&
           (!transaction->text.length || add_for_old_row(addition, err));
}

static bool add_keyed(struct addition *addition, struct error *err)
{
    const struct change *change = addition->change;
    struct target_transaction *transaction = addition->transaction;
    struct entry *entry = &addition->entry;
    struct target *target = entry->binding->target;
    bool only_inserts = addition->renderer->job->sink.write_mode == WRITE_INSERT;
    entry->verb = change->op == OP_DELETE                   ? VERB_DELETE
                  : change->op == OP_INSERT && only_inserts ? VERB_INSERT
                                                            : VERB_OVERWRITE;
    if (!render_key(addition, change->after ? change->after : change->before, err))
        return !change->after &&
               err->kind == ERROR_DIRTY; /* the target cannot have a row with that key */
    if (change->after && !render_after(addition, err))
        return false;
    struct table_batch *table_batch = table_batch_of(transaction, target, false);
    struct entry *earlier = map_remove(&table_batch->latest, entry->selector);
    /* A plain insert has to collide with any row that has its key, so it is never merged. */
    if (earlier && (earlier->verb == VERB_INSERT || entry->verb == VERB_INSERT ||
                    (change->after && entry->binding->is_ordered) ||
                    limits_tolerate(&addition->renderer->job->error_limit)))
        table_batch = begin_table_batch(transaction, target, false);
    else if (earlier)
        earlier->verb = VERB_NONE;
    if (change->after)
        map_put(&table_batch->latest, entry->selector,
                append(transaction, &table_batch->rows, *entry));
    else
        append(transaction, &table_batch->removals, *entry);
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

static void hold(struct target_transaction *transaction, const struct job *job,
                 const struct binding *binding, struct table *table)
{
    assert(binding->table == table);
    *APPEND(transaction->tables, transaction->table_count) = table_retain(table);
    if (binding->target->is.is_transactional ||
        (binding->key_count && job->sink.write_mode != WRITE_INSERT))
        return;
    char *key = note_key("unsafe", binding->target);
    map_put(&transaction->unsafe, key, transaction);
    free(key);
}

bool target_transaction_add_change(struct target_transaction *transaction,
                                   struct renderer *renderer, const struct binding *binding,
                                   const struct change *change, struct error *err)
{
    if (!transaction->table_count ||
        transaction->tables[transaction->table_count - 1] != change->table)
        hold(transaction, renderer->job, binding, change->table);
    struct addition addition = {
        transaction, renderer, change, {.binding = binding, .change = change}};
    transaction->rows++;
    bool ok = add(&addition, err);
    buffer_clear(&transaction->text);
    buffer_clear(&renderer->plain);
    buffer_clear(&renderer->literal);
    if (ok || err->kind == ERROR_DIRTY)
        return ok;
    plain_describe_row(&transaction->text, change->table,
                       change->after && !is_partial(change) ? change->after : change->before);
    return error_wrap(err, "cannot write the row %s to %s", buffer_text(&transaction->text),
                      binding->target->label);
}
