#include "cdc/ddl/column_type.h"

#include "cdc/base/number.h"
#include "cdc/base/text.h"

static void read_arguments(struct lexer *lexer, struct column *column)
{
    static const char *const temporal[] = {"time", "datetime", "timestamp", NULL};
    bool scale_is_next = text_index(temporal, column->type_name) >= 0;
    for (; lexer->kind != TOKEN_END && !lexer_is(lexer, ")"); lexer_advance(lexer)) {
        uint64_t number;
        if (lexer->kind == TOKEN_STRING) {
            column_add_label(column, lexer->text.data, lexer->text.length);
        } else if (parse_unsigned(lexer->text.data, &number)) {
            if (scale_is_next)
                column->scale = (uint8_t)number;
            else
                column->length = (uint32_t)number;
            scale_is_next = true;
        }
    }
}

void column_type_parse(struct column *column, const char *text, size_t length)
{
    struct lexer lexer;
    lexer_open(&lexer, text, length, &(struct dialect){0});
    column->type_name = string_copy(lexer.text.data);
    lexer_advance(&lexer);
    if (lexer_accept(&lexer, "("))
        read_arguments(&lexer, column);
    for (; lexer.kind != TOKEN_END; lexer_advance(&lexer))
        column->is_unsigned |= lexer_is(&lexer, "unsigned");
    lexer_close(&lexer);
}
