/* batch.h: a run of changes, with the progress that delivering them makes.
 *
 * A batch is the unit of commit: its resume offset and records are saved if and only if its changes
 * are durable. It owns everything it points to, and nothing in it is freed singly. */
#pragma once

#include "common/base/arena.h"
#include "common/model/position.h"
#include "common/model/retention.h"
#include "common/model/row_error.h"
#include "common/model/table.h"

enum op {
    OP_READ = 'r',
    OP_INSERT = 'c',
    OP_UPDATE = 'u',
    OP_DELETE = 'd',
    OP_TRUNCATE = 't',
    OP_SCHEMA = 's',
};

enum emptying {
    EMPTIED_AT_SOURCE,
    EMPTIED_TO_RECOPY,  /* as the user has asked */
    EMPTIED_TO_RESTART, /* an unfinished copy is taken back */
};

struct batch;
struct change;

/* A batch's progress before a run of rows. It is the first member of each source's own. */
struct rewind_point {
    /* Makes it that of the changes before this one. The records are as they were already. */
    void (*rewind)(struct batch *batch, const struct change *next);
    struct record *last_record;
};

/* For changes that make no progress. */
extern const struct rewind_point rewind_point_anywhere;

/* Where and when a run of changes happened. */
struct origin {
    const char *file, *gtid; /* gtid may be NULL */
    uint64_t offset;
    uint64_t transaction; /* the offset at which that starts; 0 outside the binlog */
    int64_t time_ms;
    uint32_t server_id;

    /* For other programs' formats. Each is 0 where it is not known. */
    uint32_t thread, logged_s; /* the session, and its statement's start */
    uint16_t micros;           /* beyond time_ms */
    uint64_t begin, xid;       /* the offset of the transaction's BEGIN, and its number */

    enum emptying emptying;                  /* of a `t` */
    unsigned channel;                        /* that copied it, from 1; else 0 */
    const struct rewind_point *rewind_point; /* or NULL */
    struct preview *preview;                 /* of its transaction, if that is still to be judged */
    /* Or NULL. Such a change is an `r`; its `before`, if any, names a row that is to go. */
    struct replayed *replayed;

    /* Of a schema change, whose own table is the new definition. One with no columns is none. The
     * old one has another name only for a sink that follows renames. A `t`, whose own table is
     * only a name, has its definition as the old one if that is known. */
    const char *statement; /* in the batch's arena */
    struct table *old_table;
    bool renames;   /* some table */
    bool announces; /* a table that is about to be copied */

    bool drops; /* of a `t`: the table is gone */
};

struct position origin_place(const struct origin *origin);

static inline uint32_t origin_logged_s(const struct origin *origin)
{
    return origin->logged_s ? origin->logged_s : (uint32_t)(origin->time_ms / 1000);
}

/* Where a change stands among the others. Only a sink that asks for them can rely on them. */
enum change_mark {
    MARK_ENDS_TRANSACTION = 1,
    MARK_FIRST_OF_TABLE = 2, /* these four are of a copy */
    MARK_LAST_OF_TABLE = 4,
    MARK_FIRST_OF_ALL = 8,
    MARK_LAST_OF_ALL = 16,
    MARK_LEAVES_KEY = 32, /* the `d` and the `c` of one update, which lie side by side */
    MARK_TAKES_KEY = 64,
};

struct change {
    struct table *table;
    const struct origin *origin;
    /* A value for each column, or NULL. A `t` with a `before` is only for rows that match it. */
    const struct value *before, *after;
    uint32_t row; /* within its rows event */
    enum op op : 16;
    unsigned marks : 16;
};

static inline bool change_is_row(const struct change *change)
{
    return change->op != OP_TRUNCATE && change->op != OP_SCHEMA;
}

enum ddl_kind { DDL_CREATES, DDL_ALTERS, DDL_DROPS, DDL_RENAMES /* to this name */, DDL_VACATES };

/* Of a schema change. */
static inline enum ddl_kind change_ddl_kind(const struct change *change)
{
    if (!change->table->column_count)
        return change->origin->renames ? DDL_VACATES : DDL_DROPS;
    return change->origin->renames                   ? DDL_RENAMES
           : change->origin->old_table->column_count ? DDL_ALTERS
                                                     : DDL_CREATES;
}

