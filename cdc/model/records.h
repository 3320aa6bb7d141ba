/* records.h: the keys of the state records. Each value is a JSON object; docs/state.md has them. */
#pragma once

#define RECORD_JOB "job"
#define RECORD_POSITION "position"
#define RECORD_SINK "sink"
#define RECORD_STATUS "status"
#define RECORD_SCANNING "scanning"
#define RECORD_PARKED "parked"
#define RECORD_HANDOVER "handover"
#define RECORD_APPLIED "applied"
#define RECORD_REPLAYING "replaying"
/* Followed by when it was made. */
#define RECORD_REQUEST "request:"

/* Followed by a table's id. */
#define RECORD_TABLE "table:"
#define RECORD_DEFINITION "definition:"
#define RECORD_ACCOUNT "account:"

/* Followed by a path below the sink's directory. */
#define RECORD_FILE "file:"

/* Followed by a database's name. */
#define RECORD_DATABASE "database:"
