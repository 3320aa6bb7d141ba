/* rewrite.h: one transform, made ready for one column. */
#pragma once

#include "common/base/arena.h"
#include "common/base/crypto.h"
#include "common/base/regex.h"
#include "common/config/transforms.h"
#include "common/model/column.h"

struct rewrite {
    const struct transform *transform;
    struct column in, out;
    size_t number;  /* of the column, among those that are delivered */
    bool is_secret; /* the column is masked, so no message may show its value */
    struct hasher *hasher;
    struct regex *regex;
    struct buffer text, result;
};

/* Prepares the transform for `column`, which is delivered as column `number`. Free the rewrite
 * even after a failure. */
bool rewrite_init(struct rewrite *rewrite, const struct transform *transform,
                  const struct column *column, size_t number, struct error *err);
void rewrite_free(struct rewrite *rewrite);

/* Gives the value as text, or "" for NULL. The buffer is valid until the next call. */
const struct buffer *rewrite_read(struct rewrite *rewrite, const struct value *value);
/* Transforms a value that is present or NULL, in place. A failure is a dirty error. */
bool rewrite_value(struct rewrite *rewrite, struct value *value, struct arena *arena,
                   struct error *err);

/* Like column_copy, but keeps the column's character set. */
struct column column_copy_bound(const struct column *column);
