/* parser.h: what the parts of the statement parser share. Nothing outside common/ddl/ includes it.
 *
 * The server has accepted the text, so the parser checks nothing. It only has to notice syntax
 * that it does not know, and go on to find which tables the statement names. */
#pragma once

#include "common/ddl/lexer.h"
#include "common/ddl/statement.h"

struct parser {
    struct lexer lexer;
    const struct dialect *dialect;
    struct statement *statement;
    struct alteration *alteration; /* the statement's */
    const char *db;                /* the session's default */
    bool creates;                  /* rather than alters */
};

static inline bool accept(struct parser *parser, const char *phrase)
{
    return lexer_accept(&parser->lexer, phrase);
}

static inline bool at(const struct parser *parser, const char *word)
{
    return lexer_is(&parser->lexer, word);
}

bool at_end(const struct parser *parser);

/* At whatever ends a column, an index or another clause. */
bool at_clause_end(const struct parser *parser);
void skip_clause(struct parser *parser);

/* The list ends with NULL. */
bool accept_any(struct parser *parser, const char *const *phrases);

/* Steps over groups, up to and including the phrase. False if the statement ends first. */
bool skip_past(struct parser *parser, const char *phrase);
void skip_rest(struct parser *parser);

/* Records the current token as the statement's problem, unless it has one. */
void not_understood(struct parser *parser);

/* These return a string to free; or NULL, after recording the problem. */
char *take_name(struct parser *parser);         /* the last part, if it is qualified */
char *take_stored_name(struct parser *parser);  /* of a database or table */
char *take_option_value(struct parser *parser); /* after any equals sign, in lower case */

/* Reads [db.]table. False, after recording the problem, if none comes next. */
bool take_table_name(struct parser *parser, struct table_name *name);

/* The result is valid until the next effect is added. */
struct effect *add_effect(struct parser *parser, enum effect_kind kind,
                          const struct table_name *table);

/* Reads a table's name and adds the effect on it; NULL if none comes next. */
struct effect *take_effect(struct parser *parser, enum effect_kind kind);

/* Reads a list of names, after any IF EXISTS. */
void take_effects(struct parser *parser, enum effect_kind kind);

/* parse_dml.c: false if the statement is something else. */
bool parse_dml(struct parser *parser);

/* parse_type.c */
void parse_type(struct parser *parser, struct column_edit *edit);
bool accept_charset_keyword(struct parser *parser);

/* parse_column.c: from the column's name on. */
void parse_column(struct parser *parser, enum edit_kind kind, char *target, bool conditional);

/* From after the word DEFAULT. */
void parse_default(struct parser *parser, struct column *column);

/* parse_index.c */
struct index_edit *add_index_edit(struct parser *parser, enum edit_kind kind, enum index_kind of);
bool parse_constraint(struct parser *parser); /* false if what comes next is a column */
void parse_index_type(struct parser *parser, struct index *index);
void parse_index_parts(struct parser *parser, struct index *index);

/* parse_foreign_key.c: from after the word REFERENCES. The key has no name or columns yet. */
struct foreign_key parse_references(struct parser *parser);
struct foreign_key_edit *add_foreign_key_edit(struct parser *parser, enum edit_kind kind);

/* parse_table.c: each starts after the name of the table or database. */
void parse_create_table(struct parser *parser, const struct table_name *table, bool conditional);
void parse_alter_table(struct parser *parser, const struct table_name *table);
void parse_database_options(struct parser *parser);
