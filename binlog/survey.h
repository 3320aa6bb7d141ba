/* survey.h: fills in the roster from the catalog, wherever the binlog proves that what is true now
 * was true at an earlier position. From there on, DDL keeps it up to date. */
#pragma once

#include "binlog/history.h"

struct survey {
    struct source *source;
    struct history *history;
    const struct position *at;
    struct batch *batch; /* takes the records */
};

/* Defines those of the tables that lack a definition, or some of its labels. */
bool survey_tables(const struct survey *survey, struct tracked *const *tables, size_t count,
                   struct error *err);
bool survey_captured(const struct survey *survey, struct error *err);

/* Adds the databases' defaults, all else that shares a database with a captured table, and
 * within limits what is in the other databases. */
bool survey_surroundings(const struct survey *survey, struct error *err);
