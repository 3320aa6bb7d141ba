/* csv.c: the format csv: rows as the records of RFC 4180, or as DataX writes them. */
#include <iconv.h>

#include "common/base/escape.h"
#include "common/base/text.h"
#include "common/model/plain.h"
#include "sinks/format/format.h"
#include "sinks/format/stamp.h"

struct csv {
    struct encoder encoder;
    const struct csv_settings *settings;
    const char *null_format;
    bool converts;
    iconv_t converter;
    bool is_special[256]; /* a byte that may call for quotes */
    struct buffer cell, line;
};

static bool convert(struct csv *csv, const char *text, size_t length, struct buffer *out)
{
    enum { MOST_GROWTH = 5, SHIFT_BYTES = 16 };
    size_t room = MOST_GROWTH * length + SHIFT_BYTES;
    char *in = (char *)text, *end = buffer_reserve(out, room);
    /* A positive result counts characters that iconv has replaced, which is a failure too. */
    if (iconv(csv->converter, &in, &length, &end, &room) != 0)
        return false;
    buffer_advance(out, end);
    return true;
}

static bool open_converter(struct csv *csv, struct error *err)
{
    const char *name = csv->settings->encoding;
    if (text_index((const char *[]){"UTF-8", "UTF8", NULL}, name) >= 0)
        return true;
    csv->converts =
        !strchr(name, '/') && (intptr_t)(csv->converter = iconv_open(name, "UTF-8")) != -1;
    if (!csv->converts)
        return error_set(err, ERROR_SETUP, "sink.encoding: '%s' is not among those of 'iconv -l'",
                         name);
    bool is_steady = convert(csv, "a", 1, &csv->cell) && convert(csv, "a", 1, &csv->line) &&
                     csv->cell.length == csv->line.length;
    return is_steady ||
           error_set(err, ERROR_SETUP,
                     "sink.encoding: %s begins with a mark, which a resumed file would "
                     "get again. Name one that does not, such as UTF-16LE",
                     name);
}

static bool csv_open(struct encoder *encoder, struct error *err)
{
    struct csv *csv = (struct csv *)encoder;
    csv->settings = &encoder->job->sink.csv;
    csv->null_format = csv->settings->null_format ? csv->settings->null_format : "";
    csv->is_special['"'] = csv->is_special['\r'] = csv->is_special['\n'] = true;
    csv->is_special[(uint8_t)*csv->settings->delimiter] = true;
    csv->is_special[(uint8_t)*csv->settings->line_end] = true;
    return stamp_check(csv->settings->date_format, "sink.dateFormat", err) &&
           stamp_check(csv->settings->time_format, "sink.timeFormat", err) &&
           stamp_check(csv->settings->datetime_format, "sink.datetimeFormat", err) &&
           open_converter(csv, err);
}

static void csv_close(struct encoder *encoder)
{
    struct csv *csv = (struct csv *)encoder;
    if (csv->converts)
        iconv_close(csv->converter);
    buffer_free(&csv->cell);
    buffer_free(&csv->line);
}

/* Whether a reader could take the unquoted cell for NULL, a comment or the end of the data. */
static bool is_ambiguous(const struct csv *csv, const struct buffer *line, const char *text,
                         size_t length)
{
    if (csv->settings->dialect == CSV_DATAX)
        return !line->length && (!length || *text == '#');
    bool ends_copy = length == 2 && !memcmp(text, "\\.", 2); /* in PostgreSQL */
    return !length || ends_copy ||
           (length == strlen(csv->null_format) && !memcmp(text, csv->null_format, length));
}

static void add_cell(const struct csv *csv, struct buffer *line, const char *text, size_t length,
                     bool is_prose)
{
    if (csv->settings->dialect == CSV_UNQUOTED)
        return buffer_add(line, text, length);
    for (; csv->settings->dialect == CSV_DATAX && length && (uint8_t)*text <= ' '; length--)
        text++;
    while (csv->settings->dialect == CSV_DATAX && length && (uint8_t)text[length - 1] <= ' ')
        length--;
    bool is_formula = is_prose && csv->settings->escapes_formulas && length && *text &&
                      strchr("=+-@\t\r\n", *text);
    bool needs_quotes = is_formula || is_ambiguous(csv, line, text, length);
    for (size_t i = 0; i < length; i++)
        needs_quotes |= csv->is_special[(uint8_t)text[i]];
    if (!needs_quotes)
        return buffer_add(line, text, length);
    buffer_add_text(line, is_formula ? "\"'" : "\"");
    char *end = buffer_reserve(line, 2 * length + 1);
    for (size_t i = 0; i < length; i++) {
        *end = '"';
        end += text[i] == '"';
        *end++ = text[i];
    }
    *end++ = '"';
    buffer_advance(line, end);
}

static const struct attachment_type heading_attachment = {free};

