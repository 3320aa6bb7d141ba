#include "snapshot/splitter.h"

#include <inttypes.h>

#include "common/base/number.h"
#include "common/base/text.h"
#include "snapshot/reader.h"

/* A chunk that is cut by arithmetic may have this many times more or fewer rows than were asked
 * for, by the server's estimate. InnoDB's is often twice the truth. */
enum { TOLERANCE = 3 };

/* There are about as many ranges as channels, so insertion will do. */
static bool sort_ranges(struct connection *connection, const struct table *table,
                        struct key_order order, struct range *ranges, size_t count,
                        struct error *err)
{
    for (size_t i = 1; i < count; i++) {
        for (size_t j = i; j && ranges[j - 1].after; j--) {
            int sign = 1;
            if (ranges[j].after && !key_compare(connection, table, order, ranges[j - 1].after,
                                                ranges[j].after, &sign, err))
                return false;
            if (sign <= 0)
                break;
            struct range swapped = ranges[j];
            ranges[j] = ranges[j - 1];
            ranges[j - 1] = swapped;
        }
    }
    return true;
}

bool splitter_init(struct splitter *splitter, struct connection *connection,
                   const struct table *table, const struct coverage *copied, uint64_t rows,
                   uint64_t chunk_rows, struct error *err)
{
    size_t count = copied->count;
    *splitter = (struct splitter){.table = table,
                                  .order = copied->order,
                                  .rows = rows,
                                  .chunk_rows = chunk_rows,
                                  .gaps = memory_zeroed(count + 1, sizeof(struct range))};
    pthread_mutex_init(&splitter->mutex, NULL);
    struct range *done = memory_zeroed(count, sizeof *done);
    for (size_t i = 0; i < count; i++)
        done[i] = copied->ranges[i];
    bool ok = sort_ranges(connection, table, copied->order, done, count, err);
    for (size_t i = 0; ok && i <= count; i++)
        if ((i == 0 || done[i - 1].through) && (i == count || done[i].after))
            splitter->gaps[splitter->gap_count++] =
                (struct range){string_copy(i ? done[i - 1].through : NULL),
                               string_copy(i < count ? done[i].after : NULL)};
    free(done);
    return ok;
}

void splitter_free(struct splitter *splitter)
{
    for (size_t i = 0; i < splitter->gap_count; i++)
        range_free(&splitter->gaps[i]);
    free(splitter->gaps);
    pthread_mutex_destroy(&splitter->mutex);
}

bool splitter_expects_cuts(const struct splitter *splitter)
{
    return splitter->rows > splitter->chunk_rows && key_has_ranges(splitter->table);
}

static bool has_integer_key(const struct table *table)
{
    const struct column *column = &table->columns[table->key[0]];
    return table->key_count == 1 && column->type->form == FORM_SIGNED;
}

/* A descending key is negated, so that the arithmetic always goes upwards. */
static __int128 orient(const struct splitter *splitter, __int128 value)
{
    return key_order_descends(splitter->order, 0) ? -value : value;
}

static __int128 parse_integer(const struct splitter *splitter, const char *text)
{
    uint64_t size = 0;
    parse_unsigned(text + (*text == '-'), &size);
    return orient(splitter, *text == '-' ? -(__int128)size : (__int128)size);
}

static char *print_integer(const struct splitter *splitter, __int128 oriented)
{
    char text[NUMBER_MAX_CHARS + 1];
    __int128 value = orient(splitter, oriented);
    *(value < 0 ? put_signed(text, (int64_t)value) : put_unsigned(text, (uint64_t)value)) = '\0';
    return string_copy(text);
}

/* MIN and MAX would read all of a descending index. */
static bool read_end(const struct splitter *splitter, struct connection *view, bool is_last,
                     __int128 *end, bool *has_rows, struct error *err)
{
    const struct table *table = splitter->table;
    struct buffer sql = {0}, key = {0};
    buffer_add_text(&sql, "SELECT ");
    add_quoted_name(&sql, table->columns[table->key[0]].name);
    buffer_printf(&sql, " FROM %s ORDER BY 1%s LIMIT 1", table->id,
                  is_last != key_order_descends(splitter->order, 0) ? " DESC" : "");
    bool ok = connection_fetch(view, buffer_text(&sql), &key, err);
    *has_rows = key.length > 0;
    *end = parse_integer(splitter, buffer_text(&key));
    buffer_free(&sql);
    buffer_free(&key);
    return ok;
}

static bool measure_keys(struct splitter *splitter, struct connection *view, struct error *err)
{
    bool has_first, has_last;
    if (!read_end(splitter, view, false, &splitter->least, &has_first, err) ||
        !read_end(splitter, view, true, &splitter->greatest, &has_last, err))
        return false;
    bool has_rows = has_first && has_last && splitter->least <= splitter->greatest;
    uint64_t chunks = splitter->rows / splitter->chunk_rows + 1;
    splitter->step = has_rows ? (splitter->greatest - splitter->least) / chunks + 1 : 1;
    splitter->guesses_left = has_rows ? chunks * TOLERANCE * 2 : 0;
    return true;
}

/* A stored column outside the key, if possible one that is kept within its row; or NULL. */
static const struct column *cheap_other_column(const struct table *table)
{
    const struct column *found = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (table_key_has(table, i) || column->is_generated)
            continue;
        if (column->form < FORM_TEXT)
            return column;
        if (!found || (column->type->storage != STORAGE_BLOB && column->length))
            found = column;
    }
    return found;
}

