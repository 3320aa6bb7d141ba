/* endpoint.h: where a database server is, and how to log in to it. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

enum tls_mode { TLS_DISABLED, TLS_PREFERRED, TLS_REQUIRED, TLS_VERIFY_CA, TLS_VERIFY_IDENTITY };

struct endpoint {
    const char *section; /* of the job's settings: "source" or "sink" */
    char *host, *user, *password;
    char *database; /* or NULL */
    unsigned port;
    int64_t timeout_s; /* how long a server that sends heartbeats may be silent */
    struct {
        int mode; /* an enum tls_mode */
        char *ca, *cert, *key;
    } tls;
};

enum login_fault { LOGIN_OTHER, LOGIN_PASSWORD, LOGIN_HOST, LOGIN_TLS, LOGIN_UNREACHABLE };

/* Says why no connection came about, and which settings to look at. Returns false. */
bool endpoint_refused(const struct endpoint *endpoint, enum login_fault fault, const char *reason,
                      struct error *err);
