/* type.c: the descriptor of the clickhouse:// sink, and the checks of its settings. */
#include "common/base/text.h"
#include "common/config/settings.h"
#include "common/config/source_kind.h"
#include "common/config/url.h"
#include "sinks/clickhouse/clickhouse.h"
#include "sinks/clickhouse/column_type.h"

enum { HTTP_PORT = 8123, HTTPS_PORT = 8443 };

/* Which port is the default depends on sink.tls, so the form has none. */
static bool read_url(struct sink_settings *sink, const char *rest, struct error *err)
{
    static const struct url_form form = {
        "--sink (sink.url)", "clickhouse://user[:password]@host[:port][/db]", 0,
        "takes no options: TLS goes in sink.tls", .takes_database = true};
    struct endpoint *endpoint = &sink->endpoint;
    if (!url_read_server(&form, rest, endpoint, err))
        return false;
    sink->home = endpoint->database;
    bool needs_tls = endpoint->tls.mode > TLS_PREFERRED ||
                     (endpoint->tls.mode == TLS_PREFERRED &&
                      (endpoint->tls.ca || endpoint->password_command.count));
    if (!endpoint->port)
        endpoint->port = needs_tls ? HTTPS_PORT : HTTP_PORT;
    return true;
}

static bool check_types(const struct type_rules *rules, struct error *err)
{
    for (size_t i = 0; i < rules->count; i++) {
        struct ch_type type = ch_type_parse(rules->items[i].to);
        bool is_known = type.kind != CH_OTHER;
        ch_type_free(&type);
        if (!is_known)
            return error_set(err, ERROR_SETUP,
                             "sink.types[%zu].to: the job cannot write '%s' to ClickHouse. Name a "
                             "type in its exact case, such as String, Bool, UUID or Decimal(12, 2)",
                             i, rules->items[i].to);
    }
    return true;
}

static bool check_layouts(const struct layout_rules *rules, struct error *err)
{
    for (size_t i = 0; i < rules->count; i++) {
        const char *engine = rules->items[i].engine;
        if (engine && !text_equal(engine, "ReplacingMergeTree") &&
            !text_equal(engine, "ReplicatedReplacingMergeTree") &&
            !text_equal(engine, "SharedReplacingMergeTree"))
            return error_set(
                err, ERROR_SETUP,
                "sink.layouts[%zu].engine: only in a ReplacingMergeTree does a change "
                "replace or delete a row. Name that engine, or its Replicated or Shared "
                "form, without parameters",
                i);
    }
    return true;
}

static bool validate_settings(struct job *job, struct error *err)
{
    struct sink_settings *sink = &job->sink;
    enum write_mode mode = job_source_kind(job)->mirrors_tables ? WRITE_UPSERT : WRITE_INSERT;
    if (setting_given(job, "sink.writeMode") && sink->write_mode != (int)mode)
        return error_set(err, ERROR_SETUP,
                         "sink.writeMode: in ClickHouse a table's engine decides what becomes of a "
                         "row that is there. Take the setting out");
    sink->write_mode = mode;
    setting_set_default(job, "sink.batchByteSize", "16777216"); /* most of which is compressed */
    return check_types(&sink->types, err) && check_layouts(&sink->layouts, err);
}

static bool holds_state(const struct job *job)
{
    return job_source_kind(job)->can_resume;
}

static bool may_use_system_authorities(const struct job *job)
{
    return !job->sink.endpoint.tls.ca;
}

const struct sink_type clickhouse_sink_type = {
    .schemes = {"clickhouse://"},
    .read_url = read_url,
    .audiences =
        1 << FOR_DATABASES | 1 << FOR_STATE_HOLDERS | 1 << FOR_CHOSEN_TYPES | 1 << FOR_CLICKHOUSE,
    .validate = validate_settings,
    .open = ch_sink_open,
    .holds_state = holds_state,
    .uses_system_authorities = may_use_system_authorities,
    .complete_routes = ch_complete_routes,
    .new_reader = ch_reader_new,
    .writes_tables = true,
    .verifies_without_ca = true,
    .takes_real_dates = true,
    .has_write_modes = true};
