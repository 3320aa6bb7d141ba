/* url.h: takes the source's and the sink's URLs apart.
 *
 * No error repeats a URL: a mistyped one may hold a password anywhere. */
#pragma once

#include "common/config/job.h"

#define SINK_FORMS                                                                                 \
    "- (standard output), file:PATH, kafka://host:port[,host:port], mysql://user@host:port[/db] "  \
    "or postgresql://user@host:port/db"

/* Sets the host, port, user and any password. */
bool url_read_source(const char *url, struct endpoint *endpoint, struct error *err);

/* Sets the kind, and the target or the endpoint. */
bool url_read_sink(struct sink_settings *sink, struct error *err);
/* Sets the host and the port, from host[:port] of a source. */
bool url_read_address(const char *address, struct endpoint *endpoint, struct error *err);
/* Sets the host and the port, from the text. */
bool url_read_listen(struct listen_address *address, struct error *err);
