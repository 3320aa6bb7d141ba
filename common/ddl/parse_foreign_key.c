/* parse_foreign_key.c: the REFERENCES clause of a constraint or a column. */
#include "common/ddl/parser.h"

static void parse_parent_columns(struct parser *parser, struct foreign_key *key)
{
    do {
        char *column = take_name(parser);
        if (column)
            strings_add(&key->parent_columns, column, strlen(column));
        free(column);
        skip_clause(parser);
    } while (accept(parser, ","));
    if (!accept(parser, ")"))
        not_understood(parser);
}

/* InnoDB either refuses SET DEFAULT, or takes it for RESTRICT. */
static enum referential_action parse_action(struct parser *parser)
{
    static const char *const restricting[] = {"RESTRICT", "NO ACTION", "SET DEFAULT", NULL};
    if (accept(parser, "CASCADE"))
        return REFERENCE_CASCADES;
    if (accept(parser, "SET NULL"))
        return REFERENCE_SETS_NULL;
    if (!accept_any(parser, restricting))
        not_understood(parser);
    return REFERENCE_RESTRICTS;
}

/* After a column's REFERENCES, ON UPDATE may also be the column's own CURRENT_TIMESTAMP. */
static bool accept_on_update(struct parser *parser)
{
    static const char *const starts[] = {"ON UPDATE CASCADE", "ON UPDATE SET", "ON UPDATE RESTRICT",
                                         "ON UPDATE NO"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (lexer_sees(&parser->lexer, starts[i]))
            return accept(parser, "ON UPDATE");
    return false;
}

struct foreign_key parse_references(struct parser *parser)
{
    struct foreign_key key = {0};
    struct table_name parent;
    /* A parent without a database is in the child's, whatever the session's default is. */
    const char *default_db = parser->db;
    parser->db = NULL;
    take_table_name(parser, &parent);
    parser->db = default_db;
    key.parent_db = parent.db;
    key.parent_name = parent.name;
    if (accept(parser, "("))
        parse_parent_columns(parser, &key);
    if (accept(parser, "MATCH"))
        lexer_skip(&parser->lexer);
    for (;;) {
        if (accept(parser, "ON DELETE"))
            key.on_delete = parse_action(parser);
        else if (accept_on_update(parser))
            key.on_update = parse_action(parser);
        else
            return key;
    }
}

struct foreign_key_edit *add_foreign_key_edit(struct parser *parser, enum edit_kind kind)
{
    struct alteration *alteration = parser->alteration;
    struct foreign_key_edit *edit = APPEND(alteration->foreign_keys, alteration->foreign_key_count);
    edit->kind = kind;
    return edit;
}
