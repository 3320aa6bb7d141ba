/* locking.h: chooses how to hold writers off while a boundary is taken. */
#pragma once

#include "common/config/job.h"
#include "common/mysql/source.h"

struct locking {
    enum lock_method wanted, chosen;
    bool may_go_without; /* if the user can take no lock */
    int64_t wait_s;
    enum error_kind timeout_kind; /* of the error once wait_s has passed */
    /* Called to pass the time while no lock can be had. */
    bool (*pause)(void *context, int64_t duration_ms, struct error *err);
    void *context;
};

/* Chooses a method for which the user has the privileges on every unfinished table. It locks
 * nothing. */
bool locking_choose(struct locking *locking, struct source *source, struct error *err);
/* Chooses another method after the server has refused the global lock, as RDS does. `err` holds
 * that refusal. */
bool locking_fall_back(struct locking *locking, struct source *source, struct error *err);
/* If a LOCK TABLES was denied, puts the GRANT that it needs in the error. Returns false. */
bool locking_needs_grant(const struct connection *connection, const char *db, struct error *err);
