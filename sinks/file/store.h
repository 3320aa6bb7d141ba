/* store.h: takes a file sink's finished parts elsewhere, such as to a bucket.
 *
 * The sink's directory then holds only unfinished parts, none of which has to survive a crash. The
 * store numbers the parts, and applies sink.writeMode. */
#pragma once

#include "common/base/error.h"

struct part_store {
    void *context;
    const char *directory; /* ends with a slash, and exists by the time of `prepare` */
    const char *template;  /* the sink's path below its directory */
    /* Moves a finished part away from `path`. `name` is its output's, and `dated_name` is that with
     * any {date} filled in. */
    bool (*take)(void *context, const char *name, const char *dated_name, const char *path,
                 struct error *err);
    /* Discards the parts that it has taken of an output. False if it cannot. */
    bool (*discard)(void *context, const char *name);
};
