#include "binlog/table_map.h"

static void read_name(struct cursor *in, char name[256])
{
    size_t length = cursor_uint(in, 1);
    const uint8_t *bytes = cursor_bytes(in, length + 1);
    *(char *)mempcpy(name, bytes, in->failed ? 0 : length) = '\0';
}

bool table_map_read(struct table_map *map, const struct event *event, struct error *err)
{
    struct cursor in = event->body;
    cursor_bytes(&in, 8); /* id and flags */
    read_name(&in, map->db);
    read_name(&in, map->name);
    map->types = cursor_part(&in, cursor_packed(&in));
    map->metadata = cursor_part(&in, cursor_packed(&in));
    return !in.failed || event_damaged("a table map is cut short", err);
}

/* CHAR, ENUM and SET share a type code. The real one is in the metadata, where a long CHAR also
 * keeps the top two bits of its length, inverted. */
static void read_string_layout(struct cursor *metadata, struct cell_layout *cell)
{
    unsigned first = (unsigned)cursor_uint(metadata, 1), size = (unsigned)cursor_uint(metadata, 1);
    cell->storage = (enum storage)(first | 0x30);
    cell->max_bytes = (uint16_t)(size | (~first & 0x30) << 4);
    cell->width = (uint8_t)(cell->storage != STORAGE_CHAR ? size : cell->max_bytes > 255 ? 2 : 1);
}

static bool string_agrees(const struct column *column, const struct cell_layout *cell)
{
    if (cell->storage == STORAGE_ENUM)
        return cell->width == (column->label_count > 255 ? 2 : 1);
    if (cell->storage == STORAGE_SET)
        return cell->width &&
               cell->width == (column->label_count > 32 ? 8 : (column->label_count + 7) / 8);
    return cell->max_bytes >= column->length &&
           cell->max_bytes <= (column->form == FORM_TEXT ? 4 : 1) * (uint64_t)column->length;
}

/* Reads the column's metadata into `cell`, and says whether it agrees with the definition. */
static bool read_layout(struct cursor *metadata, const struct column *column,
                        struct cell_layout *cell)
{
    uint64_t pair;
    cell->width = column->type->width;
    switch (cell->storage) {
    case STORAGE_FLOAT:
    case STORAGE_DOUBLE:
    case STORAGE_BLOB:
    case STORAGE_JSON:
    case STORAGE_GEOMETRY:
        return cursor_uint(metadata, 1) == cell->width;
    case STORAGE_TIME:
    case STORAGE_DATETIME:
    case STORAGE_TIMESTAMP:
        return cursor_uint(metadata, 1) == column->scale && column->scale <= 6;
    case STORAGE_DECIMAL:
        return cursor_big_endian(metadata, 2) == (column->length << 8 | column->scale);
    case STORAGE_BIT:
        pair = cursor_uint(metadata, 2);
        cell->width = (uint8_t)((column->length + 7) / 8);
        return (pair >> 8) * 8 + (pair & 0xFF) == column->length && column->length <= 64;
    case STORAGE_VARCHAR:
        cell->max_bytes = (uint16_t)cursor_uint(metadata, 2);
        cell->width = cell->max_bytes > 255 ? 2 : 1;
        return string_agrees(column, cell);
    case STORAGE_CHAR:
        read_string_layout(metadata, cell);
        return string_agrees(column, cell);
    case STORAGE_ENUM:
    case STORAGE_SET:
        return false; /* never a type code of their own */
    default:
        return true;
    }
}

#define MISMATCH_CAUSES                                                                            \
    "It was altered without being logged, or is stored in a way that tailrace cannot decode. "     \
    "Leave it out with --exclude, or start again with a new state directory"

bool table_map_lay_out(const struct table_map *map, const struct table *table,
                       struct cell_layout *cells, struct error *err)
{
    if (!table_check_supported(table, err))
        return false;
    if (map->types.left != table->column_count)
        return error_set(
            err, ERROR_FATAL,
            "%s.%s has %zu columns in the binlog and %zu in its definition. " MISMATCH_CAUSES,
            table->db, table->name, map->types.left, table->column_count);
    struct cursor metadata = map->metadata;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        cells[i] = (struct cell_layout){.storage = map->types.next[i]};
        if (!read_layout(&metadata, column, &cells[i]) || metadata.failed ||
            cells[i].storage != column->type->storage)
            return error_set(err, ERROR_FATAL,
                             "%s.%s: the binlog's column %zu (type code %u) is not the %s %s of "
                             "the table's definition. " MISMATCH_CAUSES,
                             table->db, table->name, i + 1, map->types.next[i], column->type_name,
                             column->name);
    }
    return true;
}
