/* parse_table.c: the body of CREATE TABLE, the clauses of ALTER TABLE, and options. */
#include "common/base/text.h"
#include "common/ddl/parser.h"

static bool parse_collation_option(struct parser *parser, struct collation_choice *choice)
{
    bool is_charset = accept_charset_keyword(parser);
    if (!is_charset && !accept(parser, "COLLATE"))
        return false;
    char **slot = is_charset ? &choice->written.charset : &choice->written.name;
    free(*slot);
    *slot = take_option_value(parser);
    if (is_charset && text_equal(*slot, "default")) {
        string_replace(slot, NULL);
        choice->of_database = true;
    }
    return true;
}

static void parse_engine(struct parser *parser)
{
    char **engine = &parser->alteration->engine;
    free(*engine);
    *engine = take_option_value(parser);
    if (text_equal(*engine, "heap"))
        string_replace(engine, "memory");
    if (text_equal(*engine, "innobase"))
        string_replace(engine, "innodb");
}

static bool parse_option(struct parser *parser)
{
    static const char *const inert[] = {"AUTO_INCREMENT",
                                        "AUTOEXTEND_SIZE",
                                        "AVG_ROW_LENGTH",
                                        "CHECKSUM",
                                        "COMMENT",
                                        "COMPRESSION",
                                        "CONNECTION",
                                        "DATA DIRECTORY",
                                        "DELAY_KEY_WRITE",
                                        "ENCRYPTION",
                                        "ENGINE_ATTRIBUTE",
                                        "INDEX DIRECTORY",
                                        "INSERT_METHOD",
                                        "KEY_BLOCK_SIZE",
                                        "MAX_ROWS",
                                        "MIN_ROWS",
                                        "PACK_KEYS",
                                        "PAGE_CHECKSUM",
                                        "PASSWORD",
                                        "ROW_FORMAT",
                                        "SECONDARY_ENGINE",
                                        "SECONDARY_ENGINE_ATTRIBUTE",
                                        "STATS_AUTO_RECALC",
                                        "STATS_PERSISTENT",
                                        "STATS_SAMPLE_PAGES",
                                        "STORAGE",
                                        "TABLE_CHECKSUM",
                                        "TABLESPACE",
                                        "TRANSACTIONAL",
                                        "UNION",
                                        "ALGORITHM",
                                        "LOCK",
                                        NULL};
    struct lexer *lexer = &parser->lexer;
    accept(parser, "DEFAULT");
    parser->alteration->asks_for_copy |=
        lexer_sees(lexer, "ALGORITHM = COPY") || lexer_sees(lexer, "ALGORITHM COPY");
    parser->alteration->redirects |= at(parser, "UNION") || at(parser, "CONNECTION");
    if (parse_collation_option(parser, &parser->alteration->default_collation))
        return true;
    if (accept(parser, "ENGINE") || accept(parser, "STORAGE ENGINE")) {
        parse_engine(parser);
    } else if (accept(parser, "WITH SYSTEM VERSIONING")) {
        parser->alteration->versioning = VERSIONING_ON;
    } else if (accept_any(parser, inert)) {
        accept(parser, "=");
        lexer_skip(lexer);
    } else if (lexer_has_name(lexer) && lexer_is_followed_by(lexer, "=")) { /* an engine's own */
        for (int tokens = 0; tokens < 3; tokens++)
            lexer_skip(lexer);
    } else {
        return false;
    }
    return true;
}

void parse_database_options(struct parser *parser)
{
    while (!at_end(parser))
        if (!parse_collation_option(parser, &parser->alteration->default_collation))
            lexer_skip(&parser->lexer);
}

/* From after the opening bracket. */
static void parse_elements(struct parser *parser, bool conditional)
{
    do {
        if (!parse_constraint(parser))
            parse_column(parser, EDIT_ADD, NULL, conditional);
    } while (accept(parser, ","));
    if (!accept(parser, ")"))
        not_understood(parser);
}