/* What is left of a key with several parts is several ranges. If those are much of the table, MySQL
 * would rather read the index from its start, unless the index is forced and does not cover the
 * query. So the clause names another column, to no effect. Only a primary key is sure of its name,
 * and only InnoDB has the row at hand in it. */
static void begin_counting_clause(struct buffer *clause, const struct table *table)
{
    bool forces = table->key_count > 1 && index_is_primary(&table->indexes[0]);
    const struct column *other =
        forces && text_equal(table->engine, "innodb") ? cheap_other_column(table) : NULL;
    buffer_printf(clause, "%s WHERE TRUE", forces ? " FORCE INDEX (PRIMARY)" : "");
    if (!other)
        return;
    buffer_add_text(clause, " AND (");
    add_quoted_name(clause, other->name);
    buffer_add_text(clause, " IS NULL OR TRUE)");
}

static bool cut_by_counting(struct splitter *splitter, struct connection *view,
                            const struct range *gap, char **cut, struct error *err)
{
    struct buffer clause = {0};
    begin_counting_clause(&clause, splitter->table);
    key_add_range_clause(&clause, splitter->table, splitter->order, gap);
    buffer_printf(&clause, " LIMIT 1 OFFSET %" PRIu64, splitter->chunk_rows - 1);
    struct reader *reader = reader_open(view, splitter->table, true, buffer_text(&clause), err);
    buffer_free(&clause);
    if (!reader)
        return false;
    struct arena arena = {0};
    const struct value *row;
    bool ok = reader_next(reader, &arena, &row, err);
    if (ok && row)
        *cut = key_of_row(splitter->table, row);
    arena_free(&arena);
    reader_close(reader);
    return ok;
}

/* The optimiser looks only at the range's two ends in the index. Gives UINT64_MAX if it has no
 * estimate, as for a range that it has read already. */
static bool estimate_rows(const struct splitter *splitter, struct connection *view,
                          const struct range *range, uint64_t *estimate, struct error *err)
{
    struct buffer clause = {0};
    key_add_range_clause(&clause, splitter->table, splitter->order, range);
    MYSQL_RES *plan =
        connection_query(view, err, "EXPLAIN FORMAT=TRADITIONAL SELECT * FROM %s WHERE TRUE%s",
                         splitter->table->id, buffer_text(&clause));
    buffer_free(&clause);
    if (!plan)
        return false;
    *estimate = UINT64_MAX;
    MYSQL_ROW row = mysql_fetch_row(plan);
    for (unsigned i = 0; row && i < mysql_num_fields(plan); i++)
        if (row[i] && text_equal(mysql_fetch_field_direct(plan, i)->name, "rows"))
            parse_unsigned(row[i], estimate);
    mysql_free_result(plan);
    return true;
}

/* InnoDB's estimate is never more than half of the table, so one near that says nothing. It is 1
 * for an empty range. */
static bool fits_chunk(const struct splitter *splitter, uint64_t estimate, bool ends_gap)
{
    return estimate <= splitter->chunk_rows * TOLERANCE && estimate <= splitter->rows / TOLERANCE &&
           (ends_gap || (estimate > 1 && estimate >= splitter->chunk_rows / TOLERANCE));
}

/* Where the keys are denser or sparser than the step assumes, one chunk is counted, and its width
 * becomes the step. */
static bool cut_by_arithmetic(struct splitter *splitter, struct connection *view,
                              const struct range *gap, char **cut, struct error *err)
{
    if (!splitter->step && !measure_keys(splitter, view, err))
        return false;
    if (!splitter->guesses_left)
        return cut_by_counting(splitter, view, gap, cut, err);
    __int128 start = splitter->least - 1;
    if (gap->after && parse_integer(splitter, gap->after) > start)
        start = parse_integer(splitter, gap->after);
    __int128 end = start + splitter->step;
    bool ends_gap =
        end >= splitter->greatest || (gap->through && end >= parse_integer(splitter, gap->through));
    char *guess = ends_gap ? NULL : print_integer(splitter, end);
    struct range chunk = {gap->after, guess ? guess : gap->through};
    uint64_t estimate;
    bool ok = estimate_rows(splitter, view, &chunk, &estimate, err);
    if (ok && fits_chunk(splitter, estimate, ends_gap)) {
        splitter->guesses_left--;
        *cut = guess;
        return true;
    }
    free(guess);
    ok = ok && cut_by_counting(splitter, view, gap, cut, err);
    if (ok && *cut && parse_integer(splitter, *cut) > start)
        splitter->step = parse_integer(splitter, *cut) - start;
    return ok;
}

/* Leaves *cut NULL if what remains of the gap is one chunk. */
static bool find_cut(struct splitter *splitter, struct connection *view, const struct range *gap,
                     char **cut, struct error *err)
{
    if (!key_has_ranges(splitter->table))
        return true;
    return splitter_expects_cuts(splitter) && has_integer_key(splitter->table)
               ? cut_by_arithmetic(splitter, view, gap, cut, err)
               : cut_by_counting(splitter, view, gap, cut, err);
}

bool splitter_next(struct splitter *splitter, struct connection *view, struct range *chunk,
                   bool *found, struct error *err)
{
    pthread_mutex_lock(&splitter->mutex);
    struct range *gap = &splitter->gaps[splitter->next_gap];
    char *cut = NULL;
    *found = splitter->next_gap < splitter->gap_count;
    bool ok = !*found || find_cut(splitter, view, gap, &cut, err);
    if (ok && *found) {
        *chunk = (struct range){gap->after, string_copy(cut ? cut : gap->through)};
        gap->after = cut;
        splitter->next_gap += !cut;
    }
    pthread_mutex_unlock(&splitter->mutex);
    return ok;
}
