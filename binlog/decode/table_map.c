#include "binlog/decode/table_map.h"

#include "binlog/decode/packed.h"

enum { MAX_COLUMNS = 8192 }; /* twice the server's limit, for the hidden ones */

static void read_name(struct cursor *in, char name[256])
{
    size_t length = cursor_uint(in, 1);
    const uint8_t *bytes = cursor_bytes(in, length + 1);
    *(char *)mempcpy(name, bytes, in->failed ? 0 : length) = '\0';
}

bool table_map_read(struct table_map *map, const struct event *event, struct error *err)
{
    *map = (struct table_map){.rest = event->body};
    cursor_bytes(&map->rest, 8); /* id and flags */
    read_name(&map->rest, map->db);
    read_name(&map->rest, map->name);
    return !map->rest.failed || event_damaged("a table map is cut short", err);
}

void table_map_free(struct table_map *map)
{
    free(map->columns);
}

bool storage_is_counted(enum storage storage)
{
    storage = storage_usual(storage);
    return storage == STORAGE_CHAR || storage == STORAGE_VARCHAR || storage == STORAGE_BLOB ||
           storage == STORAGE_JSON || storage == STORAGE_GEOMETRY || storage == STORAGE_VECTOR ||
           storage == STORAGE_ARRAY;
}

enum storage storage_usual(enum storage storage)
{
    switch (storage) {
    case STORAGE_OLD_TIME:
        return STORAGE_TIME;
    case STORAGE_OLD_DATETIME:
        return STORAGE_DATETIME;
    case STORAGE_OLD_TIMESTAMP:
        return STORAGE_TIMESTAMP;
    case STORAGE_COMPRESSED_BLOB:
        return STORAGE_BLOB;
    case STORAGE_COMPRESSED_VARCHAR:
        return STORAGE_VARCHAR;
    default:
        return storage;
    }
}

/* CHAR, ENUM and SET share a type code. The real one is in the metadata, where a long CHAR also
 * keeps the top two bits of its length, inverted. */
static bool read_string_layout(struct cursor *metadata, struct logged_column *column)
{
    unsigned first = (unsigned)cursor_uint(metadata, 1), size = (unsigned)cursor_uint(metadata, 1);
    column->storage = (enum storage)(first | 0x30);
    column->length = (uint16_t)(size | (~first & 0x30) << 4);
    column->width = (uint8_t)(column->storage != STORAGE_CHAR ? size
                              : column->length > 255          ? 2
                                                              : 1);
    return column->storage == STORAGE_CHAR ||
           ((column->storage == STORAGE_ENUM || column->storage == STORAGE_SET) && size - 1 < 8);
}

/* The hidden column of a multi-valued index. Its value is a JSON document, whatever its elements
 * are. */
static void read_array_layout(struct cursor *metadata, struct logged_column *column)
{
    uint64_t element = cursor_uint(metadata, 1);
    cursor_bytes(metadata, element == STORAGE_VARCHAR                                ? 3
                           : element == STORAGE_DECIMAL                              ? 2
                           : element >= STORAGE_TIMESTAMP && element <= STORAGE_TIME ? 1
                                                                                     : 0);
    column->width = 4;
}

static bool read_number_layout(struct cursor *metadata, struct logged_column *column)
{
    enum { MAX_DECIMAL_DIGITS = 65, MAX_FRACTION_DIGITS = 6 };
    unsigned first = (unsigned)cursor_uint(metadata, 1);
    if (column->storage == STORAGE_DECIMAL) {
        column->length = (uint16_t)first;
        column->scale = (uint8_t)cursor_uint(metadata, 1);
        if (!first || first > MAX_DECIMAL_DIGITS || column->scale > first)
            return false;
        column->width = (uint8_t)decimal_bytes(first, column->scale);
        return true;
    }
    if (column->storage == STORAGE_BIT) {
        column->length = (uint16_t)(first + 8 * cursor_uint(metadata, 1));
        column->width = (uint8_t)((column->length + 7) / 8);
        return column->length && column->length <= 64;
    }
    column->scale = (uint8_t)first;
    column->width = (uint8_t)temporal_bytes(column->storage, first);
    return first <= MAX_FRACTION_DIGITS;
}

