/* endpoint.h: where a database server is, and how to log in to it. */
#pragma once

#include <stdint.h>

enum tls_mode { TLS_DISABLED, TLS_PREFERRED, TLS_REQUIRED, TLS_VERIFY_CA, TLS_VERIFY_IDENTITY };

struct endpoint {
    char *host, *user, *password;
    unsigned port;
    int64_t timeout_s; /* of silence from a server that should be heard twice a second */
    struct {
        int mode; /* an enum tls_mode */
        char *ca, *cert, *key;
    } tls;
};
