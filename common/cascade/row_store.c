#include "common/cascade/row_store.h"

#include "common/base/crypto.h"
#include "common/base/escape.h"
#include "common/base/text.h"
#include "common/cascade/row_codec.h"

/* The first space has an entry for each index: its number, and the fields that it is on. */
enum { SPACE_INDEXES, SPACE_ROWS, FIRST_INDEX_SPACE };
enum { PAGE_BYTES = 64 << 10, HMAC_BYTES = 16 };
#define NO_COLUMN SIZE_MAX

struct indexed_field {
    size_t field;
    struct collation_rules *rules; /* or NULL */
};

struct row_index {
    struct kv_space *space;
    struct indexed_field *parts;
    size_t part_count;
    bool is_secret;
};

struct row_store {
    struct kv_store *store;
    struct collator *collator;
    const struct stored_table *stored;
    const struct table *table;
    struct kv_space *space;
    size_t *columns; /* for each field, its column or NO_COLUMN */
    struct row_index *indexes;
    size_t index_count;
    struct hasher *hasher;
    bool has_secret_key, is_incomplete;
    struct buffer key, encoded, old_entry, new_entry, found, digest;
};

static enum value_form form_of(const struct row_store *rows, size_t field)
{
    size_t column = rows->columns[field];
    return column == NO_COLUMN ? FORM_BYTES : rows->table->columns[column].form;
}

static const struct value *value_of(const struct row_store *rows, const struct value *row,
                                    size_t field)
{
    static const struct value dropped = {.state = VALUE_NULL};
    return rows->columns[field] == NO_COLUMN ? &dropped : &row[rows->columns[field]];
}

static bool is_known(const struct value *value)
{
    return value->state == VALUE_PRESENT || value->state == VALUE_NULL;
}

static bool add_index(struct row_store *rows, struct cursor fields, struct error *err)
{
    unsigned space = FIRST_INDEX_SPACE + (unsigned)rows->index_count;
    struct row_index *index = APPEND(rows->indexes, rows->index_count);
    index->space = kv_store_space(rows->store, rows->stored->id, space);
    while (fields.left) {
        size_t field = take_varint(&fields);
        if (fields.failed || field >= rows->stored->field_count)
            return kv_space_damaged(rows->space, err);
        size_t column = rows->columns[field];
        *APPEND(index->parts, index->part_count) = (struct indexed_field){
            field, column == NO_COLUMN
                       ? NULL
                       : collator_rules(rows->collator, &rows->table->columns[column])};
        index->is_secret |= rows->stored->fields[field].is_secret;
    }
    return true;
}

static bool read_indexes(struct row_store *rows, struct error *err)
{
    struct kv_space *list = kv_store_space(rows->store, rows->stored->id, SPACE_INDEXES);
    bool ok = kv_read(list, span_of(&rows->key), 0, INT32_MAX, &rows->found, err);
    for (struct cursor in = span_cursor(span_of(&rows->found)); ok && in.left;) {
        take_span(&in);
        ok = add_index(rows, span_cursor(take_span(&in)), err);
    }
    return ok;
}

struct row_store *row_store_open(struct kv_store *store, struct collator *collator,
                                 const struct stored_table *stored, const struct table *table,
                                 struct error *err)
{
    struct row_store *rows = memory_zeroed(1, sizeof *rows);
    const struct buffer *key = kv_store_key(store);
    *rows = (struct row_store){.store = store,
                               .collator = collator,
                               .stored = stored,
                               .table = table,
                               .space = kv_store_space(store, stored->id, SPACE_ROWS),
                               .columns = memory_zeroed(stored->field_count, sizeof(size_t)),
                               /* Masks use SHA-256, so no key here equals a masked value. */
                               .hasher = key ? hasher_new("sha384", key) : NULL};
    for (size_t i = 0; i < stored->field_count; i++) {
        const struct column *column = table_find_column(table, stored->fields[i].column);
        rows->columns[i] = column ? (size_t)(column - table->columns) : NO_COLUMN;
        rows->has_secret_key |= i < stored->key_count && stored->fields[i].is_secret;
    }
    if (read_indexes(rows, err))
        return rows;
    row_store_close(rows);
    return NULL;
}

