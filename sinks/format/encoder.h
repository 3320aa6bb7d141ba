/* encoder.h: how a sink turns changes into the bytes or messages of the job's format.
 *
 * A sink opens one encoder, calls encoder_start_batch for each batch and encoder_emit for each
 * change, and has encoder_save add to each checkpoint. format.h is the other side: what a format
 * implements. */
#pragma once

#include "common/base/cancel.h"
#include "common/config/job.h"
#include "common/model/sink.h"
#include "sinks/format/record_writer.h"

struct encoder;

/* Resumes from the checkpoint, and has the sink ask the pipeline for what the format needs. Both
 * may be NULL, and so may `cancel`. Returns NULL on failure. */
struct encoder *encoder_open(const struct job *job, struct sink *sink, const cJSON *checkpoint,
                             struct cancel *cancel, struct error *err);
void encoder_free(struct encoder *encoder); /* takes NULL */

/* Finds out whether the tables can be encoded, for a format that depends on another server. */
void encoder_validate(struct encoder *encoder, const struct table_plan *table_plan,
                      struct findings *findings);

/* Some formats number their records, and keep the count in each checkpoint. */
void encoder_save(struct encoder *encoder, cJSON *checkpoint);
void encoder_restore(struct encoder *encoder, const cJSON *checkpoint);

/* Call before the changes of each batch. */
void encoder_start_batch(struct encoder *encoder, int64_t now_ms);
/* Writes the records for one change. A failure leaves no partial record in a file's buffer. */
bool encoder_emit(struct encoder *encoder, const struct change *change,
                  struct record_writer *records, struct error *err);
/* Sends a heartbeat, if the format has them and one is due. */
bool encoder_beat(struct encoder *encoder, struct record_writer *records, struct error *err);
/* Sends the record that ends a transaction, if the format has one and it is still to be sent. */
bool encoder_conclude(struct encoder *encoder, struct record_writer *records, struct error *err);
