/* values.c: values as COPY fields and as literals, whose escapes are the same. */
#include "common/base/escape.h"
#include "common/model/batch.h"
#include "common/model/plain.h"
#include "sinks/database/adapt.h"
#include "sinks/database/postgresql/postgresql.h"
#include "sinks/database/postgresql/rows.h"

void pg_add_name(struct buffer *sql, const char *name)
{
    char *substitute = substitute_name(name);
    buffer_add_char(sql, '"');
    for (name = substitute ? substitute : name; *name; name++)
        buffer_add(sql, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    buffer_add_char(sql, '"');
    free(substitute);
}

void pg_add_column_name(struct buffer *sql, const char *name)
{
    char *substitute = substitute_column_name(name);
    pg_add_name(sql, substitute ? substitute : name);
    free(substitute);
}

/* False if there is a zero byte. */
static bool add_escaped(struct buffer *out, const char *text, size_t length, bool as_literal)
{
    static const char escapes[256] = {
        ['\0'] = '0', ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\', ['\''] = '\''};
    char *end = buffer_reserve(out, 2 * length);
    for (size_t i = 0; i < length; i++) {
        char escape = escapes[(uint8_t)text[i]];
        if (LIKELY(!escape)) {
            *end++ = text[i];
            continue;
        }
        if (escape == '0')
            return false;
        if (escape != '\'' || as_literal)
            *end++ = escape == '\'' ? '\'' : '\\';
        *end++ = escape;
    }
    buffer_advance(out, end);
    return true;
}

void pg_add_text(struct buffer *sql, const char *text, size_t length)
{
    buffer_add_text(sql, "E'");
    add_escaped(sql, text, length, true);
    buffer_add_char(sql, '\'');
}

static void add_bits(struct buffer *out, unsigned width, const char *digits)
{
    uint64_t number = strtoull(digits, NULL, 10);
    while (width--)
        buffer_add_char(out, width < 64 && number >> width & 1 ? '1' : '0');
}

static const char *add_field(struct buffer *out, const struct pairing *pairing,
                             const struct rendered *rendered, bool as_literal)
{
    const struct target_column *target_column = pairing->target_column;
    if (target_column->kind == TARGET_COLUMN_BYTES && !as_literal &&
        rendered->length >= LARGE_ROW_BYTES) {
        pg_add_raw_field(out, rendered->text, rendered->length);
    } else if (target_column->kind == TARGET_COLUMN_BYTES) {
        buffer_add_text(out, "\\\\x");
        add_hex(out, rendered->text, rendered->length);
    } else if (target_column->kind == TARGET_COLUMN_VECTOR && !pairing->server_converts) {
        buffer_printf(out, "{%.*s}", (int)rendered->length - 2, rendered->text + 1);
    } else if (target_column->bit_width &&
               (!pairing->server_converts || pairing->column->form <= FORM_UNSIGNED)) {
        add_bits(out, target_column->bit_width, rendered->text);
    } else if (target_column->kind <= TARGET_COLUMN_TIME &&
               (!pairing->server_converts || pairing->column->form < FORM_TEXT)) {
        if (is_zero_date(pairing->column, rendered->value) && !rendered->is_adapted)
            return pairing->is_key
                       ? "PostgreSQL has no zero dates; in a key, sink.zeroDates: "
                         "\"null\" writes one that is all zeros as -infinity"
                       : "PostgreSQL has no zero dates; sink.zeroDates: \"null\" writes "
                         "them as NULL, or as -infinity where NULL is not allowed";
        buffer_add(out, rendered->text, rendered->length);
    } else if ((target_column->rewrites_json &&
                find_zero_escape(rendered->text, rendered->text + rendered->length)) ||
               !add_escaped(out, rendered->text, rendered->length, as_literal)) {
        return "PostgreSQL's text cannot hold a zero character; sink.zeroCharacters: \"replace\" "
               "writes U+FFFD in its place, and a bytea column keeps it";
    }
    return NULL;
}

const char *pg_add_value(struct buffer *out, const struct pairing *pairing,
                         const struct rendered *rendered, bool as_literal)
{
    if (!as_literal)
        return add_field(out, pairing, rendered, false);
    buffer_add_text(out, "E'");
    const char *refusal = add_field(out, pairing, rendered, true);
    buffer_add_char(out, '\'');
    return refusal;
}

/* The type json has no equality, and a collation or a type such as citext may have a loose one. */
void pg_add_match(struct buffer *sql, const struct target_column *target_column,
                  const char *literal)
{
    pg_add_name(sql, target_column->name);
    if (target_column->kind == TARGET_COLUMN_JSON && !target_column->rewrites_json)
        buffer_printf(sql, "::text = %s", literal);
    else if (target_column->kind == TARGET_COLUMN_TEXT)
        buffer_printf(sql, " COLLATE \"C\" = %s", literal);
    else
        buffer_printf(sql, " = %s", literal);
    if (target_column->kind != TARGET_COLUMN_OTHER)
        return;
    buffer_add_text(sql, " AND ");
    pg_add_name(sql, target_column->name);
    buffer_printf(sql, "::text = %s::%s::text", literal, target_column->type);
}

/* Texts are compared, since some types have no equality, and others liken different values. */
void pg_add_difference(struct buffer *sql, const struct target_column *target_column, const char *a,
                       const char *b)
{
    (void)target_column;
    buffer_printf(sql, "%s::text COLLATE \"C\" IS DISTINCT FROM %s::text", a, b);
}

void pg_add_selection(struct buffer *sql, const struct target_column *target_column)
{
    pg_add_name(sql, target_column->name);
}

void pg_add_upsert(struct buffer *sql, const struct target *target, const struct pairing *pairings,
                   size_t key_count, size_t count)
{
    (void)target;
    for (size_t i = 0; i < key_count; i++) {
        buffer_add_text(sql, i ? ", " : " ON CONFLICT (");
        pg_add_name(sql, pairings[i].target_column->name);
    }
    buffer_add_text(sql, count > key_count ? ") DO UPDATE SET " : ") DO NOTHING");
    for (size_t i = key_count; i < count; i++) {
        buffer_add_text(sql, i > key_count ? ", " : "");
        pg_add_name(sql, pairings[i].target_column->name);
        buffer_add_text(sql, " = EXCLUDED.");
        pg_add_name(sql, pairings[i].target_column->name);
    }
}
