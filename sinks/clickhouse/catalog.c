#include "sinks/clickhouse/catalog.h"

#include "common/base/text.h"
#include "sinks/clickhouse/sql.h"

#define SIGNATURE "concat(toString(uuid), ' ', toString(cityHash64(create_table_query)))"
#define IS_FILLED "toString(ifNull(total_rows, 1) > 0)"

/* A statement may have 256 KiB, unless the server allows more. */
enum { MOST_LIST_BYTES = 100000 };

/* The databases and the names of some tables, as two lists in SQL. */
struct name_lists {
    struct strings databases;
    struct buffer quoted_databases, quoted_names;
};

/* False once the lists are full. */
static bool list_table(struct name_lists *lists, const char *db, const char *name)
{
    if (!strings_have(&lists->databases, db)) {
        ch_add_sql(&lists->quoted_databases, lists->databases.count ? ", %T" : "%T", db);
        strings_include(&lists->databases, db);
    }
    ch_add_sql(&lists->quoted_names, lists->quoted_names.length ? ", %T" : "%T", name);
    return lists->quoted_databases.length + lists->quoted_names.length < MOST_LIST_BYTES;
}

static void name_lists_free(struct name_lists *lists)
{
    strings_free(&lists->databases);
    buffer_free(&lists->quoted_databases);
    buffer_free(&lists->quoted_names);
}

static void clear(struct ch_target *target)
{
    for (size_t i = 0; i < target->column_count; i++) {
        free(target->columns[i].name);
        free(target->columns[i].clauses);
        ch_type_free(&target->columns[i].type);
    }
    free(target->columns);
    free(target->engine);
    free(target->uuid);
    free(target->partition_key);
    free(target->tail);
    free(target->signature);
    strings_free(&target->order);
    *target = (struct ch_target){target->db, target->name, target->id, target->label,
                                 .awaits_steps = target->awaits_steps};
}

struct ch_target *ch_catalog_find(struct ch_catalog *catalog, const char *db, const char *name)
{
    char *id = ch_table_id(db, name);
    struct ch_target *target = map_get(&catalog->targets, id);
    if (target) {
        free(id);
        return target;
    }
    target = memory_zeroed(1, sizeof *target);
    *target =
        (struct ch_target){string_copy(db), string_copy(name), id, .label = table_label(db, name)};
    map_put(&catalog->targets, id, target);
    return target;
}

/* The tables that one pair of queries describes. */
struct describing {
    struct map targets, parameters; /* by id; the second has the list in each engine's brackets */
};

static struct ch_target *target_of(const struct describing *describing, const struct ch_cell *cells)
{
    char *db = string_slice(cells[0].bytes, cells[0].length),
         *name = string_slice(cells[1].bytes, cells[1].length), *id = ch_table_id(db, name);
    struct ch_target *target = map_get(&describing->targets, id);
    free(id);
    free(name);
    free(db);
    return target;
}

static char *text_of(const struct ch_cell *cell)
{
    return string_slice(cell->bytes, cell->length);
}

static bool is_set(const struct ch_cell *cell)
{
    return cell->length == 1 && *cell->bytes == '1';
}

/* Gives where the TTL or the SETTINGS of an engine's clauses begin, or else their end. */
static const char *find_tail(const char *clauses)
{
    while (*clauses && !text_after(clauses, " TTL ") && !text_after(clauses, " SETTINGS ")) {
        char *word = ch_take_word(&clauses);
        clauses += !word;
        free(word);
    }
    return clauses;
}

static bool take_table(void *context, const struct ch_cell *cells, struct error *err)
{
    enum { UUID = 2, ENGINE, CLAUSES, ORDER, PARTITIONING, COMMENT, TABLE_SIGNATURE, FILLED };
    (void)err;
    struct describing *describing = context;
    struct ch_target *target = target_of(describing, cells);
    if (!target || target->exists)
        return true;
    char *clauses = text_of(&cells[CLAUSES]), *order = text_of(&cells[ORDER]),
         *comment = text_of(&cells[COMMENT]);
    target->exists = true;
    target->is_made_by_job = text_after(comment, CH_MADE_COMMENT) != NULL;
    target->uuid = text_of(&cells[UUID]);
    target->engine = text_of(&cells[ENGINE]);
    target->is_replicated =
        text_after(target->engine, "Replicated") || text_after(target->engine, "Shared");
    target->partition_key = text_of(&cells[PARTITIONING]);
    target->signature = text_of(&cells[TABLE_SIGNATURE]);
    target->is_filled = is_set(&cells[FILLED]);
    target->tail = string_copy(find_tail(clauses));
    target->expires_rows = text_after(target->tail, " TTL ") != NULL;
    ch_split_names(order, &target->order);
    const char *parameters = text_after(clauses, target->engine);
    if (parameters && *parameters == '(' && strstr(target->engine, "ReplacingMergeTree"))
        map_put(&describing->parameters, target->id, string_copy(parameters));
    free(comment);
    free(order);
    free(clauses);
    return true;
}

