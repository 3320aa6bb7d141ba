/* transaction.h: the work of one checkpoint, which is one transaction in the target.
 *
 * A table's changes gather in table batches. Each runs its deletes first, and then writes its rows
 * in the source's order. That takes few statements, and is safe because an early delete can only
 * free unique values. A later change to a key replaces an earlier one, unless a second unique key
 * or an error limit makes each step matter; then a new table batch begins. Foreign keys are not
 * checked, so the order between tables is free. */
#pragma once

#include "common/model/sink.h"
#include "sinks/database/binding.h"

struct target_database;

enum verb {
    VERB_NONE, /* a later change has replaced it */
    VERB_DELETE,
    VERB_INSERT,
    VERB_OVERWRITE,
    VERB_LOAD, /* an insert, until the table turns out to have rows; then an overwrite */
    VERB_STATEMENT,
};

struct entry {
    struct entry *next;
    const struct binding *binding; /* NULL for a statement that is of no one row */
    struct cell text;              /* the row, or the statement */
    const char *selector;        /* of a statement, the condition on the rows that it must change */
    const struct change *change; /* only its address counts; NULL if it is of no one row */
    enum verb verb;
    bool is_lenient;
    bool sets_values; /* it is an UPDATE */
};

struct entries {
    struct entry *first, *last;
};

struct table_batch {
    struct table_batch *next;
    struct target *target;
    bool has_foreign_keys, is_transactional, is_copy, is_staged;
    uint64_t triggers_hash;
    struct entries removals, rows;
    struct map latest; /* a selector to its entry among the rows */
};

/* All zeros is empty, apart from the number, which is unique among the sink's transactions. */
struct target_transaction {
    uint64_t number;
    struct arena arena;
    struct strings large_texts; /* which would cost a copy to move to the arena */
    size_t large_bytes;
    struct table_batch *first, *last;
    size_t rows;
    bool has_changes;      /* rather than only copied rows, which any order suits */
    bool is_irrevocable;   /* it writes to a table without transactions */
    bool is_inspected;     /* its writer could afford to ask about its tables */
    struct map unsafe;     /* note keys of such tables, if a repeat would duplicate rows */
    struct map records;    /* to commit with it; text to free, or NULL */
    struct table **tables; /* held for their bindings */
    size_t table_count;
    struct binding **retired; /* replaced bindings that entries may still use */
    size_t retired_count;
    struct buffer text;
    const struct rejection
        *rejections; /* the rows that the target rejected when it was last applied */
    const struct table_batch *failed; /* at which that application stopped; or NULL */
};

/* Otherwise it holds only copied rows, and may run beside others. */
static inline bool target_transaction_runs_alone(const struct target_transaction *transaction)
{
    return transaction->has_changes || transaction->is_irrevocable || !transaction->rows;
}

static inline size_t target_transaction_bytes(const struct target_transaction *transaction)
{
    return transaction->arena.used + transaction->large_bytes;
}

/* Frees the rows and rejections of a transaction that will not be applied again. */
void target_transaction_drop_rows(struct target_transaction *transaction);
void target_transaction_reset(struct target_transaction *transaction, uint64_t number);
void target_transaction_free(struct target_transaction *transaction);

/* The binding must be the attachment of the change's table. A dirty error leaves the target
 * transaction usable. */
bool target_transaction_add_change(struct target_transaction *transaction,
                                   struct renderer *renderer, const struct binding *binding,
                                   const struct change *change, struct error *err);
/* Adds a statement that runs after all of the table's changes so far. */
void target_transaction_add_statement(struct target_transaction *transaction, struct target *target,
                                      const char *sql);
/* Deletes the rows that meet the condition, likewise. */
void target_transaction_add_emptying(struct target_transaction *transaction, struct target *target,
                                     const char *condition);
/* Takes over a binding that its entries may still use. */
void target_transaction_retire(struct target_transaction *transaction, struct binding *binding);
/* Changes a note at once for the pipeline's thread, and in the target with the transaction. */
void target_transaction_note(struct target_transaction *transaction,
                             struct target_database *target_db, const char *key, const char *value);
/* A NULL value removes the record. */
void target_transaction_put_record(struct target_transaction *transaction, const char *key,
                                   const char *value);
