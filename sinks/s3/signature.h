/* signature.h: AWS Signature Version 4, as S3 takes it.
 *
 * libcurl can sign too, but Debian 13's, 8.14, takes an escaped plus in a query for a blank. S3
 * then refuses the request, and the token for a listing's next page often has one. */
#pragma once

#include "sinks/s3/credentials.h"

struct signed_request {
    const char *method;
    const char *url; /* escaped, and with sorted parameters that each have an equals sign */
    const char *payload_hash; /* the body's SHA-256 in hex, or UNSIGNED-PAYLOAD */
    const char *region;
    int64_t time_ms;
};

/* Adds the headers that a signature needs, and the signature of them all. Those that are there must
 * be "name:value", with the name in lower case and no blanks around the value. */
void signature_add(const struct signed_request *request, const struct access_key *key,
                   struct strings *headers);
