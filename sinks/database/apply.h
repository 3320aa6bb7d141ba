/* apply.h: sends a target transaction's rows to the target, within a transaction that the caller
 * has begun. */
#pragma once

#include "sinks/database/transaction.h"

enum apply_mode {
    APPLY_ASSUME_NEW,    /* takes it that copied rows are new */
    APPLY_OVERWRITE,     /* does not */
    APPLY_FIND_REJECTED, /* finds each row that is rejected, with savepoints, and goes on without it
                          */
};

bool target_transaction_apply(struct target_transaction *transaction,
                              struct target_connection *conn, const struct job *job,
                              enum apply_mode apply_mode, struct error *err);
