/* real.h: the shortest decimal text that reads back as the same float or double. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { REAL_MAX_CHARS = 48 }; /* the room needed, which is more than is used */

/* The value 0.DIGITS times ten to the power `point`. */
struct decimal_form {
    uint64_t digits; /* no trailing zeros */
    int count, point;
    bool negative;
};

/* The value must be finite. */
struct decimal_form shortest_double(double value);
struct decimal_form shortest_float(float value);

/* These write at `out`, add no terminator, and return the new end. */
char *put_positional(char *out, struct decimal_form form); /* 0.001; for -20 < point < 36 */
char *put_scientific(char *out, struct decimal_form form); /* 1e-3 */
char *put_real(char *out, struct decimal_form form);       /* whichever suits the magnitude */
