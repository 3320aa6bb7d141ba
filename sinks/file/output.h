/* output.h: one path of a file sink, and the numbered parts that may follow from it.
 *
 * Each checkpoint records the current part's length, and reopening cuts the part back to that. It
 * also records a checksum of the bytes before that length, so that no other file is ever cut. A
 * rotated part stays hidden until a saved checkpoint has passed its end, so a visible one is
 * final. */
#pragma once

#include "sinks/file/names.h"
#include "sinks/file/packer.h"
#include "sinks/file/pending_operations.h"
#include "sinks/file/publication.h"
#include "sinks/file/row_groups.h"
#include "sinks/file/store.h"
#include "sinks/format/encoder.h"

/* What the outputs of a sink share. */
struct outputs {
    const struct sink_settings *settings;
    struct naming naming;
    struct encoder *encoder;
    bool rotates;
    bool is_log;                          /* the format can say that a row has changed */
    bool publishes_loads;                 /* see publication.h */
    const char *remedy_for_earlier_files; /* or NULL, if they are no obstacle */
    struct row_group_pool pool;
    bool has_finished_part; /* since the last checkpoint */
    struct packer packer;
    struct pending_ops pending_ops;
    const struct part_store *store; /* or NULL */
    uint64_t made_count;            /* of outputs */
};

struct output {
    struct outputs *all;
    char *name;
    uint64_t serial; /* names its unfinished parts, if there is a store */
    uint64_t part;
    /* For a name with a date: the parts from `first_of_day` on are of `day`, and any earlier ones
     * that are still hidden are of `former_day`. */
    uint64_t day, former_day, first_of_day;
    uint64_t length;  /* of the part, as written */
    uint64_t bytes;   /* that length before compression */
    int64_t begun_ms; /* when the part got its first byte; or 0 */
    uint32_t checksum;
    struct file_layout layout;
    struct file_layout former; /* of an earlier part, for one that begins with a `t` */

    struct row_groups groups; /* of a format that has a footer */
    struct publication publication;

    int fd;             /* -1 while the file is closed */
    struct buffer text; /* still to be written */
    uint64_t writeback_from;
    bool is_void;           /* the file is to be emptied after the next checkpoint */
    struct table *expected; /* for the header, if no row comes; or NULL */
};

static inline bool output_has_content(const struct output *output)
{
    return output->length || output->text.length;
}

struct output *output_new(struct outputs *all, const char *name);
void output_free(void *output);

/* Sets a new output to what its record says. Touches no file. */
void output_load(struct output *output, const cJSON *record);
/* Fails if the path has content that a new job may not touch. Changes nothing. */
bool output_check_free(const struct output *output, struct error *err);
/* Fails if the file is not the one that the record describes. Changes no file. If the record
 * `is_overtaken`, a running job may have finished the part since. */
bool output_check_own(struct output *output, const cJSON *record, bool is_overtaken,
                      struct error *err);
/* Fails if the file begins with another line than this header. */
bool output_check_header(struct output *output, const struct buffer *header, struct error *err);
/* Starts an output of which the job has no record, as sink.writeMode says. */
bool output_begin(struct output *output, struct error *err);
/* Cuts the output back to its record. `was_last` says whether that checkpoint ended its run. */
bool output_resume(struct output *output, const cJSON *record, bool was_last, bool afresh,
                   struct error *err);
/* For a sink that publishes loads: publishes the last one if it is complete, removes its hidden
 * files otherwise, and begins another. */
bool output_end_last_load(struct output *output, struct error *err);
/* Empties the output for a job that starts afresh. A file that this job did not write is treated as
 * sink.writeMode says. */
bool output_rewrite(struct output *output, bool was_last, struct error *err);

/* Writes the buffered text to the file. */
bool output_drain(struct output *output, struct error *err);
/* Closes the descriptor until it is next needed. */
void output_rest(struct output *output);
/* Finishes the current part, and goes on to a new one. */
bool output_advance(struct output *output, struct error *err);
/* Has the next rows go to a part of that day. */
bool output_enter_day(struct output *output, uint64_t day, struct error *err);
/* Discards the output's content. False if it cannot: some is in an earlier part, or the job appends
 * to the file. */
bool output_void(struct output *output);
/* Forgets what the current part has, and touches no file. */
void output_forget_content(struct output *output);
/* Drains the output, and returns its record for the checkpoint; NULL on failure. */
cJSON *output_flush(struct output *output, struct error *err);
