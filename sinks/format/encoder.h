/* encoder.h: changes as the lines or messages of the job's format, if that is one of JSON's. */
#pragma once

#include "common/config/job.h"
#include "common/model/sink.h"
#include "sinks/format/record_writer.h"

struct encoder;

struct encoder *encoder_new(const struct job *job);
void encoder_free(struct encoder *encoder);
/* Has the sink ask the pipeline for what the format needs. */
void encoder_serve(struct encoder *encoder, struct sink *sink);

/* What the format counts goes into each checkpoint's mark. Restoring takes NULL. */
void encoder_save(struct encoder *encoder, cJSON *mark);
void encoder_restore(struct encoder *encoder, const cJSON *mark);

/* Call before the changes of each batch. */
void encoder_start_batch(struct encoder *encoder, int64_t now_ms);
/* After a failure, lines are as they were. */
bool encoder_emit(struct encoder *encoder, const struct change *change,
                  struct record_writer *records, struct error *err);
/* Sends a heartbeat, if the format has them and one is due. */
bool encoder_beat(struct encoder *encoder, struct record_writer *records, struct error *err);
/* Sends whatever ends a transaction, if that is still owed. */
bool encoder_conclude(struct encoder *encoder, struct record_writer *records, struct error *err);