static bool take_column(void *context, const struct ch_cell *cells, struct error *err)
{
    enum { NAME = 2, TYPE, DEFAULT_CLAUSE, COMMENT, CODEC, COMPUTED, DEFAULT, LOCATES_ROW };
    (void)err;
    struct ch_target *target = target_of(context, cells);
    if (!target || !target->exists)
        return true;
    char *type = text_of(&cells[TYPE]);
    struct buffer clauses = {0};
    buffer_add(&clauses, cells[DEFAULT_CLAUSE].bytes, cells[DEFAULT_CLAUSE].length);
    if (cells[COMMENT].length) {
        buffer_add_text(&clauses, " COMMENT ");
        ch_add_bytes(&clauses, cells[COMMENT].bytes, cells[COMMENT].length);
    }
    buffer_add_char(&clauses, ' ');
    buffer_add(&clauses, cells[CODEC].bytes, cells[CODEC].length);
    *APPEND(target->columns, target->column_count) = (struct ch_column){
        text_of(&cells[NAME]),    ch_type_parse(type),     buffer_take(&clauses),
        is_set(&cells[COMPUTED]), is_set(&cells[DEFAULT]), is_set(&cells[LOCATES_ROW])};
    free(type);
    return true;
}

char *ch_internal_name(const char *version_name, const char *suffix)
{
    size_t marks = strspn(version_name, "_");
    bool is_usual = marks >= 2 && text_equal(version_name + marks, "version");
    return string_printf("%.*s%s", is_usual ? (int)marks : 2, is_usual ? version_name : "__",
                         suffix);
}

/* A replicated engine has two texts before its columns. */
static void find_internal_columns(struct ch_target *target, const char *parameters)
{
    struct strings names = {0};
    ch_split_names(parameters, &names);
    if (names.count >= 2 && *names.items[names.count - 2]) {
        target->version = ch_target_column(target, names.items[names.count - 2]);
        target->deleted = ch_target_column(target, names.items[names.count - 1]);
    }
    strings_free(&names);
    if (!target->version || !target->deleted) {
        target->version = target->deleted = NULL;
        return;
    }
    char *name = ch_internal_name(target->version->name, "row");
    if (strings_have(&target->order, name))
        target->row_number = ch_target_column(target, name);
    free(name);
}

static bool describe_listed(struct ch_catalog *catalog, struct describing *describing,
                            struct name_lists *lists, struct error *err)
{
    const char *databases = buffer_text(&lists->quoted_databases),
               *names = buffer_text(&lists->quoted_names);
    bool ok =
        ch_select(catalog->client, &(struct ch_rows){10, .take = take_table, .context = describing},
                  err,
                  "SELECT database, name, toString(uuid), engine, engine_full, sorting_key,"
                  " partition_key, comment, " SIGNATURE ", " IS_FILLED
                  " FROM system.tables WHERE database IN (%s) AND name IN (%s)",
                  databases, names) &&
        ch_select(
            catalog->client, &(struct ch_rows){10, .take = take_column, .context = describing}, err,
            "SELECT database, table, name, type, concat(default_kind, ' ', default_expression),"
            " comment, compression_codec,"
            " toString(default_kind IN ('MATERIALIZED', 'ALIAS', 'EPHEMERAL')),"
            " toString(default_kind != ''), toString(is_in_sorting_key OR"
            " is_in_partition_key) FROM system.columns WHERE database IN (%s) AND table IN"
            " (%s) ORDER BY database, table, position",
            databases, names);
    MAP_EACH(entry, &describing->targets) {
        struct ch_target *target = entry->value;
        const char *parameters = map_get(&describing->parameters, entry->key);
        if (!ok)
            clear(target);
        else if (parameters)
            find_internal_columns(target, parameters);
        target->is_described = ok;
    }
    return ok || error_wrap(err, "reading the target's tables");
}

bool ch_catalog_describe(struct ch_catalog *catalog, struct error *err)
{
    bool ok = true;
    for (size_t next = 0; ok && next < catalog->targets.count;) {
        struct describing describing = {0};
        struct name_lists lists = {0};
        for (bool has_room = true; has_room && next < catalog->targets.count;) {
            struct ch_target *target = catalog->targets.entries[next++].value;
            if (target->is_described || target->awaits_steps)
                continue;
            map_put(&describing.targets, target->id, target);
            has_room = list_table(&lists, target->db, target->name);
        }
        ok = !describing.targets.count || describe_listed(catalog, &describing, &lists, err);
        map_free(&describing.targets, NULL);
        map_free(&describing.parameters, free);
        name_lists_free(&lists);
    }
    return ok;
}

