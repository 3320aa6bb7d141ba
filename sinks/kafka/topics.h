/* topics.h: a topic for each table, created if it is missing. */
#pragma once

#include "common/kafka/client.h"

struct topic {
    char *name;
    rd_kafka_topic_t *handle; /* NULL until it is first used */
    bool exists, is_rewritten, is_state;
    bool is_new;                    /* it was missing, so this process has asked for it */
    int partitions;                 /* 0 until each has had a leader */
    int used_partitions;            /* 0 until they are settled; see partitions.h */
    bool is_measured, is_compacted; /* the second, as far as the brokers have said */
    uint64_t most_bytes;            /* in a batch of messages, if the brokers have said; else 0 */
    uint64_t unsent_bytes;          /* for the sink */
    uint64_t used_in; /* the sink's number for the last checkpoint that covers a write to it */
};

/* All zeros, apart from the client, is empty. */
struct topics {
    struct kafka_client *client;
    struct map by_table; /* id to topic */
    struct map aliases;  /* further ids, which a rewrite sends to one of those */
    struct map owners;   /* a topic's name, as Kafka tells names apart, to that id */
    bool only_asks;      /* whether it could create a topic */
};

bool topics_ensure(struct topics *topics, struct table *const *tables, size_t count,
                   struct error *err);

/* Takes the requests over. A topic that exists is no failure. */
bool topics_create(struct topics *topics, rd_kafka_NewTopic_t **requests, size_t count,
                   struct error *err);

/* Asks the brokers whether they would create those that are missing, the state's too. */
void topics_validate(struct topics *topics, struct table *const *tables, size_t count,
                     struct findings *findings);

/* The table's topic, or for NULL the job's own, with its handle. NULL on failure. */
struct topic *topics_get(struct topics *topics, struct table *table, struct error *err);

/* The same, if it is known already, and perhaps without its handle. */
struct topic *topics_find(const struct topics *topics, const struct table *table);

/* The job must have one. */
struct topic *topics_get_dead_letters(struct topics *topics, struct error *err);

/* For the topic of the job's state. Only getting it creates it. */
bool topics_find_state(struct topics *topics, bool *exists, struct error *err);
struct topic *topics_get_state(struct topics *topics, struct error *err);

void topics_free(struct topics *topics);