void row_store_close(struct row_store *rows)
{
    if (!rows)
        return;
    for (size_t i = 0; i < rows->index_count; i++)
        free(rows->indexes[i].parts);
    struct buffer *buffers[] = {&rows->key,       &rows->encoded, &rows->old_entry,
                                &rows->new_entry, &rows->found,   &rows->digest};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    hasher_free(rows->hasher);
    free(rows->indexes);
    free(rows->columns);
    free(rows);
}

bool row_store_is_incomplete(const struct row_store *rows)
{
    return rows->is_incomplete;
}

static void replace_with_hmac(struct row_store *rows, struct buffer *key)
{
    rows->digest.length = 0;
    hasher_add_hex(rows->hasher, key->data, key->length, &rows->digest);
    key->length = 0;
    parse_hex(rows->digest.data, HMAC_BYTES, (uint8_t *)buffer_reserve(key, HMAC_BYTES));
    key->length = HMAC_BYTES;
}

static void add_word(struct buffer *out, uint64_t word)
{
    word_store(buffer_reserve(out, sizeof word), word);
    out->length += sizeof word;
}

/* Sets rows->key to the row's key, which for a keyless table still lacks its serial number. */
static void make_key(struct row_store *rows, const struct value *row)
{
    struct buffer *key = &rows->key;
    key->length = 0;
    for (size_t i = 0; i < rows->stored->key_count; i++) {
        const struct value *value = value_of(rows, row, i);
        rows->is_incomplete |= value->state == VALUE_ABSENT;
        row_codec_add_key_part(key, form_of(rows, i), value);
    }
    if (rows->has_secret_key) {
        replace_with_hmac(rows, key);
    } else if (rows->stored->is_keyless) {
        uint64_t hash = hash_bytes(HASH_START, key->data, key->length);
        key->length = 0;
        add_word(key, hash);
    }
}

static size_t group_length_of(const struct row_store *rows, struct span key)
{
    if (!rows->stored->is_keyless)
        return key.length;
    return rows->has_secret_key ? HMAC_BYTES : sizeof(uint64_t);
}

static bool add_index_part(struct row_store *rows, const struct indexed_field *part,
                           const struct value *value, struct buffer *group, struct error *err)
{
    uint64_t hash;
    if (!part->rules)
        row_codec_add_key_part(group, form_of(rows, part->field), value);
    else if (collation_hash(part->rules, value, &hash, err))
        add_word(group, hash);
    else
        return false;
    return true;
}

/* Makes a row's entry in an index. It stays empty for no row, or one with a NULL in the index. */
static bool make_entry(struct row_store *rows, const struct row_index *index,
                       const struct stored_row *row, struct buffer *entry, struct error *err)
{
    entry->length = 0;
    for (size_t i = 0; row->values && i < index->part_count; i++) {
        const struct value *value = value_of(rows, row->values, index->parts[i].field);
        if (value->state != VALUE_PRESENT) {
            rows->is_incomplete |= value->state != VALUE_NULL;
            entry->length = 0;
            return true;
        }
        if (!add_index_part(rows, &index->parts[i], value, entry, err))
            return false;
    }
    if (row->values && index->is_secret)
        replace_with_hmac(rows, entry);
    if (row->values)
        buffer_add(entry, row->key.bytes, row->key.length);
    return true;
}

