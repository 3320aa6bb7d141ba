/* journal.h: an undo log for additions to counters. All zeros is an empty journal. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct journal {
    struct posting {
        uint64_t *figure;
        int64_t amount;
    } * postings;
    size_t count, capacity;
};

void journal_add(struct journal *journal, uint64_t *figure, int64_t amount);
void journal_undo(struct journal *journal);
