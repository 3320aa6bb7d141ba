/* new_columns.c: adds the columns that a table lacks, and gives its older rows their values. */
#include "common/base/escape.h"
#include "common/base/text.h"
#include "common/model/backfill.h"
#include "common/model/plain.h"
#include "sinks/clickhouse/alignment.h"
#include "sinks/clickhouse/binding.h"
#include "sinks/clickhouse/sql.h"

/* The server prints a default's texts as they are, so bytes that are no UTF-8 go in hex. */
static void add_literal(struct buffer *sql, const struct buffer *bytes)
{
    if (is_utf8_text(bytes->data, bytes->length))
        return ch_add_bytes(sql, bytes->data, bytes->length);
    buffer_add_text(sql, "unhex('");
    add_hex(sql, bytes->data, bytes->length);
    buffer_add_text(sql, "')");
}

/* The server reads some texts of floating-point numbers inexactly, so those go as their bytes. */
static char *render_cell(const struct ch_pairing *pairing, const struct value *value,
                         const struct buffer *cell)
{
    struct buffer text = {0}, literal = {0};
    if (pairing->type->kind == CH_FLOAT) {
        ch_add_sql(&literal, "reinterpretAs%s(", pairing->type->base);
        add_literal(&literal, cell);
    } else if (pairing->type->kind == CH_DATETIME) {
        ch_cell_print(pairing->type, &(struct ch_cell){cell->data, cell->length}, &text);
        ch_add_sql(&literal, "toDateTime64(%T, %U, 'UTC'", buffer_text(&text),
                   (uint64_t)pairing->type->scale);
    } else {
        plain_add(&text, pairing->column, value);
        buffer_add_text(&literal, "CAST(");
        add_literal(&literal, &text);
        ch_add_sql(&literal, ", %T", pairing->type->base);
    }
    buffer_add_char(&literal, ')');
    buffer_free(&text);
    return buffer_take(&literal);
}

/* Sets *fill to the SQL for a new column's value in the older rows. It stays NULL if the source
 * does not say what that is, in which case the table is stale already, or if the type cannot hold
 * it. */
static bool render_fill(struct ch_alignment *work, const struct column *column,
                        const struct ch_type *type, char **fill, struct error *err)
{
    struct column in_utf8 = *column;
    in_utf8.charset = &charset_utf8;
    struct buffer storage = {0}, cell = {0};
    struct ch_pairing pairing;
    struct value value;
    bool is_null, is_known = column_backfill(column, &value, &storage);
    bool ok =
        !is_known || ch_pair(&work->ch->client, &work->ch->zones, &in_utf8, type, &pairing, err);
    if (ok && is_known) {
        if (!ch_can_convert(column, type) ||
            !ch_cell_add(&pairing, &value, &cell, &is_null, &work->ch->scratch, &(struct error){0}))
            ok = ch_alignment_repair(work, column->name, err);
        else
            *fill = is_null                        ? string_copy("NULL")
                    : value.state != VALUE_PRESENT ? string_copy("[]")
                                                   : render_cell(&pairing, &value, &cell);
    }
    buffer_free(&storage);
    buffer_free(&cell);
    return ok;
}

/* Gives the column that value in this source's rows. */
static bool assign(struct ch_alignment *work, const char *name, const char *value,
                   struct error *err)
{
    const struct ch_column *own = ch_target_column(work->target, name);
    if (own->is_computed || !work->target->is_filled)
        return true;
    if (own->locates_row)
        return ch_alignment_repair(work, name, err);
    struct buffer clause = {0};
    ch_add_sql(&clause, "UPDATE %N = %s WHERE ", own->name, value);
    ch_add_scope(&clause, work->target, ch_note_scope(work->note));
    bool ok = ch_begin_edit(work, "filling the column ", name, err) &&
              ch_alter(work, buffer_take(&clause), err);
    buffer_free(&clause);
    return ok;
}

