/* signals.h: turns SIGINT and SIGTERM into a clean stop.
 *
 * A second signal, or a sink that takes too long, ends the process as a crash would. */
#pragma once

#include "common/base/cancel.h"

struct signals;

/* Call before starting any other thread, so that all inherit the mask. */
struct signals *signals_watch(struct cancel *cancel);

/* Stops watching, and gives the signal that came, or 0. */
int signals_finish(struct signals *signals);
