/* regex.h: regular expressions as Java and Perl write them, which match a whole text. By PCRE2. */
#pragma once

#include "cdc/base/error.h"

#include <stddef.h>

struct regex;

/* NULL on failure. One thread uses it at a time. */
struct regex *regex_new(const char *pattern, bool folds_case, struct error *err);
void regex_free(struct regex *regex); /* takes NULL */

/* A match that would take too long counts as none. */
bool regex_matches(struct regex *regex, const char *text, size_t length);

/* These compile the pattern each time, and so are not for rows. */
bool regex_check(const char *pattern, struct error *err);
bool regex_names(const char *pattern, const char *name); /* in any case */
/* The replacement with its $1 and ${name} filled in, for the caller to free; NULL for no match. */
char *regex_replace(const char *pattern, const char *text, const char *replacement);
/* Fails if the replacement names a group that the pattern lacks. */
bool regex_check_replacement(const char *pattern, const char *replacement, struct error *err);
