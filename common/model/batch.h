/* batch.h: a sequence of changes, with the progress that delivering them makes.
 *
 * Every source fills batches, and the pipeline writes them to the sink in order. A batch is the
 * unit of commit: its resume offset and its state records are saved if and only if its changes are
 * durable. It owns everything that it points to, and nothing in it is freed singly. */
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

/* Why a truncate is sent. */
enum emptying {
    EMPTIED_AT_SOURCE,
    EMPTIED_TO_RECOPY,  /* as the user has asked */
    EMPTIED_TO_RESTART, /* an unfinished copy is taken back */
    EMPTIED_TO_REPAIR,  /* the job copies a stale table again, unasked */

    /* No sink is given these two, unless the first comes with partition_rows. */
    EMPTIED_IN_PART,    /* rows vanished in bulk, which guards and sink.onTruncate are to judge */
    EMPTIED_TO_OVERLAY, /* a copy is laid over the sink's rows, so the table's counts start again */
};

struct batch;
struct change;

/* Lets a batch be cut within a run of rows, by giving its progress as of any one of them. Each
 * source has a struct of its own that starts with this. */
struct rewind_point {
    /* Sets the batch's progress to that of the changes before `next`. The records after
     * `last_record` have been dropped already. */
    void (*rewind)(struct batch *batch, const struct change *next);
    struct record *last_record;
};

/* The rewind point of changes that do not move the job's position. */
extern const struct rewind_point rewind_point_anywhere;

/* Where and when a run of changes happened. */
struct origin {
    const char *file, *gtid; /* gtid may be NULL */
    uint64_t offset;
    uint64_t transaction; /* the offset at which that starts; 0 outside the binlog */
    int64_t time_ms;
    uint32_t server_id;

    /* These are for other programs' formats. Each is 0 where it is not known. */
    uint32_t thread, logged_s; /* the session, and its statement's start */
    uint16_t micros;           /* beyond time_ms */
    uint64_t begin, xid;       /* the offset of the transaction's BEGIN, and its number */

    enum emptying emptying; /* why a truncate is sent */
    unsigned channel;       /* the channel that copied the rows, from 1; or 0 */
    bool is_incremental;    /* they are copied for a signal that asks for an incremental snapshot */
    bool is_resent; /* they are some of the table's rows, and were counted when first read */
    const struct rewind_point *rewind_point; /* or NULL */
    struct preview *preview; /* the transaction's row counts, if guards have yet to see them */
    /* The dirty record that this row is read again for, or NULL. Such a change is an OP_READ; its
     * `before`, if any, names a row that is to be deleted. */
    struct replayed *replayed;

    /* These describe a schema change. The change's own table is the new definition, and a
     * definition without columns means that the table does not exist, or that its definition is not
     * known. The old table has another name only for a sink that follows renames. A truncate's own
     * table is only a name, and its definition, if known, is in `old_table`. */
    const char *statement; /* in the batch's arena */
    struct table *old_table;
    /* The routed definitions of the other tables that are merged with this one, as the sink last
     * had them. One that is not known has only the columns that its route adds. */
    struct table **peers;
    size_t peer_count;
    bool renames;   /* the statement renames some table */
    bool announces; /* the statement describes a table that is about to be copied */

    bool drops;    /* the truncate or the schema change is for a dropped table */
    bool is_joint; /* the batch empties every table that is merged with this one, too */
    /* The truncate is for the rows that an earlier route gave these added columns, as a JSON object
     * in the batch's arena; or NULL. */
    const char *former_columns;
    /* The truncate begins a copy whose end a batch will announce, in `copied_table`. */
    bool begins_replacement;
    /* Which rows have vanished, for EMPTIED_IN_PART. A sink is given that only if this is set. */
    struct partition_rows *partition_rows;
};

struct position origin_place(const struct origin *origin);

static inline uint32_t origin_logged_s(const struct origin *origin)
{
    return origin->logged_s ? origin->logged_s : (uint32_t)(origin->time_ms / 1000);
}

/* Where a change stands among the others. Marks are reliable only for a sink that sets reads_marks.
 */