/* In row format the server logs a query's rows, and a plain CREATE TABLE in place of its text. */
static bool at_query(const struct parser *parser)
{
    static const char *const starts[] = {"AS",     "SELECT",  "TABLE", "VALUES",
                                         "IGNORE", "REPLACE", NULL};
    return lexer_is_any(&parser->lexer, starts) || lexer_sees(&parser->lexer, "( SELECT") ||
           lexer_sees(&parser->lexer, "( (") || lexer_sees(&parser->lexer, "( WITH");
}

/* Notes what a partitioning clause says, if one comes next, and does not step over it. */
static void read_partitions(struct parser *parser)
{
    struct alteration *alteration = parser->alteration;
    alteration->partitions_table |= lexer_sees(&parser->lexer, "PARTITION BY");
    alteration->unpartitions_table |= lexer_sees(&parser->lexer, "REMOVE PARTITIONING");
    partition_edit_read(&alteration->partitions, &parser->lexer);
}

void parse_create_table(struct parser *parser, const struct table_name *table, bool conditional)
{
    struct effect *effect = add_effect(parser, EFFECT_CREATE, table);
    effect->conditional = conditional;
    parser->creates = true;
    if (accept(parser, "LIKE") || accept(parser, "( LIKE")) {
        if (take_table_name(parser, &effect->other))
            effect->kind = EFFECT_CREATE_LIKE;
        return;
    }
    if (!at_query(parser) && accept(parser, "("))
        parse_elements(parser, false);
    /* An option that is not known cannot change the columns. */
    while (!at_end(parser) && !at_query(parser)) {
        read_partitions(parser);
        if (accept(parser, "START TRANSACTION"))
            parser->statement->opens_transaction = true;
        else if (accept(parser, "SEQUENCE = 1") || accept(parser, "SEQUENCE 1"))
            effect->kind = EFFECT_CREATE_OTHER;
        else if (!parse_option(parser))
            lexer_skip(&parser->lexer);
    }
    if (!at_end(parser)) {
        effect->kind = EFFECT_CREATE_UNKNOWN;
        add_effect(parser, EFFECT_WRITE, table);
    }
}

static void parse_add(struct parser *parser)
{
    if (accept(parser, "SYSTEM VERSIONING")) {
        parser->alteration->versioning = VERSIONING_ON;
    } else if (!parse_constraint(parser)) {
        accept(parser, "COLUMN");
        bool conditional = accept(parser, "IF NOT EXISTS");
        if (accept(parser, "("))
            parse_elements(parser, conditional);
        else
            parse_column(parser, EDIT_ADD, NULL, conditional);
    }
}

static void parse_change(struct parser *parser, bool renames)
{
    accept(parser, "COLUMN");
    bool conditional = accept(parser, "IF EXISTS");
    parse_column(parser, EDIT_CHANGE, renames ? take_name(parser) : NULL, conditional);
}

static void edit_column(struct parser *parser, enum edit_kind kind)
{
    struct column_edit edit = {.kind = kind, .conditional = accept(parser, "IF EXISTS")};
    edit.target = take_name(parser);
    if (kind == EDIT_RENAME) {
        accept(parser, "TO");
        edit.column.name = take_name(parser);
    }
    if (edit.target && (kind == EDIT_DROP || edit.column.name)) {
        *APPEND(parser->alteration->columns, parser->alteration->column_count) = edit;
    } else {
        free(edit.target);
        free(edit.column.name);
    }
}

static void edit_index(struct parser *parser, enum edit_kind kind, enum index_kind of)
{
    accept(parser, "IF EXISTS");
    accept(parser, "FOR");
    struct index_edit *edit = add_index_edit(parser, kind, of);
    edit->target = take_name(parser);
    if (kind == EDIT_RENAME) {
        accept(parser, "TO");
        edit->index.name = take_name(parser);
    }
}

static void drop_foreign_key(struct parser *parser, const char *name, bool conditional)
{
    struct foreign_key_edit *edit = add_foreign_key_edit(parser, EDIT_DROP);
    edit->conditional = conditional;
    edit->key.name = string_copy(name);
}

