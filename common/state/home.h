/* home.h: the id by which a job's Kafka state knows the directory that has its side files. */
#pragma once

#include "common/base/error.h"

#define HOME_FILE "home"

/* Sets *id to a string for the caller to free, or to NULL if the directory has none. */
bool home_read(const char *directory, char **id, struct error *err);
/* Gives it a new one, for the caller to free. NULL on failure. */
char *home_make(const char *directory, struct error *err);
