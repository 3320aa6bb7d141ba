/* parse_dml.c: which tables a statement may write. It names too many rather than too few, since the
 * answer decides whether a job may go on. */
#include "common/ddl/parser.h"

#include "common/base/map.h"
#include "common/base/text.h"

#include <stdlib.h>

/* Treats every name as a table's, even aliases and keywords. */
static void take_names_until(struct parser *parser, const char *const *ends)
{
    while (!at_end(parser) && !lexer_is_any(&parser->lexer, ends)) {
        struct effect *effect = NULL;
        if (lexer_has_name(&parser->lexer) && !at(parser, "JOIN"))
            effect = take_effect(parser, EFFECT_WRITE);
        else
            lexer_advance(&parser->lexer);
        accept(parser, "AS");
        if (effect)
            effect->may_have_alias = lexer_has_name(&parser->lexer) && !at(parser, "JOIN");
    }
}

/* Reads a dotted name, and notes its parts. Returns how many there were. */
static size_t note_target(struct parser *parser, struct map *targets)
{
    size_t parts = 0;
    for (char *part; (part = lexer_take_name(&parser->lexer));) {
        utf8_lower(part);
        map_put(targets, part, targets);
        free(part);
        parts++;
        if (!accept(parser, "."))
            break;
    }
    return parts;
}

static bool is_target(const struct map *targets, const struct effect *effect)
{
    char *name = string_copy(effect->table.name);
    utf8_lower(name);
    bool found = map_get(targets, name) || text_equal(name, "partition");
    free(name);
    return found;
}

/* Keeps only the tables of a join that are targets, by their own name or by the alias that
 * follows. */
static void keep_targets(struct statement *statement, const struct map *targets)
{
    size_t kept = 0;
    for (size_t i = 0; i < statement->effect_count; i++) {
        struct effect *effect = &statement->effects[i];
        if (is_target(targets, effect) ||
            (effect->may_have_alias && i + 1 < statement->effect_count &&
             is_target(targets, effect + 1)))
            statement->effects[kept++] = *effect;
        else
            table_name_free(&effect->table);
    }
    statement->effect_count = kept;
}

static void parse_update(struct parser *parser, struct map *targets)
{
    take_names_until(parser, (const char *const[]){"SET", NULL});
    bool all_say_where = accept(parser, "SET");
    do
        all_say_where &= note_target(parser, targets) > 1;
    while (skip_past(parser, ","));
    if (all_say_where)
        keep_targets(parser->statement, targets);
}

static void parse_delete(struct parser *parser, struct map *targets)
{
    static const char *const ends[] = {"WHERE", "USING", NULL};
    if (accept(parser, "FROM")) {
        struct effect *first = take_effect(parser, EFFECT_WRITE);
        if (first && at_end(parser))
            first->kind = EFFECT_DELETE_ALL;
        take_names_until(parser, ends);
        if (!accept(parser, "USING"))
            return;
        for (struct statement *statement = parser->statement; statement->effect_count;) {
            struct table_name *table = &statement->effects[--statement->effect_count].table;
            utf8_lower(table->name);
            map_put(targets, table->name, targets);
            table_name_free(table);
        }
    } else {
        while (!at_end(parser) && !accept(parser, "FROM"))
            if (!note_target(parser, targets))
                lexer_advance(&parser->lexer);
    }
    take_names_until(parser, (const char *const[]){"WHERE", NULL});
    keep_targets(parser->statement, targets);
}

static bool accept_verb(struct parser *parser, const char *verb)
{
    static const char *const modifiers[] = {"LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK",
                                            "IGNORE",       "INTO",          NULL};
    if (!accept(parser, verb))
        return false;
    while (accept_any(parser, modifiers))
        continue;
    return true;
}

bool parse_dml(struct parser *parser)
{
    struct map targets = {0};
    bool is_dml = true;
    if (accept_verb(parser, "INSERT") || accept_verb(parser, "REPLACE") ||
        (accept(parser, "LOAD") && skip_past(parser, "INTO TABLE")))
        take_effect(parser, EFFECT_WRITE);
    else if (accept_verb(parser, "UPDATE"))
        parse_update(parser, &targets);
    else if (accept_verb(parser, "DELETE"))
        parse_delete(parser, &targets);
    else
        is_dml = false;
    map_free(&targets, NULL);
    return is_dml;
}
