/* regex_syntax.h: which of PCRE2's two matchers can run a pattern, and in what form. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct regex_syntax {
    /* The pattern has a back reference, an atomic group, a possessive quantifier, recursion, a
     * condition or a verb. The DFA matcher refuses those, or gives them another meaning. */
    bool needs_backtracking;
    bool looks_around;
    bool repeats_group;
    size_t repeats;      /* quantifiers other than `?` */
    size_t alternatives; /* the number of `|` */
    char *for_dfa;       /* a pattern that matches the same texts; for the caller to free */
};

/* `code` is the pattern as compiled with PCRE2_AUTO_CALLOUT. */
struct regex_syntax regex_syntax_of(const char *pattern, const pcre2_code *code);
