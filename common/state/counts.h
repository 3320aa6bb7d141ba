/* counts.h: what has become of the events of a job, or of one of its tables. */
#pragma once

#include "common/model/batch.h"

#define COUNTED_OPS "rcudts"

/* Numbers of events, over the job's whole life. */
struct counts {
    uint64_t snapshot, inserts, updates, deletes, truncates, schema_changes; /* those written */
    uint64_t filtered, held, discarded;
    uint64_t dirty[ROW_ERROR_STAGES]; /* those not yet replayed or discarded */
};

uint64_t *counts_of_op(struct counts *counts, enum op op);
uint64_t counts_dirty(const struct counts *counts);
uint64_t counts_written(const struct counts *counts);
uint64_t counts_read(const struct counts *counts);
uint64_t counts_for_op(const struct counts *counts, char op);

void counts_add(struct counts *sum, const struct counts *counts);
/* Such as "1,200 copied, 3 inserted, 4 updated, 0 deleted". */
void counts_describe(const struct counts *counts, struct buffer *out);

/* Adds the counts to a state record, as its members. */
void counts_to_json(const struct counts *counts, cJSON *json);
struct counts counts_from_json(const cJSON *json);