static bool update_index(struct row_store *rows, const struct row_index *index,
                         const struct stored_row *old, const struct stored_row *new,
                         struct kv_version version, struct error *err)
{
    if (!make_entry(rows, index, old, &rows->old_entry, err) ||
        !make_entry(rows, index, new, &rows->new_entry, err))
        return false;
    struct span was = span_of(&rows->old_entry), is = span_of(&rows->new_entry);
    struct span nothing = {is.bytes, 0};
    if (was.length == is.length && !span_compare(was, is))
        return true;
    return (!was.length || kv_write(index->space,
                                    &(struct kv_write){KV_REMOVE, was, nothing,
                                                       was.length - old->key.length, version},
                                    err)) &&
           (!is.length || kv_write(index->space,
                                   &(struct kv_write){KV_INSERT, is, nothing,
                                                      is.length - new->key.length, version},
                                   err));
}

static bool prepare_part(struct row_store *rows, const struct indexed_field *part,
                         const struct batch *batch, struct error *err)
{
    const struct value **texts = memory_zeroed(2 * batch->count, sizeof(struct value *));
    size_t count = 0;
    for (size_t i = 0; i < 2 * batch->count; i++) {
        const struct value *row =
            i % 2 ? batch->changes[i / 2].after : batch->changes[i / 2].before;
        if (row && value_of(rows, row, part->field)->state == VALUE_PRESENT)
            texts[count++] = value_of(rows, row, part->field);
    }
    bool ok = collation_prefetch(part->rules, texts, count, err);
    free(texts);
    return ok;
}

bool row_store_prepare(struct row_store *rows, const struct batch *batch, struct error *err)
{
    for (size_t i = 0; batch->count > 1 && i < rows->index_count; i++) {
        const struct row_index *index = &rows->indexes[i];
        for (size_t k = 0; k < index->part_count; k++)
            if (index->parts[k].rules && !prepare_part(rows, &index->parts[k], batch, err))
                return false;
    }
    return true;
}

bool row_store_replace(struct row_store *rows, const struct stored_row *old,
                       const struct value *new, struct kv_version version, struct error *err)
{
    struct stored_row next = {.values = new};
    buffer_clear(&rows->encoded);
    if (new) {
        make_key(rows, new);
        if (rows->stored->is_keyless)
            row_codec_add_key_part(
                &rows->key, FORM_UNSIGNED,
                &(struct value){.natural = kv_store_take_versions(rows->store, 1)});
        next.key = span_of(&rows->key);
        for (size_t i = 0; i < rows->stored->field_count; i++)
            row_codec_add_value(&rows->encoded, form_of(rows, i), value_of(rows, new, i));
    }
    bool keeps_key = old->values && new && !span_compare(old->key, next.key);
    struct kv_write removal = {KV_DELETE, old->key, .version = version},
                    addition = {keeps_key ? KV_PUT : KV_INSERT, next.key, span_of(&rows->encoded),
                                group_length_of(rows, next.key), version};
    removal.group_length = group_length_of(rows, old->key);
    bool ok = (!old->values || keeps_key || kv_write(rows->space, &removal, err)) &&
              (!new || kv_write(rows->space, &addition, err));
    for (size_t i = 0; ok && i < rows->index_count; i++)
        ok = update_index(rows, &rows->indexes[i], old, &next, version, err);
    return ok;
}

static struct span copy_span(struct arena *arena, struct span span)
{
    return (struct span){arena_copy(arena, span.bytes, span.length), span.length};
}

/* Takes the next entry of the table's own space, and copies its row into the arena. */
static bool take_row(struct row_store *rows, struct cursor *entries, struct arena *arena,
                     struct stored_row *row, struct error *err)
{
    struct value *values = arena_alloc(arena, rows->table->column_count * sizeof *values), skipped;
    *row = (struct stored_row){copy_span(arena, take_span(entries)), values};
    struct cursor in = span_cursor(copy_span(arena, take_span(entries)));
    for (size_t i = 0; i < rows->table->column_count; i++)
        values[i] = (struct value){.state = VALUE_ABSENT};
    for (size_t i = 0; i < rows->stored->field_count && !in.failed; i++) {
        if (!in.left)
            in = span_cursor(copy_span(arena, span_of(&rows->stored->fields[i].backfill)));
        row_codec_take_value(&in, form_of(rows, i),
                             rows->columns[i] == NO_COLUMN ? &skipped : &values[rows->columns[i]]);
    }
    return (!in.failed && !in.left && !entries->failed) || kv_space_damaged(rows->space, err);
}

