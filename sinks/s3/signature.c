#include "sinks/s3/signature.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <time.h>

#include "common/base/escape.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

/* A name sorts before the longer ones that begin with it, whatever follows in those. */
static int compare_names(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    size_t a_length = strcspn(a, ":"), b_length = strcspn(b, ":");
    int order = memcmp(a, b, a_length < b_length ? a_length : b_length);
    return order ? order : (a_length > b_length) - (a_length < b_length);
}

/* Replaces the key with the text's HMAC under it. */
static void chain(struct buffer *key, const char *text)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (!HMAC(EVP_sha256(), key->data, (int)key->length, (const uint8_t *)text, strlen(text),
              digest, NULL))
        abort();
    key->length = 0;
    buffer_add(key, digest, sizeof digest);
}

/* Appends the hash of the canonical request, and lists the headers' names. */
static void add_request_hash(const struct signed_request *request, const char *path,
                             const struct strings *headers, struct buffer *names,
                             struct buffer *out)
{
    struct buffer text = {0};
    int path_length = (int)strcspn(path, "?");
    buffer_printf(&text, "%s\n%.*s\n%s\n", request->method, path_length, path,
                  path[path_length] ? path + path_length + 1 : "");
    for (size_t i = 0; i < headers->count; i++) {
        const char *header = headers->items[i];
        buffer_printf(&text, "%s\n", header);
        buffer_printf(names, "%s%.*s", i ? ";" : "", (int)strcspn(header, ":"), header);
    }
    buffer_printf(&text, "\n%s\n%s", buffer_text(names), request->payload_hash);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (!SHA256((const uint8_t *)text.data, text.length, digest))
        abort();
    add_hex(out, digest, sizeof digest);
    buffer_free(&text);
}

void signature_add(const struct signed_request *request, const struct access_key *key,
                   struct strings *headers)
{
    char day[16], moment[24];
    struct tm time;
    gmtime_r(&(time_t){request->time_ms / 1000}, &time);
    strftime(day, sizeof day, "%Y%m%d", &time);
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &time);
    const char *host = strstr(request->url, "://") + strlen("://"), *path = strchr(host, '/');
    strings_printf(headers, "host:%.*s", (int)(path - host), host);
    strings_printf(headers, "x-amz-content-sha256:%s", request->payload_hash);
    strings_printf(headers, "x-amz-date:%s", moment);
    if (key->token)
        strings_printf(headers, "x-amz-security-token:%s", key->token);
    qsort(headers->items, headers->count, sizeof *headers->items, compare_names);

    char *scope = string_printf("%s/%s/s3/aws4_request", day, request->region);
    struct buffer text = {0}, names = {0}, secret = {0}, signature = {0};
    buffer_printf(&text, ALGORITHM "\n%s\n%s\n", moment, scope);
    add_request_hash(request, path, headers, &names, &text);
    buffer_printf(&secret, "AWS4%s", key->secret);
    const char *steps[] = {day, request->region, "s3", "aws4_request", buffer_text(&text)};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        chain(&secret, steps[i]);
    add_hex(&signature, secret.data, secret.length);
    strings_printf(headers,
                   "authorization:" ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                   key->id, scope, buffer_text(&names), buffer_text(&signature));
    buffer_free(&text);
    buffer_free(&names);
    buffer_free(&secret);
    buffer_free(&signature);
    free(scope);
}
