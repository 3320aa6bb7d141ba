#include "common/ddl/statement.h"

#include "common/base/text.h"
#include "common/ddl/parser.h"

static bool accept_table(struct parser *parser)
{
    return accept(parser, "TABLE") || accept(parser, "TABLES");
}

static bool accept_database(struct parser *parser)
{
    return accept(parser, "DATABASE") || accept(parser, "SCHEMA");
}

static void skip_wait(struct parser *parser)
{
    if (!accept(parser, "NOWAIT") && accept(parser, "WAIT"))
        lexer_advance(&parser->lexer);
}

static void parse_create_database(struct parser *parser, bool replaces)
{
    bool conditional = accept(parser, "IF NOT EXISTS");
    struct table_name database = {.db = take_stored_name(parser)};
    if (!database.db)
        return;
    if (replaces)
        add_effect(parser, EFFECT_DROP_DATABASE, &database);
    add_effect(parser, EFFECT_CREATE_DATABASE, &database)->conditional = conditional;
    parse_database_options(parser);
    table_name_free(&database);
}

/* The name is optional. The server takes a leading CHARSET for one. */
static bool at_database_option(const struct parser *parser)
{
    static const char *const options[] = {"DEFAULT", "CHARACTER", "CHAR", "COLLATE", "READ", NULL};
    const struct lexer *lexer = &parser->lexer;

    return lexer_is_any(lexer, options) || lexer_is_followed_by(lexer, "=");
}

static void parse_alter_database(struct parser *parser)
{
    struct table_name database = {.db = at_database_option(parser) ? string_copy(parser->db)
                                                                   : take_stored_name(parser)};
    parse_database_options(parser);
    if (database.db && choice_is_made(&parser->alteration->default_collation))
        add_effect(parser, EFFECT_ALTER_DATABASE, &database);
    table_name_free(&database);
}

static void parse_create_index(struct parser *parser, bool replaces)
{
    enum index_kind kind = accept(parser, "UNIQUE") ? INDEX_UNIQUE
                           : at(parser, "INDEX")    ? INDEX_PLAIN
                                                    : INDEX_SPECIAL;
    skip_past(parser, "INDEX");
    bool conditional = accept(parser, "IF NOT EXISTS");
    char *name = take_name(parser);
    if (replaces)
        add_index_edit(parser, EDIT_DROP, INDEX_PLAIN)->target = string_copy(name);
    struct index_edit *edit = add_index_edit(parser, EDIT_ADD, kind);
    edit->conditional = conditional;
    edit->index.name = name;
    parse_index_type(parser, &edit->index);
    if (skip_past(parser, "ON") && take_effect(parser, EFFECT_ALTER))
        parse_index_parts(parser, &edit->index);
}

static void parse_create_named(struct parser *parser, bool is_table, bool replaces)
{
    bool conditional = accept(parser, "IF NOT EXISTS");
    struct table_name table;
    if (!take_table_name(parser, &table))
        return;
    if (replaces)
        add_effect(parser, is_table ? EFFECT_DROP : EFFECT_DROP_OTHER, &table);
    if (is_table)
        parse_create_table(parser, &table, conditional);
    else
        add_effect(parser, EFFECT_CREATE_OTHER, &table)->conditional = conditional;
    table_name_free(&table);
}

/* Takes a trigger's name, and says whether pt-online-schema-change made it. */
static bool take_relay_name(struct parser *parser, struct table_name *trigger)
{
    if (!take_table_name(parser, trigger) || !text_after(trigger->name, "pt_osc_"))
        return false;
    string_replace(&parser->statement->name, trigger->name);
    return true;
}

/* The server logs every trigger with its definer, which is at most five tokens. */
static void parse_create_trigger(struct parser *parser)
{
    for (int tokens = 0; tokens < 5 && !at(parser, "TRIGGER"); tokens++)
        lexer_advance(&parser->lexer);
    struct table_name trigger = {0};
    if (accept(parser, "TRIGGER") && take_relay_name(parser, &trigger)) {
        while (parser->lexer.kind != TOKEN_END && !accept(parser, "INTO") &&
               !accept(parser, "FROM"))
            lexer_advance(&parser->lexer);
        take_effect(parser, EFFECT_CREATE_RELAY);
    }
    table_name_free(&trigger);
}

