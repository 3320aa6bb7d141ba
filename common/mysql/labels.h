/* labels.h: finds the exact labels of ENUM and SET columns, as SELECT gives them.
 *
 * The binlog holds only a label's number, so its text comes from the definition. But DDL gives a
 * label before the column's character set has been applied, and SHOW CREATE TABLE prints a question
 * mark for each character beyond U+FFFF. A label that may have suffered that is *garbled* until it
 * has been looked up, and a row that uses it stops the job. */
#pragma once

#include "common/mysql/source.h"

/* Converts a new definition's labels, from DDL or a table map, as the column's character set
 * would. */
bool labels_settle(struct source *source, struct table *table, struct error *err);

/* Asks the server for the exact text of garbled labels. The table must be as it is now. */
bool labels_look_up(struct source *source, struct table *table, struct error *err);

/* Replaces garbled labels by those of another definition. Unless `is_same` says that it is of the
 * same table, a column of the same name is used only if its labels would be garbled in just that
 * way. */
void labels_repair(struct table *table, const struct table *other, bool is_same);
/* A column made by CREATE TABLE ... SELECT or the like has another table's labels. This takes them
 * from the registry, if every column that could be the original agrees. */
void labels_borrow(struct table *table, const struct table_registry *registry);
