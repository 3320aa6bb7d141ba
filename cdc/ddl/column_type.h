/* column_type.h: reads a column's type from text such as "decimal(12,2) unsigned". */
#pragma once

#include "cdc/ddl/lexer.h"
#include "cdc/model/table.h"

/* Sets the type's name, length, scale, sign and labels, from the catalog's spelling. */
void column_type_parse(struct column *column, const char *text, size_t length);
