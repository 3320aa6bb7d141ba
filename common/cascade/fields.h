/* fields.h: chooses which columns of a table the cascade store holds, and keeps that description
 * (common/model/stored_table.h) true across DDL. No I/O.
 *
 * A captured table has all its columns stored, since its cascades are delivered with whole rows. Of
 * any other, the store needs only the key and the columns of foreign keys. */
#pragma once

#include "common/cascade/graph.h"

/* Describes an empty table under a new id, for stored_table_free. */
struct stored_table *stored_fields_plan(const struct source *source,
                                        const struct cascade_node *node);
/* Whether the table's stored rows, if it has any, serve all its edges and hide all its secrets. */
bool stored_fields_suffice(const struct source *source, const struct cascade_node *node);

/* Follows an ALTER that has kept every value. False if the stored rows cannot be read as the new
 * definition's. `adds_fields` says whether new columns are stored too. */
bool stored_fields_alter(const struct source *source, struct stored_table *stored,
                         const struct table *old, struct table *table, bool adds_fields);

/* The definition without the columns that are not stored, to scan the table by. */
struct table *stored_fields_project(const struct stored_table *stored, const struct table *table);
