/* formats.c: the table of output formats, in the order that the help lists them. */
#include "common/config/format_type.h"

/* The row FORMAT(x) stands for the descriptor x_format, whose name is "x". */
#define FORMATS(FORMAT)                                                                            \
    FORMAT(json)                                                                                   \
    FORMAT(csv)                                                                                    \
    FORMAT(parquet)                                                                                \
    FORMAT(flat)                                                                                   \
    FORMAT(debezium)                                                                               \
    FORMAT(avro)                                                                                   \
    FORMAT(canal)                                                                                  \
    FORMAT(maxwell)                                                                                \
    FORMAT(flink)

#define DECLARATION(name) extern const struct format_type name##_format;
#define ADDRESS(name) &name##_format,
#define NAME(name) #name,

FORMATS(DECLARATION)

const struct format_type *const format_types[] = {FORMATS(ADDRESS) NULL};
const char *const format_names[] = {FORMATS(NAME) NULL};
