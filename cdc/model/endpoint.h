/* endpoint.h: where a database server is, and how to log in to it. */
#pragma once

enum tls_mode { TLS_DISABLED, TLS_PREFERRED, TLS_REQUIRED, TLS_VERIFY_CA, TLS_VERIFY_IDENTITY };

struct endpoint {
    char *host, *user, *password;
    unsigned port;
    struct {
        int mode; /* an enum tls_mode */
        char *ca, *cert, *key;
    } tls;
};
