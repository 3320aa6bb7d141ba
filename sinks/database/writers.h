/* writers.h: runs target transactions in the target, each on a thread and a connection of its own.
 *
 * Invariant: target transactions commit in the order they were submitted, and none after one has
 * failed. Those that hold only copied rows run side by side until then; any other runs alone. Once
 * it is a target transaction's turn and its rows are written, it waits for the records to commit
 * with. */
#pragma once

#include "sinks/database/store.h"
#include "sinks/database/transaction.h"

struct writers;

/* The store must outlive them, and have its claim before the first target transaction. */
struct writers *writers_new(const struct job *job, struct store *store);
/* Cuts off whatever is running. */
void writers_free(struct writers *writers);

/* False while it would have to wait for one that is not approved. */
bool writers_have_room(struct writers *writers, const struct target_transaction *transaction);
/* Waits until the target transaction can start, and exchanges it for an empty one. */
bool writers_submit(struct writers *writers, struct target_transaction *transaction,
                    struct error *err);
bool writers_are_approved(struct writers *writers);
/* Gives the oldest that is not approved, if it is written; else NULL. */
bool writers_written(struct writers *writers, bool waits, struct target_transaction **transaction,
                     struct error *err);
/* Lets that one commit. */
void writers_approve(struct writers *writers);
/* Rolls back all that are not approved. False if one of them must not be written again. */
bool writers_retract(struct writers *writers);
/* These two are thread-safe. The first waits for all that have been approved so far, and the second
 * is false once any has failed. */
bool writers_await(struct writers *writers, struct error *err);
bool writers_check(struct writers *writers, struct error *err);
