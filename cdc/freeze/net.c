#include "cdc/freeze/net.h"

#include "common/base/text.h"
#include "common/mysql/key.h"

/* The table `log` gets every held change, and `net` the net changes. */
#define SCHEMA                                                                                     \
    "PRAGMA journal_mode = OFF; CREATE TABLE log (key, body); CREATE TABLE net (rank, body); "     \
    "BEGIN"

/* The operations, in the order in which net changes are delivered. */
static const char RANKS[] = "ducr";

struct netting {
    const struct job *job;
    struct hold_store *hold_store;
    struct cancel *cancel;
    struct side_file scratch; /* SQLite removes it, however the process ends */
    struct held_definition definition;
    bool *is_unique; /* for each column: the sink lets no two rows share it, even for a moment */
    struct batch *batch;
    struct buffer body;
};

static bool is_in_unique_index(const struct table *table, const char *column)
{
    for (const struct index *index = table->indexes; index < table->indexes + table->index_count;
         index++)
        for (size_t i = 0; index->kind == INDEX_UNIQUE && i < index->part_count; i++)
            if (same_name(index->parts[i].column, column))
                return true;
    return false;
}

static void take_definition(struct netting *netting, struct table *table)
{
    const struct job *job = netting->job;
    const struct route *route = routes_find(&job->routes, table->db, table->name,
                                            netting->hold_store->definitions.fold_case);
    netting->definition.table = table_retain(table);
    netting->is_unique = memory_zeroed(table->column_count, sizeof *netting->is_unique);
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = table->columns[i].name;
        netting->is_unique[i] = job->sink.type->writes_tables && is_in_unique_index(table, name);
        for (size_t part = 0; route && part < route->key.count; part++)
            netting->is_unique[i] |= same_name(route->key.items[part], name);
    }
}

/* Binds the change to the statement's last parameter, and runs the statement. */
static bool insert(struct netting *netting, sqlite3_stmt *statement, const struct change *change,
                   struct error *err)
{
    buffer_clear(&netting->body);
    chunk_write(&netting->definition, change, 1, &netting->body, NULL);
    return side_file_bind_blob(&netting->scratch, statement,
                               sqlite3_bind_parameter_count(statement), &netting->body, err) &&
           side_file_step(&netting->scratch, statement, NULL, err);
}

static void add_body(struct netting *netting, const void *body, size_t length)
{
    struct batch *batch = netting->batch;
    chunk_read(&netting->definition, NULL,
               cursor_over(arena_copy(&batch->arena, body, length), length), NULL, batch);
}

static bool log_change(struct netting *netting, const struct change *change, struct error *err)
{
    if (!netting->definition.table)
        take_definition(netting, change->table);
    char *key = key_of_row(change->table, change->after ? change->after : change->before);
    sqlite3_stmt *statement =
        side_file_prepare(&netting->scratch, "INSERT INTO log VALUES (?, ?)", NULL, 0);
    sqlite3_bind_text(statement, 1, key, -1, SQLITE_STATIC);
    bool ok = insert(netting, statement, change, err);
    free(key);
    return ok;
}

static bool log_all(struct netting *netting, const struct hold *hold, struct error *err)
{
    struct batch *batch = netting->batch;
    struct chunk chunk = {0};
    bool ok;
    while ((ok = hold_store_step(netting->hold_store, &chunk, false, err)) && chunk.id) {
        if (chunk.token != hold->token || chunk.first + chunk.count <= hold->released)
            continue;
        batch_reset(batch);
        ok = hold_store_read(netting->hold_store, &chunk, hold->released, UINT64_MAX, batch, err);
        for (size_t i = 0; ok && i < batch->count; i++)
            ok = log_change(netting, &batch->changes[i], err);
        if (!ok || !cancel_check(netting->cancel, err))
            return false;
    }
    return ok;
}

static bool keep(struct netting *netting, struct change change, enum op op, struct error *err)
{
    change.op = op;
    change.before = op == OP_DELETE || op == OP_UPDATE ? change.before : NULL;
    change.after = op == OP_DELETE ? NULL : change.after;
    int64_t rank = strchr(RANKS, (char)op) - RANKS;
    return insert(
        netting,
        side_file_prepare(&netting->scratch, "INSERT INTO net VALUES (?, ?)", NUMBERS(rank)),
        &change, err);
}

