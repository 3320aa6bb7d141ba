/* debezium.h: what the parts of the format debezium share. */
#pragma once

#include "sinks/format/debezium/field.h"
#include "sinks/format/format.h"

/* Members of a schema, as JSON. Each but SCHEMA_FIELD ends with a comma. */
#define SCHEMA_FIELD(type, optional, name)                                                         \
    "{\"type\":\"" type "\",\"optional\":" optional ",\"field\":\"" name "\"}"
#define NEEDED(type, name) SCHEMA_FIELD(type, "false", name) ","
#define OPTIONAL(type, name) SCHEMA_FIELD(type, "true", name) ","
#define STRUCT_OF "{\"type\":\"struct\",\"fields\":["
#define NAMED(optional, name) "],\"optional\":" optional ",\"name\":\"" name "\",\"version\":1"

struct connect_row {
    struct connect_field *fields;
    struct json_plan *plan;
};

/* What can be worked out once for a definition. */
struct connect_table {
    const struct table *table;
    struct connect_row rows[FIELD_IN_HEADER + 1];
    bool *is_hidden; /* for each column */
    bool may_not_fit;
    char *label;
    /* What precedes and follows a payload. */
    struct buffer key_start, key_end, value_start;
    struct buffer key_addition; /* members */
};

/* One that has begun on the transaction topic. */
struct open_transaction {
    char *id; /* NULL for none */
    int64_t time_ms;
    uint64_t count;
    struct map counts; /* a uint64_t for each table's label */
};

struct debezium {
    struct encoder encoder;
    const struct debezium_settings *settings;
    struct buffer context; /* headers */
    /* The source up to the row number and after it, for the encoder's origin and that marker. */
    struct buffer source_start, source_end;
    const char *marker;
    struct buffer clock; /* the envelope's last members */
    struct buffer scratch, other_key;
    struct open_transaction transaction;
    uint64_t table_order; /* of the change at hand; 0 if it is in no transaction */
    struct table *transaction_topic, *heartbeat_topic;
    int64_t beat_due_ms;
};

/* table.c */

const struct connect_table *connect_table_for(struct debezium *debezium, struct table *table);
/* Appends what precedes a payload, if there are schemas, and what follows it. */
void payload_begin(struct buffer *out, bool has_schema, const char *schema);
void payload_end(struct buffer *out, bool has_schema);

/* facts.c */

/* Both append JSON. */
void fact_add(const struct debezium *debezium, const struct change *change, enum fact fact,
              struct buffer *out);
void fact_add_schema(enum fact fact, const char *name, bool is_added, struct buffer *out);
void source_add(struct debezium *debezium, const struct change *change, struct buffer *out);
void source_add_schema(struct buffer *out);

/* transactions.c */

/* Before a row is sent, and after it has been. They keep the counts, and send the markers. */
bool transaction_enter(struct debezium *debezium, const struct change *change,
                       struct record_writer *records, struct error *err);
bool transaction_leave(struct debezium *debezium, const struct change *change,
                       struct record_writer *records, struct error *err);
/* For one whose last rows were not for the sink. */
bool transaction_end(struct debezium *debezium, struct record_writer *records, struct error *err);
void transaction_save(struct encoder *encoder, cJSON *mark);
void transaction_restore(struct encoder *encoder, const cJSON *mark);
void transaction_forget(struct open_transaction *transaction);

/* schema_changes.c */

bool schema_change_emit(struct debezium *debezium, const struct change *change,
                        struct record_writer *records, struct error *err);