static void parse_drop_trigger(struct parser *parser)
{
    struct table_name trigger = {0};
    accept(parser, "IF EXISTS");
    if (take_relay_name(parser, &trigger))
        add_effect(parser, EFFECT_DROP_RELAY, &trigger);
    table_name_free(&trigger);
}

static void parse_create(struct parser *parser)
{
    static const char *const indexes[] = {"INDEX", "UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR", NULL};
    bool replaces = accept(parser, "OR REPLACE");
    if (accept(parser, "TABLE"))
        parse_create_named(parser, true, replaces);
    else if (accept_database(parser))
        parse_create_database(parser, replaces);
    else if (lexer_is_any(&parser->lexer, indexes))
        parse_create_index(parser, replaces);
    else if (at(parser, "DEFINER") || at(parser, "TRIGGER"))
        parse_create_trigger(parser);
    /* The server logs every view with its algorithm. */
    else if (accept(parser, "SEQUENCE") || (at(parser, "ALGORITHM") && skip_past(parser, "VIEW")))
        parse_create_named(parser, false, replaces);
}

static void parse_drop(struct parser *parser)
{
    if (accept_table(parser)) {
        take_effects(parser, EFFECT_DROP);
    } else if (accept(parser, "VIEW") || accept(parser, "SEQUENCE")) {
        take_effects(parser, EFFECT_DROP_OTHER);
    } else if (accept_database(parser)) {
        accept(parser, "IF EXISTS");
        struct table_name database = {.db = take_stored_name(parser)};
        if (database.db)
            add_effect(parser, EFFECT_DROP_DATABASE, &database);
        table_name_free(&database);
    } else if (accept(parser, "TRIGGER")) {
        parse_drop_trigger(parser);
    } else if (accept(parser, "INDEX")) {
        accept(parser, "IF EXISTS");
        add_index_edit(parser, EDIT_DROP, INDEX_PLAIN)->target = take_name(parser);
        if (skip_past(parser, "ON"))
            take_effect(parser, EFFECT_ALTER);
    }
}

static void parse_alter(struct parser *parser)
{
    accept(parser, "ONLINE");
    parser->alteration->ignores = accept(parser, "IGNORE");
    accept(parser, "ONLINE");
    struct table_name table = {0};
    if (accept_database(parser)) {
        parse_alter_database(parser);
    } else if (accept(parser, "TABLE")) {
        accept(parser, "IF EXISTS");
        if (!take_table_name(parser, &table))
            return;
        skip_wait(parser);
        parse_alter_table(parser, &table);
    }
    table_name_free(&table);
}

static void parse_rename(struct parser *parser)
{
    bool conditional = accept(parser, "IF EXISTS");
    struct table_name from;
    do {
        if (!take_table_name(parser, &from))
            return;
        skip_past(parser, "TO");
        struct effect *effect = take_effect(parser, EFFECT_RENAME);
        if (!effect) { /* its new name is unknown, but the table has changed */
            add_effect(parser, EFFECT_ALTER, &from);
            table_name_free(&from);
            return;
        }
        effect->other = from;
        effect->conditional = conditional;
    } while (accept(parser, ","));
}

static void parse_ddl(struct parser *parser)
{
    if (accept(parser, "CREATE")) {
        parse_create(parser);
    } else if (accept(parser, "DROP")) {
        parse_drop(parser);
    } else if (accept(parser, "ALTER")) {
        parse_alter(parser);
    } else if (accept(parser, "RENAME")) {
        if (accept_table(parser))
            parse_rename(parser);
    } else if (accept(parser, "TRUNCATE")) {
        accept(parser, "TABLE");
        take_effect(parser, EFFECT_TRUNCATE);
    } else if (accept(parser, "OPTIMIZE") && accept_table(parser)) {
        take_effects(parser, EFFECT_REBUILD);
    } else if (accept(parser, "REPAIR") && accept_table(parser)) {
        take_effects(parser, EFFECT_SALVAGE);
    }
}

static enum statement_kind parse_temporary(struct parser *parser)
{
    if (accept(parser, "CREATE TEMPORARY TABLE") ||
        accept(parser, "CREATE OR REPLACE TEMPORARY TABLE")) {
        accept(parser, "IF NOT EXISTS");
        take_effect(parser, EFFECT_WRITE);
        return STATEMENT_CREATE_TEMPORARY;
    }
    if (!accept(parser, "DROP TEMPORARY TABLE"))
        return STATEMENT_OTHER;
    take_effects(parser, EFFECT_WRITE);
    return STATEMENT_DROP_TEMPORARY;
}

