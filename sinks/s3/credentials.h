/* credentials.h: finds the key that signs requests, and finds it again before it expires.
 *
 * The key comes from the first of sink.passwordCommand, sink.s3.profile, the environment, and the
 * shared files' current profile. No server is ever asked for one. If finding it again fails, a key
 * that has neither expired nor been refused stays in use. No error or log line has a secret, or a
 * command's arguments or output. Thread-safe. */
#pragma once

#include <pthread.h>

#include "common/base/cancel.h"
#include "common/config/job.h"

struct access_key {
    char *id, *secret;
    char *token;        /* of a session; or NULL */
    int64_t expiry_ms;  /* by the wall clock; or 0 */
    const char *origin; /* for errors; a literal */
    bool can_change;    /* it is not from the environment */
};

struct credentials {
    const struct sink_settings *settings;
    struct cancel *cancel;
    pthread_mutex_t mutex;
    struct access_key key;
    int64_t due_ms; /* by the steady clock: when to find the key again */
};

void credentials_init(struct credentials *credentials, const struct sink_settings *settings,
                      struct cancel *cancel);
void credentials_free(struct credentials *credentials);

/* Copies the current key, which the caller frees either way. It may run a command. */
bool credentials_get(struct credentials *credentials, struct access_key *key, struct error *err);
/* Has the next call find the key again, unless it has changed since this one was got. */
void credentials_note_refused(struct credentials *credentials, const struct access_key *key);

void access_key_free(struct access_key *key);