static const char *csv_heading(struct encoder *encoder, struct table *table)
{
    const struct csv *csv = (struct csv *)encoder;
    const char *known = table_attachment(table, &heading_attachment);
    if (known)
        return known;
    const char *op = csv->settings->op_column;
    struct buffer line = {0};
    if (op)
        add_cell(csv, &line, op, strlen(op), true);
    const struct strings *names = &csv->settings->header_names;
    /* DataX pairs columns by their places, so their names must not part two tables. */
    bool is_nameless = csv->settings->dialect && !csv->settings->header;
    for (size_t i = 0; i < (names->count ? names->count : table->column_count); i++) {
        const char *name = names->count  ? names->items[i]
                           : is_nameless ? "-"
                                         : table->columns[i].name;
        buffer_add_text(&line, op || i ? csv->settings->delimiter : "");
        add_cell(csv, &line, name, strlen(name), true);
    }
    buffer_add_text(&line, csv->settings->line_end);
    return table_attach(table, &heading_attachment, buffer_take(&line));
}

static bool add_line(struct csv *csv, const char *text, size_t length, struct buffer *out,
                     struct error *err)
{
    if (!csv->converts)
        buffer_add(out, text, length);
    return !csv->converts || convert(csv, text, length, out) ||
           error_dirty(err, "encoding", "it has a character that %s (sink.encoding) lacks",
                       csv->settings->encoding);
}

static bool csv_add_header(struct encoder *encoder, const struct file_layout *layout,
                           struct buffer *out, struct error *err)
{
    struct csv *csv = (struct csv *)encoder;
    return !csv->settings->header ||
           add_line(csv, layout->heading, strlen(layout->heading), out, err) ||
           error_wrap(err, "the header of %s", layout->table);
}

static bool csv_check_columns(struct encoder *encoder, const struct table *table, struct error *err)
{
    const char *op_column = encoder->job->sink.csv.op_column;
    return !table_find_column(table, op_column) ||
           error_set(err, ERROR_SETUP, "%s has a column %s. Choose another sink.opColumn",
                     table->id, op_column);
}

/* The user's date pattern for values of that form, or NULL. */
static const char *pattern_of(const struct csv_settings *settings, enum value_form form)
{
    return form == FORM_DATE                                 ? settings->date_format
           : form == FORM_TIME                               ? settings->time_format
           : form == FORM_DATETIME || form == FORM_TIMESTAMP ? settings->datetime_format
                                                             : NULL;
}

/* Appends a cell. Unless a setting says otherwise, its text is the same as in a JSON event. */
static void add_value(struct csv *csv, const struct column *column, const struct value *value)
{
    const struct csv_settings *settings = csv->settings;
    if (value->state != VALUE_PRESENT ||
        (csv->encoder.options.zero_dates_as_null && is_zero_date(column, value)))
        return buffer_add_text(&csv->line, csv->null_format);
    const char *pattern = pattern_of(settings, column->form);
    struct buffer *cell = &csv->cell;
    buffer_clear(cell);
    if (pattern)
        stamp_add(cell, pattern, column->form, value);
    else if (is_binary(column) && settings->base64)
        add_base64(cell, value->bytes, value->length);
    else if (settings->dialect && column->type->storage == STORAGE_BIT && column->length == 1)
        buffer_add_text(cell, value->natural ? "true" : "false");
    else
        plain_add(cell, column, value);
    if (!pattern && (column->form == FORM_DATETIME || column->form == FORM_TIMESTAMP))
        cell->data[strlen("2024-01-31")] = 'T';
    if (!pattern && column->form == FORM_TIMESTAMP)
        buffer_add_char(cell, 'Z');
    add_cell(csv, &csv->line, cell->data, cell->length, column->form >= FORM_TEXT);
}

static bool check_whole(const struct table *table, const struct value *row, struct error *err)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (row[i].state == VALUE_ABSENT)
            return error_set(err, ERROR_FATAL,
                             "its image lacks the column %s, which CSV cannot say. Set "
                             "binlog_row_image to FULL, and copy the table again",
                             table->columns[i].name);
    return true;
}

/* A truncate has only the columns that a route adds, which come last. The others are NULL. */
static bool add_record(struct csv *csv, size_t width, enum op op, const struct table *table,
                       const struct value *row, struct buffer *out, struct error *err)
{
    width = op == OP_TRUNCATE ? width : table->column_count;
    size_t first = width > table->column_count ? width - table->column_count : 0;
    buffer_clear(&csv->line);
    if (csv->settings->op_column)
        buffer_add_char(&csv->line, (char)op);
    for (size_t i = 0; i < width; i++) {
        if (i || csv->settings->op_column)
            buffer_add_text(&csv->line, csv->settings->delimiter);
        if (i < first)
            buffer_add_text(&csv->line, csv->null_format);
        else
            add_value(csv, &table->columns[i - first], &row[i - first]);
    }
    buffer_add_text(&csv->line, csv->settings->line_end);
    if ((op == OP_DELETE || op == OP_TRUNCATE || check_whole(table, row, err)) &&
        add_line(csv, csv->line.data, csv->line.length, out, err))
        return true;
    if (err->kind == ERROR_DIRTY && op != OP_TRUNCATE)
        return false;
    err->kind = ERROR_FATAL;
    buffer_clear(&csv->line);
    plain_describe_row(&csv->line, table, row);
    return error_wrap(err, "cannot write the row %s of %s.%s", buffer_text(&csv->line), table->db,
                      table->name);
}

