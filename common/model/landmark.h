/* landmark.h: a place in the binlog as a user names it, in --from and in position --to. */
#pragma once

#include "common/base/error.h"
#include "common/model/position.h"

#define LANDMARK_FORMS                                                                             \
    "now, earliest, FILE:OFFSET, a GTID set, a time such as 2026-03-01T12:00:00Z, or Debezium's "  \
    "offset as JSON"

enum landmark_kind {
    LANDMARK_NOW,
    LANDMARK_EARLIEST,
    LANDMARK_POSITION,
    LANDMARK_GTIDS,
    LANDMARK_TIME,
    LANDMARK_OFFSET /* Debezium's */
};

struct landmark {
    enum landmark_kind kind;
    struct position position;
    const char *text; /* that was parsed */
    int64_t time_ms;
    uint64_t events, rows; /* of an offset: what has been sent from its position on */
};

bool landmark_parse(struct landmark *landmark, const char *text, struct error *err);
/* Adds those of a set or of an offset. False if it has none. */
bool landmark_add_gtids(const struct landmark *landmark, struct gtids *set);
