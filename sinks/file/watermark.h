/* watermark.h: recognises a state directory that is older than the job's files.
 *
 * A restart cuts a file back to its checkpoint, which also serves a state that was restored from a
 * backup. But some events cannot be taken back: those in a finished part, which a reader may have
 * moved away, and those in a file that others append to. The watermark is the number of the last
 * checkpoint that made such events final, and a state with an earlier checkpoint would repeat them.
 *
 * The watermark lies with the files, as an extended attribute of their directory, so that readers
 * see no file of ours. A directory that takes no attribute gets a hidden file. It is written only
 * after its checkpoint is saved, so it is never ahead of the job's own state. */
#pragma once

#include <stdatomic.h>

#include "sinks/file/names.h"
#include "sinks/sinks.h"

struct watermark {
    const char *directory;
    char id[17];            /* tells this job's watermark from others in the directory */
    _Atomic uint64_t final; /* as of the last flush */
    uint64_t stored;
    bool is_snapshot; /* each such run delivers every row again, so its watermark stays at 0 */
    bool is_denied;   /* the directory takes neither the attribute nor the file */
};

/* Fails if the request's checkpoint is before the stored watermark. Changes nothing. */
bool watermark_open(struct watermark *watermark, const struct sink_request *request,
                    const struct naming *naming, struct error *err);

/* Adds the watermark to a checkpoint record. `is_final` moves it up to that checkpoint first. */
void watermark_flush(struct watermark *watermark, bool is_final, cJSON *mark);

/* Stores as much of the watermark as the checkpoints up to `sequence` cover. */
bool watermark_store(struct watermark *watermark, uint64_t sequence, struct error *err);

/* Explains that the state is older than what lies at `path`. Returns false. */
bool watermark_refuse(const char *path, struct error *err);
