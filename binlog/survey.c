#include "binlog/survey.h"

#include "common/base/text.h"
#include "common/mysql/catalog.h"
#include "common/mysql/labels.h"

static bool needs_defining(const struct tracked *tracked)
{
    return tracked_is_table(tracked) &&
           (!tracked->definition || tracked->definition->charset_is_guessed ||
            table_has_garbled_labels(tracked->definition));
}

static struct table *mended(const struct roster *roster, const struct tracked *tracked,
                            const struct table *current, bool is_same)
{
    struct table *definition = table_copy(tracked->definition, tracked->db, tracked->name);
    definition->charset_is_guessed = false;
    if (current)
        labels_mend(definition, current, is_same);
    labels_borrow(definition, roster);
    return definition;
}

/* `current` is NULL if the catalog has no such table. */
static void adopt(const struct survey *survey, struct tracked *tracked, struct table *current)
{
    const struct table *known = tracked->definition;
    bool is_same = current && history_trace(survey->history, tracked->db, tracked->name,
                                            survey->at) != TRACE_RESHAPED;
    bool is_disproved = known && known->charset_is_guessed && current &&
                        !text_equal(known->collation.charset, current->collation.charset);
    if (known && !is_disproved)
        tracked_define(tracked, mended(&survey->source->roster, tracked, current, is_same),
                       survey->batch);
    else if (known || is_same)
        tracked_define(tracked, is_same ? table_retain(current) : NULL, survey->batch);
    if (!known)
        source_warn_of_cascade(survey->source, tracked);
}

/* The catalog first: whatever DDL it shows is in the binlog by the time that is searched. */
bool survey_tables(const struct survey *survey, struct tracked *const *tables, size_t count,
                   struct error *err)
{
    struct table **current = memory_zeroed(count, sizeof(struct table *));
    bool ok = true, asked = false;
    for (size_t i = 0; ok && i < count; i++) {
        if (!needs_defining(tables[i]))
            continue;
        ok = (asked || source_revive(survey->source, err)) &&
             catalog_define(survey->source, tables[i], &current[i], err);
        asked = true;
    }
    ok = ok && (!asked || history_search(survey->history, survey->at, err));
    for (size_t i = 0; i < count; i++) {
        if (ok && needs_defining(tables[i]))
            adopt(survey, tables[i], current[i]);
        table_release(current[i]);
    }
    free(current);
    return ok;
}

bool survey_captured(const struct survey *survey, struct error *err)
{
    struct tracked **tables = NULL;
    size_t count = 0;
    MAP_EACH(entry, &survey->source->roster.tables)
        *APPEND(tables, count) = entry->value;
    bool ok = survey_tables(survey, tables, count, err);
    free(tables);
    return ok;
}

/* Only the first survey can meet a database that already existed and has been altered since. To a
 * later one, any that DDL has touched is one that the tail has yet to see made. */
static bool survey_databases(const struct survey *survey, struct error *err)
{
    struct roster *roster = &survey->source->roster;
    enum trace tolerated = roster->databases.count ? TRACE_NONE : TRACE_RESHAPED;
    struct map current = {0};
    bool ok = catalog_databases(survey->source, &current, err), searched = false;
    MAP_EACH(entry, &current) {
        if (!ok || map_get(&roster->databases, entry->key))
            continue;
        ok = searched || history_search(survey->history, survey->at, err);
        searched = true;
        enum trace trace = history_trace(survey->history, entry->key, NULL, survey->at);
        if (!ok || trace > tolerated)
            continue;
        struct database *database = roster_add_database(roster, entry->key);
        if (trace != TRACE_RESHAPED)
            collation_copy(&database->collation, entry->value);
        database_save(database, survey->batch);
    }
    map_free(&current, collation_delete);
    return ok;
}

/* Leaves the database unlisted if the roster would have more than `most` bystanders. */
static bool survey_bystanders(const struct survey *survey, struct database *database, size_t most,
                              struct error *err)
{
    struct source *source = survey->source;
    struct map listing = {0};
    struct tracked **added = NULL;
    size_t count = 0;
    bool ok = catalog_list_database(source, database->name, &listing, err);
    if (ok && source->roster.bystanders.count + listing.count > most) {
        catalog_list_free(&listing);
        return true;
    }
    MAP_EACH(entry, &listing) {
        const struct listed *listed = entry->value;
        const char *db = listed->table->db, *name = listed->table->name;
        if (roster_find_any(&source->roster, db, name) ||
            (listed->is_table && source_captures(source, db, name)))
            continue;
        struct tracked *tracked = roster_add(&source->roster, db, name, false);
        tracked->occupant = listed->is_table ? OCCUPANT_TABLE : OCCUPANT_OTHER;
        tracked_save(tracked, survey->batch);
        *APPEND(added, count) = tracked;
    }
    database->is_listed = ok = ok && survey_tables(survey, added, count, err);
    database_save(database, survey->batch);
    catalog_list_free(&listing);
    free(added);
    return ok;
}

bool survey_surroundings(const struct survey *survey, struct error *err)
{
    struct roster *roster = &survey->source->roster;
    if (!survey_databases(survey, err))
        return false;
    MAP_EACH(entry, &roster->tables) {
        struct database *database =
            map_get(&roster->databases, ((struct tracked *)entry->value)->db);
        if (database && !database->is_listed && !survey_bystanders(survey, database, SIZE_MAX, err))
            return false;
    }
    /* A table can come from any other database too, but a server can have a million. */
    enum { MOST_BYSTANDERS = 1000, MOST_DATABASES = 100 };
    for (size_t i = 0; i < roster->databases.count && i < MOST_DATABASES; i++) {
        struct database *database = roster->databases.entries[i].value;
        if (!database->is_listed && !is_system_database(database->name) &&
            !survey_bystanders(survey, database, MOST_BYSTANDERS, err))
            return false;
    }
    return true;
}
