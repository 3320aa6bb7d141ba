/* parquet.c: the format parquet: a plain table in mode snapshot, and otherwise a change log.
 *
 * The encoder adds rows to the row group that its sink gives it. When that group is written, and
 * how it outlasts a crash until then, is up to the sink. */
#include "common/config/settings.h"
#include "sinks/format/change_log.h"
#include "sinks/format/parquet/footer.h"

struct parquet_encoder {
    struct change_log log;
    bool is_log;
};

static bool is_plain(const struct job *job)
{
    return job->mode == MODE_SNAPSHOT;
}

static bool parquet_open(struct encoder *encoder, struct error *err)
{
    (void)err;
    memory_map_large_blocks();
    ((struct parquet_encoder *)encoder)->is_log = !is_plain(encoder->job);
    return true;
}

/* If a delete cannot be written, neither could the row that it is for. */
static bool add_change(struct encoder *encoder, const struct change *change,
                       struct record_writer *records, struct error *err)
{
    struct parquet_row row = {change->table, change_row(change),
                              encoder->options.zero_dates_as_null, change->op,
                              change_log_next((struct change_log *)encoder)};
    return row_group_add(records->rows, &row, err) || change->op == OP_DELETE;
}

static bool parquet_emit(struct encoder *encoder, const struct change *change,
                         struct record_writer *records, struct error *err)
{
    if (((struct parquet_encoder *)encoder)->is_log) /* a truncate before any row has no file */
        return !records->rows || change_log_emit(encoder, change, records, add_change, err);
    if (change->op != OP_READ)
        return format_refuse_restart(change->table, err);
    struct parquet_row row = {change->table, change->after,
                              .zero_dates_as_null = encoder->options.zero_dates_as_null};
    return row_group_add(records->rows, &row, err);
}

static bool check_columns(struct encoder *encoder, const struct table *table, struct error *err)
{
    return table_check_supported(table, err) &&
           (is_plain(encoder->job) || change_log_check_names(encoder, table, err));
}

static const char *heading(struct encoder *encoder, struct table *table)
{
    return parquet_heading(table, !is_plain(encoder->job));
}

/* While merged tables are altered one after the other, each turn would begin a file otherwise. */
static bool fits(struct encoder *encoder, const struct file_layout *layout, struct table *table)
{
    return table->is_shared && !is_plain(encoder->job) &&
           parquet_heading_covers(layout->heading, table);
}

static bool add_header(struct encoder *encoder, const struct file_layout *layout,
                       struct buffer *out, struct error *err)
{
    (void)encoder, (void)layout, (void)err;
    buffer_add_text(out, PARQUET_MAGIC);
    return true;
}

static bool validate(struct job *job, struct error *err)
{
    struct sink_settings *sink = &job->sink;
    if (sink->type->sends_messages || sink->schema_changes)
        return error_set(err, ERROR_SETUP,
                         "the format parquet is for the rows of files, so neither for Kafka nor "
                         "for sink.schemaChanges. Use avro or json");
    if (setting_given(job, "sink.compress") || sink->compression)
        return error_set(err, ERROR_SETUP,
                         "the format parquet compresses its own pages, with zstd. Take "
                         "sink.compress out, and end the path with .parquet");
    return true;
}

static void describe(const struct job *job, struct buffer *out)
{
    buffer_add_text(out, is_plain(job) ? "parquet, plain; " : "parquet, change log; ");
}

static bool recodes(const struct job *job, const struct table *table, const struct column *was,
                    const struct column *is)
{
    (void)job, (void)table;
    struct parquet_field old = parquet_field_of(was), new = parquet_field_of(is);
    return !parquet_same_type(&old, &new);
}

static const struct encoder_ops ops = {.size = sizeof(struct parquet_encoder),
                                       .open = parquet_open,
                                       .emit = parquet_emit,
                                       .save = change_log_save,
                                       .restore = change_log_restore,
                                       .file_noun = "a Parquet file",
                                       .check_columns = check_columns,
                                       .heading = heading,
                                       .fits = fits,
                                       .add_header = add_header};

const struct format_type parquet_format = {
    .name = "parquet",
    .encoder = &ops,
    .validate = validate,
    .describe = describe,
    .extension = ".parquet",
    .framing = FRAMING_BINARY,
    .truncate_scope = SCOPE_COLUMNS,
    .is_tabular = true,
    .has_footer = true,
    .takes_real_dates = true,
    .needs_whole_rows = true,
    .is_read_by_name = true,
    .recodes = recodes,
    .only_appends = is_plain,
};
