#include "sinks/database/target.h"

#include "common/base/text.h"

void description_free(struct description *description)
{
    for (size_t i = 0; i < description->slot_count; i++)
        slot_free(&description->slots[i]);
    for (size_t i = 0; i < description->unique_count; i++) {
        free(description->uniques[i].name);
        strings_free(&description->uniques[i].columns);
    }
    free(description->slots);
    free(description->uniques);
    table_release(description->definition);
    *description = (struct description){0};
}

void target_forget_sources(struct target *target)
{
    for (size_t i = 0; i < target->source_count; i++)
        table_release(target->sources[i]);
    free(target->sources);
    target->sources = NULL;
    target->source_count = 0;
}

void target_free(void *freed)
{
    struct target *target = freed;
    description_free(&target->is);
    free(target->db);
    free(target->name);
    free(target->label);
    free(target->id);
    free(target->stored_name);
    strings_free(&target->recopied_scopes);
    target_forget_sources(target);
    free(target);
}

const struct slot *target_slot(const struct target *target, const char *name)
{
    const struct slot *similar = NULL;
    for (const struct slot *slot = target->is.slots;
         slot && slot < target->is.slots + target->is.slot_count; slot++) {
        if (text_equal(slot->name, name))
            return slot;
        similar = !similar && same_name(slot->name, name) ? slot : similar;
    }
    return similar;
}

const struct unique *target_primary(const struct target *target)
{
    for (size_t i = 0; i < target->is.unique_count; i++)
        if (target->is.uniques[i].is_primary)
            return &target->is.uniques[i];
    return NULL;
}

bool unique_is_key(const struct unique *unique, const struct table *table)
{
    for (size_t i = 0; i < unique->columns.count; i++) {
        const struct column *column = table_find_column(table, unique->columns.items[i]);
        if (!column || !table_key_has(table, (size_t)(column - table->columns)))
            return false;
    }
    return unique->can_match && unique->columns.count == table->key_count;
}