static void parse_drop(struct parser *parser)
{
    if (accept(parser, "PRIMARY KEY") || accept(parser, "CONSTRAINT PRIMARY KEY")) {
        add_index_edit(parser, EDIT_DROP, INDEX_UNIQUE)->target = string_copy(PRIMARY_KEY_NAME);
    } else if (accept(parser, "INDEX") || accept(parser, "KEY")) {
        edit_index(parser, EDIT_DROP, INDEX_PLAIN);
    } else if (accept(parser, "CONSTRAINT")) {
        edit_index(parser, EDIT_DROP, INDEX_UNIQUE);
        const struct alteration *alteration = parser->alteration;
        drop_foreign_key(parser, alteration->indexes[alteration->index_count - 1].target, true);
    } else if (accept(parser, "PERIOD FOR") || accept(parser, "PERIOD IF EXISTS FOR")) {
        edit_index(parser, EDIT_DROP, INDEX_PERIOD);
    } else if (accept(parser, "SYSTEM VERSIONING")) {
        parser->alteration->versioning = VERSIONING_OFF;
    } else if (accept(parser, "FOREIGN KEY")) {
        bool conditional = accept(parser, "IF EXISTS");
        char *name = take_name(parser);
        drop_foreign_key(parser, name, conditional);
        free(name);
    } else if (accept(parser, "CHECK")) {
        skip_clause(parser);
    } else {
        accept(parser, "COLUMN");
        edit_column(parser, EDIT_DROP);
        (void)(accept(parser, "RESTRICT") || accept(parser, "CASCADE"));
    }
}

static void parse_rename(struct parser *parser, struct table_name *new_name)
{
    if (accept(parser, "COLUMN")) {
        edit_column(parser, EDIT_RENAME);
    } else if (accept(parser, "INDEX") || accept(parser, "KEY")) {
        edit_index(parser, EDIT_RENAME, INDEX_PLAIN);
    } else {
        (void)(accept(parser, "TO") || accept(parser, "AS") || accept(parser, "="));
        table_name_free(new_name);
        take_table_name(parser, new_name);
    }
}

static void split_off(struct parser *parser, const struct table_name *table)
{
    struct effect *created = take_effect(parser, EFFECT_CREATE_LIKE);
    if (!created)
        return;
    created->other = (struct table_name){string_copy(table->db), string_copy(table->name)};
    add_effect(parser, EFFECT_FILL, &created->table);
    add_effect(parser, EFFECT_DRAIN, table);
}

/* Whether a PARTITION BY comes next that has no partition for some values. */
static bool leaves_values_out(const struct parser *parser)
{
    const struct lexer *lexer = &parser->lexer;
    return lexer_sees(lexer, "PARTITION BY LIST") ||
           (lexer_sees(lexer, "PARTITION BY RANGE") && !lexer_will_see(lexer, "THAN MAXVALUE") &&
            !lexer_will_see(lexer, "THAN ( MAXVALUE"));
}

