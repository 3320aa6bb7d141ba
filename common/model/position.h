/* position.h: a place in the binlog. */
#pragma once

#include "common/base/json.h"
#include "common/model/gtids.h"

/* The first event of a binlog file follows its magic number. */
enum { FIRST_EVENT_OFFSET = 4 };

struct position {
    char file[256];       /* "" for no position, which is before every other */
    uint64_t file_number; /* the name's ending, or 0; for order, as binlog.1000000 follows 999999 */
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

/* Where the tail resumes. Counting events lets a commit split a huge transaction. */
struct resume_offset {
    struct position transaction; /* the start of the first one that is not wholly delivered */
    uint64_t events_done;        /* its rows events and DDL that are, whatever their table */
    uint32_t file_time_s;        /* when the file was begun, since a reset reuses names; or 0 */
    uint64_t event_rows_done;    /* the rows of the next event that are, too */
    uint64_t rows_done;          /* all the rows of captured tables so far */
};

static inline bool resume_offset_splits_transaction(const struct resume_offset *resume_offset)
{
    return resume_offset->events_done || resume_offset->event_rows_done || resume_offset->rows_done;
}

/* With the GTIDs before its transaction, unless `gtids` is NULL. */
cJSON *resume_offset_to_json(const struct resume_offset *resume_offset, const struct gtids *gtids);
struct resume_offset resume_offset_from_json(const cJSON *json, struct gtids *gtids);

/* What of a binlog was delivered from another server's. All zeros is nothing. */
struct failover_overlap {
    struct position settled;   /* before this, a transaction in the job's GTID set was */
    char gtid[GTID_MAX_CHARS]; /* and so were this one's statements and first rows */
    uint64_t rows;
};

/* NULL for nothing. */
cJSON *overlap_to_json(const struct failover_overlap *overlap);
struct failover_overlap overlap_from_json(const cJSON *json);
