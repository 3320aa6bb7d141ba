/* xa.h: two-phase transactions, whose rows are delivered as part of their XA COMMIT. */
#pragma once

#include "binlog/prepared.h"
#include "binlog/transaction.h"

bool xa_prepare(struct transaction *transaction, struct prepared_set *prepared,
                const struct event *event, struct error *err);

/* `event` is the XA COMMIT statement. */
bool xa_commit(struct transaction *transaction, struct prepared_set *prepared, const char *id,
               const struct event *event, struct error *err);
