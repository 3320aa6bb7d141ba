/* apply.h: sends a target transaction's rows to the target, within a transaction that the caller
 * has begun. */
#pragma once

#include "sinks/database/transaction.h"

enum care {
    CARE_HASTY,   /* takes it that copied rows are new */
    CARE_STEADY,  /* does not */
    CARE_EXACTLY, /* finds each row that is rejected, with savepoints, and goes on without it */
};

bool target_transaction_apply(struct target_transaction *transaction,
                              struct target_connection *conn, const struct job *job, enum care care,
                              struct error *err);
