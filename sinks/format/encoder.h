/* encoder.h: a change as the bytes of an event in format json, and of its key. */
#pragma once

#include "cdc/job/job.h"
#include "cdc/model/batch.h"

struct encoder;

struct encoder *encoder_new(const struct job *job);
void encoder_free(struct encoder *encoder);

/* Call before the changes of each batch. */
void encoder_start_batch(struct encoder *encoder, int64_t now_ms);

/* Both append, with no line end. A change of a table without a key has none, and adds nothing. */
void encoder_add_event(struct encoder *encoder, const struct change *change, struct buffer *out);
void encoder_add_key(struct encoder *encoder, const struct change *change, struct buffer *out);
