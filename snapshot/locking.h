/* locking.h: chooses how to hold writers off while a boundary is taken. */
#pragma once

#include "common/config/job.h"
#include "common/mysql/source.h"

struct locking {
    enum lock_method wanted, chosen;
    bool may_go_without; /* if the user can take no lock */
    int64_t wait_s;
    enum error_kind timeout_kind; /* once that has passed */
    /* Passes some time while no lock can be had. */
    bool (*pause)(void *context, int64_t duration_ms, struct error *err);
    void *context;
};

/* Proves the privileges for the table registry's unfinished tables, without locking anything. */
bool locking_choose(struct locking *locking, struct source *source, struct error *err);
/* For a server that has refused the global lock after all, as RDS does. `err` says how. */
bool locking_fall_back(struct locking *locking, struct source *source, struct error *err);
/* If a LOCK TABLES was denied, says which GRANT mends that. Returns false. */
bool locking_needs_grant(const struct connection *connection, const char *db, struct error *err);
