/* exit_code.h: the program's exit codes, which a worker also reads from its children. */
#pragma once

/* A process that a signal has ended counts as EXIT_SIGNAL plus the signal's number. */
enum {
    EXIT_OK,
    EXIT_FAILED,
    EXIT_USAGE,
    EXIT_LIMIT = 4,
    EXIT_FROZEN,
    EXIT_STALE,
    EXIT_SIGNAL = 128
};
