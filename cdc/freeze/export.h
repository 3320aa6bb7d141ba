/* export.h: writes a pool's held changes to standard output, as events or as SQL that undoes them.
 */
#pragma once

#include "cdc/freeze/pool_view.h"

/* An empty list, or a position without a file, lets every change through. */
struct export_options {
    struct strings tables, ops;
    struct position transaction;
    bool undoes;   /* as SQL, newest change first */
    bool unmasked; /* with the values of masked columns */
};

/* Exports the view's chosen pool. The job takes the name that its state has. */
bool pool_export(struct pool_view *view, struct job *job, const struct export_options *options,
                 struct error *err);
