#include "sinks/file/publication.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "sinks/file/layouts.h"
#include "sinks/file/part.h"

static bool replaces(const struct output *output)
{
    return output->all->settings->write_mode != WRITE_APPEND;
}

/* Call it before a load begins, while the output's part is the one after the last load's. */
static void note_published(struct output *output)
{
    if (!output->publication.from)
        output->publication.replaces_below = output->part;
}

void publication_set_source(struct publication *publication, const struct table *table)
{
    string_replace(&publication->db, table->db);
    string_replace(&publication->name, table->name);
}

void publication_plan(const struct map *outputs, const struct table_plan *table_plan)
{
    MAP_EACH(entry, outputs) {
        struct publication *publication = &((struct output *)entry->value)->publication;
        publication->is_gone = publication->is_new = true;
        publication->is_frozen = false;
    }
    for (size_t i = 0; i < table_plan->count; i++) {
        const struct planned_table *planned = &table_plan->items[i];
        struct output *output = map_get(outputs, planned->destination);
        output->publication.is_gone = false;
        output->publication.is_frozen |= planned->is_frozen;
        output->publication.is_new &= planned->is_new;
        publication_set_source(&output->publication, planned->source);
    }
}

/* A run that only replays or thaws copies no table that has been made since the load. */
bool publication_is_due(const struct publication *publication)
{
    return publication->from && !publication->is_complete && !publication->is_frozen &&
           (publication->is_gone || !publication->is_new);
}

void publication_begin(struct output *output)
{
    struct strings visible = {0};
    uint64_t first = replaces(output) ? 1
                                      : 1 + naming_find_parts(&output->all->naming, output->name,
                                                              UINT64_MAX, &visible);
    uint64_t from = output->publication.from ? output->publication.from : output->part;
    note_published(output);
    for (uint64_t part = from; part <= output->part; part++)
        part_remove(output, part, true);
    for (uint64_t part = first; part_size(output, part, true) >= 0; part++)
        part_remove(output, part, true);
    output_forget_content(output);
    output->part = output->publication.from = first;
    output->publication.is_complete = false;
}

/* The last part goes first, since a restart looks for hidden parts only up to the first gap. */
bool publication_restart(struct output *output)
{
    struct pending_ops *pending_ops = &output->all->pending_ops;
    uint64_t from = output->publication.from;
    if (!from && !replaces(output))
        return false;
    note_published(output);
    for (uint64_t part = output->part; part >= (from ? from : output->part); part--) {
        pending_ops_add(pending_ops, PENDING_REMOVE, part_spool_path(output, part), NULL);
        pending_ops_add(pending_ops, PENDING_REMOVE, part_path_of(output, part, true), NULL);
    }
    output_rest(output);
    output_forget_content(output);
    output->part = output->publication.from = from ? from : 1;
    output->publication.is_complete = false;
    return true;
}

static bool stat_part(const struct output *output, uint64_t part, bool is_hidden, struct stat *info)
{
    char *path = part_path_of(output, part, is_hidden);
    bool exists = stat(path, info) == 0;
    free(path);
    return exists;
}

/* Hashes what a rename keeps of each finished part. False if one is missing. */
static bool take_fingerprint(const struct output *output, uint64_t *fingerprint)
{
    const struct publication *publication = &output->publication;
    *fingerprint = HASH_START;
    for (uint64_t part = publication->from; part && part < output->part; part++) {
        struct stat info;
        if (!(stat_part(output, part, true, &info) ||
              (publication->is_complete && stat_part(output, part, false, &info))) ||
            !info.st_size)
            return false;
        uint64_t facts[] = {info.st_ino, (uint64_t)info.st_size, (uint64_t)info.st_mtim.tv_sec,
                            (uint64_t)info.st_mtim.tv_nsec};
        *fingerprint = hash_bytes(*fingerprint, facts, sizeof facts);
    }
    return true;
}

static bool refuse_lost(const struct output *output, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "something else has moved, removed or changed a part of %s%s before the job "
                     "had published them all. Run the job again, and it copies everything anew",
                     output->all->naming.directory, output->name);
}

