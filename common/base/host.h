/* host.h: which Host headers a server on loopback answers.
 *
 * A web site can point its own name at 127.0.0.1, and the browser then lets the site's scripts read
 * from a server there (DNS rebinding). Such a request has the site's name in its Host header. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

bool address_is_loopback(const struct sockaddr_storage *address);

/* Whether no web site can own the name in the header: it is an IP address, localhost, the machine's
 * host name or `listen_host`. A request without the header, which is NULL, is from no browser. */
bool host_is_trusted(const char *header, const char *listen_host);
