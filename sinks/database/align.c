#include "sinks/database/align.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/plain.h"
#include "sinks/database/rename.h"
#include <math.h>

struct alignment {
    struct warehouse *house;
    struct target *target;
    const struct table *table;
    const struct table *old; /* NULL if it is not known */
    struct segment *segment; /* only with that */
    struct renderer renderer;
    struct buffer scope;
};

static bool refuse(const struct alignment *work, const char *what, const char *column,
                   struct error *err)
{
    return error_set(
        err, ERROR_FATAL,
        "the source of %s has changed (%s%s), and sink.onSchemaChange is fail. All before "
        "that is delivered; change the target to match, or set it to apply or ignore",
        work->target->label, what, column);
}

static bool edit_table(struct alignment *work, struct edit edit, struct error *err)
{
    static const char *const deeds[] = {"adding the column ", "widening the column ",
                                        "allowing NULL in the column ", "changing the key"};
    static const char *const causes[] = {"it has a new column ", "it has a wider column ",
                                         "it may leave NULL in the column ", "it has another key"};
    struct target *target = work->target;
    const char *name = edit.slot ? edit.slot->name : edit.column ? edit.column->name : "";
    if (work->house->job->sink.on_schema_change == SCHEMA_FAIL && !target->is_new)
        return refuse(work, causes[edit.verb], name, err);
    struct link *link = warehouse_errand(work->house, err);
    if (!link)
        return false;
    log_info("%s: %s%s", target->label, deeds[edit.verb], name);
    if (link->driver->alter(link, target, &edit, err))
        return store_confirm(&work->house->store, link, err) &&
               warehouse_describe(work->house, target, err);
    link->driver->advise(link, target->db, target->name, err);
    return error_wrap(err, "%s: %s%s has failed; change the table yourself, and run the job again",
                      target->label, deeds[edit.verb], name);
}

/* As a literal for the slot, or for the column's own type if that is NULL. */
static bool render_fill(struct alignment *work, const struct column *column,
                        const struct slot *slot, const struct value *value, struct buffer *out,
                        struct error *err)
{
    struct column in_utf8 = *column;
    in_utf8.charset = &charset_utf8;
    struct slot own = slot_of(column);
    own.name = column->name;
    own.type = column->type_name;
    own.nullable = true;
    struct pairing pairing = pairing_of(work->house->driver, &in_utf8, slot ? slot : &own);
    pairing.is_raw &= is_binary(column);
    pairing.by_number &= slot != NULL;
    return render_value(&work->renderer, &pairing, value, true, out, err) ||
           error_wrap(err, "cannot give the rows of %s the new column's default",
                      work->target->label);
}

static bool fill_rows(struct alignment *work, const struct column *column,
                      const struct value *value, struct error *err)
{
    const struct slot *slot = target_slot(work->target, column->name);
    if (slot->is_generated || (value->state == VALUE_NULL && !slot->nullable))
        return true;
    struct buffer sql = {0};
    buffer_printf(&sql, "UPDATE %s SET ", work->target->id);
    work->house->driver->add_name(&sql, slot->name);
    buffer_add_text(&sql, " = ");
    bool ok = render_fill(work, column, slot, value, &sql, err);
    render_kept_timestamps(work->house->driver, work->target, work->table, slot, &sql);
    buffer_add(&sql, work->scope.data, work->scope.length);
    if (ok)
        segment_add_statement(work->segment, work->target, buffer_text(&sql));
    buffer_free(&sql);
    return ok;
}

/* A dropped column's values are no concern of a new one with its name and another kind of type. */
static bool is_in_the_way(const struct alignment *work, const struct column *column,
                          const struct slot *slot)
{
    return slot && work->old && !table_find_ancestor(work->old, work->table, column) &&
           !work->table->is_shared && work->house->job->sink.on_schema_change == SCHEMA_APPLY &&
           !slot->is_generated && slot->kind != SLOT_OTHER && slot->kind != slot_of(column).kind &&
           !slot_holds(slot, column);
}

/* A default fills the rows at no cost, but those of every merged table alike. Where they cannot be
 * told apart, the first table's default is all that there is to go by. */
static bool add_column(struct alignment *work, const struct column *column, struct error *err)
{
    struct value value = {.state = VALUE_NULL};
    bool is_filled = work->old && !table_find_ancestor(work->old, work->table, column) &&
                     column_backfill(column, &value);
    const struct slot *slot = target_slot(work->target, column->name);
    if (is_in_the_way(work, column, slot) && !rename_aside(work->house, work->target, slot, err))
        return false;
    if (target_slot(work->target, column->name))
        return !is_filled || work->table->is_mingled || fill_rows(work, column, &value, err);
    is_filled &= value.state == VALUE_PRESENT;
    bool by_default = is_filled && (!work->scope.length || work->table->is_mingled) &&
                      work->house->driver->can_fill(column);
    struct buffer fill = {0};
    struct edit edit = {ALTER_ADD, work->table, column, NULL, NULL};
    bool ok = !by_default || render_fill(work, column, NULL, &value, &fill, err);
    edit.fill = by_default ? buffer_text(&fill) : NULL;
    ok = ok && edit_table(work, edit, err) &&
         (!is_filled || by_default || fill_rows(work, column, &value, err));
    buffer_free(&fill);
    return ok;
}

