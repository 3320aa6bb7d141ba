/* json.c: a binary JSON document and a partial update of it. What is printed must parse.
 *
 * The input is two parts: the document, and the update's steps. */
#include "binlog/decode/json_binary.h"
#include "binlog/decode/json_diff.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over(data, size);
    struct part document = part_take(&in), steps = part_take(&in);
    struct json_style style = {0};
    struct buffer text = {0};
    if (json_binary_print(document.bytes.next, document.bytes.left, &style, &text) &&
        json_diff_apply(steps.bytes, &style, &text))
        require_json(&text);
    buffer_free(&text);
    part_free(&document);
    part_free(&steps);
    return 0;
}
