/* home.h: the id by which a job's Kafka state knows the directory that has its side files. */
#pragma once

#include "cdc/base/error.h"

#define HOME_FILE "home"

/* Both give a string for the caller to free. This one is NULL if the directory has none. */
char *home_read(const char *directory);
/* Gives it a new one. NULL on failure. */
char *home_make(const char *directory, struct error *err);
