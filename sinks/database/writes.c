#include "sinks/database/writes.h"

#include "common/ddl/lexer.h"
#include "common/model/table.h"

static void take_table(struct lexer *lexer, const char *db, struct strings *labels)
{
    static const char *const modifiers[] = {
        "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE",
        "INTO",         "FROM",          "ONLY",    "TABLE", NULL};
    while (lexer_is_any(lexer, modifiers))
        lexer_advance(lexer);
    char *first = lexer_take_name(lexer);
    char *second = first && lexer_accept(lexer, ".") ? lexer_take_name(lexer) : NULL;
    char *label = second ? table_label(first, second) : first ? table_label(db, first) : NULL;
    if (label)
        strings_include(labels, label);
    free(label);
    free(second);
    free(first);
}

void writes_list(const char *body, const char *db, bool is_postgresql, struct strings *labels)
{
    static const char *const verbs[] = {"INSERT", "REPLACE",  "MERGE", "UPDATE",
                                        "DELETE", "TRUNCATE", NULL};
    /* After these a verb is part of a clause, as in FOR UPDATE, or the name of a column. */
    static const char *const not_before_statements[] = {"FOR", "KEY", ".", NULL};
    struct dialect dialect = {.version = UINT32_MAX,
                              .sql_mode = MODE_ANSI_QUOTES |
                                          (is_postgresql ? MODE_NO_BACKSLASH_ESCAPES : 0)};
    struct lexer lexer;
    lexer_open(&lexer, body, strlen(body), &dialect);
    for (bool may_begin = true; lexer.kind != TOKEN_END;) {
        bool is_verb = may_begin && lexer_is_any(&lexer, verbs);
        may_begin = !lexer_is_any(&lexer, not_before_statements);
        lexer_advance(&lexer);
        if (is_verb && !lexer_is(&lexer, "SET"))
            take_table(&lexer, db, labels);
    }
    lexer_close(&lexer);
}
