#include "cdc/check/check_cascades.h"

#include <libgen.h>
#include <sys/statvfs.h>

#include "binlog/ancestors.h"
#include "common/base/number.h"
#include "common/cascade/graph.h"

/* The registry gets today's definitions, so no DDL has to be looked for in the binlog. */
static bool load_definitions(struct capture *capture, const struct table_plan *table_plan,
                             struct error *err)
{
    struct source *source = &capture->source;
    struct batch *batch = batch_new();
    for (size_t i = 0; i < table_plan->count; i++) {
        struct table *table = table_plan->items[i].source;
        if (table->column_count)
            table_state_define(registry_add(&source->registry, table->db, table->name, true),
                               table_retain(table), batch);
    }
    bool lacked_binlog = source->lacks_binlog;
    source->lacks_binlog = true;
    bool ok = ancestors_load(
        &(struct catalog_load){source, capture->history, &source->resume_offset.transaction, batch},
        err);
    source->lacks_binlog = lacked_binlog;
    batch_free(batch);
    return ok;
}

/* A captured table takes about as much as its rows and its foreign keys' indexes do in InnoDB. Of
 * another only the keys are stored, twice. */
static bool add_size(struct source *source, const struct cascade_node *node, uint64_t *bytes,
                     struct error *err)
{
    struct buffer sql = {0}, answer = {0};
    uint64_t size = 0;
    buffer_printf(&sql, "SELECT %s FROM information_schema.TABLES WHERE TABLE_SCHEMA = ",
                  node->is_followed ? "DATA_LENGTH + LEAST(DATA_LENGTH, INDEX_LENGTH)"
                                    : "2 * LEAST(DATA_LENGTH, INDEX_LENGTH)");
    add_quoted_text(&sql, node->db);
    buffer_add_text(&sql, " AND TABLE_NAME = ");
    add_quoted_text(&sql, node->name);
    bool ok = connection_fetch(source->control, buffer_text(&sql), &answer, err);
    if (ok && parse_unsigned(buffer_text(&answer), &size))
        *bytes += size;
    buffer_free(&sql);
    buffer_free(&answer);
    return ok;
}

/* The state directory may not exist yet. UINT64_MAX if the free space is not known. */
static uint64_t free_bytes_for(const char *directory)
{
    struct statvfs disk;
    char *copy = string_copy(directory);
    bool is_known = !statvfs(directory, &disk) || !statvfs(dirname(copy), &disk);
    free(copy);
    return is_known ? (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX;
}

static void report_disk(const struct job *job, const struct strings *tables, uint64_t bytes,
                        struct findings *findings)
{
    enum { MIB = 1 << 20 };
    char *names = strings_join(tables, ", ");
    bool fits = bytes <= free_bytes_for(job->state);
    findings_add(findings, fits ? VERDICT_PASS : VERDICT_WARN, "cascades",
                 "this server does not log cascades, so the job works them out from a store of "
                 "up to about %s MiB of disk in %s, with the rows of %s%s",
                 group_digits((bytes + MIB - 1) / MIB).text, job->state, names,
                 fits ? ""
                      : ". That disk has less free: make room, or name tables in "
                        "source.cascadesExcept");
    free(names);
}

static void report_edge(const struct source *source, const struct cascade_edge *edge,
                        struct findings *findings)
{
    const struct cascade_node *parent = edge->parent;
    bool hides = (edge->actions[PARENT_DELETED] && edge->hides_values[PARENT_DELETED]) ||
                 (edge->actions[PARENT_UPDATED] && edge->hides_values[PARENT_UPDATED]);
    char *label = table_label(edge->child->db, edge->child->name);
    if (parent->table_state && parent->table_state->is_unreadable)
        findings_add(findings, VERDICT_WARN, label,
                     "cascades into %s cannot be worked out, since its parent cannot be read. So "
                     "%s makes tables stale. Run: GRANT SELECT ON %s TO %s;",
                     label,
                     parent->table_state->presumed_keys ? "each"
                                                        : "any delete or update on the server",
                     parent->table_state->id, source->control->account);
    else if (parent->table && edge->child->table && (edge->doubt || hides))
        findings_add(findings, VERDICT_WARN, label, "each cascade of %s makes %s stale, because %s",
                     edge->key->name, label,
                     edge->doubt ? edge->doubt : "only the server can work out its new values");
    free(label);
}

static void report_ignored(const struct source *source, struct findings *findings)
{
    MAP_EACH(entry, &source->registry.tables) {
        const struct table_state *table_state = entry->value;
        char *label = table_label(table_state->db, table_state->name);
        if (table_state->definition && foreign_keys_act(&table_state->definition->foreign_keys) &&
            !source_follows_cascades(source, table_state))
            findings_add(findings, VERDICT_WARN, label,
                         "%s has a foreign key that cascades, and the job is set to ignore that. "
                         "The sink will miss the rows that it changes",
                         label);
        free(label);
    }
}

void check_cascades(struct capture *capture, const struct table_plan *table_plan,
                    struct findings *findings)
{
    struct source *source = &capture->source;
    struct error err;
    if (capture->job->mode == MODE_SNAPSHOT || source->server.logs_cascades ||
        !findings_judge(findings, "cascades", load_definitions(capture, table_plan, &err), &err,
                        NULL))
        return;
    struct cascade_graph graph;
    struct strings stored = {0};
    uint64_t bytes = 0;
    bool ok = true;
    cascade_graph_build(&graph, source);
    MAP_EACH(entry, &graph.nodes) {
        const struct cascade_node *node = entry->value;
        for (size_t i = 0; i < node->parent_count; i++)
            report_edge(source, node->parents[i], findings);
        if (ok && cascade_node_needs_rows(&graph, node)) {
            table_list_name(node->table, &stored);
            ok = add_size(source, node, &bytes, &err);
        }
    }
    if (findings_judge(findings, "cascades", ok, &err, NULL) && stored.count)
        report_disk(capture->job, &stored, bytes, findings);
    report_ignored(source, findings);
    strings_free(&stored);
    cascade_graph_free(&graph);
}
