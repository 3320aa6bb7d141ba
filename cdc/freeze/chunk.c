#include "cdc/freeze/chunk.h"

enum { HAS_ORIGIN = 1, HAS_BEFORE = 2, HAS_AFTER = 4 };
enum { RENAMES = 1, DROPS = 2, ANNOUNCES = 4, BEGINS_REPLACEMENT = 8 };
enum { MARKS_SHIFT = 3 };

/* Writes a length-encoded integer, which cursor_packed reads. */
static void add_number(struct buffer *out, uint64_t number)
{
    char *end = buffer_reserve(out, 1 + sizeof number);
    size_t width = number < 251 ? 0 : number >> 16 == 0 ? 2 : number >> 24 == 0 ? 3 : 8;
    *end = (char)(!width ? number : width == 8 ? 254 : 250 + width);
    word_store(end + 1, number);
    out->length += 1 + width;
}

static void add_string(struct buffer *out, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;
    add_number(out, size);
    buffer_add(out, text, size);
}

static const char *take_string(struct cursor *in)
{
    uint64_t size = cursor_packed(in);
    const char *text = (const char *)cursor_bytes(in, size);
    if (!in->failed && size && text[size - 1])
        cursor_fail(in);
    return size && !in->failed ? text : NULL;
}

static bool is_string(enum value_form form)
{
    return form == FORM_DECIMAL || (form >= FORM_TEXT && form != FORM_ENUM && form != FORM_SET);
}

static bool is_civil(enum value_form form)
{
    return form == FORM_DATE || form == FORM_DATETIME || form == FORM_TIMESTAMP;
}

static uint64_t pack_civil(struct civil civil)
{
    return civil.year | (uint64_t)civil.month << 16 | (uint64_t)civil.day << 24 |
           (uint64_t)civil.hour << 32 | (uint64_t)civil.minute << 40 | (uint64_t)civil.second << 48;
}

static struct civil unpack_civil(uint64_t bits)
{
    return (struct civil){(uint16_t)bits,        (uint8_t)(bits >> 16), (uint8_t)(bits >> 24),
                          (uint8_t)(bits >> 32), (uint8_t)(bits >> 40), (uint8_t)(bits >> 48)};
}

static void add_value(struct buffer *out, enum value_form form, const struct value *value)
{
    buffer_add_char(out, (char)value->state);
    if (value->state != VALUE_PRESENT)
        return;
    if (is_string(form)) {
        add_number(out, value->length);
        buffer_add(out, value->bytes, value->length);
    } else if (is_civil(form)) {
        add_number(out, pack_civil(value->civil));
        add_number(out, value->micros);
    } else if (form == FORM_FLOAT) {
        uint32_t bits;
        memcpy(&bits, &value->single, sizeof bits);
        add_number(out, bits);
    } else {
        add_number(out, value->natural);
    }
}

static struct value take_value(struct cursor *in, enum value_form form)
{
    struct value value = {.state = (enum value_state)(cursor_uint(in, 1) & VALUE_UNSOUND)};
    if (value.state != VALUE_PRESENT)
        return value;
    uint64_t number = cursor_packed(in);
    if (is_string(form)) {
        value.bytes = cursor_bytes(in, number);
        value.length = (uint32_t)number;
    } else if (is_civil(form)) {
        value.civil = unpack_civil(number);
        value.micros = (uint32_t)cursor_packed(in);
    } else if (form == FORM_FLOAT) {
        memcpy(&value.single, &(uint32_t){(uint32_t)number}, sizeof value.single);
    } else {
        value.natural = number;
    }
    return value;
}

static void add_row(const struct held_definition *definition, const struct value *row,
                    struct buffer *plain, struct buffer *secret)
{
    for (size_t i = 0; row && i < definition->table->column_count; i++)
        add_value(definition->is_secret && definition->is_secret[i] ? secret : plain,
                  definition->table->columns[i].form, &row[i]);
}

