/* packer.h: compresses each write by itself. Both gzip and zstd read such pieces in a row as one
 * stream, so a file is whole wherever a piece ends. */
#pragma once

#include "common/config/job.h"

struct packer {
    enum compression compression;
    void *context;
    struct buffer packed;
};

struct packer packer_new(enum compression compression);
/* Returns the bytes to write, which are valid until the next call. */
const struct buffer *packer_pack(struct packer *packer, struct buffer *text);
void packer_free(struct packer *packer);
