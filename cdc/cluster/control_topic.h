/* control_topic.h: the topic through which a group's workers, and those who ask them, talk.
 *
 * It has one partition, so all read the same notes in the same order. A reader starts at its end:
 * whatever a newcomer needs is said again when it joins. */
#pragma once

#include "sinks/kafka/reader.h"

/* One message. */
struct control_message {
    cJSON *json;
    const char *kind;
    int64_t time_ms; /* by the broker's clock */
};

/* All zeros is closed. It must not move once it is open. */
struct control_topic {
    char *name;          /* of the topic, the consumer group and the leader's transactions alike */
    const char *group;   /* within that */
    struct job settings; /* only its sink counts */
    struct kafka_client client;
    rd_kafka_topic_t *producer_topic;
    struct kafka_reader reader;
    int64_t next_offset;
    bool has_warned, has_warned_of_clocks;
};

/* Reaches the brokers as that sink does. Only if `creates` is a missing topic made. Close the
 * control topic even after a failure. */
bool control_topic_open(struct control_topic *control, const char *group,
                        const struct sink_settings *sink, bool creates, struct cancel *cancel,
                        struct error *err);
void control_topic_close(struct control_topic *control);

cJSON *control_message_new(const char *kind);
/* Takes the note over, and does not wait. It may be lost, or arrive twice. */
void control_topic_post(struct control_topic *control, cJSON *message);
/* The next one, whose JSON is the caller's to delete. False if none comes in that time. */
bool control_topic_read(struct control_topic *control, int wait_ms,
                        struct control_message *message);

/* Fails if the topic has been deleted since the control topic was opened. */
bool control_topic_check_exists(struct control_topic *control, struct error *err);

/* Adds the client ids of the consumer group's members, oldest first. *is_stable is false while
 * they are joining. */
bool control_topic_list_members(struct control_topic *control, struct strings *members,
                                bool *is_stable, struct error *err);
/* Returns false. */
bool control_topic_has_no_worker(const struct control_topic *control, struct error *err);

/* A worker's id starts with when it began, so that the oldest leads. For the caller to free. */
char *worker_id_new(void);
/* The rest of it, which is for people: HOST:PID. */
const char *worker_label(const char *id);