static const struct value *take_row(const struct held_definition *definition, struct cursor *plain,
                                    struct cursor *secret, struct batch *batch)
{
    struct value *row = batch_new_row(batch, definition->table);
    for (size_t i = 0; i < definition->table->column_count; i++) {
        struct cursor *in = definition->is_secret && definition->is_secret[i] ? secret : plain;
        row[i] = in ? take_value(in, definition->table->columns[i].form)
                    : (struct value){.state = VALUE_ABSENT};
        batch->is_irregular |= row[i].state == VALUE_UNSOUND;
    }
    return row;
}

static void add_origin(struct buffer *out, const struct origin *origin)
{
    add_string(out, origin->file);
    add_string(out, origin->gtid);
    add_string(out, origin->statement);
    add_number(out, origin->offset);
    add_number(out, origin->transaction);
    add_number(out, (uint64_t)origin->time_ms);
    add_number(out, origin->server_id);
    add_number(out, origin->emptying);
    add_number(out, origin->channel);
    add_number(out, origin->renames * RENAMES | origin->drops * DROPS |
                        origin->announces * ANNOUNCES |
                        origin->begins_replacement * BEGINS_REPLACEMENT);
    add_number(out, origin->thread);
    add_number(out, origin->logged_s);
    add_number(out, origin->micros);
    add_number(out, origin->begin);
    add_number(out, origin->xid);
}

static const struct origin *take_origin(struct cursor *in, struct table *old_table,
                                        struct batch *batch)
{
    struct origin origin = {.rewind_point = &rewind_point_anywhere, .old_table = old_table};
    if (!(origin.file = take_string(in)))
        cursor_fail(in);
    origin.gtid = take_string(in);
    origin.statement = take_string(in);
    origin.offset = cursor_packed(in);
    origin.transaction = cursor_packed(in);
    origin.time_ms = (int64_t)cursor_packed(in);
    origin.server_id = (uint32_t)cursor_packed(in);
    origin.emptying = (enum emptying)cursor_packed(in);
    origin.channel = (unsigned)cursor_packed(in);
    uint64_t flags = cursor_packed(in);
    origin.renames = flags & RENAMES;
    origin.drops = flags & DROPS;
    origin.begins_replacement = flags & BEGINS_REPLACEMENT;
    origin.announces = flags & ANNOUNCES;
    origin.thread = (uint32_t)cursor_packed(in);
    origin.logged_s = (uint32_t)cursor_packed(in);
    origin.micros = (uint16_t)cursor_packed(in);
    origin.begin = cursor_packed(in);
    origin.xid = cursor_packed(in);
    return arena_copy(&batch->arena, &origin, sizeof origin);
}

void chunk_write(const struct held_definition *definition, const struct change *changes,
                 size_t count, struct buffer *plain, struct buffer *secret)
{
    for (const struct change *change = changes; change < changes + count; change++) {
        bool has_origin = change == changes || change->origin != change[-1].origin;
        buffer_add_char(plain, (char)change->op);
        add_number(plain, has_origin * HAS_ORIGIN | (change->before ? HAS_BEFORE : 0) |
                              (change->after ? HAS_AFTER : 0) | change->marks << MARKS_SHIFT);
        add_number(plain, change->row);
        if (has_origin)
            add_origin(plain, change->origin);
        add_row(definition, change->before, plain, secret);
        add_row(definition, change->after, plain, secret);
    }
}

bool chunk_read(const struct held_definition *definition, struct table *old_table,
                struct cursor plain, struct cursor *secret, struct batch *batch)
{
    struct change change = {.table = definition->table};
    batch_hold(batch, definition->table);
    batch_hold(batch, old_table);
    while (plain.left) {
        change.op = (enum op)cursor_uint(&plain, 1);
        uint64_t flags = cursor_packed(&plain);
        change.marks = (uint16_t)(flags >> MARKS_SHIFT);
        change.row = (uint32_t)cursor_packed(&plain);
        if (flags & HAS_ORIGIN)
            change.origin = take_origin(&plain, old_table, batch);
        change.before = flags & HAS_BEFORE ? take_row(definition, &plain, secret, batch) : NULL;
        change.after = flags & HAS_AFTER ? take_row(definition, &plain, secret, batch) : NULL;
        if (plain.failed || !change.origin || (secret && secret->failed))
            return false;
        batch_add(batch, change);
    }
    return true;
}