static enum statement_kind parse_transaction_control(struct parser *parser)
{
    static const struct {
        const char *phrase;
        enum statement_kind kind;
    } forms[] = {
        {"BEGIN", STATEMENT_BEGIN},
        {"COMMIT", STATEMENT_COMMIT},
        {"ROLLBACK TO", STATEMENT_ROLLBACK_TO},
        {"ROLLBACK", STATEMENT_ROLLBACK},
        {"SAVEPOINT", STATEMENT_SAVEPOINT},
        {"XA START", STATEMENT_XA_START},
        {"XA COMMIT", STATEMENT_XA_COMMIT},
        {"XA ROLLBACK", STATEMENT_XA_ROLLBACK},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (!accept(parser, forms[i].phrase))
            continue;
        struct buffer name = {0};
        for (; !at_end(parser); lexer_advance(&parser->lexer))
            buffer_add_text(&name, parser->lexer.text.data);
        parser->statement->name = buffer_take(&name);
        utf8_lower(parser->statement->name);
        return forms[i].kind;
    }
    return STATEMENT_OTHER;
}

static enum statement_kind parse_any(struct parser *parser)
{
    if (accept(parser, "SET STATEMENT")) /* MariaDB's settings for one statement */
        skip_past(parser, "FOR");
    if (accept(parser, "ANALYZE") && accept(parser, "FORMAT =")) /* MariaDB runs what it analyses */
        lexer_advance(&parser->lexer);
    if (accept(parser, "WITH"))
        while (!at_end(parser) && !at(parser, "UPDATE") && !at(parser, "DELETE"))
            lexer_skip(&parser->lexer);
    if (at(parser, "SELECT") || at(parser, "DO"))
        return STATEMENT_CALL;
    enum statement_kind control = parse_transaction_control(parser);
    if (control != STATEMENT_OTHER || (control = parse_temporary(parser)) != STATEMENT_OTHER)
        return control;
    if (parse_dml(parser))
        string_replace(&parser->statement->problem, NULL);
    else
        parse_ddl(parser);
    return parser->statement->effect_count ? STATEMENT_CHANGE : STATEMENT_OTHER;
}

void statement_parse(struct statement *statement, const char *sql, size_t length, const char *db,
                     const struct dialect *dialect)
{
    *statement = (struct statement){.alteration.dialect = *dialect};
    char *stored_db = string_copy(db);
    if (dialect->fold_names)
        utf8_lower(stored_db);
    struct parser parser = {.dialect = dialect,
                            .statement = statement,
                            .alteration = &statement->alteration,
                            .db = stored_db};
    lexer_open(&parser.lexer, sql, length, dialect);
    statement->kind = parse_any(&parser);
    lexer_close(&parser.lexer);
    free(stored_db);
}

void table_name_free(struct table_name *name)
{
    free(name->db);
    free(name->name);
    *name = (struct table_name){0};
}

static void keep_effects(struct statement *statement, size_t count)
{
    for (; statement->effect_count > count; statement->effect_count--) {
        table_name_free(&statement->effects[statement->effect_count - 1].table);
        table_name_free(&statement->effects[statement->effect_count - 1].other);
    }
}

bool statement_undo_failed(struct statement *statement)
{
    if (statement->effect_count < 2 || statement->effects[0].kind != EFFECT_DROP ||
        statement->effects[1].kind > EFFECT_CREATE_OTHER)
        return false;
    keep_effects(statement, 1);
    string_replace(&statement->problem, NULL);
    return true;
}

void statement_free(struct statement *statement)
{
    keep_effects(statement, 0);
    alteration_free(&statement->alteration);
    free(statement->effects);
    free(statement->name);
    free(statement->problem);
}

struct table *statement_define(const char *sql, size_t length, const struct table_name *name,
                               const struct dialect *dialect, struct error *err)
{
    struct statement statement;
    statement_parse(&statement, sql, length, name->db, dialect);
    struct table *nothing = table_new(name->db, name->name);
    struct altered made = {0};
    if (statement.problem)
        error_set(err, ERROR_FATAL, "%s", statement.problem);
    else if (alteration_apply(&statement.alteration, nothing, &(struct collation){0}, &made, err) &&
             !made.table)
        error_set(err, ERROR_FATAL, "it names no columns, or no character set for one");
    table_release(nothing);
    statement_free(&statement);
    return made.table;
}