enum change_mark {
    MARK_ENDS_TRANSACTION = 1,
    MARK_FIRST_OF_TABLE = 2, /* this and the next three are for copied rows */
    MARK_LAST_OF_TABLE = 4,
    MARK_FIRST_OF_ALL = 8,
    MARK_LAST_OF_ALL = 16,
    MARK_LEAVES_KEY = 32, /* the adjacent delete and insert that stand for an update of a key */
    MARK_TAKES_KEY = 64,
};

struct change {
    struct table *table;
    const struct origin *origin;
    /* Each has a value for each column, or is NULL. A truncate with a `before` removes only the
     * rows that match it. */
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

/* Says what a schema change does to its table. */
static inline enum ddl_kind change_ddl_kind(const struct change *change)
{
    if (!change->table->column_count)
        return change->origin->renames ? DDL_VACATES
               : change->origin->drops ? DDL_DROPS
                                       : DDL_ALTERS;
    return change->origin->renames                   ? DDL_RENAMES
           : change->origin->old_table->column_count ? DDL_ALTERS
                                                     : DDL_CREATES;
}

/* Whether an update changes its row's key. */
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
    BARRIER_PARTITION_ROWS, /* the source waits to hear whether the sink has deleted those rows */
};

/* How far the cascade store goes, for each of its two writers. A version of 0 says nothing. */
enum store_writer { WRITER_TAIL, WRITER_SCAN, WRITER_COUNT };
struct store_versions {
    uint64_t of[WRITER_COUNT];
};

/* Either all of a batch's changes are row changes, or none is. */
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
    struct store_versions store_versions;
    enum barrier barrier;
    /* The table whose repair or resnapshot is complete with this batch, which has no changes; or
     * NULL. It has no columns if its definition is not known. */
    struct table *copied_table;
    bool is_irregular; /* it has an undecodable value or a replayed row, for the router to check */
    bool is_released;  /* its changes come from the hold store, and are counted as read already */

    /* The binlog's rewind points need the GTID set at the first row, and the GTIDs since, latest
     * first. */
    struct gtids first_gtids;
    const struct passed_gtid *passed_gtids;

    /* The job's phase and figures, for its status. */
    enum activity activity;
    struct scan_progress scan; /* if tables_expected is not 0 */
    int64_t source_time_ms;    /* of the newest transaction, or a LAG_ constant */
    bool has_retention;        /* the binlog's retention has changed */
    struct retention retention;

    struct batch *next;  /* in the queue */
    size_t budget_bytes; /* what it takes of the queue's budget, until it is recycled */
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

/* A full batch is small enough to stay in the processor's cache between decoding and encoding. */
enum { BATCH_FULL_BYTES = 192 << 10 };
static inline bool batch_is_full(const struct batch *batch)
{
    return batch_bytes(batch) >= BATCH_FULL_BYTES || !batch_takes_more(batch);
}

/* A row, an event or a batch of this size is *large*; see queue.h. */
enum { LARGE_ROW_BYTES = 1 << 20 };

/* What the batch counts for in a limit on memory. Even a nearly empty one holds a whole block. */
static inline size_t batch_weight(const struct batch *batch)
{
    enum { LEAST_BYTES = 128 << 10 };
    return batch_bytes(batch) > LEAST_BYTES ? batch_bytes(batch) : LEAST_BYTES;
}

/* Whether some rows of a source transaction have been given, and others may be still to come.
 * `was_open` is the answer for the batch before. */
static inline bool batch_leaves_transaction_open(const struct batch *batch, bool was_open)
{
    if (!batch->has_resume_offset)
        return was_open;
    return resume_offset_splits_transaction(&batch->resume_offset) &&
           (batch->count ? change_is_row(batch->changes) : was_open);
}

/* Returns how many of the first `count` changes a cut can keep: one fewer rather than split an
 * update of a key, and none if the next change has no rewind point. */
size_t batch_cut_point(const struct batch *batch, size_t count);
/* Keeps that many changes, and only their progress. */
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

/* Returns an update's new row. A partial image leaves out the columns that did not change, and this
 * fills them in. */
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
