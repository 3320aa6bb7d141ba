#include "common/base/crypto.h"

#include <inttypes.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <stdio.h>

#include "common/base/escape.h"
#include "common/base/text.h"

#define SEALED "sealed:"

enum { KEY_BYTES = 32, NONCE_BYTES = 12, TAG_BYTES = 16 };

struct hasher {
    EVP_MD *algorithm;
    EVP_MD_CTX *plain;
    EVP_MAC_CTX *keyed;
};

/* Once an algorithm has been found, only a lack of memory fails it. */
static void require(int ok)
{
    if (ok != 1)
        abort();
}

struct hasher *hasher_new(const char *algorithm, const struct buffer *key)
{
    struct hasher *hasher = memory_zeroed(1, sizeof *hasher);
    if (!(hasher->algorithm = EVP_MD_fetch(NULL, algorithm, NULL))) {
        free(hasher);
        return NULL;
    }
    if (!key) {
        hasher->plain = EVP_MD_CTX_new();
        return hasher;
    }
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)algorithm, 0),
        OSSL_PARAM_construct_end()};
    hasher->keyed = EVP_MAC_CTX_new(hmac);
    require(EVP_MAC_init(hasher->keyed, (const uint8_t *)key->data, key->length, parameters));
    EVP_MAC_free(hmac);
    return hasher;
}

void hasher_free(struct hasher *hasher)
{
    if (!hasher)
        return;
    EVP_MD_CTX_free(hasher->plain);
    EVP_MAC_CTX_free(hasher->keyed);
    EVP_MD_free(hasher->algorithm);
    free(hasher);
}

size_t hasher_hex_length(const struct hasher *hasher)
{
    return 2 * (size_t)EVP_MD_get_size(hasher->algorithm);
}

void hasher_add_hex(struct hasher *hasher, const void *bytes, size_t length, struct buffer *out)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    if (hasher->keyed)
        require(EVP_MAC_init(hasher->keyed, NULL, 0, NULL) &&
                EVP_MAC_update(hasher->keyed, bytes, length) &&
                EVP_MAC_final(hasher->keyed, digest, &(size_t){0}, sizeof digest));
    else
        require(EVP_DigestInit_ex(hasher->plain, hasher->algorithm, NULL) &&
                EVP_DigestUpdate(hasher->plain, bytes, length) &&
                EVP_DigestFinal_ex(hasher->plain, digest, NULL));
    add_hex(out, digest, hasher_hex_length(hasher) / 2);
}

/* Derives two keys from the user's: the first encrypts, and the second makes nonces. It uses
 * SHA-512, so that no masked value, whose HMAC uses SHA-256, can be one of them. */
static void derive(const struct buffer *key, uint8_t keys[2 * KEY_BYTES])
{
    static const uint8_t purpose[] = "tailrace state";
    require(HMAC(EVP_sha512(), key->data, (int)key->length, purpose, sizeof purpose - 1, keys,
                 NULL) != NULL);
}

/* AES-256-GCM in place. The box is the nonce, the text and the tag. */
static bool run_cipher(const uint8_t *key, uint8_t *box, size_t length, bool encrypts)
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    uint8_t *text = box + NONCE_BYTES, *tag = text + length;
    bool ok = EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, box, encrypts) &&
              EVP_CipherUpdate(cipher, text, &(int){0}, text, (int)length) &&
              (encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_BYTES, tag)) &&
              EVP_CipherFinal_ex(cipher, tag, &(int){0}) &&
              (!encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, tag));
    EVP_CIPHER_CTX_free(cipher);
    return ok;
}

void bytes_seal(const struct buffer *key, const void *bytes, size_t length, struct buffer *out)
{
    uint8_t keys[2 * KEY_BYTES], *box = (uint8_t *)buffer_reserve(out, length + EVP_MAX_MD_SIZE);
    derive(key, keys);
    require(HMAC(EVP_sha256(), keys + KEY_BYTES, KEY_BYTES, bytes, length, box, NULL) != NULL);
    memcpy(box + NONCE_BYTES, bytes, length);
    require(run_cipher(keys, box, length, true));
    out->length += NONCE_BYTES + length + TAG_BYTES;
}

bool bytes_unseal(const struct buffer *key, const void *box, size_t size, struct buffer *out)
{
    if (!key->length || size < NONCE_BYTES + TAG_BYTES)
        return false;
    size_t length = size - NONCE_BYTES - TAG_BYTES;
    uint8_t keys[2 * KEY_BYTES], *copy = memcpy(buffer_reserve(out, size), box, size);
    derive(key, keys);
    if (!run_cipher(keys, copy, length, false))
        return false;
    memmove(copy, copy + NONCE_BYTES, length);
    out->length += length;
    return true;
}

char *text_seal(const struct buffer *key, const char *text)
{
    struct buffer box = {0}, sealed = {0};
    bytes_seal(key, text, strlen(text), &box);
    buffer_add_text(&sealed, SEALED);
    add_hex(&sealed, box.data, box.length);
    buffer_free(&box);
    return buffer_take(&sealed);
}

char *text_unseal(const struct buffer *key, const char *text)
{
    const char *hex = text_after(text, SEALED);
    if (!hex)
        return string_copy(text);
    size_t size = strlen(hex) / 2;
    uint8_t *box = memory_zeroed(size, 1);
    struct buffer opened = {0};
    bool ok = parse_hex(hex, size, box) && bytes_unseal(key, box, size, &opened);
    free(box);
    if (!ok)
        buffer_free(&opened);
    return ok ? buffer_take(&opened) : NULL;
}

bool base64_decode(const char *text, struct buffer *out)
{
    size_t length = strlen(text), padding = length - strcspn(text, "=");
    int count = EVP_DecodeBlock((uint8_t *)buffer_reserve(out, length + 1), (const uint8_t *)text,
                                (int)length);
    if (count < 0 || padding > 2 || padding > (size_t)count)
        return false;
    out->length += (size_t)count - padding;
    return true;
}

uint64_t random_number(void)
{
    uint64_t number;
    require(RAND_bytes((uint8_t *)&number, sizeof number));
    return number;
}

struct uuid_text random_uuid(void)
{
    struct uuid_text uuid;
    uint64_t high = random_number(), low = random_number();
    snprintf(uuid.text, sizeof uuid.text, "%08x-%04x-4%03x-%04x-%012" PRIx64,
             (uint32_t)(high >> 32), (uint16_t)(high >> 16), (unsigned)high & 0xFFF,
             (uint16_t)(low >> 50 | 0x8000), low & UINT64_C(0xFFFFFFFFFFFF));
    return uuid;
}
