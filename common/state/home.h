/* home.h: a random id for a state directory. A job that keeps its state in Kafka records there
 * which directory is its *home*, and so has its side files (side_replication.h). */
#pragma once

#include "common/base/error.h"

#define HOME_FILE "home"

/* Sets *id to a string for the caller to free, or to NULL if the directory has none. */
bool home_read(const char *directory, char **id, struct error *err);
/* Gives the directory a new id, for the caller to free. NULL on failure. */
char *home_make(const char *directory, struct error *err);
