#include "tests/unit/fixtures.h"

#include <ftw.h>
#include <stdio.h>

#include "common/config/job_file.h"
#include "common/config/settings.h"
#include "common/ddl/statement.h"
#include "common/model/plain.h"
#include "tests/unit/unit.h"

static struct kept {
    void *object;
    void (*release)(void *object);
} * kept;
static size_t kept_count;

static void release_all(void)
{
    while (kept_count--)
        kept[kept_count].release(kept[kept_count].object);
    free(kept);
}

void *fixture_keep(void *object, void (*release)(void *object))
{
    if (!kept)
        assert_int_equal(atexit(release_all), 0);
    *APPEND(kept, kept_count) = (struct kept){object, release};
    return object;
}

static void release_job(void *job)
{
    job_free(job);
    free(job);
}

static bool apply_members(struct job *job, const char *members, struct error *err)
{
    struct buffer text = {0};
    buffer_printf(&text, "{%s}", members);
    for (char *c = text.data; c < text.data + text.length; c++)
        if (*c == '\'' || *c == '"')
            *c = *c == '"' ? '\'' : '"';
    cJSON *json = job_text_parse(text.data, text.length, false, err);
    bool ok = json && settings_apply(job, SCOPE_WHOLE_JOB, "", json, err);
    cJSON_Delete(json);
    buffer_free(&text);
    return ok;
}

static bool read_job(struct job *job, const char *members, struct error *err)
{
    job_init(job);
    fixture_keep(job, release_job);
    return apply_members(job, "'name': 'unit', 'source': {'url': 'mysql://u:p@127.0.0.1'}", err) &&
           apply_members(job, members, err) &&
           (job->source.tables.count || setting_given(job, "source.queries") ||
            apply_members(job, "'source': {'tables': ['d.*']}", err)) &&
           job_resolve(job, err);
}

struct job *fixture_job(const char *members)
{
    struct error err;
    struct job *job = memory_zeroed(1, sizeof *job);
    if (!read_job(job, members, &err))
        fail_msg("%s", err.message);
    return job;
}

const char *fixture_refusal(const char *members)
{
    struct error err;
    bool ok = read_job(memory_zeroed(1, sizeof(struct job)), members, &err);
    return ok ? "" : fixture_keep(string_copy(err.message), free);
}

struct table *fixture_table(const char *name, const char *definitions)
{
    struct error err;
    struct buffer sql = {0};
    buffer_printf(&sql, "CREATE TABLE t (%s) CHARSET utf8mb4", definitions);
    struct table *table =
        statement_define(sql.data, sql.length, &(struct table_name){"d", (char *)name},
                         &(struct dialect){.version = 80400}, &err);
    if (!table)
        fail_msg("%s", err.message);
    for (size_t i = 0; table && i < table->column_count; i++)
        table->columns[i].charset = &charset_utf8;
    buffer_free(&sql);
    return fixture_keep(table, table_release);
}

static struct value read_value(const struct column *column, const char *text)
{
    struct value value = {.bytes = (const uint8_t *)text, .length = (uint32_t)strlen(text)};
    if (strcmp(text, "NULL") == 0)
        return (struct value){.state = VALUE_NULL};
    if (strcmp(text, "?") == 0 || strcmp(text, "!") == 0)
        return (struct value){.state = *text == '?' ? VALUE_ABSENT : VALUE_UNSOUND};
    if (column->form != FORM_JSON && column->form != FORM_BYTES &&
        !(column->form == FORM_TIMESTAMP ? plain_parse_moment(text, &value)
                                         : plain_parse(column, text, &value)))
        fail_msg("'%s' is no value of the column %s", text, column->name);
    return value;
}

struct value *fixture_row(struct batch *batch, const struct table *table, const char *values)
{
    struct value *row = batch_new_row(batch, table);
    char *rest = arena_string(&batch->arena, values);
    for (size_t i = 0; i < table->column_count; i++) {
        const char *text = strsep(&rest, ",");
        assert_non_null(text);
        row[i] = read_value(&table->columns[i], text ? text : "");
        batch->is_irregular |= row[i].state == VALUE_UNSOUND;
    }
    assert_null(rest);
    return row;
}

struct origin *fixture_add(struct batch *batch, struct table *table, const char *changes)
{
    uint64_t start = 100 * (batch->count + 1);
    struct origin *origin =
        batch_begin_run(batch, table,
                        &(struct origin){.file = "binlog.000001",
                                         .offset = start + 50,
                                         .transaction = start,
                                         .time_ms = 1700000000000,
                                         .server_id = 1,
                                         .rewind_point = &rewind_point_anywhere});
    char *rest = arena_string(&batch->arena, changes), *text;
    for (uint32_t row = 0; (text = strsep(&rest, ";")); row++) {
        text += strspn(text, " ");
        struct change change = {table, origin, .row = row, .op = (enum op)text[0]};
        char *arrow = strstr(text, " > ");
        if (arrow) {
            *arrow = '\0';
            change.after = fixture_row(batch, table, arrow + strlen(" > "));
        }
        if (change_is_row(&change))
            *(arrow || change.op == OP_DELETE ? &change.before : &change.after) =
                fixture_row(batch, table, text + strlen("c "));
        batch_add(batch, change);
    }
    return origin;
}

static void release_batch(void *batch)
{
    batch_free(batch);
}

struct batch *fixture_batch(struct table *table, const char *changes)
{
    struct batch *batch = fixture_keep(batch_new(), release_batch);
    if (table)
        fixture_add(batch, table, changes);
    return batch;
}

static void print_row(struct buffer *out, const char *lead, const struct table *table,
                      const struct value *row)
{
    static const char *const states[] = {
        [VALUE_NULL] = "NULL", [VALUE_ABSENT] = "?", [VALUE_UNSOUND] = "!"};
    for (size_t i = 0; row && i < table->column_count; i++) {
        buffer_add_text(out, i ? "," : lead);
        if (row[i].state == VALUE_PRESENT)
            plain_add(out, &table->columns[i], &row[i]);
        else
            buffer_add_text(out, states[row[i].state]);
    }
}

void fixture_print(struct buffer *out, const struct change *change)
{
    buffer_add_char(out, (char)change->op);
    print_row(out, " ", change->table, change->before);
    print_row(out, change->before ? " > " : " ", change->table, change->after);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void release_directory(void *path)
{
    enum { MOST_OPEN = 8 };
    nftw(path, remove_entry, MOST_OPEN, FTW_DEPTH | FTW_PHYS);
    free(path);
}

const char *fixture_directory(void)
{
    char *path = string_copy("/tmp/tailrace-unit-XXXXXX");
    assert_non_null(mkdtemp(path));
    return fixture_keep(path, release_directory);
}
