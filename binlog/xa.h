/* xa.h: delivers the rows of a two-phase (XA) transaction when it commits.
 *
 * The server logs such a transaction in two parts: its rows at XA PREPARE, and XA COMMIT or XA
 * ROLLBACK any time later, with other transactions in between. At the prepare, the rows are set
 * aside in prepared.h and the resume offset moves on. At the commit they are delivered as if they
 * were logged there. If they are no longer in memory, as after a restart, they are read from the
 * binlog again on a second connection. So nothing about XA is saved in the job's state. */
#pragma once

#include "binlog/prepared.h"
#include "binlog/transaction.h"

bool xa_prepare(struct transaction *transaction, struct prepared_set *prepared,
                const struct event *event, struct error *err);

/* `event` is the XA COMMIT statement. */
bool xa_commit(struct transaction *transaction, struct prepared_set *prepared, const char *id,
               const struct event *event, struct error *err);
