/* stream.h: a replication connection that yields verified, plain events from a position on. */
#pragma once

#include "binlog/decode/unwrap.h"
#include "common/mysql/source.h"

struct stream {
    struct connection *connection; /* NULL while closed */
    struct framing framing;
    struct unwrapper unwrapper;
    uint32_t reader_id;
    struct cursor large_packet; /* the last, if it is large and has not been discarded */
};

/* `reader_id` is the server id to connect with, or 0 for a random one. A server allows one reader
 * for each id. */
bool stream_open(struct stream *stream, const struct source *source, const struct position *start,
                 uint32_t reader_id, struct error *err);
void stream_close(struct stream *stream);

/* Blocks. An idle server sends heartbeats. The event is valid until the next call. */
bool stream_next(struct stream *stream, struct event *event, struct error *err);

/* Ends the last event's life early if it is large, to free its memory. Returns whether it was. */
bool stream_discard_large(struct stream *stream);

/* Whether every event before the position has been yielded. */
bool stream_has_reached(const struct stream *stream, const struct position *position);

/* Where the event last yielded starts. */
struct position stream_place(const struct stream *stream, const struct event *event);

/* Adds the current file's name and this offset to the error. Returns false. */
bool stream_blame(const struct stream *stream, uint64_t offset, struct error *err);

/* Proves that the binlog can be read from the resume offset, that no statement is under way there,
 * and that the file is the one it was made in. Fills in the file's time if the resume offset lacks
 * it. */
bool stream_probe(const struct source *source, struct resume_offset *resume_offset,
                  struct error *err);
/* Probes a resume offset that the server may have lost. A failure sets *is_gone only with proof of
 * that: the server's list of files lacks the position, or its file has been replaced. */
bool stream_probe_saved(const struct source *source, struct resume_offset *resume_offset,
                        bool *is_gone, struct error *err);
