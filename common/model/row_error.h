/* row_error.h: what makes one record dirty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum row_error_stage { STAGE_READ, STAGE_TRANSFORM, STAGE_WRITE, ROW_ERROR_STAGES };

#define ROW_ERROR_STAGE_NAMES ((const char *const[]){"read", "transform", "write", NULL})

struct row_error {
    enum row_error_stage stage;
    const char *kind, *message;
    struct dirty *record; /* set once the dirty record has been made */
};

/* The dirty record on whose behalf a row is read again from the source. */
struct replayed {
    int64_t id;
    enum row_error_stage stage;
    bool is_copied;
    uint64_t ordinal;
    bool is_obsolete; /* something else has settled it since */
};
