/* output.h: one path of a file sink, and the numbered parts that may follow from it.
 *
 * Each checkpoint records the current part's length, and reopening cuts it back to that. It also
 * records a checksum of the bytes before that length, so that no other file is ever cut. A rotated
 * part stays hidden until a saved checkpoint has passed its end, so one that shows is final. */
#pragma once

#include "sinks/file/packer.h"
#include "sinks/file/pending_operations.h"
#include "sinks/format/encoder.h"

/* What the outputs of a sink share. */
struct outputs {
    const struct sink_settings *settings;
    struct encoder *encoder;
    bool rotates;
    bool has_finished_part; /* since the last checkpoint */
    struct packer packer;
    struct pending_ops pending_ops;
};

struct output {
    struct outputs *all;
    char *name, *path;
    uint64_t part;
    uint64_t length;  /* of the part, as written */
    uint64_t bytes;   /* the same before compression */
    int64_t begun_ms; /* when it got its first; or 0 */
    uint32_t checksum;
    struct file_layout layout;
    struct file_layout former; /* of an earlier part, for one that begins with a `t` */

    int fd;             /* or -1 while it rests */
    struct buffer text; /* still to be written */
    uint64_t writeback_from;
    bool is_void;           /* it is to be emptied once that is saved */
    struct table *expected; /* for the header of one that gets no row; or NULL */
};

struct output *output_new(struct outputs *all, const char *name, char *path);
void output_free(void *output);

/* Fails if it has content that a new job may not touch. Changes nothing. */
bool output_check_free(const struct output *output, struct error *err);
/* Fails if it is not the file that the record describes. Changes no file. If the record
 * `is_overtaken`, a running job may have finished the part since. */
bool output_check_own(struct output *output, const cJSON *record, bool is_overtaken,
                      struct error *err);
/* Fails if what it has begins with another line than this. */
bool output_check_header(struct output *output, const struct buffer *header, struct error *err);
/* Takes it up for a job that has no record of it. */
bool output_begin(struct output *output, struct error *err);
/* Takes it back to the record, of a checkpoint that `was_last` of its run or not. */
bool output_resume(struct output *output, const cJSON *record, bool was_last, bool afresh,
                   struct error *err);

/* Writes the text out. */
bool output_drain(struct output *output, struct error *err);
/* Closes the descriptor until it is next needed. */
void output_rest(struct output *output);
/* Goes on to a new part. */
bool output_advance(struct output *output, struct error *err);
/* Takes back all that it has, unless some is in an earlier part. */
bool output_void(struct output *output);
/* Drains it, and gives its record; NULL on failure. */
cJSON *output_flush(struct output *output, struct error *err);
