#include "cdc/freeze/hold_store.h"

#include <libdeflate.h>

#include "common/base/crypto.h"
#include "common/state/state.h"

#define SCHEMA                                                                                     \
    "CREATE TABLE chunks (id INTEGER PRIMARY KEY AUTOINCREMENT, token, first, count, kind, bytes," \
    " form, old_form, crc, plain, secret);"                                                        \
    "CREATE INDEX chunks_in_order ON chunks (token, first, count, bytes);"                         \
    "CREATE TABLE own_key (bytes); INSERT INTO own_key VALUES "                                    \
    "(randomblob(32));" DEFINITIONS_SCHEMA
#define HEAD "SELECT id, token, first, count, kind, form FROM chunks"
#define RANGE " FROM chunks WHERE token = ?1 AND first BETWEEN ?2 AND ?3 AND first + count <= ?4"

enum { CHUNK_OVERHEAD_BYTES = 80 };

static const struct side_table tables[] = {
    {"charsets", .is_required = true}, {"forms", .is_required = true}, {.name = "chunks"}, {0}};

static bool check_for_loss(struct hold_store *hold_store, struct hold *hold, struct error *err)
{
    int64_t found = 0;
    bool ok =
        !hold_store->file.db ||
        side_file_step(&hold_store->file,
                       side_file_prepare(&hold_store->file,
                                         "SELECT SUM(first + count - MAX(first, ?2)) FROM chunks"
                                         " WHERE token = ?1 AND first + count BETWEEN ?2 AND ?3",
                                         NUMBERS((int64_t)hold->token, (int64_t)hold->released,
                                                 (int64_t)hold->count)),
                       &found, err);
    hold->is_lost = (uint64_t)found != hold->count - hold->released;
    return ok;
}

bool hold_store_open(struct hold_store *hold_store, const struct job *job,
                     struct side_replication *replication, struct pools *pools, struct error *err)
{
    *hold_store = (struct hold_store){
        .file = side_file_new(HOLD_STORE_FILE, "held changes", SCHEMA,
                              "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
                              " PRAGMA journal_size_limit = 4194304",
                              tables),
        .definitions = {&hold_store->file, job, .fold_case = pools->fold_case}};
    if (!side_file_open(&hold_store->file, job->state, err) ||
        !side_replication_attach(replication, &hold_store->file, err))
        return false;
    MAP_EACH(entry, &pools->holds)
        if (!check_for_loss(hold_store, entry->value, err))
            return false;
    return true;
}

void hold_store_close(struct hold_store *hold_store)
{
    definition_store_free(&hold_store->definitions);
    side_file_close(&hold_store->file);
    buffer_free(&hold_store->own_key);
    buffer_free(&hold_store->plain);
    buffer_free(&hold_store->secret);
    buffer_free(&hold_store->sealed);
}

bool hold_store_step(struct hold_store *hold_store, struct chunk *chunk, bool goes_back,
                     struct error *err)
{
    int64_t from = goes_back && !chunk->id ? INT64_MAX : chunk->id;
    *chunk = (struct chunk){0};
    if (!hold_store->file.db)
        return true;
    sqlite3_stmt *query =
        side_file_prepare(&hold_store->file,
                          goes_back ? HEAD " WHERE id < ? ORDER BY id DESC LIMIT 1"
                                    : HEAD " WHERE id > ? ORDER BY id LIMIT 1",
                          NUMBERS(from));
    int step = sqlite3_step(query);
    if (step == SQLITE_ROW)
        *chunk = (struct chunk){sqlite3_column_int64(query, 0),
                                (uint64_t)sqlite3_column_int64(query, 1),
                                (uint64_t)sqlite3_column_int64(query, 2),
                                (uint64_t)sqlite3_column_int64(query, 3),
                                (enum chunk_kind)sqlite3_column_int(query, 4),
                                sqlite3_column_int64(query, 5)};
    return side_file_finish(&hold_store->file, query, step, err);
}

static bool load_own_key(struct hold_store *hold_store, struct error *err)
{
    if (hold_store->own_key.length)
        return true;
    sqlite3_stmt *query =
        side_file_prepare(&hold_store->file, "SELECT bytes FROM own_key", NULL, 0);
    int step = sqlite3_step(query);
    if (step == SQLITE_ROW)
        buffer_add(&hold_store->own_key, sqlite3_column_blob(query, 0),
                   (size_t)sqlite3_column_bytes(query, 0));
    return side_file_finish(&hold_store->file, query, step, err);
}

