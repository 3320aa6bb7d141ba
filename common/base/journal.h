/* journal.h: changes to figures, so that they can be taken back. All zeros is none. */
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
