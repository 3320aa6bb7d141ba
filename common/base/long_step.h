/* long_step.h: logs the progress of a loop over tables, if that turns out to take long. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct long_step {
    const char *doing; /* such as "checking the target" */
    size_t done, total;
    int64_t due_ms;
};

struct long_step long_step_begin(const char *doing, size_t total);
/* Call it before each table. The first line comes after two seconds, and then one every five. */
void long_step_next(struct long_step *step);
