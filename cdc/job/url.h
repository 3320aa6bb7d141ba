/* url.h: takes the source's and the sink's URLs apart.
 *
 * No error repeats a URL: a mistyped one may hold a password anywhere. */
#pragma once

#include "cdc/job/job.h"

/* Sets the host, port, user and any password. */
bool url_read_source(const char *url, struct endpoint *endpoint, struct error *err);

/* Sets the kind and the target from the URL. */
bool url_read_sink(struct sink_settings *sink, struct error *err);
