/* verify.h: compares a database sink with the source, while both may be changing.
 *
 * The target has every change before the job's saved position. A row that the binlog does not touch
 * from there to the end of the comparison is constant on both sides throughout, so a difference in
 * it is real. A difference in any other row is counted as in flight. */
#pragma once

#include "cdc/check/comparison.h"

/* Is given each target table's result, whose differing rows row_diff_list can list. */
typedef bool verify_report(void *context, const struct comparison *comparison,
                           struct row_diff *row_diff, struct error *err);

bool verify_job(struct job *job, verify_report *report, void *context, bool *is_equal,
                struct error *err);
