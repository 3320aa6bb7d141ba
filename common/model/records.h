/* records.h: the keys of the state records. Each value is a JSON object; docs/state.md has them. */
#pragma once

#include "common/base/error.h"

#define RECORD_JOB "job"
#define RECORD_POSITION "position"
#define RECORD_SINK "sink"
#define RECORD_STATUS "status"
#define RECORD_SCANNING "scanning"
#define RECORD_UNLOCKED "unlocked"
#define RECORD_DEFERRED "parked"
#define RECORD_OVERLAP "handover"
#define RECORD_APPLIED "applied"
#define RECORD_REPLAYING "replaying"
#define RECORD_TASKS "tasks"
#define RECORD_CASCADES "cascades"
#define RECORD_POSTPONED "postponed"
/* This prefix is followed by the time when the request was made. */
#define RECORD_REQUEST "request:"

/* These prefixes are followed by a table's id. */
#define RECORD_TABLE "table:"
#define RECORD_DEFINITION "definition:"
#define RECORD_ACCOUNT "account:"
#define RECORD_WATCH "watch:"
#define RECORD_HOLD "hold:"
#define RECORD_REMOVED "removed:"
#define RECORD_SIGNAL "signal:"
/* This one is followed by a colon and a destination too. */
#define RECORD_LEFT "left:"

/* This prefix is followed by the pool's number. */
#define RECORD_POOL "pool:"

/* This prefix is followed by a path below the sink's directory. */
#define RECORD_FILE "file:"

/* This prefix is followed by FILE:TABLE:ROWID of a side file's row. Only Kafka and S3 hold such
 * records. */
#define RECORD_SIDE "side:"
/* This one names the directory of the worker that has the side files. */
#define RECORD_HOME RECORD_SIDE "home"

/* This prefix is followed by a database's name. */
#define RECORD_DATABASE "database:"

/* Sets the error for a record that cannot be read. Returns false. */
static inline bool record_damaged(const char *key, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "the state record %s is damaged. Restore the state directory from a backup, "
                     "or start again with a new one",
                     key);
}
