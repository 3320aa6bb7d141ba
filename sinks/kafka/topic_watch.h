/* topic_watch.h: keeps what a job knows of its topics up to date, and in its state records.
 *
 * For each topic that is the number of partitions in use (partitions.h), the probe that shows a
 * deletion (loss.h), and whether it has other writers (other_writers.h). The engine learns of a
 * deletion or of other writers only at a start, so when the watch finds one later, it ends the
 * attempt with a transient error. */
#pragma once

#include "common/model/sink.h"
#include "sinks/kafka/offsets.h"

/* Zeroed, it needs `topics`, `reader.client` and `saved`. */
struct topic_watch {
    struct topics *topics;
    struct offset_reader reader;
    const struct map *saved; /* the committed state records, or at least those of topics */
    struct map changes;      /* for the next checkpoint to save */
    int64_t look_due_ms;
    bool has_found_writers; /* of which the engine has yet to learn */
};

/* These two implement the sink's hooks find_lost and prepare. */
bool topic_watch_find_lost(struct topic_watch *watch, struct table_plan *table_plan,
                           struct error *err);
bool topic_watch_prepare(struct topic_watch *watch, const struct table_plan *table_plan,
                         struct error *err);

/* Readies a topic that the start did not know of for its first message. */
bool topic_watch_add(struct topic_watch *watch, struct topic *topic, struct error *err);

/* Call it often. It asks the brokers every few seconds. */
bool topic_watch_look(struct topic_watch *watch, enum commit_hint *commit_hint, struct error *err);

/* Hands the changed records over to the checkpoint. */
bool topic_watch_flush(struct topic_watch *watch, struct flush *flush, struct error *err);
void topic_watch_close(struct topic_watch *watch);
