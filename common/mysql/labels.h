/* labels.h: has the server spell the labels of ENUM and SET columns as SELECT gives them. */
#pragma once

#include "common/mysql/source.h"

/* For a new definition: puts labels from DDL or a table map through their character set. */
bool labels_settle(struct source *source, struct table *table, struct error *err);

/* For the table as it is now: finds what it can of the labels that the catalog has garbled. */
bool labels_look_up(struct source *source, struct table *table, struct error *err);

/* Takes from another definition the labels that are garbled in this one. Unless it `is_same` as
 * this one, only from a column of the same name whose labels would all be garbled in just that way.
 */
void labels_repair(struct table *table, const struct table *other, bool is_same);
/* A copied column has its model's labels. Takes them, if all that could be the model agree. */
void labels_borrow(struct table *table, const struct table_registry *registry);
