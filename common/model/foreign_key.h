/* foreign_key.h: a foreign key, as part of the definition of the table that has it.
 *
 * That table is the *child*, and the one that the key references is the *parent*. */
#pragma once

#include "common/base/json.h"

/* What the server does to the child's rows when their parent is deleted, or its key is updated. */
enum referential_action { REFERENCE_RESTRICTS, REFERENCE_CASCADES, REFERENCE_SETS_NULL };

struct foreign_key {
    char *name;
    struct strings columns;
    char *parent_db, *parent_name;
    struct strings parent_columns; /* empty for the parent's primary key */
    enum referential_action on_delete, on_update;
};

/* All zeros is a table that is known to have none. */
struct foreign_keys {
    struct foreign_key *items;
    size_t count;
    /* The keys are not known for certain at this position of the binlog, so the catalog is asked
     * again after each DDL statement. */
    bool are_guessed;
};

static inline bool foreign_key_acts(const struct foreign_key *key)
{
    return key->on_delete || key->on_update;
}

bool foreign_key_references(const struct foreign_key *key, const char *db, const char *name);
struct foreign_key foreign_key_copy(const struct foreign_key *key);
void foreign_key_free(struct foreign_key *key);

/* Whether any of the keys can change the child's rows. */
bool foreign_keys_act(const struct foreign_keys *keys);
/* Whether both lead to the same cascades, as far as names show that. */
bool foreign_keys_act_alike(const struct foreign_keys *a, const struct foreign_keys *b);
/* Replaces the content of `keys`. */
void foreign_keys_copy(struct foreign_keys *keys, const struct foreign_keys *from);
void foreign_keys_free(struct foreign_keys *keys);

/* These keep the keys as members of a definition's state record. Reading fails for a damaged one.
 */
void foreign_keys_to_json(const struct foreign_keys *keys, cJSON *json);
bool foreign_keys_from_json(struct foreign_keys *keys, const cJSON *json);