static bool has_same_type(const struct column *a, const struct column *b)
{
    struct buffer left = {0}, right = {0};
    column_describe_type(a, &left);
    column_describe_type(b, &right);
    bool is_same = left.length == right.length && !memcmp(left.data, right.data, left.length) &&
                   text_equal(a->collation.charset, b->collation.charset);
    buffer_free(&left);
    buffer_free(&right);
    return is_same;
}

/* Whether the column's type would hold all that the slot does, as other tables' rows need. */
static bool covers(const struct column *column, const struct slot *slot)
{
    struct slot own = slot_of(column);
    if (slot->column)
        return slot_holds(&own, slot->column) || own.kind == SLOT_ENUM || own.kind == SLOT_SET;
    return own.kind == slot->kind ? own.scale >= slot->scale * (own.kind == SLOT_EXACT) &&
                                        own.most >= slot->most && own.length >= slot->length
                                  : own.kind > slot->kind && own.kind <= SLOT_TEXT;
}

static bool needs_retyping(const struct alignment *work, const struct column *column,
                           const struct slot *slot)
{
    const struct column *was =
        work->old ? table_find_ancestor(work->old, work->table, column) : NULL;
    bool is_key = table_key_has(work->table, (size_t)(column - work->table->columns));
    if (was && is_key && slot->column && slot->kind == SLOT_TEXT && column->form == FORM_TEXT &&
        column->collation.name && !text_equal(was->collation.name, column->collation.name))
        return !text_equal(slot->column->collation.name, column->collation.name);
    return !(was && has_same_type(was, column)) && !slot->is_generated && !column->constant &&
           !slot_holds(slot, column) && (!work->table->is_shared || covers(column, slot));
}

/* Keeps the digits of a longer fraction, which the rows that are there may have. */
static bool retype(struct alignment *work, const struct column *column, const struct slot *slot,
                   struct error *err)
{
    enum { MOST_DIGITS = 65, MOST_SCALE = 30 };
    struct slot own = slot_of(column);
    struct edit edit = {ALTER_RETYPE, work->table, column, slot, NULL};
    if (own.kind != SLOT_EXACT || slot->kind != SLOT_EXACT || slot->scale <= own.scale ||
        slot->scale > MOST_SCALE)
        return edit_table(work, edit, err);
    uint32_t digits = (uint32_t)(ceill(log10l(fmaxl(own.most, slot->most))) + slot->scale);
    struct column both = {.length = digits < MOST_DIGITS ? digits : MOST_DIGITS,
                          .scale = (uint8_t)slot->scale};
    column_set_type(&both, "decimal");
    edit.column = &both;
    bool ok = edit_table(work, edit, err);
    column_free(&both);
    return ok;
}

static bool widen(struct alignment *work, const struct column *column, struct error *err)
{
    const struct slot *slot = target_slot(work->target, column->name);
    if (needs_retyping(work, column, slot) && !retype(work, column, slot, err))
        return false;
    const struct column *was =
        work->old ? table_find_ancestor(work->old, work->table, column) : NULL;
    slot = target_slot(work->target, column->name);
    return !column->nullable || (was && was->nullable) || slot->nullable || slot->is_generated ||
           edit_table(work, (struct edit){.verb = ALTER_RELAX, .slot = slot}, err);
}

static bool has_key_changed(const struct table *old, const struct table *table)
{
    for (size_t i = 0; i < table->key_count; i++) {
        const struct column *was = table_find_ancestor(old, table, &table->columns[table->key[i]]);
        if (!was || !table_key_has(old, (size_t)(was - old->columns)))
            return true;
    }
    return old->key_count != table->key_count;
}

/* A primary key that the source no longer has would refuse its rows. One that the target computes
 * is the user's own. */
