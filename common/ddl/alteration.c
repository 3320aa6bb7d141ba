/* alteration.c: applies an alteration's columns and options as the server does. Every clause names
 * columns as they were before the statement, except that AFTER names them as they will be. */
#include "common/ddl/alteration.h"

#include "common/base/text.h"
#include "common/ddl/references.h"
#include "common/ddl/reindex.h"
#include "common/ddl/retype.h"

struct work {
    const struct alteration *alteration;
    const struct table *old;
    struct table *table;
    struct collation conversion; /* its charset is NULL if there is none */
    const char **new_names;      /* for each old column; NULL if it is dropped */
    bool *in_place;              /* for each edit: it has been applied to an old column */
};

void alteration_free(struct alteration *alteration)
{
    for (size_t i = 0; i < alteration->column_count; i++) {
        free(alteration->columns[i].target);
        free(alteration->columns[i].after);
        column_free(&alteration->columns[i].column);
    }
    for (size_t i = 0; i < alteration->index_count; i++) {
        free(alteration->indexes[i].target);
        index_free(&alteration->indexes[i].index);
    }
    for (size_t i = 0; i < alteration->foreign_key_count; i++)
        foreign_key_free(&alteration->foreign_keys[i].key);
    free(alteration->foreign_keys);
    free(alteration->columns);
    free(alteration->indexes);
    partition_edit_free(&alteration->partitions);
    free(alteration->engine);
    collation_free(&alteration->default_collation.written);
    collation_free(&alteration->conversion.written);
}

bool choice_is_made(const struct collation_choice *choice)
{
    return choice->of_database || choice->written.charset || choice->written.name;
}

/* A collation is left without a name where it is the one that its character set was built with. */
static void take_default(struct collation *collation, const char *charset,
                         const struct default_collations *defaults)
{
    collation_set(collation, charset, NULL);
    for (size_t i = 0; i < MAX_DEFAULT_COLLATIONS && defaults->collations[i]; i++)
        if (text_equal(defaults->collations[i]->charset, collation->charset))
            collation_copy(collation, defaults->collations[i]);
}

void collation_resolve(struct collation *resolved, const struct collation *written,
                       const struct collation *inherited, const struct dialect *dialect)
{
    const char *name = written->name;
    const char *charset = written->charset ? written->charset : inherited->charset;
    struct buffer text = {0};
    if (!name && !written->charset) {
        collation_copy(resolved, inherited);
    } else if (!name || text_equal(name, "default") || (!charset && text_after(name, "uca1400_"))) {
        take_default(resolved, charset, &dialect->defaults);
    } else if (text_after(name, "uca1400_")) { /* MariaDB's, which go with any Unicode set */
        buffer_printf(&text, "%s_%s", charset, name);
        collation_set(resolved, charset, buffer_text(&text));
    } else {
        buffer_add(&text, name, strcspn(name, "_"));
        collation_set(resolved, buffer_text(&text), name);
    }
    buffer_free(&text);
}

static void choose(struct collation *chosen, const struct collation_choice *choice,
                   const struct collation *current, const struct collation *database,
                   const struct dialect *dialect)
{
    collation_resolve(chosen, &choice->written, choice->of_database ? database : current, dialect);
}

static void apply_options(struct work *work, const struct collation *database)
{
    const struct alteration *alteration = work->alteration;
    const struct table *old = work->old;
    struct table *table = work->table;
    const struct collation *current = old->column_count ? &old->collation : database;
    if (choice_is_made(&alteration->conversion)) {
        choose(&work->conversion, &alteration->conversion, current, database, &alteration->dialect);
        current = &work->conversion;
    }
    choose(&table->collation, &alteration->default_collation, current, database,
           &alteration->dialect);
    table->engine = string_copy(alteration->engine ? alteration->engine : old->engine);
    table->is_partitioned =
        alteration->partitions_table || (old->is_partitioned && !alteration->unpartitions_table);
    table->is_versioned =
        alteration->versioning ? alteration->versioning == VERSIONING_ON : old->is_versioned;
}

