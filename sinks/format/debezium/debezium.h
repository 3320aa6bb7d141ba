/* debezium.h: what the parts of the format debezium share. */
#pragma once

#include "sinks/format/debezium/columns.h"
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

/* A table's Kafka Connect fields and schemas, worked out once for each definition. */
struct connect_table {
    const struct table *table;
    struct connect_row rows[FIELD_IN_HEADER + 1];
    bool *is_hidden; /* for each column */
    bool may_not_fit;
    char *label;
    /* What precedes and follows a payload. */
    struct buffer key_start, key_end, value_start;
    struct buffer key_addition; /* JSON members that a topic rewrite adds to the key */
};

/* A transaction whose BEGIN marker has been sent, and whose END marker has not. */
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
    /* The cached "source" object before and after its row number, and its snapshot marker. */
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

/* These append one field of the envelope, or the whole source, as a JSON value or its schema. */
void fact_add(const struct debezium *debezium, const struct change *change, enum fact fact,
              struct buffer *out);
void fact_add_schema(enum fact fact, const char *name, bool is_added, struct buffer *out);
void source_add(struct debezium *debezium, const struct change *change, struct buffer *out);
void source_add_schema(struct buffer *out);

/* transactions.c */

/* Call these before and after a row is sent. They keep the counts, and send BEGIN and END. */
bool transaction_enter(struct debezium *debezium, const struct change *change,
                       struct record_writer *records, struct error *err);
bool transaction_leave(struct debezium *debezium, const struct change *change,
                       struct record_writer *records, struct error *err);
/* Ends any open transaction, as is needed when its last rows were filtered out. */
bool transaction_end(struct debezium *debezium, struct record_writer *records, struct error *err);
void transaction_save(struct encoder *encoder, cJSON *checkpoint);
void transaction_restore(struct encoder *encoder, const cJSON *checkpoint);
void transaction_forget(struct open_transaction *transaction);

/* schema_changes.c */

bool schema_change_emit(struct debezium *debezium, const struct change *change,
                        struct record_writer *records, struct error *err);
