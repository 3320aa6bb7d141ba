/* job.h: everything that a user has asked for. settings.h says how it is filled in. */
#pragma once

#include "common/base/error.h"
#include "common/base/map.h"
#include "common/config/copy_filters.h"
#include "common/config/debezium.h"
#include "common/config/format_type.h"
#include "common/config/guards.h"
#include "common/config/layout_rules.h"
#include "common/config/limits.h"
#include "common/config/partition_rules.h"
#include "common/config/queries.h"
#include "common/config/registry.h"
#include "common/config/routes.h"
#include "common/config/sink_type.h"
#include "common/config/tasks.h"
#include "common/config/topics.h"
#include "common/config/transforms.h"
#include "common/config/type_rules.h"
#include "common/model/endpoint.h"
#include "common/model/position.h"

enum mode { MODE_INITIAL, MODE_SNAPSHOT, MODE_TAIL };
enum compression { COMPRESS_NONE, COMPRESS_GZIP, COMPRESS_ZSTD };
enum write_mode {
    WRITE_NEW,
    WRITE_APPEND,
    WRITE_TRUNCATE,
    WRITE_UPSERT,
    WRITE_INSERT,
    WRITE_REPLACE,
    WRITE_IGNORE
};
enum csv_dialect { CSV_STANDARD, CSV_DATAX, CSV_UNQUOTED };
enum on_schema_change { SCHEMA_APPLY, SCHEMA_IGNORE, SCHEMA_FAIL, SCHEMA_MIRROR };
enum sink_indexes { INDEXES_CREATED, INDEXES_ALL, INDEXES_NONE };
enum publish { PUBLISH_DIRECT, PUBLISH_ATOMIC };
enum repair_mode { REPAIR_AUTO, REPAIR_MANUAL };
enum flink_envelope { FLINK_DEBEZIUM, FLINK_CANAL };
enum on_truncate { TRUNCATE_EMIT, TRUNCATE_SKIP, TRUNCATE_FAIL };
enum delivery { DELIVERY_EXACTLY_ONCE, DELIVERY_AT_LEAST_ONCE };
enum s3_addressing { S3_ADDRESSING_AUTO, S3_ADDRESSING_PATH, S3_ADDRESSING_VIRTUAL };
enum on_purged { PURGED_FAIL, PURGED_RESNAPSHOT };
enum cascade_policy { CASCADES_FOLLOW, CASCADES_IGNORE };
enum lock_method { LOCKING_AUTO, LOCKING_GLOBAL, LOCKING_TABLES, LOCKING_NONE };
enum zero_dates { ZERO_DATES_KEEP, ZERO_DATES_NULL, ZERO_DATES_INFINITY };
enum zero_characters { ZERO_CHARACTERS_KEEP, ZERO_CHARACTERS_REMOVE, ZERO_CHARACTERS_REPLACE };

/* In the order of enum mode, and ending with NULL. */
extern const char *const mode_names[];

enum { MAX_SETTINGS = 224 };

/* A setting with choices is an int that holds the enum named beside it. */
struct job {
    char *name, *state;
    int mode; /* enum mode */
    bool until_caught_up, dry_run;
    struct listen_address {
        char *text;
        char host[256], port[6];
    } listen;
    struct {
        int level, format; /* enum log_level, enum log_format */
    } log;
    struct {
        char *url, *password, *password_file, *from;
        char *from_name; /* what an imported file has in place of `from`; or NULL */
        struct strings tables, exclude, go_past, session;
        struct queries queries;
        int64_t server_id;
        int on_purged; /* enum on_purged */
        int cascades;  /* enum cascade_policy */
        struct strings cascades_except;
        char *signal_table; /* db.table, or NULL */
        struct endpoint endpoint;
    } source;
    struct sink_settings {
        char *url;
        const struct format_type *format;
        int format_index;         /* in format_types */
        int write_mode;           /* enum write_mode */
        int on_truncate;          /* enum on_truncate */
        bool must_skip_truncates; /* the user has chosen emit, but the format has no `t` */
        int zero_dates;           /* enum zero_dates */
        int delivery;             /* enum delivery */
        bool schema_changes, tombstones, takes_over;
        struct map properties;
        struct {
            int64_t partitions, replication_factor; /* 0 for the broker's default */
            struct map config;
            struct topic_rewrites rewrites;
            bool uses_added_partitions;
        } topics;
        struct debezium_settings debezium;
        struct registry_settings registry;
        int partition_by; /* enum partitioning */
        struct partition_rules partition_rules;
        char *time_zone;
        bool bootstraps;
        struct {
            int64_t partitions; /* 0 for all that a topic has */
            bool hashes_database;
        } canal;
        struct maxwell_settings {
            bool commit_info, xoffset, nulls, position, server_id, thread_id, push_timestamp;
            bool primary_keys, primary_key_columns, array_keys, murmur3;
            char *schema_topic;
        } maxwell;
        struct flink_settings {
            int envelope; /* enum flink_envelope */
            bool booleans, plain_decimals, iso_timestamps, table_headers;
            bool zero_dates_as_null; /* follows from sink.zeroDates */
            struct map headers;
        } flink;
        struct csv_settings {
            char *delimiter, *null_format, *encoding, *op_column;
            bool header, escapes_formulas, base64;
            int dialect; /* enum csv_dialect */
            char *line_end, *date_format, *time_format, *datetime_format;
            struct strings header_names;
        } csv;
        int compression; /* enum compression */
        struct {
            int64_t bytes, seconds; /* 0 for never */
        } rotate;
        struct {
            char *stem;     /* what precedes {run} in the file's name; NULL without that */
            int write_mode; /* enum write_mode, for the files that begin so */
        } run;
        struct s3_settings {
            char *endpoint, *region, *profile, *ca;
            int addressing; /* enum s3_addressing */
        } s3;