/* Of an update. */
static inline bool change_moves_key(const struct change *update)
{
    const struct table *table = update->table;
    for (size_t i = 0; i < table->key_count; i++) {
        size_t column = table->key[i];
        const struct value *before = &update->before[column], *after = &update->after[column];
        if (before->state != VALUE_ABSENT && after->state != VALUE_ABSENT &&
            !value_equal(table->columns[column].form, before, after))
            return true;
    }
    return false;
}

/* A state record to write, or with a NULL value to remove. */
struct record {
    struct record *next;
    const char *key, *value;
};

enum activity { ACTIVITY_UNCHANGED, ACTIVITY_SNAPSHOT, ACTIVITY_STREAMING, ACTIVITY_FINISHED };

struct scan_progress {
    uint64_t rows, rows_expected, tables, tables_expected;
    uint64_t lock_us; /* the longest that the global read lock was held */
};

enum { LAG_UNCHANGED = 0, LAG_CAUGHT_UP = -1 };

/* A batch with a barrier is committed before any later batch reaches the sink. Some barriers also
 * tell the pipeline that the source has reached a certain point. */
enum barrier {
    BARRIER_NONE,
    BARRIER_PLAIN,
    BARRIER_ATTEMPT_START, /* the batch has the records of all that the start has decided */
    BARRIER_THAW_START,    /* the source has sent all that was logged when the thaw was asked for */
    BARRIER_REPLAY_END,    /* the source has read the dirty rows again */
};

/* Its changes are all to rows, or none is. */
struct batch {
    struct arena arena;
    struct change *changes;
    size_t count, capacity;
    size_t most_changes; /* before it counts as full; 0 for no such limit */
    struct held_table *tables;
    struct record *records, *last_record;

    bool has_resume_offset;
    struct resume_offset resume_offset;
    struct gtids gtids;
    bool is_of_deferred; /* the resume offset is the deferred tables', and not the job's */
    enum barrier barrier;
    bool is_irregular; /* it has an unsound value, or a replayed row */
    bool is_released;  /* its changes were held, and have been counted as read */

    /* For the binlog's rewind points: the GTIDs at its first row, and those since, latest first. */
    struct gtids first_gtids;
    const struct passed_gtid *passed_gtids;

    /* For reports only. */
    enum activity activity;
    struct scan_progress scan; /* if tables_expected is not 0 */
    int64_t source_time_ms;    /* of the newest transaction, or a LAG_ constant */
    bool has_retention;        /* of the binlog, if it has changed */
    struct retention retention;

    struct batch *next; /* in the queue */
};

struct batch *batch_new(void);
void batch_reset(struct batch *batch);
void batch_free(struct batch *batch);

static inline size_t batch_bytes(const struct batch *batch)
{
    return batch->arena.used + batch->count * sizeof(struct change);
}

static inline bool batch_takes_more(const struct batch *batch)
{
    return !batch->most_changes || batch->count < batch->most_changes;
}

/* Small enough to stay in the processor's cache between decoding and encoding. */
static inline bool batch_is_full(const struct batch *batch)
{
    return batch_bytes(batch) >= 192 << 10 || !batch_takes_more(batch);
}

/* Even a nearly empty batch holds a block of memory. */
static inline size_t batch_weight(const struct batch *batch)
{
    enum { LEAST_BYTES = 128 << 10 };
    return batch_bytes(batch) > LEAST_BYTES ? batch_bytes(batch) : LEAST_BYTES;
}

/* Leaves it the changes before that one, and only their progress. It keeps fewer rather than split
 * one row of the source, and nothing if that change has no rewind point. */
void batch_cut(struct batch *batch, size_t count);

/* Keeps the table, which may be NULL, alive as long as the batch. */
void batch_hold(struct batch *batch, struct table *table);
/* Copies the origin into the batch, and keeps the tables alive as long as the batch. */
struct origin *batch_begin_run(struct batch *batch, struct table *table,
                               const struct origin *origin);

static inline struct value *batch_new_row(struct batch *batch, const struct table *table)
{
    return arena_alloc(&batch->arena, table->column_count * sizeof(struct value));
}

/* An update's new row. A partial image leaves out what did not change, which this fills in. */
const struct value *change_completed(const struct change *update, struct batch *batch);

void batch_grow(struct batch *batch);

static inline void batch_add(struct batch *batch, struct change change)
{
    if (batch->count == batch->capacity)
        batch_grow(batch);
    batch->changes[batch->count++] = change;
}

/* The key is prefix and id joined. Takes the value over; NULL removes the record. */
void batch_put_record(struct batch *batch, const char *prefix, const char *id, cJSON *value);