bool publication_check(const struct output *output, struct error *err)
{
    const struct publication *publication = &output->publication;
    uint64_t fingerprint;
    return (take_fingerprint(output, &fingerprint) &&
            (!publication->is_complete || fingerprint == publication->fingerprint)) ||
           refuse_lost(output, err);
}

bool publication_complete(struct output *output, struct error *err)
{
    if (output->publication.is_gone)
        publication_restart(output);
    else if (output->part == output->publication.from && !output_has_content(output) &&
             output->expected && !layout_begin(output, output->expected, err))
        return false;
    if (output_has_content(output) && !output_advance(output, err))
        return false;
    output->publication.is_complete = take_fingerprint(output, &output->publication.fingerprint);
    return output->publication.is_complete || refuse_lost(output, err);
}

/* A part that is no longer hidden is passed over. */
static bool rename_parts(struct output *output, struct error *err)
{
    struct strings surplus = {0};
    int mode = output->all->settings->write_mode;
    if (mode == WRITE_TRUNCATE)
        naming_find_parts(&output->all->naming, output->name, output->part, &surplus);
    /* Any other file whose name ends in a number is someone else's. */
    for (uint64_t part = output->part;
         mode == WRITE_NEW && part < output->publication.replaces_below; part++)
        *APPEND(surplus.items, surplus.count) = part_path_of(output, part, false);
    bool ok = true;
    for (uint64_t part = output->publication.from; ok && part < output->part; part++) {
        char *hidden = part_path_of(output, part, true), *path = part_path_of(output, part, false);
        ok = rename(hidden, path) == 0 || errno == ENOENT || file_failed(hidden, ERROR_FATAL, err);
        free(hidden);
        free(path);
    }
    for (size_t i = 0; ok && i < surplus.count; i++) {
        if (output->part == 1)
            log_warning("removing %s, since its table is gone, or goes elsewhere",
                        surplus.items[i]);
        ok = unlink(surplus.items[i]) == 0 || errno == ENOENT ||
             file_failed(surplus.items[i], ERROR_FATAL, err);
    }
    char *path = part_path(output);
    ok = ok && (file_sync_parent(path) || errno == ENOENT || file_failed(path, ERROR_FATAL, err));
    free(path);
    strings_free(&surplus);
    output->publication.from = 0;
    output->publication.is_complete = false;
    return ok;
}

bool publication_publish(struct output *output, struct error *err)
{
    return publication_check(output, err) && rename_parts(output, err);
}

bool publication_settle(struct output *output, struct error *err)
{
    struct publication *publication = &output->publication;
    if (!publication->is_complete)
        return true;
    if (!replaces(output) || publication_check(output, &(struct error){0}))
        return rename_parts(output, err);
    if (publication->replaces_below < output->part) /* some of its parts may show */
        publication->replaces_below = output->part;
    return true;
}

void publication_to_json(const struct publication *publication, cJSON *record)
{
    if (publication->from) {
        json_put_u64(record, "stagedFrom", publication->from);
        json_put_u64(record, "replacesBelow", publication->replaces_below);
        cJSON_AddBoolToObject(record, "isComplete", publication->is_complete);
    }
    if (publication->is_complete)
        json_put_u64(record, "fingerprint", publication->fingerprint);
    if (publication->db) {
        json_put_string(record, "db", publication->db);
        json_put_string(record, "name", publication->name);
    }
}

void publication_from_json(struct publication *publication, const cJSON *record)
{
    publication->from = json_get_u64(record, "stagedFrom");
    publication->replaces_below = json_get_u64(record, "replacesBelow");
    publication->is_complete = json_get_bool(record, "isComplete");
    publication->fingerprint = json_get_u64(record, "fingerprint");
    string_replace(&publication->db, json_get_string(record, "db"));
    string_replace(&publication->name, json_get_string(record, "name"));
}

void publication_free(struct publication *publication)
{
    free(publication->db);
    free(publication->name);
}
