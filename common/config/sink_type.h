/* sink_type.h: the descriptor of a kind of sink.
 *
 * A descriptor says how a sink's URL is read, which settings it takes, what it can do and how it is
 * opened, so code outside the sink asks for a capability and never for a name. Each sink defines
 * its descriptor in its own folder, and SINK_TYPES lists them all. common/model/sink.h has the
 * operations of a sink once it is open. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

struct cancel;
struct job;
struct sink_request;
struct sink_settings;
struct table_reader;

/* The table of sinks, whose first is the default. The row SINK(x, text) stands for the descriptor
 * x_sink_type. Help and errors join the texts into one list, so each starts with its separator. */
#define SINK_TYPES(SINK)                                                                           \
    SINK(stdout, "- (standard output)")                                                            \
    SINK(file, ", file:PATH")                                                                      \
    SINK(s3, ", s3://bucket/path")                                                                 \
    SINK(kafka, ", kafka://host:port[,host:port]")                                                 \
    SINK(mysql, ", mysql://user@host:port[/db]")                                                   \
    SINK(postgresql, ", postgresql://user@host:port/db")                                           \
    SINK(clickhouse, " or clickhouse://user@host:port[/db]")

#define SINK_URL_FORM(name, text) text
#define SINK_URL_FORMS SINK_TYPES(SINK_URL_FORM)

/* Only `schemes` and `open` are required. */
struct sink_type {
    const char *schemes[2]; /* how its URL can begin; the first that matches counts */
    /* Reads what follows the scheme. By default that is the `target`, and must not be empty. */
    bool (*read_url)(struct sink_settings *settings, const char *rest, struct error *err);
    unsigned audiences; /* which settings it takes: 1 << each enum audience that it belongs to */
    /* Checks the job's settings against each other, and sets the defaults that depend on others. */
    bool (*validate)(struct job *job, struct error *err);
    /* NULL on failure. */
    struct sink *(*open)(const struct sink_request *request, struct error *err);
    /* Whether the sink keeps this job's state, and commits it together with the rows. */
    bool (*holds_state)(const struct job *job);
    /* Whether it may verify this job's server against the system's certificates. */
    bool (*uses_system_authorities)(const struct job *job);
    /* For a sink whose state can carry a job's side files: the largest record that it takes. */
    uint64_t (*state_record_bytes)(const struct job *job);
    /* For a sink that holds the state only under some settings: changes the job's so that it does,
     * which lets `tailrace reset` reach what an earlier run has left there. */
    void (*enable_state)(struct job *job);
    /* A sink that writes tables needs these two. The first completes the routes that have `as`: the
     * target table supplies the names for ["*"] and the schema for *.table, and decides which added
     * columns belong in the key. The second is for `verify`; see sinks/tables/reader.h. */
    bool (*complete_routes)(struct job *job, struct cancel *cancel, struct error *err);
    struct table_reader *(*new_reader)(const struct job *job, struct cancel *cancel);

    bool writes_tables;   /* it applies rows to a database's tables, rather than encode events */
    bool sends_messages;  /* each record is a message with a key, on a topic */
    bool writes_stdout;   /* it writes to the process's standard output */
    bool has_write_modes; /* it takes sink.writeMode, and `validate` checks the value */
    bool has_search_path; /* the server can find the schema of a table that is named without one */
    bool verifies_without_ca; /* the system's authorities stand in for a missing sink.tls.ca */
    bool takes_real_dates; /* its usual types hold no zero date, and it has no driver to say so */
    bool serves_groups;    /* workers can meet there */
    bool always_carries_side_files; /* in its state, and not only for a worker's job */
};

/* The descriptors of SINK_TYPES, ending with NULL. */
extern const struct sink_type *const sink_types[];