static bool read_layout(struct cursor *metadata, struct logged_column *column)
{
    const struct type *type = type_stored_as(column->storage, FORM_BYTES, 0);
    switch (column->storage) {
    case STORAGE_TINY:
    case STORAGE_SHORT:
    case STORAGE_INT24:
    case STORAGE_LONG:
    case STORAGE_LONGLONG:
    case STORAGE_YEAR:
        column->width = type->width;
        return true;
    case STORAGE_FLOAT:
    case STORAGE_DOUBLE:
        column->width = type->width;
        return cursor_uint(metadata, 1) == type->width;
    case STORAGE_DATE:
    case STORAGE_OLD_TIME:
    case STORAGE_OLD_DATETIME:
    case STORAGE_OLD_TIMESTAMP:
        column->width = (uint8_t)temporal_bytes(column->storage, 0);
        return true;
    case STORAGE_DECIMAL:
    case STORAGE_BIT:
    case STORAGE_TIME:
    case STORAGE_DATETIME:
    case STORAGE_TIMESTAMP:
        return read_number_layout(metadata, column);
    case STORAGE_BLOB:
    case STORAGE_COMPRESSED_BLOB:
    case STORAGE_JSON:
    case STORAGE_GEOMETRY:
    case STORAGE_VECTOR:
        column->width = (uint8_t)cursor_uint(metadata, 1);
        return column->width && column->width <= 4;
    case STORAGE_VARCHAR:
    case STORAGE_COMPRESSED_VARCHAR:
        column->length = (uint16_t)cursor_uint(metadata, 2);
        column->width = column->length > 255 ? 2 : 1;
        if (column->storage == STORAGE_COMPRESSED_VARCHAR) /* it counts the header */
            column->length--;
        return true;
    case STORAGE_CHAR:
        return read_string_layout(metadata, column);
    case STORAGE_ARRAY:
        read_array_layout(metadata, column);
        return true;
    default:
        return false;
    }
}

/* Most optional fields list something for each column of one class. */
enum class { CLASS_ANY, CLASS_NUMBER, CLASS_STRING, CLASS_LABELLED, CLASS_ENUM, CLASS_SET };

struct walk {
    struct table_map *map;
    enum class class;
    size_t next;
};

static bool is_of_class(const struct walk *walk, enum storage storage)
{
    switch (storage_usual(storage)) {
    case STORAGE_ENUM:
        return walk->class == CLASS_LABELLED || walk->class == CLASS_ENUM;
    case STORAGE_SET:
        return walk->class == CLASS_LABELLED || walk->class == CLASS_SET;
    case STORAGE_CHAR:
    case STORAGE_VARCHAR:
    case STORAGE_BLOB:
    case STORAGE_VECTOR:
        return walk->class == CLASS_STRING;
    case STORAGE_GEOMETRY:
        return walk->class == CLASS_STRING && walk->map->mariadb;
    case STORAGE_YEAR:
    case STORAGE_DECIMAL:
        return walk->class == CLASS_NUMBER;
    default:
        return walk->class == CLASS_NUMBER && storage <= STORAGE_INT24 &&
               storage != STORAGE_OLD_TIMESTAMP;
    }
}

static struct logged_column *next_column(struct walk *walk)
{
    while (walk->next < walk->map->column_count) {
        struct logged_column *column = &walk->map->columns[walk->next++];
        if (walk->class == CLASS_ANY || is_of_class(walk, column->storage))
            return column;
    }
    return NULL;
}

static void read_signs(struct walk walk, struct cursor field)
{
    /* Earlier MySQL has no sign bit for YEAR, so the bits after such a column cannot be trusted. */
    bool year_is_certain = walk.map->version >= 80033;
    struct logged_column *column;
    for (size_t bit = 0; (column = next_column(&walk)) && bit / 8 < field.left; bit++) {
        if (column->storage == STORAGE_YEAR && !year_is_certain)
            return;
        column->sign = field.next[bit / 8] << bit % 8 & 0x80 ? SIGN_UNSIGNED : SIGN_SIGNED;
    }
}

