#include "sinks/format/file_layout.h"

#include "common/base/text.h"
#include "sinks/format/format.h"

void file_layout_free(struct file_layout *layout)
{
    free(layout->table);
    free(layout->heading);
    *layout = (struct file_layout){0};
}

bool file_layout_check_table(const struct encoder *encoder, const char *id,
                             const struct table *table, struct error *err)
{
    return !id || text_equal(id, table->id) ||
           error_set(err, ERROR_SETUP,
                     "%s holds one table, and %s and %s would share one. Write to a path "
                     "with {db} and {table} in it, or merge them in routes",
                     encoder->ops->file_noun, id, table->id);
}

bool file_layout_differs(struct encoder *encoder, const struct file_layout *layout,
                         struct table *table)
{
    return layout->heading && !text_equal(layout->heading, encoder->ops->heading(encoder, table)) &&
           !(encoder->ops->fits && encoder->ops->fits(encoder, layout, table));
}

bool file_layout_begin(struct encoder *encoder, struct file_layout *layout, struct table *table,
                       struct buffer *out, struct error *err)
{
    if (!encoder->ops->check_columns(encoder, table, err))
        return false;
    string_replace(&layout->table, table->id);
    string_replace(&layout->heading, encoder->ops->heading(encoder, table));
    layout->width = table->column_count;
    return file_layout_add_header(encoder, layout, out, err);
}

bool file_layout_add_header(struct encoder *encoder, const struct file_layout *layout,
                            struct buffer *out, struct error *err)
{
    return encoder->ops->add_header(encoder, layout, out, err);
}
