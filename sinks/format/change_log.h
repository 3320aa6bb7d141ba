/* change_log.h: what the formats share whose records are rows with __op, __deleted and __seq. */
#pragma once

#include "sinks/format/format.h"

/* A change log has these columns after the table's. */
enum { LOG_OP, LOG_DELETED, LOG_SEQ, LOG_COLUMNS };
extern const char *const change_log_columns[LOG_COLUMNS];

/* The first member of such a format's private struct. */
struct change_log {
    struct encoder encoder;
    uint64_t sequence; /* of the last event */
};

/* The clock carries the sequence past events that a crash has taken out of the saved count, and
 * past a reset. No job makes an event in a nanosecond, so it never runs far ahead. */
static inline uint64_t change_log_next(struct change_log *log)
{
    uint64_t now_ns = (uint64_t)log->encoder.now_ms * 1000000;
    return log->sequence = log->sequence < now_ns ? now_ns : log->sequence + 1;
}

/* These are the encoder's `save` and `restore`. */
void change_log_save(struct encoder *encoder, cJSON *checkpoint);
void change_log_restore(struct encoder *encoder, const cJSON *checkpoint);

/* Fails if the table has a column with one of the three names. */
bool change_log_check_names(const struct encoder *encoder, const struct table *table,
                            struct error *err);

/* Has `emit` write the change's row. Without a key, an update is a delete and an insert. */
bool change_log_emit(struct encoder *encoder, const struct change *change,
                     struct record_writer *records,
                     bool (*emit)(struct encoder *, const struct change *, struct record_writer *,
                                  struct error *),
                     struct error *err);
