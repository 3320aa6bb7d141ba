#include "sinks/file/layouts.h"

#include "common/base/text.h"

static bool refuse_merge(const struct table *table, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "the tables that are merged into %s have different columns. Name the same "
                     "ones for all of them, in the route's columns",
                     table->id);
}

bool layout_validate(struct encoder *encoder, struct table *table, struct table *other,
                     struct error *err)
{
    struct file_layout layout = {0};
    struct buffer header = {0};
    bool ok = file_layout_check_table(encoder, other ? other->id : NULL, table, err) &&
              (!table->column_count || file_layout_begin(encoder, &layout, table, &header, err)) &&
              (!other || !other->column_count || !file_layout_differs(encoder, &layout, other) ||
               refuse_merge(table, err));
    file_layout_free(&layout);
    buffer_free(&header);
    return ok;
}

/* Returns the definition that the change's part should have, or NULL for any. In Parquet, a
 * repair's `t` goes with the new columns, so that readers need no earlier file. */
static struct table *definition_for(const struct output *output, const struct change *change)
{
    if (change->op != OP_TRUNCATE)
        return change->table;
    struct table *table = change->origin->old_table;
    return output->all->settings->format->has_footer && table && table->column_count &&
                   table_check_supported(table, &(struct error){0})
               ? table
               : NULL;
}

bool layout_is_outgrown(const struct output *output, const struct change *change)
{
    struct table *table =
        output->all->settings->format->is_tabular ? definition_for(output, change) : NULL;
    return table && file_layout_differs(output->all->encoder, &output->layout, table);
}

/* If a file has content but no layout, someone else wrote that content, so its header is checked
 * rather than written. */
bool layout_begin(struct output *output, struct table *table, struct error *err)
{
    struct buffer header = {0};
    bool ok = file_layout_begin(output->all->encoder, &output->layout, table,
                                output->length ? &header : &output->text, err) &&
              (!output->length || output_check_header(output, &header, err));
    buffer_free(&header);
    if (ok && output->all->settings->format->has_footer)
        parquet_assign_ids(&output->groups.field_ids, table, output->all->is_log);
    return ok;
}

/* Returns the id of the table whose rows the output has, or NULL. A change log's readers take all
 * its parts together. */
static const char *find_owner(const struct output *output)
{
    return output->layout.table || !output->all->is_log ? output->layout.table
                                                        : output->former.table;
}

bool layout_is_of_other_table(const struct output *output, const struct table *table)
{
    const char *owner = find_owner(output);
    owner = owner || !output->expected ? owner : output->expected->id;
    return output->all->is_log && owner && !text_equal(owner, table->id);
}

bool layout_prepare(struct output *output, const struct change *change, struct error *err)
{
    struct encoder *encoder = output->all->encoder;
    if (!file_layout_check_table(encoder, find_owner(output), change->table, err))
        return false;
    if (layout_is_outgrown(output, change) &&
        !(output->all->rotates ? output_advance(output, err) : refuse_merge(change->table, err)))
        return false;
    if (output->layout.heading)
        return true;
    struct table *table = definition_for(output, change);
    if (table)
        return layout_begin(output, table, err);
    if (!output->former.heading)
        return !output->expected || layout_begin(output, output->expected, err);
    output->layout = output->former;
    output->former = (struct file_layout){0};
    return file_layout_add_header(encoder, &output->layout, &output->text, err);
}
