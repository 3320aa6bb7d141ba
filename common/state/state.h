/* state.h: a job's state directory, which holds key-value records in SQLite and has one owner at a
 * time.
 *
 * The records (common/model/records.h) are the job's checkpoint: its position, its tables and its
 * counts. Changes are staged in memory, and committed together.
 *
 * Invariant: a commit is durable when it returns, and a crash leaves all of it or none. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/map.h"
#include "common/state/lock.h"

/* Raise it, with a migration, when an older program would misread what a newer one stores. */
enum { STATE_VERSION = 1 };

/* The directory's other files, which folders of cdc/ keep. */
#define DIRTY_STORE_FILE "dirty.db"
#define HOLD_STORE_FILE "hold.db"
#define TASK_STORE_FILE "tasks.db"
#define CASCADE_STORE_FILE "cascades.db"
#define CASCADE_MARKER_FILE CASCADE_STORE_FILE "-unsynced"
#define LIVE_STATS_FILE "vitals"
#define STAGING_DIRECTORY "staging"

struct sqlite3;

/* The path of a file in the directory, for the caller to free. */
char *state_path(const char *directory, const char *name);
/* Opens an SQLite file with these flags, and refuses one of a newer format. *version is 0 until the
 * file has a schema. Close *db even after a failure. */
bool state_open_file(const char *path, int flags, struct sqlite3 **db, int *version,
                     struct error *err);

struct state;

bool state_exists(const char *directory);

/* Makes the directory if need be, and locks it. NULL on failure. */
struct state *state_own(const char *directory, struct error *err);

/* For reading and for adding requests, beside a job that may be running. NULL on failure. */
struct state *state_observe(const char *directory, struct error *err);

void state_close(struct state *state); /* takes NULL */

/* Closes an owned state, and removes its files and, if that empties it, its directory. */
bool state_delete(struct state *state, struct error *err);

bool state_remove_side_files(const char *directory, bool keeps_hold_store, struct error *err);
bool state_remove_cascade_store(const char *directory, struct error *err);
/* Removes the directory in which a sink stages files, with those. */
bool state_remove_staging(const char *directory, struct error *err);

/* Whether the directory has an owner other than this `state`. */
bool state_is_in_use(const struct state *state);
bool state_is_taken(const char *directory);
struct lock *state_lock(struct state *state);

/* Fills the map with every committed record, as text to free. */
bool state_load(struct state *state, struct map *records, struct error *err);
bool state_load_without_definitions(struct state *state, struct map *records, struct error *err);
bool state_load_requests(struct state *state, struct map *records, struct error *err);

/* Whether any key starts with the prefix. A failure gives true, and is reported when the records
 * are loaded. */
bool state_has_record(struct state *state, const char *prefix);

/* These stage a record for the next commit. A NULL value removes it. state_put_json takes over its
 * value. */
void state_put(struct state *state, const char *key, const char *value);
void state_put_json(struct state *state, const char *key, cJSON *value);

const struct map *state_staged(const struct state *state);
bool state_commit(struct state *state, struct error *err);
/* The two halves of a commit, which may run on two threads: state_move_staged adds the staged
 * records to the map, and state_write commits a map. */
void state_move_staged(struct state *state, struct map *records);
bool state_write(struct state *state, const struct map *records, struct error *err);

/* Forgets what was put since the last commit. */
void state_discard(struct state *state);
