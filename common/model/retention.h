/* retention.h: how long a server keeps a binlog file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In place of the seconds, if the server has no limit on a file's age. */
#define RETENTION_ENDLESS ((uint64_t)INT64_MAX)

/* All zeros is a retention that is not known. */
struct retention {
    uint64_t seconds; /* after the file's last event; 0 if that is not known, or if `is_none` */
    uint64_t bytes;   /* the oldest files go sooner once all are larger than this; or 0 */
    bool is_none;     /* a hosting service purges each file as soon as nothing reads it */
};
