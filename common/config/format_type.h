/* format_type.h: the descriptor of an output format.
 *
 * A descriptor says which settings a format takes and what it can do, so code outside the format
 * asks for a capability and never for a name. Each format defines its descriptor in sinks/format/,
 * where formats.c lists them all. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

struct column;
struct cJSON;
struct job;
struct table;

/* How the records in a file or a stream are separated. */
enum record_framing {
    FRAMING_JSON_LINES, /* one JSON object on each line, in UTF-8 */
    FRAMING_TEXT_LINES, /* lines in an encoding that the user chooses */
    FRAMING_BINARY,     /* by the format itself: sinks neither look for line ends nor add them */
};

/* Which messages about rows have a key. */
enum message_keys { KEYS_OF_KEYED_TABLES, KEYS_ALWAYS, KEYS_NEVER };

enum column_visibility { COLUMN_SHOWN, COLUMN_MASKED, COLUMN_LEFT_OUT };
/* By what a consumer can tell which rows a `t` event is for. */
enum truncate_scope {
    SCOPE_NAME_AND_COLUMNS, /* the table's name, and the values of the columns that a route adds */
    SCOPE_NAME,
    SCOPE_COLUMNS,
    SCOPE_TOPIC, /* the event has both, but the format's usual consumers go by its topic alone */
};

/* A value, as a user would write it, for a setting that the job leaves out. */
struct setting_default {
    const char *key, *value;
};

/* Only `name` and `encoder` are required. */
struct format_type {
    const char *name;
    const struct encoder_ops *encoder; /* see sinks/format/format.h */

    /* The FOR_FORMATS settings that it takes, as keys or whole sections, ending with NULL. */
    const char *const *settings;
    const struct setting_default *defaults; /* ends with a NULL key */
    /* Checks the job's settings against each other, and sets the defaults that depend on others. */
    bool (*validate)(struct job *job, struct error *err);
    /* Appends the settings that decide a file's bytes, each group followed by "; ". The text is
     * stored, and compared when the job resumes. Without this function it is the format's name. */
    void (*describe)(const struct job *job, struct buffer *out);

    const char *extension; /* a new job's path that ends so chooses the format; or NULL */
    enum record_framing framing;
    enum message_keys keys;
    enum truncate_scope truncate_scope;
    bool is_tabular; /* a file holds one table with fixed columns: see file_layout.h */
    /* Its files are Parquet's row groups and a footer, which sinks write by sinks/format/parquet/.
     * Nothing can be appended after that, so a file sink always writes numbered parts. */
    bool has_footer;
    /* Readers put the files of a table's definitions together by the names of their columns, and
     * by one key. They follow no rename, and fill nothing but NULL in. */
    bool is_read_by_name;
    bool needs_whole_rows; /* it cannot express that a row image lacks a column */
    bool allows_null_keys;
    bool takes_real_dates;    /* a row with a zero or impossible date is dirty */
    bool has_own_zero_dates;  /* it has its own rules for them, so sink.zeroDates must be keep */
    bool marks_snapshot_ends; /* it needs the first and last rows of a snapshot marked */
    bool announces_tables;    /* with sink.schemaChanges, a snapshot begins with definitions */
    bool has_keyless_schema_changes;
    bool places_schema_changes; /* they go to topics of its choice, and never to the job's own */
    /* Kafka's settings only draw a warning with another sink, so that a job that was imported from
     * a connector can be tried out on a file. */
    bool tolerates_kafka_settings;
    /* Whether its encoder is to be given schema changes, even without sink.schemaChanges. */
    bool (*reads_schema_changes)(const struct job *job);
    /* Appends all of a routed definition that, beside a row's values, decides the key and the
     * partition of its messages. Without this function it is the names of the key's columns. */
    void (*describe_key)(const struct job *job, const struct table *table, struct buffer *out);
    /* Whether it writes the same value in another way once a column of that routed table has been
     * altered. */
    bool (*recodes)(const struct job *job, const struct table *table, const struct column *was,
                    const struct column *is);
    bool (*has_keyless_truncates)(const struct job *job);
    /* Whether the output has no `t` events, whatever sink.onTruncate says. */
    bool (*lacks_truncates)(const struct job *job);
    /* Whether the output has no way to say that a row has changed. */
    bool (*only_appends)(const struct job *job);
    /* For a format whose own settings can mask or leave out columns as it encodes: whether this job
     * has such settings, and what they do to a column, named as the sink sees it. */
    bool (*conceals_columns)(const struct job *job);
    enum column_visibility (*visibility)(const struct job *job, const struct table *table,
                                         const struct column *column);
    /* The first adds those settings, without any secret, to an object for the job's state. The
     * second reads such an object, and gives a text that stands for what they do to a column, or
     * NULL. */
    void (*save_column_rules)(const struct job *job, struct cJSON *rules);
    const char *(*saved_column_rule)(const struct cJSON *rules, const struct table *table,
                                     const char *column);
};

/* Every format and its name, in the same order and ending with NULL. */
extern const struct format_type *const format_types[];
extern const char *const format_names[];