        /* Of a database. */
        struct endpoint endpoint;
        char *password, *password_file, *schema, *state_schema;
        int on_schema_change; /* enum on_schema_change */
        int indexes;          /* enum sink_indexes */
        int publish;          /* enum publish */
        int zero_characters;  /* enum zero_characters */
        struct type_rules types;
        struct layout_rules layouts;
        int64_t batch_rows, batch_bytes;
        struct strings session, pre_sql, post_sql;
        const char
            *home; /* the database or schema for every table, or NULL for the source's name */

        const struct sink_type *type;
        const char *target; /* the path or the brokers, within the URL */
    } sink;
    struct routes routes;
    struct transforms transforms;
    struct error_limit error_limit;
    struct guards guards;
    struct tasks tasks;
    struct alerts alerts;
    struct {
        int64_t most_bytes, most_reruns, most_stops, timeout_s;
    } freeze;
    struct {
        int64_t channel, record, byte; /* a limit of 0 is none */
        int64_t byte_capacity;
    } speed;
    struct {
        int lock; /* enum lock_method */
        int64_t chunk_rows, lock_wait_s, view_s;
        struct copy_filters filters;
    } snapshot;
    struct {
        int64_t max_attempts, max_delay_ms;
    } retry;
    struct {
        int mode; /* enum repair_mode; see job_repairs */
        struct strings except;
    } repair;

    /* For each setting: 0 if it has its default, else higher the later it was given. */
    unsigned given[MAX_SETTINGS];
    unsigned given_count;
    uint64_t hashes[MAX_SETTINGS]; /* of each setting's given value */
};

/* Starts with every default. */
void job_init(struct job *job);
void job_free(struct job *job);

/* Once all settings are in: looks up the format, checks the name, and works out the state
 * directory. */
bool job_resolve_state(struct job *job, struct error *err);

/* The same, then checks the settings against each other and takes the URLs apart. */
bool job_resolve(struct job *job, struct error *err);

/* 0 if the setting has its default; otherwise higher the later it was given. */
unsigned setting_given(const struct job *job, const char *key);

/* Whether the job stops by itself. */
bool job_has_end(const struct job *job);
/* Whether the job copies stale tables again by itself. */
bool job_repairs(const struct job *job);
/* Whether a row that is copied again takes the place of the sink's row with that key. */
bool job_overwrites_rows(const struct job *job);
/* Such a job needs few rights: it keeps no state in its sink, and makes no tables there. It starts
 * afresh each time, and leaves it to a database to convert values. */
bool job_has_queries(const struct job *job);
/* Whether starting such a job again would write none of its rows twice. */
bool job_can_repeat(const struct job *job);
bool job_delivers_schema_changes(const struct job *job);
bool job_format_reads_schema_changes(const struct job *job);
/* Whether the sink is given them, for either reason. */
bool job_routes_schema_changes(const struct job *job);
/* Whether the sink sees tables as the source has them. */
bool job_keeps_shapes(const struct job *job);
/* Whether some of what it reads is kept from the sink. */
bool job_withholds(const struct job *job);
/* Whether the output has no way to say that a row has changed. */
bool job_only_appends(const struct job *job);
/* Returns the remedy if the job may not begin where files already are, and NULL if it may. */
const char *job_refuses_earlier_files(const struct job *job);
/* These two ask the job's format; see `conceals_columns` in format_type.h. */
bool job_format_conceals_columns(const struct job *job);
enum column_visibility job_column_visibility(const struct job *job, const struct table *table,
                                             const struct column *column);
/* The settings that decide a file's bytes, for the caller to free; NULL for plain JSON. */
char *job_describe_form(const struct job *job);

/* Whether the sink has tables, and alters them as the source does. */
bool job_alters_tables(const struct job *job);