static bool csv_emit(struct encoder *encoder, const struct change *change,
                     struct record_writer *records, struct error *err)
{
    struct csv *csv = (struct csv *)encoder;
    const struct file_layout *layout = records->layout;
    struct buffer *out = records->value;
    const struct table *table = change->table;
    if (!csv->settings->op_column && change->op != OP_READ)
        return format_refuse_restart(table, err);
    if (!layout->heading) /* a truncate before any row needs no record */
        return true;
    /* Without a key, only the old row identifies the row, so this is a delete and an insert. */
    if (change->op == OP_UPDATE && !table->key_count) /* a dirty old row was never written */
        return (add_record(csv, layout->width, OP_DELETE, table, change->before, out, err) ||
                err->kind == ERROR_DIRTY) &&
               add_record(csv, layout->width, OP_INSERT, table, change->after, out, err);
    return add_record(csv, layout->width, change->op, table,
                      change->after ? change->after : change->before, out, err);
}

static bool csv_validate(struct job *job, struct error *err)
{
    struct csv_settings *csv = &job->sink.csv;
    if (job->sink.type->sends_messages || job->sink.schema_changes)
        return error_set(err, ERROR_SETUP,
                         "the format csv is for the rows of files and standard output, so neither "
                         "for Kafka nor for sink.schemaChanges. Use json");
    if (text_equal(csv->delimiter, "\\t"))
        string_replace(&csv->delimiter, "\t");
    if (!csv->op_column && job->mode != MODE_SNAPSHOT)
        csv->op_column = string_copy("_op");
    if (csv->dialect == CSV_UNQUOTED)
        return true;
    if (csv->delimiter[utf8_char_length(csv->delimiter)] || strpbrk(csv->delimiter, "\"\r\n"))
        return error_set(err, ERROR_SETUP,
                         "sink.delimiter must be one character, and no quote or line end");
    if (csv->null_format &&
        (strpbrk(csv->null_format, "\"\r\n") || strstr(csv->null_format, csv->delimiter)))
        return error_set(
            err, ERROR_SETUP,
            "sink.nullFormat is written bare, so it cannot hold the delimiter, a quote "
            "or a line end");
    return true;
}

static void csv_describe(const struct job *job, struct buffer *out)
{
    const struct csv_settings *csv = &job->sink.csv;
    buffer_printf(out, "csv in %s, delimiter '%s', nullFormat '%s', opColumn '%s'%s%s; ",
                  csv->encoding, csv->delimiter, csv->null_format ? csv->null_format : "",
                  csv->op_column ? csv->op_column : "", csv->header ? ", header" : "",
                  csv->escapes_formulas ? ", escapeFormulas" : "");
    if (csv->dialect || setting_given(job, "sink.lineEnd"))
        buffer_printf(out, "dialect %d, lineEnd '%s'; ", csv->dialect, csv->line_end);
}

static bool csv_only_appends(const struct job *job)
{
    return !job->sink.csv.op_column;
}

static const struct encoder_ops ops = {.size = sizeof(struct csv),
                                       .open = csv_open,
                                       .emit = csv_emit,
                                       .close = csv_close,
                                       .file_noun = "a CSV file",
                                       .check_columns = csv_check_columns,
                                       .heading = csv_heading,
                                       .add_header = csv_add_header};

const struct format_type csv_format = {
    .name = "csv",
    .encoder = &ops,
    .settings =
        (const char *const[]){"sink.delimiter", "sink.header", "sink.nullFormat", "sink.encoding",
                              "sink.escapeFormulas", "sink.dialect", "sink.lineEnd",
                              "sink.headerNames", "sink.base64", "sink.dateFormat",
                              "sink.timeFormat", "sink.datetimeFormat", "sink.opColumn", NULL},
    .defaults = (const struct setting_default[]){{"sink.lineEnd", "\r\n"}, {0}},
    .validate = csv_validate,
    .describe = csv_describe,
    .framing = FRAMING_TEXT_LINES,
    .truncate_scope = SCOPE_COLUMNS,
    .is_tabular = true,
    .needs_whole_rows = true,
    .only_appends = csv_only_appends,
};