static struct cursor copy_blob(struct batch *batch, const void *bytes, size_t length)
{
    return cursor_over(arena_copy(&batch->arena, bytes, length), length);
}

static bool unseal(struct hold_store *hold_store, const void *box, size_t size, struct error *err)
{
    hold_store->secret.length = 0;
    return bytes_unseal(&hold_store->definitions.job->transforms.key, box, size,
                        &hold_store->secret) ||
           (load_own_key(hold_store, err) &&
            (bytes_unseal(&hold_store->own_key, box, size, &hold_store->secret) ||
             error_set(err, ERROR_SETUP,
                       "the masked values among the held changes are encrypted under another key "
                       "file. Give the one that the job had, or thaw with --resnapshot")));
}

static bool decode(struct hold_store *hold_store, sqlite3_stmt *row, struct batch *batch,
                   struct error *err)
{
    enum { FORM, OLD_FORM, CRC, PLAIN, SECRET };
    int64_t old_id = sqlite3_column_int64(row, OLD_FORM);
    const struct held_definition *definition =
                                     definition_store_get(&hold_store->definitions,
                                                          sqlite3_column_int64(row, FORM), err),
                                 *old = definition && old_id
                                            ? definition_store_get(&hold_store->definitions, old_id,
                                                                   err)
                                            : NULL;
    hold_store->has_hidden = hold_store->hides_secrets && sqlite3_column_bytes(row, SECRET);
    size_t sealed_size = hold_store->has_hidden ? 0 : (size_t)sqlite3_column_bytes(row, SECRET);
    if (!definition || (old_id && !old) ||
        (sealed_size && !unseal(hold_store, sqlite3_column_blob(row, SECRET), sealed_size, err)))
        return false;
    struct cursor secret =
        copy_blob(batch, hold_store->secret.data, sealed_size ? hold_store->secret.length : 0);
    struct cursor plain =
        copy_blob(batch, sqlite3_column_blob(row, PLAIN), (size_t)sqlite3_column_bytes(row, PLAIN));
    return (libdeflate_crc32(0, plain.next, plain.left) == sqlite3_column_int64(row, CRC) &&
            chunk_read(definition, old ? old->table : NULL, plain, sealed_size ? &secret : NULL,
                       batch)) ||
           definition_store_fail_as_damaged(&hold_store->definitions, err);
}

bool hold_store_read(struct hold_store *hold_store, const struct chunk *chunk, uint64_t first,
                     uint64_t most, struct batch *batch, struct error *err)
{
    size_t start = batch->count;
    sqlite3_stmt *query = side_file_prepare(
        &hold_store->file, "SELECT form, old_form, crc, plain, secret FROM chunks WHERE id = ?",
        NUMBERS(chunk->id));
    int step = sqlite3_step(query);
    bool ok = step != SQLITE_ROW || decode(hold_store, query, batch, err);
    ok = side_file_finish(&hold_store->file, query, step, err) && ok &&
         (batch->count - start == chunk->count ||
          definition_store_fail_as_damaged(&hold_store->definitions, err));
    uint64_t skipped = first > chunk->first ? first - chunk->first : 0,
             kept = ok ? chunk->count - skipped : 0;
    kept = kept < most ? kept : most;
    if (kept && skipped)
        memmove(batch->changes + start, batch->changes + start + skipped,
                kept * sizeof *batch->changes);
    batch->count = start + kept;
    return ok;
}

/* Deletes the hold's chunks that start between `first` and `last`, and end by `end`. */
static bool drop(struct hold_store *hold_store, uint64_t token, int64_t first, int64_t last,
                 int64_t end, struct error *err)
{
    struct side_file *file = &hold_store->file;
    const int64_t numbers[] = {(int64_t)token, first, last, end};
    int64_t bytes;
    if (!side_file_step(
            file, side_file_prepare(file, "SELECT SUM(bytes)" RANGE, numbers, COUNT_OF(numbers)),
            &bytes, err))
        return false;
    hold_store->bytes -= (uint64_t)bytes;
    return !bytes || (side_file_begin(file, err) &&
                      side_file_step(
                          file, side_file_prepare(file, "DELETE" RANGE, numbers, COUNT_OF(numbers)),
                          NULL, err));
}