static bool add(struct ch_alignment *work, const struct column *column, const struct ch_type *type,
                const char *fill, struct error *err)
{
    if (!ch_begin_edit(work, "adding the column ", column->name, err))
        return false;
    const struct ch_column *previous =
        column > work->table->columns ? ch_target_column(work->target, column[-1].name) : NULL;
    char *name = ch_type_name(type);
    struct buffer clause = {0};
    ch_add_sql(&clause, "ADD COLUMN %N %s", column->name, name);
    if (fill)
        ch_add_sql(&clause, " DEFAULT %s", fill);
    ch_add_sql(&clause, previous ? " AFTER %N" : " FIRST", previous ? previous->name : "");
    free(name);
    return ch_alter(work, buffer_take(&clause), err);
}

/* Whether a new column meets a dropped one of its name, with another kind of type. */
static bool is_in_the_way(const struct ch_alignment *work, const struct ch_column *own,
                          const struct ch_type *type)
{
    return own && work->is_alone && work->target->is_made_by_job && !own->is_computed &&
           !ch_column_is_internal(work->target, own) &&
           (own->type.kind != type->kind || !ch_type_holds(&own->type, type) ||
            own->type.nullable < type->nullable);
}

/* A default fills the older rows at no cost, but those of every merged table alike. Where they
 * cannot be told apart, the first table's default is all that there is to go by. */
static bool add_new(struct ch_alignment *work, const struct column *column,
                    const struct ch_type *type, struct error *err)
{
    const struct ch_column *own = ch_target_column(work->target, column->name);
    if (own && ch_column_is_internal(work->target, own))
        return true; /* which binding the definition reports */
    if (is_in_the_way(work, own, type) && !ch_set_aside(work, own, err))
        return false;
    own = ch_target_column(work->target, column->name);
    char *fill = NULL;
    bool ok = render_fill(work, column, own ? &own->type : type, &fill, err);
    bool is_void = !fill || (!own && text_equal(fill, "NULL")),
         by_default = !own && (work->is_alone || work->table->is_merged);
    ok = ok && (own || add(work, column, type, by_default && !is_void ? fill : NULL, err)) &&
         (is_void || by_default || work->table->is_merged || assign(work, column->name, fill, err));
    free(fill);
    return ok;
}

/* A merged table has a renamed column under both names, and each source's values move in its turn.
 */
static bool add_renamed(struct ch_alignment *work, const struct column *column,
                        const struct column *was, const struct ch_type *type, struct error *err)
{
    if (!ch_target_column(work->target, column->name) && !add(work, column, type, NULL, err))
        return false;
    const struct ch_column *from = ch_target_column(work->target, was->name),
                           *to = ch_target_column(work->target, column->name);
    if (!from || !ch_type_is_like(&from->type, &to->type) ||
        from->type.nullable > to->type.nullable || work->table->is_merged ||
        table_find_column(work->table, was->name) || table_find_column(work->old, column->name))
        return ch_alignment_repair(work, column->name, err);
    char *value = ch_sql("%N", from->name);
    bool ok = assign(work, column->name, value, err);
    free(value);
    return ok;
}

static bool add_column(struct ch_alignment *work, const struct column *column, struct error *err)
{
    const struct column *was = ch_ancestor(work, column);
    struct ch_type type =
        ch_type_for(work->ch->job, &work->ch->client.features, work->table, column);
    type.nullable |= !work->is_alone && type.kind != CH_VECTOR; /* for the other sources' rows */
    bool ok =
        work->old && !was ? add_new(work, column, &type, err)
        : was && !work->is_alone && !same_name(was->name, column->name)
            ? add_renamed(work, column, was, &type, err)
            : ch_target_column(work->target, column->name) || add(work, column, &type, NULL, err);
    ch_type_free(&type);
    return ok;
}

bool ch_add_columns(struct ch_alignment *work, struct error *err)
{
    for (size_t i = 0; i < work->table->column_count; i++)
        if (!add_column(work, &work->table->columns[i], err))
            return false;
    return true;
}