/* Parses a partitioning clause. Each is the statement's last, and some hold commas. */
static bool parse_partitioning(struct parser *parser, const struct table_name *table)
{
    static const char *const harmless[] = {"PARTITION BY",
                                           "ADD PARTITION",
                                           "COALESCE PARTITION",
                                           "ANALYZE PARTITION",
                                           "CHECK PARTITION",
                                           "OPTIMIZE PARTITION",
                                           "REBUILD PARTITION",
                                           "REPAIR PARTITION",
                                           "REMOVE PARTITIONING",
                                           "UPGRADE PARTITIONING",
                                           "SECONDARY_LOAD",
                                           "SECONDARY_UNLOAD",
                                           NULL};
    static const char *const draining[] = {"DROP PARTITION", "TRUNCATE PARTITION", "DISCARD", NULL};
    parser->alteration->constrains |= leaves_values_out(parser);
    if (accept_any(parser, draining)) {
        add_effect(parser, EFFECT_DRAIN, table);
    } else if (accept(parser, "REORGANIZE PARTITION")) {
        while (!at_end(parser) && !lexer_sees(&parser->lexer, "VALUES IN"))
            lexer_advance(&parser->lexer);
        if (!at_end(parser)) /* the rows of a value that is no longer listed are dropped */
            add_effect(parser, EFFECT_DRAIN, table);
    } else if (accept(parser, "ORDER BY")) { /* whose list only a change of partitions can follow */
        while (!at_end(parser) && !lexer_sees(&parser->lexer, "PARTITION BY") &&
               !lexer_sees(&parser->lexer, "REMOVE PARTITIONING"))
            lexer_advance(&parser->lexer);
        return true;
    } else if (accept(parser, "IMPORT")) {
        add_effect(parser, EFFECT_REFILL, table);
    } else if (accept(parser, "EXCHANGE PARTITION")) {
        add_effect(parser, EFFECT_REFILL, table);
        skip_past(parser, "TABLE");
        take_effect(parser, EFFECT_REFILL);
    } else if (accept(parser, "CONVERT PARTITION")) {
        skip_past(parser, "TABLE");
        split_off(parser, table);
    } else if (accept(parser, "CONVERT TABLE")) {
        add_effect(parser, EFFECT_FILL, table);
        take_effect(parser, EFFECT_DROP);
    } else if (!accept_any(parser, harmless)) {
        return false;
    }
    skip_rest(parser);
    return true;
}

/* Parses an ALTER clause, which changes a default, or else visibility or enforcement. */
static void parse_alter(struct parser *parser)
{
    parser->alteration->constrains |= at(parser, "CHECK") || at(parser, "CONSTRAINT");
    accept(parser, "COLUMN");
    accept(parser, "IF EXISTS");
    struct column_edit edit = {EDIT_DEFAULT, true, .target = lexer_take_name(&parser->lexer)};
    bool sets = edit.target && accept(parser, "SET DEFAULT");
    if (sets)
        parse_default(parser, &edit.column);
    if (sets || (edit.target && accept(parser, "DROP DEFAULT")))
        *APPEND(parser->alteration->columns, parser->alteration->column_count) = edit;
    else
        free(edit.target);
    skip_clause(parser);
}

static bool parse_clause(struct parser *parser, struct table_name *new_name)
{
    static const char *const inert[] = {"DISABLE KEYS",    "ENABLE KEYS",        "FORCE",
                                        "WITH VALIDATION", "WITHOUT VALIDATION", NULL};
    if (accept(parser, "ADD")) {
        parse_add(parser);
    } else if (accept(parser, "MODIFY")) {
        parse_change(parser, false);
    } else if (accept(parser, "CHANGE")) {
        parse_change(parser, true);
    } else if (accept(parser, "DROP")) {
        parse_drop(parser);
    } else if (accept(parser, "RENAME")) {
        parse_rename(parser, new_name);
    } else if (accept(parser, "ALTER")) {
        parse_alter(parser);
    } else if (accept(parser, "CONVERT TO")) {
        while (parse_collation_option(parser, &parser->alteration->conversion))
            continue;
    } else {
        return accept_any(parser, inert) || parse_option(parser);
    }
    return true;
}

void parse_alter_table(struct parser *parser, const struct table_name *table)
{
    struct table_name new_name = {0};
    add_effect(parser, EFFECT_ALTER, table);
    while (!at_end(parser)) {
        read_partitions(parser);
        if (accept(parser, ",") || parse_partitioning(parser, table) ||
            parse_clause(parser, &new_name))
            continue;
        not_understood(parser);
        skip_past(parser, ","); /* a later clause may still rename it */
    }
    if (new_name.name)
        add_effect(parser, EFFECT_RENAME, &new_name)->other =
            (struct table_name){string_copy(table->db), string_copy(table->name)};
    table_name_free(&new_name);
}