bool hold_store_recover(struct hold_store *hold_store, const struct pools *pools, struct error *err)
{
    struct side_file *file = &hold_store->file;
    int64_t bytes;
    if (!file->db)
        return true;
    if (!side_file_step(file, side_file_prepare(file, "SELECT SUM(bytes) FROM chunks", NULL, 0),
                        &bytes, err) ||
        (!bytes && !side_file_run(file, "DELETE FROM forms WHERE id", err)))
        return false;
    hold_store->bytes = (uint64_t)bytes;
    MAP_EACH(entry, &pools->holds) {
        const struct hold *hold = entry->value;
        if (!drop(hold_store, hold->token, (int64_t)hold->count, INT64_MAX, INT64_MAX, err))
            return false;
    }
    return side_file_commit(file, err);
}

bool hold_store_purge(struct hold_store *hold_store, const struct pools *pools, struct error *err)
{
    struct side_file *file = &hold_store->file;
    for (int64_t token = 0; file->db;) {
        if (!side_file_step(file,
                            side_file_prepare(file, "SELECT MIN(token) FROM chunks WHERE token > ?",
                                              NUMBERS(token)),
                            &token, err))
            return false;
        if (!token)
            break;
        const struct hold *hold = pools_hold_by_token(pools, (uint64_t)token);
        int64_t end = hold ? (int64_t)hold->released : INT64_MAX;
        if (end && !drop(hold_store, (uint64_t)token, 0, end, end, err))
            return false;
    }
    return side_file_commit(file, err);
}

static enum chunk_kind kind_of(const struct change *change)
{
    return !change_is_row(change)  ? CHUNK_STATEMENT
           : change->op == OP_READ ? CHUNK_COPIED
                                   : CHUNK_CHANGED;
}

static bool encode(struct hold_store *hold_store, const struct held_definition *definition,
                   const struct change *changes, size_t count, struct error *err)
{
    const struct buffer *key = &hold_store->definitions.job->transforms.key;
    buffer_clear(&hold_store->plain);
    buffer_clear(&hold_store->secret);
    buffer_clear(&hold_store->sealed);
    chunk_write(definition, changes, count, &hold_store->plain, &hold_store->secret);
    if (!hold_store->secret.length)
        return true;
    if (!key->length && !load_own_key(hold_store, err))
        return false;
    bytes_seal(key->length ? key : &hold_store->own_key, hold_store->secret.data,
               hold_store->secret.length, &hold_store->sealed);
    return true;
}

static bool add_chunk(struct hold_store *hold_store, struct hold *hold,
                      const struct change *changes, size_t count, struct error *err)
{
    struct table *old_table = change_is_row(changes) ? NULL : changes->origin->old_table;
    const struct held_definition *definition =
        old_table ? definition_store_put(&hold_store->definitions, old_table, err) : NULL;
    int64_t old_id = definition ? definition->id : 0;
    if ((old_table && !definition) ||
        !(definition = definition_store_put(&hold_store->definitions, changes->table, err)) ||
        !encode(hold_store, definition, changes, count, err))
        return false;
    const struct buffer *plain = &hold_store->plain, *sealed = &hold_store->sealed;
    uint64_t bytes = plain->length + sealed->length + CHUNK_OVERHEAD_BYTES;
    sqlite3_stmt *insert = side_file_prepare(
        &hold_store->file, "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        NUMBERS((int64_t)hold->token, (int64_t)hold->count, (int64_t)count, kind_of(changes),
                (int64_t)bytes, definition->id, old_id,
                libdeflate_crc32(0, plain->data, plain->length)));
    int last = sqlite3_bind_parameter_count(insert);
    if (!side_file_bind_blob(&hold_store->file, insert, last - 1, plain, err) ||
        !side_file_bind_blob(&hold_store->file, insert, last, sealed, err) ||
        !side_file_step(&hold_store->file, insert, NULL, err))
        return false;
    hold_store->bytes += bytes;
    hold_count(hold, changes, count, bytes);
    return true;
}

bool hold_store_add(struct hold_store *hold_store, struct hold *hold, const struct change *changes,
                    size_t count, struct error *err)
{
    bool ok = side_file_begin(&hold_store->file, err);
    for (size_t run; ok && count; changes += run, count -= run) {
        for (run = 1; run < count && change_is_row(changes) &&
                      changes[run].table == changes->table &&
                      kind_of(&changes[run]) == kind_of(changes);)
            run++;
        ok = add_chunk(hold_store, hold, changes, run, err);
    }
    return ok;
}
