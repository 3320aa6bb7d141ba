#include "cdc/ddl/statement.h"

#include "cdc/base/text.h"

struct parser {
    struct lexer lexer;
    struct statement *statement;
    const char *db;
};

static bool accept(struct parser *parser, const char *phrase)
{
    return lexer_accept(&parser->lexer, phrase);
}

static bool at_end(const struct parser *parser)
{
    return parser->lexer.kind == TOKEN_END;
}

static char *take_stored_name(struct parser *parser)
{
    char *name = lexer_take_name(&parser->lexer);
    if (name && parser->lexer.dialect.fold_names)
        utf8_lower(name);
    return name;
}

static void add_effect(struct parser *parser, enum effect_kind kind, const char *db,
                       const char *name)
{
    struct statement *statement = parser->statement;
    statement->effects =
        memory_resize(statement->effects, statement->effect_count + 1, sizeof(struct effect));
    statement->effects[statement->effect_count++] =
        (struct effect){kind, string_copy(db), string_copy(name)};
}

/* Reads [db.]table, and records the effect on it. */
static bool take_table(struct parser *parser, enum effect_kind kind)
{
    accept(parser, ".");
    char *first = take_stored_name(parser);
    char *second = first && accept(parser, ".") ? take_stored_name(parser) : NULL;
    if (first)
        add_effect(parser, kind, second ? first : parser->db, second ? second : first);
    bool found = first != NULL;
    free(first);
    free(second);
    return found;
}

static void take_tables(struct parser *parser, enum effect_kind kind)
{
    accept(parser, "IF EXISTS");
    while (take_table(parser, kind) && accept(parser, ","))
        continue;
}

static bool skip_past(struct parser *parser, const char *phrase)
{
    for (; !at_end(parser); lexer_skip(&parser->lexer))
        if (accept(parser, phrase))
            return true;
    return false;
}

static bool accept_table(struct parser *parser)
{
    return accept(parser, "TABLE") || accept(parser, "TABLES");
}

static bool accept_database(struct parser *parser)
{
    return accept(parser, "DATABASE") || accept(parser, "SCHEMA");
}

static void drop_database(struct parser *parser)
{
    accept(parser, "IF EXISTS");
    char *db = take_stored_name(parser);
    if (db)
        add_effect(parser, EFFECT_DROP, db, NULL);
    free(db);
}

static void parse_create_table(struct parser *parser, bool replaces)
{
    bool if_missing = accept(parser, "IF NOT EXISTS");
    if (!take_table(parser, replaces     ? EFFECT_DROP
                            : if_missing ? EFFECT_CREATE_IF_MISSING
                                         : EFFECT_CREATE))
        return;
    struct effect table = parser->statement->effects[0];
    if (replaces)
        add_effect(parser, EFFECT_CREATE, table.db, table.name);
    for (; !at_end(parser); lexer_advance(&parser->lexer)) {
        /* In row format the server logs the SELECT's rows, and not its text. */
        if (lexer_is(&parser->lexer, "SELECT"))
            add_effect(parser, EFFECT_WRITE, table.db, table.name);
        parser->statement->opens_transaction |= accept(parser, "START TRANSACTION");
    }
}

static void parse_create(struct parser *parser)
{
    static const char *const index_words[] = {"INDEX", "UNIQUE", "FULLTEXT", "SPATIAL", NULL};
    bool replaces = accept(parser, "OR REPLACE");
    if (accept(parser, "TABLE"))
        parse_create_table(parser, replaces);
    else if (replaces && accept_database(parser))
        drop_database(parser);
    else if (lexer_is_any(&parser->lexer, index_words) && skip_past(parser, "ON"))
        take_table(parser, EFFECT_ALTER);
}

static void parse_drop(struct parser *parser)
{
    if (accept_table(parser))
        take_tables(parser, EFFECT_DROP);
    else if (accept_database(parser))
        drop_database(parser);
    else if (accept(parser, "INDEX") && skip_past(parser, "ON"))
        take_table(parser, EFFECT_ALTER);
}

static bool accept_rewrite(struct parser *parser)
{
    static const char *const phrases[] = {
        "MODIFY", "CHANGE", "CONVERT", "DISCARD", "IMPORT", "DROP PARTITION", "TRUNCATE PARTITION",
    };
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (accept(parser, phrases[i]))
            return true;
    return false;
}

