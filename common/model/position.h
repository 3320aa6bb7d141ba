/* position.h: positions in the binlog, and the resume offset that a checkpoint saves. */
#pragma once

#include "common/base/json.h"
#include "common/model/gtids.h"

/* The first event of a binlog file follows its magic number. */
enum { FIRST_EVENT_OFFSET = 4 };

struct position {
    char file[256];       /* "" for no position, which is before every other */
    uint64_t file_number; /* from the name, or 0; binlog.1000000 follows binlog.999999 */
    uint64_t offset;
};

/* False if the name is empty or too long. */
bool position_set(struct position *position, const char *file, size_t length, uint64_t offset);

/* Reads FILE:OFFSET. */
bool position_parse(struct position *position, const char *text);

/* Negative, zero or positive, like strcmp. */
static inline int position_compare(const struct position *a, const struct position *b)
{
    if (a->file_number != b->file_number)
        return a->file_number > b->file_number ? 1 : -1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

struct position_text {
    char text[280];
};
struct position_text position_text(const struct position *position);

/* As the members "file" and "pos" of a state record. */
void position_to_json(const struct position *position, cJSON *json);
struct position position_from_json(const cJSON *json);

/* Where the tail resumes. The binlog can be read only from the start of a transaction, since rows
 * events need the table maps before them. So a resume offset is such a start, and counts of what
 * has already been delivered from that transaction. The counts let a checkpoint fall inside a huge
 * transaction, even between two rows of one event. */
struct resume_offset {
    struct position transaction; /* the start of the first that is not wholly delivered */
    uint64_t events_done;        /* its delivered rows events and statements, of any table */
    uint32_t file_time_s;        /* when the file was begun, or 0; a reset reuses names */
    uint64_t event_rows_done;    /* the delivered rows of the event after those */
    /* The transaction's rows of captured tables so far. Unlike the count of events, this means the
     * same on another server. */
    uint64_t rows_done;
    /* The delivered rows that the next event's cascades changed, which come before its own. The
     * digest is of the tables that those rows were worked out from. */
    uint64_t cascaded_done, cascade_digest;
};

static inline bool resume_offset_splits_transaction(const struct resume_offset *resume_offset)
{
    return resume_offset->events_done || resume_offset->event_rows_done ||
           resume_offset->rows_done || resume_offset->cascaded_done;
}

/* The record includes the GTIDs before the offset's transaction, unless `gtids` is NULL. */
cJSON *resume_offset_to_json(const struct resume_offset *resume_offset, const struct gtids *gtids);
struct resume_offset resume_offset_from_json(const cJSON *json, struct gtids *gtids);

/* After a failover, the stretch of the new server's binlog that may hold transactions which the job
 * has delivered from the old one. The tail skips those. All zeros is no overlap. */
struct failover_overlap {
    struct position settled; /* its end; before this, the job's GTID set says what to skip */
    /* A transaction of which the statements and `rows` rows were delivered. */
    char gtid[GTID_MAX_CHARS];
    uint64_t rows;
};

/* NULL if there is no overlap. */
cJSON *overlap_to_json(const struct failover_overlap *overlap);
struct failover_overlap overlap_from_json(const cJSON *json);