/* Reads a page of a group of rows into rows->found, and moves `from` past it. */
static bool read_page(struct row_store *rows, struct buffer *from, size_t group_length,
                      size_t most_bytes, struct error *err)
{
    buffer_clear(&rows->found);
    if (!kv_read(rows->space, span_of(from), group_length, most_bytes, &rows->found, err))
        return false;
    for (struct cursor in = span_cursor(span_of(&rows->found)); in.left; take_span(&in)) {
        struct span key = take_span(&in);
        from->length = 0;
        buffer_add(from, key.bytes, key.length);
        buffer_add_char(from, 0);
    }
    return true;
}

static bool build_index(struct row_store *rows, const struct row_index *index,
                        struct kv_version version, struct error *err)
{
    struct buffer from = {0};
    struct arena arena = {0};
    bool ok;
    while ((ok = read_page(rows, &from, 0, PAGE_BYTES, err)) && rows->found.length) {
        struct stored_row row;
        for (struct cursor in = span_cursor(span_of(&rows->found)); ok && in.left;)
            ok = take_row(rows, &in, &arena, &row, err) &&
                 update_index(rows, index, &(struct stored_row){0}, &row, version, err);
        arena_reset(&arena);
        if (!ok)
            break;
    }
    arena_free(&arena);
    buffer_free(&from);
    return ok;
}

static bool is_on(const struct row_store *rows, const struct row_index *index,
                  const struct strings *columns)
{
    for (size_t i = 0; i < index->part_count && i < columns->count; i++)
        if (!same_name(rows->stored->fields[index->parts[i].field].column, columns->items[i]))
            return false;
    return index->part_count == columns->count;
}

bool row_store_index(struct row_store *rows, const struct strings *columns,
                     struct kv_version version, size_t *index, struct error *err)
{
    for (*index = 0; *index < rows->index_count; ++*index)
        if (is_on(rows, &rows->indexes[*index], columns))
            return true;
    if ((rows->is_incomplete |= FIRST_INDEX_SPACE + *index == KV_SPACES_PER_TABLE))
        return true;
    struct buffer number = {0}, fields = {0};
    row_codec_add_key_part(&number, FORM_UNSIGNED, &(struct value){.natural = *index});
    for (size_t i = 0; i < columns->count; i++)
        add_varint(&fields, stored_table_find(rows->stored, columns->items[i]));
    struct kv_write listing = {KV_PUT, span_of(&number), span_of(&fields), 0, version};
    bool ok =
        add_index(rows, span_cursor(listing.value), err) &&
        kv_write(kv_store_space(rows->store, rows->stored->id, SPACE_INDEXES), &listing, err) &&
        build_index(rows, &rows->indexes[*index], version, err);
    buffer_free(&number);
    buffer_free(&fields);
    return ok;
}

static bool is_generated(const struct row_store *rows, size_t field)
{
    return rows->columns[field] != NO_COLUMN &&
           rows->table->columns[rows->columns[field]].is_generated;
}

static bool is_whole(const struct row_store *rows, const struct value *image)
{
    for (size_t i = 0; i < rows->stored->field_count; i++)
        if (value_of(rows, image, i)->state == VALUE_ABSENT && !is_generated(rows, i))
            return false;
    return true;
}

static bool could_be(const struct row_store *rows, const struct value *image,
                     const struct value *row)
{
    for (size_t i = 0; i < rows->stored->field_count; i++) {
        const struct value *logged = value_of(rows, image, i), *stored = value_of(rows, row, i);
        if (is_known(logged) && is_known(stored) && !is_generated(rows, i) &&
            !value_equal(form_of(rows, i), logged, stored))
            return false;
    }
    return true;
}

