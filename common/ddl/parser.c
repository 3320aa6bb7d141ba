#include "common/ddl/parser.h"

#include "common/base/text.h"

bool at_end(const struct parser *parser)
{
    return parser->lexer.kind == TOKEN_END || at(parser, ";");
}

bool at_clause_end(const struct parser *parser)
{
    return at_end(parser) || at(parser, ",") || at(parser, ")") || at(parser, "PARTITION") ||
           lexer_sees(&parser->lexer, "REMOVE PARTITIONING");
}

void skip_clause(struct parser *parser)
{
    while (!at_clause_end(parser))
        lexer_skip(&parser->lexer);
}

bool accept_any(struct parser *parser, const char *const *phrases)
{
    while (*phrases && !accept(parser, *phrases))
        phrases++;
    return *phrases != NULL;
}

bool skip_past(struct parser *parser, const char *phrase)
{
    for (; !at_end(parser); lexer_skip(&parser->lexer))
        if (accept(parser, phrase))
            return true;
    return false;
}

void skip_rest(struct parser *parser)
{
    while (!at_end(parser))
        lexer_advance(&parser->lexer);
}

void not_understood(struct parser *parser)
{
    enum { SHOWN_BYTES = 40 };
    const struct lexer *lexer = &parser->lexer;
    struct buffer problem = {0};
    if (parser->statement->problem)
        return;
    if (lexer->kind == TOKEN_END)
        buffer_add_text(&problem, "it ends too early");
    else if (lexer->kind == TOKEN_STRING) /* which may be a secret */
        buffer_add_text(&problem, "a string stands where none was expected");
    else
        buffer_printf(&problem, "tailrace does not know what '%.*s' means there",
                      (int)utf8_prefix(lexer->text.data, SHOWN_BYTES), lexer->text.data);
    parser->statement->problem = buffer_take(&problem);
}

static char *take_part(struct parser *parser)
{
    char *name = lexer_take_name(&parser->lexer);
    if (!name)
        not_understood(parser);
    return name;
}

char *take_name(struct parser *parser)
{
    accept(parser, ".");
    char *name = take_part(parser);
    while (name && accept(parser, ".")) {
        free(name);
        name = take_part(parser);
    }
    return name;
}

char *take_stored_name(struct parser *parser)
{
    char *name = take_part(parser);
    if (name && parser->dialect->fold_names)
        utf8_lower(name);
    return name;
}

char *take_option_value(struct parser *parser)
{
    accept(parser, "=");
    if (parser->lexer.kind == TOKEN_STRING)
        parser->lexer.kind = TOKEN_NAME;
    char *value = take_part(parser);
    if (value)
        utf8_lower(value);
    return value;
}

bool take_table_name(struct parser *parser, struct table_name *name)
{
    accept(parser, ".");
    char *first = take_stored_name(parser);
    if (first && accept(parser, "."))
        *name = (struct table_name){first, take_stored_name(parser)};
    else
        *name = (struct table_name){string_copy(parser->db), first};
    if (!name->name)
        table_name_free(name);
    return name->name != NULL;
}

struct effect *add_effect(struct parser *parser, enum effect_kind kind,
                          const struct table_name *table)
{
    struct table_name copy = {string_copy(table->db), string_copy(table->name)};
    struct effect *effect = APPEND(parser->statement->effects, parser->statement->effect_count);
    *effect = (struct effect){.kind = kind, .table = copy};
    return effect;
}

struct effect *take_effect(struct parser *parser, enum effect_kind kind)
{
    struct table_name table;
    struct effect *effect =
        take_table_name(parser, &table) ? add_effect(parser, kind, &table) : NULL;
    table_name_free(&table);
    return effect;
}

void take_effects(struct parser *parser, enum effect_kind kind)
{
    accept(parser, "IF EXISTS");
    while (take_effect(parser, kind) && accept(parser, ","))
        continue;
}
