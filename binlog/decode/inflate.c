#include "binlog/decode/inflate.h"

#include <libdeflate.h>

/* One byte of header, the original length, and then the data. */
bool inflate_mariadb(struct inflater *inflater, struct cursor in, struct buffer *out)
{
    enum {
        DEFLATED = 0x80,
        METHOD = 0xF0,
        UNWRAPPED = 0x08,
        LENGTH_BYTES = 0x07,
        BEST_RATIO = 1032
    };
    uint64_t header = cursor_uint(&in, 1);
    if (!header) { /* it was not worth compressing, or is empty */
        buffer_add(out, in.next, in.left);
        return true;
    }
    uint64_t length = cursor_big_endian(&in, header & LENGTH_BYTES);
    if (in.failed || (header & METHOD) != DEFLATED || length > UINT32_MAX ||
        length > BEST_RATIO * in.left)
        return false;
    if (!inflater->decompressor && !(inflater->decompressor = libdeflate_alloc_decompressor()))
        abort();
    char *end = buffer_reserve(out, length);
    if ((header & UNWRAPPED ? libdeflate_deflate_decompress : libdeflate_zlib_decompress)(
            inflater->decompressor, in.next, in.left, end, length, NULL) != LIBDEFLATE_SUCCESS)
        return false;
    out->length += length;
    return true;
}

void inflater_free(struct inflater *inflater)
{
    libdeflate_free_decompressor(inflater->decompressor);
    inflater->decompressor = NULL;
}
