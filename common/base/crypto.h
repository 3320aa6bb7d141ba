/* crypto.h: digests, and encryption of short texts under a user's key. All of it is libcrypto's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/buffer.h"

struct hasher;

/* By a name such as "sha256"; an HMAC unless `key` is NULL. NULL if the library has no such digest.
 */
struct hasher *hasher_new(const char *algorithm, const struct buffer *key);
void hasher_free(struct hasher *hasher); /* takes NULL */
size_t hasher_hex_length(const struct hasher *hasher);
/* Appends the digest in lower-case hex. */
void hasher_add_hex(struct hasher *hasher, const void *bytes, size_t length, struct buffer *out);

/* Appends the bytes of padded base64. */
bool base64_decode(const char *text, struct buffer *out);

uint64_t random_number(void);

struct uuid_text {
    char text[37];
};
struct uuid_text random_uuid(void);

/* These encrypt and decrypt, and append the result. Unsealing fails for bytes that were sealed
 * under another key. */
void bytes_seal(const struct buffer *key, const void *bytes, size_t length, struct buffer *out);
bool bytes_unseal(const struct buffer *key, const void *box, size_t size, struct buffer *out);

/* These return a string for the caller to free. Sealing the same text with the same key always
 * gives the same result. */
char *text_seal(const struct buffer *key, const char *text);
/* Text that is not sealed passes through. NULL if it was sealed under another key. */
char *text_unseal(const struct buffer *key, const char *text);