struct ch_target *ch_catalog_get(struct ch_catalog *catalog, const char *db, const char *name,
                                 struct error *err)
{
    struct ch_target *target = ch_catalog_find(catalog, db, name);
    return target->is_described || ch_catalog_describe(catalog, err) ? target : NULL;
}

void ch_catalog_forget(struct ch_catalog *catalog, struct ch_target *target)
{
    clear(target);
    catalog->generation++;
}

bool ch_catalog_refresh(struct ch_catalog *catalog, struct ch_target *target, struct error *err)
{
    ch_catalog_forget(catalog, target);
    return ch_catalog_describe(catalog, err);
}

static void target_free(void *freed)
{
    struct ch_target *target = freed;
    clear(target);
    free(target->db);
    free(target->name);
    free(target->id);
    free(target->label);
    free(target);
}

void ch_catalog_remove(struct ch_catalog *catalog, struct ch_target *target)
{
    target_free(map_remove(&catalog->targets, target->id));
    catalog->generation++;
}

void ch_catalog_free(struct ch_catalog *catalog)
{
    map_free(&catalog->targets, target_free);
}

const struct ch_column *ch_target_column(const struct ch_target *target, const char *name)
{
    const struct ch_column *likeness = NULL;
    for (size_t i = 0; i < target->column_count; i++) {
        if (text_equal(target->columns[i].name, name))
            return &target->columns[i];
        if (!likeness && same_name(target->columns[i].name, name))
            likeness = &target->columns[i];
    }
    return likeness;
}

bool ch_column_is_internal(const struct ch_target *target, const struct ch_column *column)
{
    return column == target->version || column == target->deleted || column == target->row_number;
}

char *ch_sql_still_has_name(const struct ch_target *target)
{
    return ch_sql(
        "SELECT count() FROM system.tables WHERE database = %T AND name = %T AND uuid = %T",
        target->db, target->name, target->uuid);
}

void ch_expect(struct ch_expectations *expectations, const struct ch_target *target)
{
    *APPEND(expectations->items, expectations->count) = (struct ch_expectation){
        string_copy(target->db), string_copy(target->name), string_copy(target->signature),
        target->is_filled && !target->expires_rows};
}

/* The values are of a query for each table's database, name, signature and IS_FILLED. */
static bool check_listed(const struct ch_expectation *first, const struct ch_expectation *end,
                         const struct strings *values, struct error *err)
{
    struct map rows = {0};
    for (size_t i = 0; i + 3 < values->count; i += 4) {
        char *id = ch_table_id(values->items[i], values->items[i + 1]);
        map_put(&rows, id, &values->items[i]);
        free(id);
    }
    const char *fault = NULL;
    for (; !fault && first < end; first += !fault) {
        char *id = ch_table_id(first->db, first->name), **row = map_get(&rows, id);
        fault = !row                                           ? "dropped"
                : !text_equal(row[2], first->signature)        ? "altered or replaced"
                : first->is_filled && !text_equal(row[3], "1") ? "emptied"
                                                               : NULL;
        free(id);
    }
    map_free(&rows, NULL);
    return !fault || error_set(err, ERROR_TRANSIENT, "something else has %s the table %s.%s", fault,
                               first->db, first->name);
}

bool ch_expectations_check(const struct ch_expectations *expectations, struct ch_client *client,
                           struct error *err)
{
    bool ok = true;
    for (size_t next = 0; ok && next < expectations->count;) {
        const struct ch_expectation *first = &expectations->items[next];
        struct name_lists lists = {0};
        struct strings values = {0};
        for (bool has_room = true; has_room && next < expectations->count; next++)
            has_room =
                list_table(&lists, expectations->items[next].db, expectations->items[next].name);
        ok = ch_fetch(client, 4, &values, err,
                      "SELECT database, name, " SIGNATURE ", " IS_FILLED
                      " FROM system.tables WHERE database IN (%s) AND name IN (%s)",
                      buffer_text(&lists.quoted_databases), buffer_text(&lists.quoted_names)) &&
             check_listed(first, expectations->items + next, &values, err);
        strings_free(&values);
        name_lists_free(&lists);
    }
    return ok;
}

void ch_expectations_free(struct ch_expectations *expectations)
{
    for (size_t i = 0; i < expectations->count; i++) {
        free(expectations->items[i].db);
        free(expectations->items[i].name);
        free(expectations->items[i].signature);
    }
    free(expectations->items);
    *expectations = (struct ch_expectations){0};
}
