/* type.c: the descriptors of the mysql:// and postgresql:// sinks, and the checks of their
 * settings. */
#include "common/base/text.h"
#include "common/config/settings.h"
#include "common/config/source_kind.h"
#include "common/config/url.h"
#include "sinks/database/database.h"
#include "sinks/database/digest.h"
#include "sinks/database/driver.h"
#include "sinks/database/postgresql/chosen_type.h"

static bool read_mysql_url(struct sink_settings *sink, const char *rest, struct error *err)
{
    static const struct url_form form = {
        "--sink (sink.url)", "mysql://user[:password]@host[:port][/db]", 3306,
        "takes no options: TLS goes in sink.tls, and the rest in sink.session",
        .takes_database = true};
    bool ok = url_read_server(&form, rest, &sink->endpoint, err);
    sink->home = sink->endpoint.database;
    return ok;
}

static bool read_postgresql_url(struct sink_settings *sink, const char *rest, struct error *err)
{
    static const struct url_form form = {
        "--sink (sink.url)",
        "postgresql://user[:password]@host[:port]/db",
        5432,
        "takes no options: TLS goes in sink.tls, and a schema in sink.schema",
        .takes_database = true,
        .needs_database = true};
    sink->home = sink->schema;
    return url_read_server(&form, rest, &sink->endpoint, err);
}

static bool validate_settings(struct job *job, struct error *err)
{
    struct sink_settings *sink = &job->sink;
    if (sink->publish == PUBLISH_ATOMIC && job->mode != MODE_SNAPSHOT)
        return error_set(err, ERROR_SETUP,
                         "sink.publish atomic is for a job that ends with its copy: add --mode "
                         "snapshot, or leave it out");
    bool only_adds = !job_source_kind(job)->mirrors_tables;
    if (!setting_given(job, "sink.writeMode"))
        sink->write_mode = only_adds ? WRITE_INSERT : WRITE_UPSERT;
    enum write_mode mode = sink->write_mode;
    if (only_adds ? sink->type != &mysql_sink_type && mode != WRITE_INSERT : mode == WRITE_IGNORE)
        return error_set(err, ERROR_SETUP,
                         "sink.writeMode: only queries into MySQL can ignore, and queries into "
                         "PostgreSQL can only insert");
    return mode == WRITE_UPSERT || mode == WRITE_INSERT || mode == WRITE_REPLACE ||
           mode == WRITE_IGNORE ||
           error_set(err, ERROR_SETUP,
                     "sink.writeMode for a database is upsert, insert or replace. To empty the "
                     "tables first, put TRUNCATE TABLE @table in sink.preSql");
}

static bool holds_state(const struct job *job)
{
    return job_source_kind(job)->can_resume;
}

const struct sink_type mysql_sink_type = {
    .schemes = {"mysql://"},
    .read_url = read_mysql_url,
    .audiences = 1 << FOR_DATABASES | 1 << FOR_TRANSACTIONAL_DATABASES | 1 << FOR_STATE_HOLDERS,
    .validate = validate_settings,
    .open = database_sink_open,
    .holds_state = holds_state,
    .complete_routes = database_complete_routes,
    .new_reader = database_reader_new,
    .writes_tables = true,
    .has_write_modes = true};

/* libpq uses them only if its sslrootcert is "system", which a service file can say too. */
static bool may_name_system_authorities(const struct job *job)
{
    return text_equal(job->sink.endpoint.tls.ca, "system") ||
           text_equal(getenv("PGSSLROOTCERT"), "system") || getenv("PGSERVICE");
}

static bool validate_postgresql_settings(struct job *job, struct error *err)
{
    for (size_t i = 0; i < job->sink.types.count; i++)
        if (!pg_check_choice(job->sink.types.items[i].to, err))
            return error_wrap(err, "sink.types[%zu].to", i);
    return validate_settings(job, err);
}

const struct sink_type postgresql_sink_type = {
    .schemes = {"postgresql://", "postgres://"},
    .read_url = read_postgresql_url,
    .audiences = 1 << FOR_DATABASES | 1 << FOR_TRANSACTIONAL_DATABASES | 1 << FOR_STATE_HOLDERS |
                 1 << FOR_POSTGRESQL | 1 << FOR_CHOSEN_TYPES,
    .validate = validate_postgresql_settings,
    .open = database_sink_open,
    .holds_state = holds_state,
    .complete_routes = database_complete_routes,
    .new_reader = database_reader_new,
    .writes_tables = true,
    .has_write_modes = true,
    .has_search_path = true,
    .uses_system_authorities = may_name_system_authorities};

const struct driver *driver_of(const struct job *job)
{
    return job->sink.type == &mysql_sink_type        ? &mysql_driver
           : job->sink.type == &postgresql_sink_type ? &postgresql_driver
                                                     : NULL;
}
