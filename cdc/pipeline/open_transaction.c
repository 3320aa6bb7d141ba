/* open_transaction.c: keeps a checkpoint from falling within a source transaction.
 *
 * A sink that commits rows together with the job's state shows its readers each checkpoint at once.
 * While the last batch has left a source transaction open, a checkpoint that is due is therefore
 * put off. Batches are still written and staged, so they are not kept in memory. A sink that defers
 * its answers is offered them in *parts*, which it runs within one transaction of its own.
 *
 * If the attempt is interrupted meanwhile, all since the last checkpoint is dropped. A checkpoint
 * still splits a transaction where the job stops at a record or freezes a table. */
#include "cdc/pipeline/loop.h"
#include "common/base/clock.h"
#include "common/base/log.h"

/* A slow transaction is offered this often, so that the sink's session is not idle for long. */
enum { PART_INTERVAL_US = 1000000 };

bool open_transaction_follows(const struct loop *loop, const struct batch *batch)
{
    return sink_keeps_transactions_whole(loop->pipeline->sink) &&
           batch_leaves_transaction_open(batch, loop->open_since_us);
}

void open_transaction_track(struct loop *loop, const struct batch *batch)
{
    if (!open_transaction_follows(loop, batch)) {
        loop->open_since_us = 0;
    } else if (!loop->open_since_us) {
        loop->open_since_us = clock_steady_us();
        loop->open_transaction = batch->resume_offset.transaction;
        loop->part_due_us = loop->open_since_us + PART_INTERVAL_US;
    }
}

static bool is_part_due(const struct loop *loop)
{
    return loop->open.first && (loop->open.bytes >= sink_part_bytes(loop->pipeline->sink) ||
                                clock_steady_us() >= loop->part_due_us);
}

bool open_transaction_continue(struct loop *loop, struct error *err)
{
    const struct sink *sink = loop->pipeline->sink;
    int64_t open_ms = (clock_steady_us() - loop->open_since_us) / 1000;
    if (sink->longest_transaction_ms && open_ms >= sink->longest_transaction_ms) {
        log_warning("the transaction at %s is taking too long to deliver as one, so readers will "
                    "see it in parts. %s",
                    position_text(&loop->open_transaction).text, sink->longest_transaction_remedy);
        return loop_commit(loop, false, err);
    }
    if (!is_part_due(loop))
        return true;
    loop->part_due_us = clock_steady_us() + PART_INTERVAL_US;
    loop_hint_commit(loop, HINT_COMMIT);
    return pending_offer_part(loop, err);
}
