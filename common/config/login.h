/* login.h: completes how to log in to the source or to a target database. */
#pragma once

#include "common/config/job.h"

/* For one of the job's endpoints, once its URL is read: picks the password, and checks TLS. */
bool login_resolve(const struct job *job, struct endpoint *endpoint, struct error *err);
void login_free(struct endpoint *endpoint);
