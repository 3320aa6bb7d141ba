/* row_groups.h: the rows of a Parquet part that are not in that part yet.
 *
 * A hidden part has only finished row groups, so it is cut back like any other. Checkpoints come
 * far more often than a group of a useful size fills. So each checkpoint appends the open group's
 * new rows to the part's spool, along with what the footer is to say of any newly finished groups.
 *
 * The open groups of all outputs share one budget of memory. When that is exceeded, all but the one
 * in use are saved in their spools and freed. A group is read back from its spool only if that, or
 * a restart, has come between its first row and its last. */
#pragma once

#include "sinks/file/spool.h"
#include "sinks/format/parquet/compressor.h"

struct output;

/* What the outputs of a sink share. All zeros is ready for use. */
struct row_group_pool {
    struct map open; /* the outputs that have a group in memory, by name */
    size_t weight;   /* of those groups */
    struct compressor *compressor;
    struct output *last;       /* whose group the compressor was last given; or NULL */
    struct row_group *written; /* that group, once it is in its part */
};

struct row_groups {
    char *field_ids; /* these outlast a part */
    struct spool spool;
    struct footer footer; /* without the metadata that the spool has */

    uint64_t open_from;             /* where the open group's pieces begin in the spool */
    uint64_t open_rows, open_bytes; /* what those pieces hold */
    struct row_group *open;         /* its rows in memory; or NULL */
    size_t *spooled;                /* how much of each of its buffers the spool has */
    bool lacks_start;               /* its first rows are only in the spool */
    size_t weight;
};

/* Returns the group for the output's next row, or NULL on failure. The output needs a layout. */
struct row_group *row_groups_open(struct output *output, struct error *err);
/* Hands the open group to the compressor. */
bool row_groups_close(struct output *output, struct error *err);
/* Call it after a run of the output's rows. */
bool row_groups_keep_to_budget(struct output *output, struct error *err);
/* Whether another group would make the footer too large to hold in memory. */
bool row_groups_are_many(const struct output *output);

/* Leaves nothing that is only in memory, and queues the spool's sync. */
bool row_groups_save(struct output *output, struct error *err);
/* Writes all the rows to the part, and puts the footer in the output's text. */
bool row_groups_finish(struct output *output, struct error *err);
/* Forgets all but the field ids, and touches no file. */
void row_groups_forget(struct output *output);
void row_group_pool_free(struct row_group_pool *pool);

/* These write and read members of the output's record. */
void row_groups_to_json(const struct row_groups *groups, cJSON *record);
void row_groups_from_json(struct row_groups *groups, const cJSON *record);
