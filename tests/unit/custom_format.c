/* custom_format.c: the parts of the sink and format interfaces that no built-in one uses. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <unistd.h>

#include "sinks/format/format.h"
#include "sinks/sinks.h"
#include "tests/unit/fixtures.h"

/* Each row is two bytes: a zero, and its first column. So the row 10 holds a line end. */
static bool emit(struct encoder *encoder, const struct change *change,
                 struct record_writer *records, struct error *err)
{
    (void)encoder, (void)err;
    buffer_add(records->value, (char[]){0, (char)change->after[0].integer}, 2);
    return true;
}

static bool refuse_to_open(struct encoder *encoder, struct error *err)
{
    (void)encoder;
    return error_set(err, ERROR_SETUP, "the registry is away");
}

static const struct encoder_ops plain_ops = {sizeof(struct encoder), .emit = emit},
                                failing_ops = {sizeof(struct encoder), .open = refuse_to_open};
static const struct format_type binary = {"binary", &plain_ops, .framing = FRAMING_BINARY},
                                failing = {.name = "failing", .encoder = &failing_ops};

static struct job *job_into(const char *path, const char *mode, const struct format_type *format)
{
    struct buffer members = {0};
    buffer_printf(&members, "'sink': {'url': 'file:%s', 'writeMode': '%s'}", path, mode);
    struct job *job = fixture_job(buffer_text(&members));
    buffer_free(&members);
    job->sink.format = format;
    return job;
}

static const char *path_in_new_directory(const char *name)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", fixture_directory(), name);
    return fixture_keep(buffer_take(&path), free);
}

/* Takes a checkpoint as the pipeline does, and returns its record. */
static cJSON *save(struct sink *sink, bool closes)
{
    static uint64_t sequence;
    struct error err;
    struct flush flush = {.checkpoint = cJSON_CreateObject(), .is_between_transactions = true};
    cJSON_AddBoolToObject(flush.checkpoint, CHECKPOINT_CLOSED, closes);
    json_put_u64(flush.checkpoint, CHECKPOINT_SEQUENCE, ++sequence);
    if (!sink->ops->flush(sink, &flush, &err) || !sink_sync(sink, &err) ||
        !sink_settle(sink, sequence, &err))
        fail_msg("%s", err.message);
    map_free(&flush.records, free);
    return flush.checkpoint;
}

/* Runs a new job that writes the changes, with a checkpoint on the way, and ends. */
static void run(const struct job *job, const char *changes)
{
    struct error err;
    struct cancel *cancel = cancel_new(NULL);
    struct sink *sink =
        sink_open(&(struct sink_request){job, cancel, .records = &(struct map){0}}, &err);
    struct batch *batch = fixture_batch(fixture_table("t", "id INT PRIMARY KEY"), changes);
    bool needs_checkpoint = false;
    assert_non_null(sink);
    if (!sink_prepare(sink, &(struct table_plan){0}, &err) ||
        !sink_before_write(sink, batch, false, &needs_checkpoint, &err))
        fail_msg("%s", err.message);
    if (needs_checkpoint)
        cJSON_Delete(save(sink, false));
    if (!sink->ops->write(sink, batch, &(struct write_result){0}, &err))
        fail_msg("%s", err.message);
    cJSON_Delete(save(sink, false));
    cJSON_Delete(save(sink, true));
    sink->ops->close(sink);
    cancel_free(cancel);
}

static void check_bytes(int fd, const char *expected, size_t length)
{
    char found[64];
    assert_int_equal(read(fd, found, sizeof found), length);
    assert_memory_equal(found, expected, length);
    close(fd);
}

#define CHECK_BYTES(fd, literal) check_bytes(fd, literal, sizeof(literal) - 1)

TEST(a_binary_formats_file_gets_no_line_ends_even_when_it_is_appended_to)
{
    const char *path = path_in_new_directory("out.bin");
    run(job_into(path, "new", &binary), "c 10; c 1");
    run(job_into(path, "append", &binary), "c 2");
    CHECK_BYTES(open(path, O_RDONLY | O_CLOEXEC), "\0\n\0\1\0\2");
}

TEST(a_format_that_cannot_open_keeps_its_sink_from_opening)
{
    struct error err;
    const char *path = path_in_new_directory("out.bin");
    assert_null(sink_open(
        &(struct sink_request){job_into(path, "new", &failing), .records = &(struct map){0}},
        &err));
    assert_contains(err.message, "the registry is away");
    assert_int_not_equal(access(path, F_OK), 0);
}

TEST(a_sink_needs_none_of_the_hooks)
{
    struct sink sink = {.ops = &(struct sink_ops){0}};
    struct table_plan plan = {0};
    struct findings findings = {0};
    struct error err;
    enum commit_hint hint = HINT_NONE;
    bool needs_checkpoint = false;
    sink_validate(&sink, &plan, NULL, true, &findings);
    assert_int_equal(findings.count, 0);
    assert_true(sink_prepare(&sink, &plan, &err) &&
                sink_before_write(&sink, &(struct batch){0}, false, &needs_checkpoint, &err) &&
                sink_idle(&sink, &hint, &err) && sink_sync(&sink, &err) &&
                sink_settle(&sink, 1, &err));
    assert_false(needs_checkpoint || hint);
    findings_free(&findings);
}
