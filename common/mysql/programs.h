/* programs.h: lists the stored programs that a MySQL server runs by itself: triggers and events. */
#pragma once

#include "common/mysql/connection.h"

struct program {
    char *name;
    char *body;    /* NULL if the user may not read it */
    char *removal; /* the statement that keeps it from running */
};

/* All zeros is the empty list. */
struct programs {
    struct program *items;
    size_t count;
};

/* Copies the strings. */
void programs_add(struct programs *programs, const char *name, const char *body,
                  const char *removal);
void programs_free(struct programs *programs);

/* These two add only what the user may see (grants.h). Disabled events are left out. */
bool programs_list_triggers(struct connection *connection, const char *db, const char *table,
                            struct programs *triggers, struct error *err);
bool programs_list_events(struct connection *connection, const char *db, struct programs *events,
                          struct error *err);

/* Whether any table of the database has a trigger of that name. This needs no TRIGGER privilege. */
bool programs_has_trigger(struct connection *connection, const char *db, const char *name,
                          bool *answer, struct error *err);
/* Adds a trigger whose body is not known. */
void programs_add_trigger(struct programs *triggers, const char *db, const char *name);