static bool rekey(struct alignment *work, struct error *err)
{
    const struct table *table = work->table;
    const struct unique *primary = target_primary(work->target);
    const struct slot *first = primary && primary->columns.count
                                   ? target_slot(work->target, primary->columns.items[0])
                                   : NULL;
    bool is_users = first && first->has_default && !table_find_column(table, first->name) &&
                    !(work->old && table_find_column(work->old, first->name));
    if (table->is_shared || is_users || (work->old && !has_key_changed(work->old, table)) ||
        (primary ? unique_is_key(primary, table) : !table->key_count))
        return true;
    if (edit_table(work, (struct edit){.verb = ALTER_REKEY, .table = table}, err))
        return true;
    enum fault fault = work->house->errand ? work->house->errand->fault : FAULT_OTHER;
    if (fault != FAULT_ROW && fault != FAULT_DUPLICATE)
        return false;
    log_warning(
        "%s is left without a key until it is copied again, since its rows lack the new one",
        work->target->label);
    return !primary || edit_table(work, (struct edit){.verb = ALTER_REKEY}, err);
}

/* A column that the source has dropped stays, and gets no more values. */
static bool release_dropped(struct alignment *work, struct error *err)
{
    bool fails = work->house->job->sink.on_schema_change == SCHEMA_FAIL;
    for (size_t i = 0; i < work->target->is.slot_count; i++) {
        const struct slot *slot = &work->target->is.slots[i];
        if (table_find_column(work->table, slot->name) ||
            (work->old && !table_find_column(work->old, slot->name)))
            continue;
        if (fails && work->old)
            return refuse(work, "it no longer has the column ", slot->name, err);
        if (!slot->nullable && !slot->has_default && !slot->is_generated &&
            !edit_table(work, (struct edit){.verb = ALTER_RELAX, .slot = slot}, err))
            return false;
    }
    return true;
}

static bool warn_of_missing(const struct target *target, const struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (!target_slot(target, table->columns[i].name))
            log_warning(
                "%s lacks the column %s, whose values are left out: sink.onSchemaChange is ignore",
                target->label, table->columns[i].name);
    return true;
}

void align_warn_of_unfilled(const struct warehouse *house, const struct target *target,
                            const struct table *table)
{
    if (!target->is.exists || target->is_new || target->was_emptied || table->is_shared ||
        house->job->sink.on_schema_change != SCHEMA_APPLY)
        return;
    for (size_t i = 0; i < table->column_count; i++)
        if (!target_slot(target, table->columns[i].name))
            log_warning("%s lacks the column %s, so the rows that it has get NULL there. To fill "
                        "them, run 'tailrace resnapshot --tables'",
                        target->label, table->columns[i].name);
}

static bool align(struct alignment *work, bool reshapes, struct error *err)
{
    const struct table *table = work->table;
    bool ok = warehouse_check_names(work->house, table, err);
    for (size_t i = 0; ok && i < table->column_count; i++)
        ok = add_column(work, &table->columns[i], err);
    /* A key's column cannot be given NULL until the key is another. */
    ok = ok && (!reshapes || rekey(work, err));
    for (size_t i = 0; ok && reshapes && i < table->column_count; i++)
        ok = widen(work, &table->columns[i], err);
    ok = ok && (!reshapes || release_dropped(work, err));
    renderer_free(&work->renderer);
    buffer_free(&work->scope);
    return ok;
}

bool align_is_needed(const struct target *target, const struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (!target_slot(target, table->columns[i].name))
            return true;
    return target->may_reshape;
}

bool align_table(struct warehouse *house, struct target *target, const struct table *table,
                 struct error *err)
{
    if (!target->is.exists) {
        if (!house->is_staging)
            log_info("creating the table %s", target->label);
        if (!warehouse_check_names(house, table, err) ||
            !warehouse_create(house, target, table, err))
            return false;
        if (!house->is_staging)
            return target->is_new = true;
    }
    bool reshapes = target->may_reshape || target->is_new;
    target->may_reshape = false;
    if (house->job->sink.on_schema_change == SCHEMA_IGNORE && !target->is_new)
        return warn_of_missing(target, table);
    return align(&(struct alignment){house, target, table, .renderer.job = house->job}, reshapes,
                 err);
}

bool align_change(struct warehouse *house, struct segment *segment, const struct change *change,
                  struct error *err)
{
    const struct table *table = change->table, *old = change->origin->old_table;
    struct target *target = warehouse_target(house, table, err);
    if (!target ||
        (!text_equal(old->id, table->id) && !rename_table(house, segment, old, target, err)))
        return false;
    target->is_new = false;
    if (!table->column_count || !old->column_count || !target->is.exists) {
        target->may_reshape = target->is.exists;
        return !table->column_count || align_table(house, target, table, err);
    }
    if (house->job->sink.on_schema_change == SCHEMA_IGNORE)
        return true;
    struct alignment work = {house, target, table, old, segment, .renderer.job = house->job};
    bool ok = render_scope(&work.renderer, target, table, &work.scope, err) &&
              (house->job->sink.on_schema_change == SCHEMA_FAIL ||
               rename_columns(house, segment, target, change, buffer_text(&work.scope), err));
    if (ok)
        return align(&work, true, err);
    renderer_free(&work.renderer);
    buffer_free(&work.scope);
    return false;
}
