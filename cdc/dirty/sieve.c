/* sieve.c: choosing among dirty records. */
#include "cdc/dirty/quarantine.h"
#include "common/base/number.h"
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

static bool add_value(struct sieve *sieve, const char *term, const char *text, struct error *err)
{
    int64_t id;
    if (text_after(term, "stage="))
        return add_choice(text, FLAW_STAGE_NAMES, &sieve->stages, err);
    if (text_after(term, "status="))
        return add_choice(text, fate_names, &sieve->fates, err);
    if (text_after(term, "through="))
        return scalar_number(text, 1, INT64_MAX, &sieve->last_id, err);
    if (text_after(term, "id=") && !scalar_number(text, 1, INT64_MAX, &id, err))
        return false;
    if (text_after(term, "tables=") && !pattern_check(text, &(struct error){0}))
        return error_set(err, ERROR_SETUP,
                         "'%s' is not of the form db.table; write db.* for a whole database", text);
    strings_add(text_after(term, "id=")       ? &sieve->ids
                : text_after(term, "tables=") ? &sieve->tables
                                              : &sieve->kinds,
                text, strlen(text));
    return true;
}

bool sieve_add_term(struct sieve *sieve, const char *term, struct error *err)
{
    size_t length = strcspn(term, "=");
    char *list = string_copy(term + length + (term[length] != '\0'));
    struct strings values = {0};
    split_list(list, &values);
    bool ok = values.count || error_set(err, ERROR_SETUP, "the value is empty. Give one");
    for (size_t i = 0; ok && i < values.count; i++)
        ok = add_value(sieve, term, values.items[i], err);
    strings_free(&values);
    free(list);
    return ok || error_wrap(err, "--%.*s", (int)length, term);
}

bool sieve_passes(const struct sieve *sieve, const struct dirty *dirty)
{
    bool has_id = !sieve->ids.count, has_kind = !sieve->kinds.count;
    for (size_t i = 0; i < sieve->ids.count; i++)
        has_id |= strtoll(sieve->ids.items[i], NULL, 10) == dirty->id;
    for (size_t i = 0; i < sieve->kinds.count; i++)
        has_kind |= text_equal(sieve->kinds.items[i], dirty->kind);
    return has_id && has_kind && sieve->fates >> dirty->fate & 1 &&
           (!sieve->stages || sieve->stages >> dirty->stage & 1) &&
           (!sieve->but || !sieve->but->count ||
            !find_by_name(sieve->but, dirty->db, dirty->table)) &&
           (!sieve->db ||
            (text_equal(sieve->db, dirty->db) && text_equal(sieve->table, dirty->table))) &&
           (!sieve->tables.count || patterns_match(&sieve->tables, dirty->db, dirty->table, false));
}

void sieve_free(struct sieve *sieve)
{
    strings_free(&sieve->tables);
    strings_free(&sieve->kinds);
    strings_free(&sieve->ids);
}
