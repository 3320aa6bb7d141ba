#include "common/model/shadow.h"

#include "common/base/text.h"
#include "common/model/table.h"

enum { SUFFIX_BYTES = 4 };

static bool ends_in(const char *name, const char *suffix)
{
    size_t length = strlen(name);
    return length > SUFFIX_BYTES && text_equal(name + length - SUFFIX_BYTES, suffix);
}

static bool is_new_copy(const char *name)
{
    return ends_in(name, "_gho") || ends_in(name, "_new");
}

/* The length of the name without its suffix; 0 if it has none of theirs. */
static size_t stem_length(const char *name)
{
    enum { TIMESTAMP_DIGITS = 14 };
    if (!is_new_copy(name) && !ends_in(name, "_ghc") && !ends_in(name, "_ghk") &&
        !ends_in(name, "_del") && !ends_in(name, "_old"))
        return 0;
    size_t length = strlen(name) - SUFFIX_BYTES;
    if (ends_in(name, "_del") && length > TIMESTAMP_DIGITS) {
        const char *stamp = name + length - TIMESTAMP_DIGITS;
        if (stamp[-1] == '_' && strspn(stamp, "0123456789") == TIMESTAMP_DIGITS)
            return length - TIMESTAMP_DIGITS - 1;
    }
    return length;
}

bool shadow_has_original_in(const struct map *by_id, const char *db, const char *name)
{
    size_t length = *name == '_' ? stem_length(name) : 0;
    bool found = false;
    for (size_t start = 1; !found && start < length && name[start - 1] == '_'; start++) {
        char *original = string_slice(name + start, length - start);
        found = find_by_name(by_id, db, original) != NULL;
        free(original);
    }
    return found;
}

bool shadow_replaces(const char *name, const char *original)
{
    size_t length = strlen(original);
    if (!is_new_copy(name) || stem_length(name) <= length)
        return false;
    size_t start = stem_length(name) - length;
    return strspn(name, "_") >= start && memcmp(name + start, original, length) == 0;
}
