#include "sinks/file/packer.h"

#include <libdeflate.h>
#include <zstd.h>

enum { GZIP_LEVEL = 3, ZSTD_LEVEL = 3 };

struct packer packer_new(enum compression compression)
{
    return (struct packer){.compression = compression};
}

/* With room for their stated bound, the libraries fail only for want of memory, which gives 0. */
static size_t pack_gzip(struct packer *packer, const char *text, size_t length)
{
    if (!packer->context && !(packer->context = libdeflate_alloc_compressor(GZIP_LEVEL)))
        return 0;
    size_t room = libdeflate_gzip_compress_bound(packer->context, length);
    return libdeflate_gzip_compress(packer->context, text, length,
                                    buffer_reserve(&packer->packed, room), room);
}

static size_t pack_zstd(struct packer *packer, const char *text, size_t length)
{
    if (!packer->context && !(packer->context = ZSTD_createCCtx()))
        return 0;
    size_t room = ZSTD_compressBound(length);
    size_t size = ZSTD_compressCCtx(packer->context, buffer_reserve(&packer->packed, room), room,
                                    text, length, ZSTD_LEVEL);
    return ZSTD_isError(size) ? 0 : size;
}

const struct buffer *packer_pack(struct packer *packer, struct buffer *text)
{
    if (!packer->compression)
        return text;
    buffer_clear(&packer->packed);
    packer->packed.length = (packer->compression == COMPRESS_GZIP ? pack_gzip : pack_zstd)(
        packer, buffer_text(text), text->length);
    if (!packer->packed.length)
        abort();
    return &packer->packed;
}

void packer_free(struct packer *packer)
{
    if (packer->compression == COMPRESS_GZIP)
        libdeflate_free_compressor(packer->context);
    else
        ZSTD_freeCCtx(packer->context);
    buffer_free(&packer->packed);
}
