/* layout.h: the definition of a table that the job makes. */
#pragma once

#include "sinks/clickhouse/clickhouse_sink.h"

struct ch_layout_column {
    char *name, *clauses;
    struct ch_type type;
    char *former_name; /* in the table that is rebuilt; NULL if it has no values there */
};

/* The internal columns are not among `columns` or in `order`. */
struct ch_layout {
    struct ch_layout_column *columns;
    size_t column_count;
    struct strings order;
    bool numbers_rows;
    char *version_name, *engine, *partition_key, *tail;
};

/* The first is what a new table for the routed definition gets. The second is of a table that the
 * job has made. */
struct ch_layout ch_layout_for(const struct ch_sink *ch, const struct table *table);
struct ch_layout ch_layout_of(const struct ch_target *target);
void ch_layout_free(struct ch_layout *layout);

struct ch_layout_column *ch_layout_column(const struct ch_layout *layout, const char *name);
void ch_layout_rename(struct ch_layout *layout, const char *name, const char *new_name);
/* The first orders it as a new table for the definition would be. The second keeps its order, and
 * adds what keeps the definition's rows apart too. */
void ch_layout_reorder(struct ch_layout *layout, const struct table *table);
void ch_layout_extend_order(struct ch_layout *layout, const struct table *table);
/* Gives it the order, and the definition's columns the types, that a new table would have. */
void ch_layout_renew(struct ch_layout *layout, const struct ch_sink *ch, const struct table *table);

/* Whether a table that the job has made would have another order, if it were made now. The second
 * also compares the types. */
bool ch_order_is_outdated(const struct ch_target *target, const struct table *table);
bool ch_layout_is_outdated(const struct ch_sink *ch, const struct ch_target *target,
                           const struct table *table);

/* Creates the table, and forgets its description. It gets the indexes of `model`, which may be
 * NULL. */
bool ch_layout_create(struct ch_sink *ch, const struct ch_layout *layout, struct ch_target *target,
                      const struct ch_target *model, struct error *err);
/* Asks the server whether it would take the layout's partition key, and creates nothing. */
bool ch_layout_check(struct ch_sink *ch, const struct ch_layout *layout, struct error *err);
