/* chunk.h: turns one field of a row group into a column chunk, which is a run of compressed pages.
 */
#pragma once

#include "sinks/format/parquet/encodings.h"
#include "sinks/format/parquet/row_group.h"

/* Parquet's numbers for these. Its delta encodings are not used, since several readers lack them.
 */
enum parquet_encoding { ENCODING_PLAIN = 0, ENCODING_RLE = 3, ENCODING_DICTIONARY = 8 };
enum page_type { PAGE_DATA = 0, PAGE_DICTIONARY = 2 };

struct chunk {
    struct buffer pages;
    uint64_t uncompressed_bytes;    /* with the pages' headers */
    size_t dictionary_bytes;        /* of the first page, if that is a dictionary; or 0 */
    enum parquet_encoding encoding; /* of the data pages' values */
    uint32_t data_pages;
    uint64_t value_count, null_count; /* the first counts NULLs too, and each element of a list */
    struct bounds bounds;
};

/* What one thread needs to make chunks. All zeros is ready for use. */
struct chunk_maker {
    void *compressor;
    struct dictionary dictionary;
    struct buffer definitions, repetitions; /* a page's levels, as uint32_t */
    struct buffer head;                     /* the page's levels and any values that are encoded */
};

/* Replaces *chunk, which starts as all zeros, and reuses its memory. */
void chunk_make(struct chunk_maker *maker, const struct row_group *group, size_t field,
                struct chunk *chunk);
void chunk_maker_free(struct chunk_maker *maker);