static struct column define(const struct work *work, const struct column_edit *edit)
{
    struct column column = column_copy(&edit->column);
    retype_written(&column, edit->binary_collation, &work->table->collation, &work->conversion,
                   &work->alteration->dialect);
    return column;
}

/* Finds the first unused edit of this kind that names the column, and marks it as used. */
static const struct column_edit *claim(struct work *work, enum edit_kind kind, const char *name)
{
    for (size_t i = 0; i < work->alteration->column_count; i++) {
        const struct column_edit *edit = &work->alteration->columns[i];
        if (edit->kind == kind && !work->in_place[i] && same_name(edit->target, name)) {
            work->in_place[i] = true;
            return edit;
        }
    }
    return NULL;
}

static void inherit_past(struct column *column, const struct column *old)
{
    const char *lineage = column_lineage(old);
    string_replace(&column->lineage, text_equal(lineage, column->name) ? NULL : lineage);
    string_replace(&column->literal, old->literal);
    column->filling = old->filling;
}

/* Gives a new column a lineage that no old column has, even one that once had its name. The columns
 * of a new table have no backfill value, since there are no rows. */
static void begin_past(struct column *column, const struct table *old)
{
    struct buffer lineage = {0};
    buffer_add_text(&lineage, column->name);
    for (size_t i = 0; i < old->column_count;) {
        if (!same_name(column_lineage(&old->columns[i++]), buffer_text(&lineage)))
            continue;
        buffer_add_char(&lineage, ' '); /* which no name ends with */
        string_replace(&column->lineage, buffer_text(&lineage));
        i = 0;
    }
    buffer_free(&lineage);
    if (old->column_count)
        return;
    column->filling = FILLING_UNKNOWN;
    string_replace(&column->literal, NULL);
}

static void carry_over(struct work *work, size_t number)
{
    const struct column *old = &work->old->columns[number];
    if (claim(work, EDIT_DROP, old->name))
        return;
    const struct column_edit *change = claim(work, EDIT_CHANGE, old->name);
    const struct column_edit *rename = change ? NULL : claim(work, EDIT_RENAME, old->name);
    struct column column = change ? define(work, change) : column_copy(old);
    if (!change && work->conversion.charset)
        retype_converted(&column, &work->conversion, &work->alteration->dialect);
    if (rename)
        string_replace(&column.name, rename->column.name);
    const struct column_edit *fallback = claim(work, EDIT_DEFAULT, old->name);
    if (fallback) {
        string_replace(&column.default_text, fallback->column.default_text);
        column.defaults_to_now = fallback->column.defaults_to_now;
        for (size_t i = 0; i < fallback->column.inputs.count; i++)
            strings_include(&column.inputs, fallback->column.inputs.items[i]);
    }
    inherit_past(&column, old);
    work->new_names[number] = change   ? change->column.name
                              : rename ? rename->column.name
                                       : old->name;
    *APPEND(work->table->columns, work->table->column_count) = column;
}

static bool lacks(const char *name, struct error *err)
{
    return error_set(err, ERROR_FATAL, "the table as tailrace knows it has no column %s", name);
}

static bool move(struct table *table, struct column *column, const struct column_edit *edit,
                 struct error *err)
{
    const struct column *after = edit->after ? table_find_column(table, edit->after) : NULL;
    if (edit->after && !after)
        return lacks(edit->after, err);
    if (!edit->goes_first && (!after || after == column))
        return true;
    size_t from = (size_t)(column - table->columns);
    size_t to = after ? (size_t)(after - table->columns) + (after < column) : 0;
    struct column moved = *column;
    for (; from < to; from++)
        table->columns[from] = table->columns[from + 1];
    for (; from > to; from--)
        table->columns[from] = table->columns[from - 1];
    table->columns[to] = moved;
    return true;
}

static bool add(struct work *work, const struct column_edit *edit, struct error *err)
{
    struct table *table = work->table;
    bool is_taken = table_find_column(table, edit->column.name) != NULL;
    if (edit->conditional && (is_taken || table_find_column(work->old, edit->column.name)))
        return true;
    if (is_taken)
        return error_set(err, ERROR_FATAL, "the table as tailrace knows it already has a column %s",
                         edit->column.name);
    struct column column = define(work, edit);
    begin_past(&column, work->old);
    *APPEND(table->columns, table->column_count) = column;
    return move(table, &table->columns[table->column_count - 1], edit, err);
}

