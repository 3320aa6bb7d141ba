#include "common/base/journal.h"

#include "common/base/memory.h"

void journal_add(struct journal *journal, uint64_t *figure, int64_t amount)
{
    if (journal->count == journal->capacity) {
        journal->capacity = 2 * journal->capacity + 64;
        journal->postings =
            memory_resize(journal->postings, journal->capacity, sizeof *journal->postings);
    }
    journal->postings[journal->count++] = (struct posting){figure, amount};
    *figure += (uint64_t)amount;
}

void journal_undo(struct journal *journal)
{
    for (; journal->count; journal->count--) {
        const struct posting *posting = &journal->postings[journal->count - 1];
        *posting->figure -= (uint64_t)posting->amount;
    }
}