/* Works out one key's net change. The batch has its first change, and its last if that is another.
 */
static bool keep_net(struct netting *netting, struct error *err)
{
    const struct change *first = netting->batch->changes;
    struct change net = first[netting->batch->count - 1];
    net.before = first->before;
    if (!net.before)
        return !net.after || keep(netting, net, first->op == OP_READ ? OP_READ : OP_INSERT, err);
    if (!net.after)
        return keep(netting, net, OP_DELETE, err);
    bool differs = false, may_collide = false;
    for (size_t i = 0; i < net.table->column_count; i++) {
        if (value_equal(net.table->columns[i].form, &net.before[i], &net.after[i]))
            continue;
        differs = true;
        may_collide |= netting->is_unique[i];
    }
    if (may_collide)
        return keep(netting, net, OP_DELETE, err) && keep(netting, net, OP_INSERT, err);
    return !differs || keep(netting, net, OP_UPDATE, err);
}

static void add_column(struct netting *netting, sqlite3_stmt *row, int column)
{
    add_body(netting, sqlite3_column_blob(row, column), (size_t)sqlite3_column_bytes(row, column));
}

static bool reduce(struct netting *netting, struct error *err)
{
    sqlite3_stmt *query = side_file_prepare(
        &netting->scratch,
        "SELECT (SELECT body FROM log WHERE rowid = first AND first < last),"
        " (SELECT body FROM log WHERE rowid = last) FROM"
        " (SELECT MIN(rowid) AS first, MAX(rowid) AS last FROM log GROUP BY key) ORDER BY last",
        NULL, 0);
    bool ok = true;
    int step = SQLITE_DONE;
    while (ok && (step = sqlite3_step(query)) == SQLITE_ROW) {
        batch_reset(netting->batch);
        add_column(netting, query, 0);
        add_column(netting, query, 1);
        ok = keep_net(netting, err) && cancel_check(netting->cancel, err);
    }
    return side_file_finish(&netting->scratch, query, step, err) && ok;
}

static bool store(struct netting *netting, int64_t rank, struct hold *netted, struct error *err)
{
    struct batch *batch = netting->batch;
    sqlite3_stmt *query = side_file_prepare(
        &netting->scratch, "SELECT body FROM net WHERE rank = ? ORDER BY rowid", NUMBERS(rank));
    bool ok = true;
    int step = SQLITE_ROW;
    while (ok && step == SQLITE_ROW) {
        batch_reset(batch);
        while (!batch_is_full(batch) && (step = sqlite3_step(query)) == SQLITE_ROW)
            add_column(netting, query, 0);
        ok = hold_store_add(netting->hold_store, netted, batch->changes, batch->count, err) &&
             cancel_check(netting->cancel, err);
    }
    return side_file_finish(&netting->scratch, query, step, err) && ok;
}

struct hold *net_hold(const struct job *job, struct hold_store *hold_store, const struct hold *hold,
                      struct cancel *cancel, struct error *err)
{
    struct netting netting = {
        .job = job,
        .hold_store = hold_store,
        .cancel = cancel,
        .scratch = {.content = "sorted changes", .path = string_copy("the temporary directory")},
        .batch = batch_new()};
    struct hold *netted = hold_new(hold->table->db, hold->table->name);
    sqlite3_open_v2("", &netting.scratch.db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    bool ok = side_file_run(&netting.scratch, SCHEMA, err) && log_all(&netting, hold, err) &&
              reduce(&netting, err);
    for (int64_t rank = 0; ok && RANKS[rank]; rank++)
        ok = store(&netting, rank, netted, err);
    side_file_close(&netting.scratch);
    batch_free(netting.batch);
    table_release(netting.definition.table);
    free(netting.is_unique);
    buffer_free(&netting.body);
    if (!ok)
        hold_free(netted);
    return ok ? netted : NULL;
}
