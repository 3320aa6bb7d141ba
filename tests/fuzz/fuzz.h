/* fuzz.h: what the libFuzzer targets share. seeds.py writes their first inputs. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/ddl/dialect.h"
#include "common/model/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Four bytes of length, then that many or all that are left. They are copied to a block of their
 * own for part_free, so that the sanitizer sees a read past either end. */
struct part {
    uint8_t *block;
    struct cursor bytes;
};
struct part part_take(struct cursor *in);
void part_free(struct part *part);

/* From one byte. */
struct dialect dialect_take(struct cursor *in);
/* A character set that no server has taught more than a few characters. */
const struct charset *charset_named(const char *name);
/* Does for a definition what a source would. False if some column cannot be decoded. */
bool table_bind(struct table *table);
/* Aborts unless the text is one JSON value. */
void require_json(struct buffer *text);
