/* stager.h: the file sink that writes a job's parts below its state directory, until each is
 * finished and handed to the publisher. Nothing there outlasts the process, so nothing is synced.
 */
#pragma once

#include "sinks/file/file.h"
#include "sinks/s3/publisher.h"

struct stager {
    struct publisher *publisher;
    struct sink *files; /* NULL until it is opened */
    struct job job;     /* the real one's settings, which it borrows, but for the age of parts */
    struct part_store store;
    char *directory;
    bool is_made;
    uint64_t part_count;
    uint64_t unfinished_bytes; /* written since all parts were last finished */
};

/* `template` is the sink's path below its folder. It changes nothing on disk. */
bool stager_open(struct stager *stager, struct sink_request request, const char *template,
                 struct error *err);
/* Makes the directory, without anything that a crash has left there. */
bool stager_make(struct stager *stager, struct error *err);
void stager_close(struct stager *stager);

bool stager_write(struct stager *stager, const struct batch *batch, struct write_result *result,
                  struct error *err);
/* Hands every part over, however short. */
bool stager_finish_parts(struct stager *stager, struct error *err);
/* That, and the file sink's share of a checkpoint. */
bool stager_flush(struct stager *stager, struct flush *flush, struct error *err);
