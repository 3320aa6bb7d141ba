#include "sinks/database/spelling.h"

#include "common/model/plain.h"

/* PostgreSQL allows 1,664 expressions in a SELECT. */
enum { MOST_VALUES = 500 };

void spellings_free(struct spellings *spellings)
{
    map_free(&spellings->printed, free);
    buffer_free(&spellings->text);
    *spellings = (struct spellings){0};
}

/* NULL if the text has a zero byte, which no such type takes. */
static const char *spell(struct spellings *spellings, const struct column *column,
                         const struct value *value)
{
    buffer_clear(&spellings->text);
    plain_add(&spellings->text, column, value);
    const char *text = buffer_text(&spellings->text);
    return strlen(text) == spellings->text.length ? text : NULL;
}

void spellings_want(struct spellings *spellings, const struct column *column,
                    const struct value *value)
{
    const char *text = value->state == VALUE_PRESENT ? spell(spellings, column, value) : NULL;
    if (text)
        map_put(&spellings->printed, text, NULL);
}

struct question {
    struct map_entry *entries;
    size_t count;
};

static void take_answer(void *context, const struct cell *cells)
{
    const struct question *question = context;
    for (size_t i = 0; i < question->count; i++)
        question->entries[i].value = string_copy(cells[i].text);
}

/* One value that the type refuses fails the whole statement, so the two halves are tried apart. */
// NOLINTNEXTLINE(misc-no-recursion): each call halves the count
static bool ask(struct target_connection *conn, const struct target_column *target_column,
                struct question question, struct error *err)
{
    struct buffer sql = {0};
    for (size_t i = 0; i < question.count; i++) {
        buffer_add_text(&sql, i ? ", CAST(" : "SELECT CAST(");
        conn->driver->add_text(&sql, question.entries[i].key, strlen(question.entries[i].key));
        buffer_printf(&sql, " AS %s)", target_column->type);
    }
    bool ok =
        target_send(conn, buffer_text(&sql), &(struct row_handler){take_answer, &question}, err);
    buffer_free(&sql);
    /* Some of PostgreSQL's types report a bad value as a syntax error. */
    if (ok || (conn->fault != FAULT_ROW && conn->fault != FAULT_SYNTAX))
        return ok;
    size_t half = question.count / 2;
    return !half || (ask(conn, target_column, (struct question){question.entries, half}, err) &&
                     ask(conn, target_column,
                         (struct question){question.entries + half, question.count - half}, err));
}

bool spellings_fetch(struct spellings *spellings, struct target_connection *conn,
                     const struct target_column *target_column, struct error *err)
{
    const struct map *printed = &spellings->printed;
    for (size_t done = 0; done < printed->count; done += MOST_VALUES) {
        size_t left = printed->count - done;
        if (!ask(
                conn, target_column,
                (struct question){printed->entries + done, left < MOST_VALUES ? left : MOST_VALUES},
                err))
            return error_wrap(err, "casting the source's values to %s", target_column->type);
    }
    return true;
}

const char *spellings_find(struct spellings *spellings, const struct column *column,
                           const struct value *value)
{
    const char *text = spellings->printed.count ? spell(spellings, column, value) : NULL;
    return text ? map_get(&spellings->printed, text) : NULL;
}
