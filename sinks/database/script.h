/* script.h: sends many short runs to the target in one round trip.
 *
 * A script has the statements that its runs would send one by one, in their order. The server stops
 * at an error, but goes on past a warning, or a count of rows that falls short. So the answers are
 * read afterwards, and give the first run that has not plainly succeeded. The caller then goes back
 * to its savepoint, sends the runs before that one again, and deals with that one by itself. */
#pragma once

#include "sinks/database/run.h"

enum { SCRIPT_RUN_ROWS = 100 }; /* a longer run is worth a round trip of its own */

struct write_script {
    const struct run *runs;
    size_t count;
    size_t most_bytes;    /* the runs that do not fit are left out */
    uint64_t transaction; /* its number */
    bool is_relaxed;      /* the connection's foreign keys are not checked, before and after */
    bool rolls_back;      /* to the savepoint `tailrace`, before anything else */
};

enum script_stop {
    SCRIPT_ENDED,    /* nothing has run but the runs that have passed */
    SCRIPT_REJECTED, /* the next run has been rejected, as the error and the fault say */
    SCRIPT_IN_DOUBT, /* the next run has to be sent alone, to tell */
    SCRIPT_FAILED,   /* at the next run, for a cause that is not in its rows */
};

/* Whether runs like this one can be part of a script, if they are short enough. */
bool script_suits(const struct run *run, const struct target_connection *conn);
enum script_stop script_send(const struct write_script *script, struct target_connection *conn,
                             size_t *passed, struct error *err);