bool row_store_find(struct row_store *rows, const struct value *image, struct arena *arena,
                    struct stored_row *row, struct error *err)
{
    make_key(rows, image);
    for (size_t group_length = rows->key.length;;) {
        if (!read_page(rows, &rows->key, group_length, 1, err))
            return false;
        struct cursor in = span_cursor(span_of(&rows->found));
        if (!in.left)
            break;
        if (!take_row(rows, &in, arena, row, err))
            return false;
        if (!rows->stored->is_keyless || could_be(rows, image, row->values))
            return true;
    }
    *row = (struct stored_row){0};
    return true;
}

bool row_store_locate(struct row_store *rows, const struct value *image, struct arena *arena,
                      struct stored_row *row, struct error *err)
{
    if (rows->stored->is_keyless || !is_whole(rows, image))
        return row_store_find(rows, image, arena, row, err);
    make_key(rows, image);
    *row = (struct stored_row){copy_span(arena, span_of(&rows->key)), image};
    return true;
}

bool row_search_begin(struct row_search *search, struct row_store *rows, size_t index,
                      const struct value *wanted, struct error *err)
{
    const struct row_index *searched = &rows->indexes[index];
    search->from.length = 0;
    for (size_t i = 0; i < searched->part_count; i++)
        if (!add_index_part(rows, &searched->parts[i], &wanted[i], &search->from, err))
            return false;
    if (searched->is_secret)
        replace_with_hmac(rows, &search->from);
    *search = (struct row_search){index, search->from.length, wanted, search->from,
                                  .entries = search->entries};
    return true;
}

static bool has_values(struct row_store *rows, const struct row_search *search,
                       const struct value *row, bool *has, struct error *err)
{
    const struct row_index *index = &rows->indexes[search->index];
    *has = true;
    for (size_t i = 0; *has && i < index->part_count; i++) {
        const struct indexed_field *part = &index->parts[i];
        const struct value *value = value_of(rows, row, part->field), *wanted = &search->wanted[i];
        if (!part->rules || value->state != VALUE_PRESENT)
            *has = value_equal(form_of(rows, part->field), value, wanted);
        else if (!collation_equal(part->rules, value, wanted, has, err))
            return false;
    }
    return true;
}

/* Gives the row's key from the next entry of the index; or no bytes at the end. */
static bool next_key(struct row_search *search, struct row_store *rows, struct span *key,
                     struct error *err)
{
    if (!search->unread.left && !search->is_last_page) {
        search->entries.length = 0;
        if (!kv_read(rows->indexes[search->index].space, span_of(&search->from),
                     search->group_length, PAGE_BYTES, &search->entries, err))
            return false;
        search->unread = span_cursor(span_of(&search->entries));
        search->is_last_page = search->entries.length < PAGE_BYTES;
    }
    *key = (struct span){0};
    if (!search->unread.left)
        return true;
    struct span entry = take_span(&search->unread);
    take_span(&search->unread);
    *key = (struct span){entry.bytes + search->group_length, entry.length - search->group_length};
    search->from.length = search->group_length;
    buffer_add(&search->from, key->bytes, key->length);
    buffer_add_char(&search->from, 0);
    return true;
}

bool row_search_next(struct row_search *search, struct row_store *rows, struct arena *arena,
                     struct stored_row *row, struct error *err)
{
    for (bool has = false; !has;) {
        struct span key;
        *row = (struct stored_row){0};
        arena_reset(arena);
        buffer_clear(&rows->found);
        if (!next_key(search, rows, &key, err))
            return false;
        if (!key.bytes)
            return true;
        if (!kv_read(rows->space, key, group_length_of(rows, key), 1, &rows->found, err))
            return false;
        struct cursor in = span_cursor(span_of(&rows->found));
        if (in.left &&
            (!take_row(rows, &in, arena, row, err) ||
             (!span_compare(row->key, key) && !has_values(rows, search, row->values, &has, err))))
            return false;
    }
    return true;
}

void row_search_free(struct row_search *search)
{
    buffer_free(&search->from);
    buffer_free(&search->entries);
}