/* The commonest collation, then the place and collation of each exception. */
static void read_common_collation(struct walk walk, struct cursor field)
{
    unsigned common = (unsigned)cursor_packed(&field);
    uint64_t exception = field.left ? cursor_packed(&field) : UINT64_MAX;
    struct logged_column *column;
    for (uint64_t place = 0; (column = next_column(&walk)); place++) {
        column->collation_id = place == exception ? (unsigned)cursor_packed(&field) : common;
        if (place == exception && field.left)
            exception = cursor_packed(&field);
    }
}

static void read_each_collation(struct walk walk, struct cursor field)
{
    for (struct logged_column *column; field.left && (column = next_column(&walk));)
        column->collation_id = (unsigned)cursor_packed(&field);
}

static void read_names(struct walk walk, struct cursor field)
{
    for (struct logged_column *column; (column = next_column(&walk));)
        column->name = cursor_part(&field, cursor_packed(&field));
    walk.map->has_names = !field.failed;
}

static void read_labels(struct walk walk, struct cursor field)
{
    for (struct logged_column *column; field.left && (column = next_column(&walk));) {
        column->labels = field;
        for (uint64_t count = cursor_packed(&field); count && !field.failed; count--)
            cursor_bytes(&field, cursor_packed(&field));
    }
}

static void read_optional(struct table_map *map, uint64_t type, struct cursor field)
{
    enum { KEY = 8, KEY_WITH_PREFIXES };
    static const struct {
        void (*read)(struct walk walk, struct cursor field);
        enum class class;
    } fields[] = {
        [1] = {read_signs, CLASS_NUMBER},
        [2] = {read_common_collation, CLASS_STRING},
        [3] = {read_each_collation, CLASS_STRING},
        [4] = {read_names, CLASS_ANY},
        [5] = {read_labels, CLASS_SET},
        [6] = {read_labels, CLASS_ENUM},
        [10] = {read_common_collation, CLASS_LABELLED},
        [11] = {read_each_collation, CLASS_LABELLED},
    };
    if (type == KEY || type == KEY_WITH_PREFIXES) {
        map->key = field;
        map->key_has_prefixes = type == KEY_WITH_PREFIXES;
    } else if (type < COUNT_OF(fields) && fields[type].read) {
        fields[type].read((struct walk){map, fields[type].class, 0}, field);
    }
}

bool table_map_read_columns(struct table_map *map, const struct framing *writer, struct error *err)
{
    struct cursor in = map->rest;
    struct cursor types = cursor_part(&in, cursor_packed(&in));
    struct cursor metadata = cursor_part(&in, cursor_packed(&in));
    const uint8_t *nullable = cursor_bytes(&in, (types.left + 7) / 8);
    if (in.failed || !types.left || types.left > MAX_COLUMNS)
        return event_damaged("a table map is cut short", err);
    map->mariadb = writer->mariadb;
    map->version = writer->version;
    map->columns = memory_zeroed(map->column_count = types.left, sizeof *map->columns);
    for (size_t i = 0; i < map->column_count; i++) {
        map->columns[i].storage = types.next[i];
        map->columns[i].nullable = bit_is_set(nullable, i);
        if (!read_layout(&metadata, &map->columns[i]) || metadata.failed)
            return error_set(
                err, ERROR_FATAL,
                "%s.%s: column %zu is stored in a way that tailrace does not know (type "
                "code %u), or the binlog is damaged here",
                map->db, map->name, i + 1, types.next[i]);
    }
    while (in.left) {
        uint64_t type = cursor_uint(&in, 1);
        read_optional(map, type, cursor_part(&in, cursor_packed(&in)));
    }
    return !in.failed || event_damaged("a table map's metadata is cut short", err);
}