/* MariaDB can change a column that the same statement adds, and then puts it last. */
static bool change_added(struct work *work, const struct column_edit *edit, struct error *err)
{
    struct table *table = work->table;
    struct column *added = table_find_column(table, edit->target);
    if (!added || edit->kind != EDIT_CHANGE)
        return lacks(edit->target, err);
    column_free(added);
    struct column *last = &table->columns[table->column_count - 1];
    memmove(added, added + 1, (size_t)(last - added) * sizeof *added);
    *last = define(work, edit);
    begin_past(last, work->old);
    return move(table, last, edit, err);
}

static bool place(struct work *work, size_t number, struct error *err)
{
    const struct column_edit *edit = &work->alteration->columns[number];
    if (edit->kind == EDIT_ADD)
        return add(work, edit, err);
    if (!work->in_place[number])
        return edit->conditional || change_added(work, edit, err);
    struct column *column = table_find_column(work->table, edit->column.name);
    return edit->kind != EDIT_CHANGE || !column || move(work->table, column, edit, err);
}

static void add_input(const struct table *table, const char *name, struct strings *inputs)
{
    const struct column *input = table_find_column(table, name);
    if (input)
        strings_include(inputs, input->name);
}

/* Keeps only the inputs that are columns. MariaDB rewrites an expression when a column in it is
 * renamed, so a name counts both for the column that has it and for the one that had it. */
static void resolve_inputs(const struct work *work, struct column *column)
{
    struct strings named = column->inputs;
    column->inputs = (struct strings){0};
    for (size_t i = 0; i < named.count; i++) {
        const struct column *was = table_find_column(work->old, named.items[i]);
        add_input(work->table, named.items[i], &column->inputs);
        if (was)
            add_input(work->table, work->new_names[was - work->old->columns], &column->inputs);
    }
    strings_free(&named);
}

static bool apply_columns(struct work *work, struct error *err)
{
    enum { MAX_COLUMNS = 4096 }; /* the server's own limit */
    for (size_t i = 0; i < work->old->column_count; i++)
        carry_over(work, i);
    for (size_t i = 0; i < work->alteration->column_count; i++) {
        if (!place(work, i, err))
            return false;
        if (work->table->column_count > MAX_COLUMNS)
            return error_set(err, ERROR_FATAL, "it gives more than %d columns", MAX_COLUMNS);
    }
    for (size_t i = 0; i < work->table->column_count; i++)
        resolve_inputs(work, &work->table->columns[i]);
    return true;
}

static bool is_known(const struct work *work)
{
    const struct table *table = work->table;
    for (size_t i = 0; i < table->column_count; i++)
        if (type_has_charset(table->columns[i].type) && !table->columns[i].collation.charset)
            return false;
    return table->column_count &&
           (work->conversion.charset || !choice_is_made(&work->alteration->conversion));
}

bool alteration_apply(const struct alteration *alteration, const struct table *old,
                      const struct collation *database, struct altered *result, struct error *err)
{
    struct work work = {.alteration = alteration,
                        .old = old,
                        .table = table_new(old->db, old->name),
                        .new_names = memory_zeroed(old->column_count, sizeof(char *)),
                        .in_place = memory_zeroed(alteration->column_count, sizeof(bool))};
    apply_options(&work, database);
    bool ok =
        apply_columns(&work, err) && reindex(work.table, alteration, old, work.new_names, err);
    *result = (struct altered){0};
    if (ok) {
        references_alter(work.table, alteration, old, work.new_names);
        partition_edit_apply(&alteration->partitions, old, work.table);
        table_finish(work.table);
        result->table = is_known(&work) ? table_retain(work.table) : NULL;
        result->consequences = consequences_of(alteration, old, work.table, work.new_names);
    }

    table_release(work.table);
    collation_free(&work.conversion);
    free(work.new_names);
    free(work.in_place);
    return ok;
}
