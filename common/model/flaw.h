/* flaw.h: what makes one record dirty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum flaw_stage { FLAW_READ, FLAW_TRANSFORM, FLAW_WRITE, FLAW_STAGES };

#define FLAW_STAGE_NAMES ((const char *const[]){"read", "transform", "write", NULL})

struct flaw {
    enum flaw_stage stage;
    const char *kind, *message;
    struct dirty *record; /* once it has been described */
};

/* The dirty record that a change is read again for. */
struct replayed {
    int64_t id;
    enum flaw_stage stage;
    bool is_copied;
    uint64_t ordinal;
    bool is_moot; /* something else has settled it since */
};
