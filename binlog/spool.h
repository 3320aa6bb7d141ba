/* spool.h: holds a transaction's rows events until its end says whether they count.
 *
 * The binlog can hold rows that a ROLLBACK or a ROLLBACK TO later undoes. What does not fit in
 * memory goes to an unnamed file. */
#pragma once

#include "binlog/decode/event.h"
#include "common/base/buffer.h"
#include "common/base/map.h"

struct spooled {
    struct event event;
    const struct mapping *mapping;
    uint64_t ordinal; /* its place among the transaction's events, from 1 */
    bool is_guarded;
    bool is_done; /* an earlier run has delivered it, so it is spooled only for its cascades */

    /* The rest is set by cascades.h. An item with `cascaded_rows` is not an event of the binlog,
     * but holds that many of the rows that the event with its ordinal has cascaded to. */
    bool is_restated; /* its rows are only counted, since corrected ones come before it */
    bool ends_event;  /* that event has no rows of its own to deliver, nor any further item */
    uint32_t cascaded_rows;
    uint32_t first_row;       /* is added to the numbers of its rows */
    uint64_t cascaded_before; /* the event's cascaded rows that come before this item */
    uint64_t cascade_digest;
};

struct spool {
    const char *directory;
    int file;             /* -1 until it is needed */
    uint64_t file_bytes;  /* the oldest events are in the file */
    struct buffer memory; /* the newer events */
    struct map savepoints;
    uint64_t replayed_bytes;
    struct buffer replaying;
};

void spool_init(struct spool *spool, const char *directory);
void spool_free(struct spool *spool);

/* Whether the next addition would go to disk. */
bool spool_is_full(const struct spool *spool);

/* Copies the event. */
bool spool_add(struct spool *spool, const struct spooled *item, struct error *err);

/* spool_export copies the events out, if they are all in memory and within the limit. spool_import
 * copies them back into an empty spool. */
bool spool_export(const struct spool *spool, size_t limit, struct buffer *events);
void spool_import(struct spool *spool, const struct buffer *events);

void spool_set_savepoint(struct spool *spool, const char *name);
bool spool_roll_back_to(struct spool *spool, const char *name, struct error *err);

/* Reads the events back in order; each is valid until the next call. Then call spool_clear. */
bool spool_has_next(const struct spool *spool);
bool spool_next(struct spool *spool, struct spooled *item, struct error *err);
void spool_clear(struct spool *spool);

/* A second reader that starts at the spool's read position, and borrows its events. Use it only
 * with spool_has_next and spool_next. */
struct spool spool_fork(const struct spool *spool);
void spool_drop_fork(struct spool *fork);
