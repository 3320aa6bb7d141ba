/* dirty_filter.c: choosing among dirty records. */
#include "cdc/dirty/dirty_store.h"
#include "common/base/text.h"
#include "common/config/scalars.h"
#include "common/model/selection.h"
#include "common/model/table.h"

static bool add_choice(const char *text, const char *const *choices, unsigned *bits,
                       struct error *err)
{
    int choice;
    if (!scalar_choice(text, choices, &choice, err))
        return false;
    *bits |= 1U << choice;
    return true;
}

static bool add_value(struct dirty_filter *filter, const char *term, const char *text,
                      struct error *err)
{
    int64_t id;
    if (text_after(term, "stage="))
        return add_choice(text, ROW_ERROR_STAGE_NAMES, &filter->stages, err);
    if (text_after(term, "status="))
        return add_choice(text, dirty_status_names, &filter->statuses, err);
    if (text_after(term, "through="))
        return scalar_number(text, 1, INT64_MAX, &filter->last_id, err);
    if (text_after(term, "id=") && !scalar_number(text, 1, INT64_MAX, &id, err))
        return false;
    if (text_after(term, "tables=") && !pattern_check(text, &(struct error){0}))
        return error_set(err, ERROR_SETUP,
                         "'%s' is not of the form db.table; write db.* for a whole database", text);
    strings_add(text_after(term, "id=")       ? &filter->ids
                : text_after(term, "tables=") ? &filter->tables
                                              : &filter->kinds,
                text, strlen(text));
    return true;
}

bool dirty_filter_add_term(struct dirty_filter *filter, const char *term, struct error *err)
{
    size_t length = strcspn(term, "=");
    char *list = string_copy(term + length + (term[length] != '\0'));
    struct strings values = {0};
    split_list(list, &values);
    bool ok = values.count || error_set(err, ERROR_SETUP, "the value is empty. Give one");
    for (size_t i = 0; ok && i < values.count; i++)
        ok = add_value(filter, term, values.items[i], err);
    strings_free(&values);
    free(list);
    return ok || error_wrap(err, "--%.*s", (int)length, term);
}

bool dirty_filter_passes(const struct dirty_filter *filter, const struct dirty *dirty)
{
    bool has_id = !filter->ids.count, has_kind = !filter->kinds.count;
    for (size_t i = 0; i < filter->ids.count; i++)
        has_id |= strtoll(filter->ids.items[i], NULL, 10) == dirty->id;
    for (size_t i = 0; i < filter->kinds.count; i++)
        has_kind |= text_equal(filter->kinds.items[i], dirty->kind);
    return has_id && has_kind && filter->statuses >> dirty->status & 1 &&
           (!filter->stages || filter->stages >> dirty->stage & 1) &&
           (!filter->but || !filter->but->count ||
            !find_by_name(filter->but, dirty->db, dirty->table)) &&
           (!filter->db ||
            (text_equal(filter->db, dirty->db) && text_equal(filter->table, dirty->table))) &&
           (!filter->tables.count ||
            patterns_match(&filter->tables, dirty->db, dirty->table, false));
}

void dirty_filter_free(struct dirty_filter *filter)
{
    strings_free(&filter->tables);
    strings_free(&filter->kinds);
    strings_free(&filter->ids);
}