static void parse_alter_clause(struct parser *parser)
{
    static const char *const parts[] = {"COLUMN", "INDEX", "KEY", NULL};
    struct effect *altered = &parser->statement->effects[0];
    if (accept(parser, "RENAME") && !lexer_is_any(&parser->lexer, parts)) {
        altered->kind = EFFECT_RENAME_OUT;
        (void)(accept(parser, "TO") || accept(parser, "AS") || accept(parser, "="));
        take_table(parser, EFFECT_RENAME_IN);
    } else if (accept(parser, "EXCHANGE PARTITION") && skip_past(parser, "TABLE")) {
        altered->kind = EFFECT_REWRITE;
        take_table(parser, EFFECT_REWRITE);
    } else if (accept_rewrite(parser) && altered->kind == EFFECT_ALTER) {
        altered->kind = EFFECT_REWRITE;
    }
}

static void parse_alter(struct parser *parser)
{
    accept(parser, "ONLINE");
    bool drops_duplicates = accept(parser, "IGNORE");
    if (!accept(parser, "TABLE"))
        return;
    accept(parser, "IF EXISTS");
    if (!take_table(parser, drops_duplicates ? EFFECT_REWRITE : EFFECT_ALTER))
        return;
    if (accept(parser, "WAIT") || lexer_is(&parser->lexer, "NOWAIT"))
        lexer_advance(&parser->lexer);
    do
        parse_alter_clause(parser);
    while (skip_past(parser, ","));
}

static void parse_rename(struct parser *parser)
{
    if (!accept_table(parser))
        return;
    accept(parser, "IF EXISTS");
    while (take_table(parser, EFFECT_RENAME_OUT) && skip_past(parser, "TO") &&
           take_table(parser, EFFECT_RENAME_IN) && accept(parser, ","))
        continue;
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
        parse_rename(parser);
    } else if (accept(parser, "TRUNCATE")) {
        accept(parser, "TABLE");
        take_table(parser, EFFECT_TRUNCATE);
    } else if ((accept(parser, "OPTIMIZE") || accept(parser, "REPAIR")) && accept_table(parser)) {
        take_tables(parser, EFFECT_REBUILD);
    }
}

/* Takes every name before the statement's values for a table that it may write: too many rather
 * than too few, since the answer decides whether a job may go on. */
static void parse_dml(struct parser *parser)
{
    static const char *const ends[] = {"SET", "VALUES", "WHERE", "SELECT", NULL};
    while (!at_end(parser) && !lexer_is_any(&parser->lexer, ends))
        if (!take_table(parser, EFFECT_WRITE))
            lexer_advance(&parser->lexer);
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
    static const char *const dml[] = {"INSERT", "REPLACE", "UPDATE", "DELETE",
                                      "LOAD",   "WITH",    NULL};
    if (accept(parser, "SET STATEMENT")) /* MariaDB's settings for one statement */
        skip_past(parser, "FOR");
    enum statement_kind control = parse_transaction_control(parser);
    if (control != STATEMENT_OTHER)
        return control;
    if (lexer_is_any(&parser->lexer, dml)) {
        parse_dml(parser);
        return STATEMENT_DML;
    }
    parse_ddl(parser);
    return parser->statement->effect_count ? STATEMENT_DDL : STATEMENT_OTHER;
}

void statement_parse(struct statement *statement, const char *sql, size_t length, const char *db,
                     const struct dialect *dialect)
{
    *statement = (struct statement){0};
    char *stored_db = string_copy(db);
    if (dialect->fold_names)
        utf8_lower(stored_db);
    struct parser parser = {.statement = statement, .db = stored_db};
    lexer_open(&parser.lexer, sql, length, dialect);
    statement->kind = parse_any(&parser);
    lexer_close(&parser.lexer);
    free(stored_db);
}

void statement_free(struct statement *statement)
{
    for (size_t i = 0; i < statement->effect_count; i++) {
        free(statement->effects[i].db);
        free(statement->effects[i].name);
    }
    free(statement->effects);
    free(statement->name);
}
