/* binding.h: how the rows of one routed definition are written to one table. */
#pragma once

#include "sinks/clickhouse/cell.h"
#include "sinks/clickhouse/clickhouse_sink.h"

struct ch_bound_column {
    struct ch_pairing pairing;
    size_t number;                  /* in the definition */
    const struct ch_column *column; /* of the target */
    struct ch_type type;            /* in which the values are sent; it borrows its name */
};

/* A binding holds until the catalog's generation changes. */
struct ch_binding {
    uint64_t generation;
    struct ch_target *target;
    struct ch_note *note;            /* NULL in a job that keeps no state */
    struct ch_bound_column *columns; /* those that are written, in the target's order */
    size_t column_count;
    bool has_versions; /* the job writes the target's internal columns */
    /* The target tells rows apart by more than the source's key, so one key can have several. */
    bool is_loose;

    struct ch_insert *insert; /* valid until the commit of that number has been sent */
    uint64_t commit;
};

/* Whether rows with different keys in the source are sure to be different rows of the target. */
bool ch_target_keeps_rows_apart(const struct ch_target *target, const struct table *table);
/* Fails unless the table has an engine, and versions, that the job can work with. */
bool ch_target_check_engine(const struct ch_sink *ch, const struct ch_target *target,
                            struct error *err);
/* Fails with the reason why the target cannot take the definition's rows. It allows for the changes
 * that the job would make to it if `may_alter`. */
bool ch_target_check(const struct ch_sink *ch, const struct ch_target *target,
                     const struct table *table, bool may_alter, struct error *err);

/* Pairs a source's column with the target's. It asks the server about any time zone. */
bool ch_pair(struct ch_client *client, struct map *zones, const struct column *column,
             const struct ch_type *type, struct ch_pairing *pairing, struct error *err);

/* NULL unless the definition has a binding that holds. */
struct ch_binding *ch_binding_of(const struct ch_sink *ch, const struct table *table);
/* Attaches a new binding to the definition. NULL on failure. */
struct ch_binding *ch_bind(struct ch_sink *ch, struct table *table, struct ch_target *target,
                           struct ch_note *note, struct error *err);
