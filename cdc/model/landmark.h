/* landmark.h: a place in the binlog as a user names it, in --from and in position --to. */
#pragma once

#include "cdc/model/position.h"

#define LANDMARK_FORMS                                                                             \
    "now, earliest, FILE:OFFSET, a GTID set, or a time such as 2026-03-01T12:00:00Z"

enum landmark_kind {
    LANDMARK_NOW,
    LANDMARK_EARLIEST,
    LANDMARK_POSITION,
    LANDMARK_GTIDS,
    LANDMARK_TIME
};

struct landmark {
    enum landmark_kind kind;
    struct position position;
    const char *gtids; /* the text that was parsed */
    int64_t time_ms;
};

bool landmark_parse(struct landmark *landmark, const char *text);
