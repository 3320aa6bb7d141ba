/* url.h: takes the source's and the sink's URLs apart.
 *
 * No error repeats a URL: a mistyped one may hold a password anywhere. */
#pragma once

#include "common/config/job.h"

/* How the URL of a server is written, for reading it and for errors. */
struct url_form {
    const char *option, *example;
    unsigned port;      /* the default */
    const char *extras; /* what an error says of anything after the address and any database */
    bool takes_database, needs_database;
};

/* Reads user[:password]@host[:port][/db], which is what follows the scheme. */
bool url_read_server(const struct url_form *form, const char *rest, struct endpoint *endpoint,
                     struct error *err);
/* Sets the host, port, user and any password. */
bool url_read_source(const char *url, struct endpoint *endpoint, struct error *err);

/* Finds the sink's type by its scheme, and has that read the rest. */
bool url_read_sink(struct sink_settings *sink, struct error *err);
/* For a sink's read_url: makes `rest` the target, or fails if it is empty. */
bool url_read_target(struct sink_settings *sink, const char *rest, struct error *err);
/* Says which URLs a sink can have. Returns false. */
bool url_refuse_sink(struct error *err);
/* Sets the host and the port, from host[:port] of a source. */
bool url_read_address(const char *address, struct endpoint *endpoint, struct error *err);
/* Sets the host and the port, from the text. */
bool url_read_listen(struct listen_address *address, struct error *err);
