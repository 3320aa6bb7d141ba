#include "sinks/s3/credentials.h"

#include <time.h>

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "sinks/s3/profile.h"

enum {
    COMMAND_TIMEOUT_MS = 30000,
    MOST_OUTPUT_BYTES = 65536,
    LEAST_REUSE_MS = 1000,
    MOST_REUSE_MS = 300000,
    PAUSE_AFTER_FAILURE_MS = 15000,
};

#define EXPORT_COMMAND "[\"aws\", \"configure\", \"export-credentials\"]"

void access_key_free(struct access_key *key)
{
    free(key->id);
    free(key->secret);
    free(key->token);
    *key = (struct access_key){0};
}

/* These texts go into headers, where a line end would begin another. */
static bool is_one_word(const char *text)
{
    for (; text && *text; text++)
        if ((uint8_t)*text <= ' ')
            return false;
    return true;
}

static bool set_key(struct access_key *key, const char *id, const char *secret, const char *token,
                    struct error *err)
{
    if (!id || !*id || !secret || !*secret)
        return error_set(err, ERROR_SETUP, "%s must give both an access key's id and its secret",
                         key->origin);
    if (!is_one_word(id) || !is_one_word(token))
        return error_set(err, ERROR_SETUP,
                         "the access key's id or token from %s has a blank or a line end. Take "
                         "that out",
                         key->origin);
    key->id = string_copy(id);
    key->secret = string_copy(secret);
    key->token = token && *token ? string_copy(token) : NULL;
    return true;
}

/* Reads a time such as 2024-03-01T12:00:05Z, which may have a fraction or an offset. */
static bool parse_time(const char *text, int64_t *time_ms)
{
    struct tm time = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (rest && *rest)
        rest = strptime(rest, "%z", &zone);
    *time_ms = 1000 * ((int64_t)timegm(&time) - zone.tm_gmtoff);
    return rest && !*rest;
}

static bool read_output(const char *output, struct access_key *key, struct error *err)
{
    cJSON *json = cJSON_Parse(output);
    const char *expiry = json_get_string(json, "Expiration");
    bool ok = (cJSON_IsObject(json) && (!expiry || parse_time(expiry, &key->expiry_ms))) ||
              error_set(err, ERROR_SETUP,
                        "%s must print a JSON object with AccessKeyId and SecretAccessKey, and may "
                        "add SessionToken and an Expiration such as 2024-03-01T12:00:05Z",
                        key->origin);
    ok = ok && set_key(key, json_get_string(json, "AccessKeyId"),
                       json_get_string(json, "SecretAccessKey"),
                       json_get_string(json, "SessionToken"), err);
    cJSON_Delete(json);
    return ok;
}

static bool ask_command(const struct strings *command, struct cancel *cancel,
                        struct access_key *key, struct error *err)
{
    struct buffer output = {0};
    struct error cause;
    bool ok =
        process_capture(command, COMMAND_TIMEOUT_MS, MOST_OUTPUT_BYTES, cancel, &output, &cause)
            ? read_output(buffer_text(&output), key, err)
            : error_set(err, cause.kind,
                        "%s %s. Run it by hand as the job's user to see why, since its output is "
                        "not logged",
                        key->origin, cause.message);
    buffer_free(&output);
    return ok;
}

/* Using the plain key of such a profile would act as someone else than the user means. */
static bool check_supported(const struct profile *profile, struct error *err)
{
    static const char *const keys[] = {"role_arn", "sso_session", "sso_start_url"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (profile_get(profile, keys[i]))
            return error_set(err, ERROR_SETUP,
                             "the profile %s has %s, and tailrace asks no server for credentials. "
                             "Set sink.passwordCommand to " EXPORT_COMMAND,
                             profile->name, keys[i]);
    return true;
}

static bool ask_profile(const struct profile *profile, struct cancel *cancel,
                        struct access_key *key, struct error *err)
{
    const char *id = profile_get(profile, "aws_access_key_id"),
               *line = profile_get(profile, "credential_process");
    if (id) {
        key->origin = "AWS's shared files";
        return set_key(key, id, profile_get(profile, "aws_secret_access_key"),
                       profile_get(profile, "aws_session_token"), err);
    }
    if (!line)
        return error_set(err, ERROR_SETUP,
                         "S3 needs credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                         "or put them in the profile %s of ~/.aws/credentials. For an instance's "
                         "or a pod's role, set sink.passwordCommand to " EXPORT_COMMAND,
                         profile->name);
    key->origin = "the profile's credential_process";
    char *words[] = {"/bin/sh", "-c", (char *)line};
    return ask_command(&(struct strings){words, COUNT_OF(words)}, cancel, key, err);
}

static bool find_key(const struct credentials *credentials, struct cancel *cancel,
                     struct access_key *key, struct error *err)
{
    const struct sink_settings *settings = credentials->settings;
    *key = (struct access_key){.origin = "sink.passwordCommand", .can_change = true};
    if (settings->endpoint.password_command.count)
        return ask_command(&settings->endpoint.password_command, cancel, key, err);
    const char *id = environment_get("AWS_ACCESS_KEY_ID"),
               *secret = environment_get("AWS_SECRET_ACCESS_KEY");
    if (!settings->s3.profile && (id || secret)) {
        *key = (struct access_key){.origin = "the environment"};
        return set_key(key, id, secret, environment_get("AWS_SESSION_TOKEN"), err);
    }
    struct profile profile;
    bool ok = profile_load(&profile, settings->s3.profile, err) && check_supported(&profile, err) &&
              ask_profile(&profile, cancel, key, err);
    profile_free(&profile);
    return ok;
}

static bool is_usable(const struct access_key *key)
{
    return key->id && (!key->expiry_ms || clock_wall_ms() < key->expiry_ms);
}

/* Renewing at half of the remaining life leaves time for failed runs. */
static int64_t reuse_ms(const struct access_key *key)
{
    int64_t half_ms = key->expiry_ms ? (key->expiry_ms - clock_wall_ms()) / 2 : MOST_REUSE_MS;
    return half_ms < LEAST_REUSE_MS  ? LEAST_REUSE_MS
           : half_ms > MOST_REUSE_MS ? MOST_REUSE_MS
                                     : half_ms;
}

static bool renew(struct credentials *credentials, struct error *err)
{
    struct access_key key;
    /* The last checkpoint comes after the request to stop, and may need a new key. */
    struct cancel *own =
        cancel_new(cancel_is_requested(credentials->cancel) ? NULL : credentials->cancel);
    bool is_found = find_key(credentials, own, &key, err);
    cancel_free(own);
    if (is_found) {
        access_key_free(&credentials->key);
        credentials->key = key;
        credentials->due_ms = clock_steady_ms() + reuse_ms(&key);
        return true;
    }
    access_key_free(&key);
    if (!is_usable(&credentials->key))
        return false;
    log_warning("%s. The last key stays in use meanwhile", err->message);
    credentials->due_ms = clock_steady_ms() + PAUSE_AFTER_FAILURE_MS;
    return true;
}

bool credentials_get(struct credentials *credentials, struct access_key *key, struct error *err)
{
    pthread_mutex_lock(&credentials->mutex);
    bool ok = (is_usable(&credentials->key) && clock_steady_ms() < credentials->due_ms) ||
              renew(credentials, err);
    *key = credentials->key;
    key->id = string_copy(key->id);
    key->secret = string_copy(key->secret);
    key->token = string_copy(key->token);
    pthread_mutex_unlock(&credentials->mutex);
    return ok;
}

void credentials_note_refused(struct credentials *credentials, const struct access_key *key)
{
    pthread_mutex_lock(&credentials->mutex);
    const struct access_key *current = &credentials->key;
    if (text_equal(key->id, current->id) && text_equal(key->secret, current->secret) &&
        text_equal(key->token, current->token))
        access_key_free(&credentials->key);
    pthread_mutex_unlock(&credentials->mutex);
}

void credentials_init(struct credentials *credentials, const struct sink_settings *settings,
                      struct cancel *cancel)
{
    *credentials = (struct credentials){settings, cancel, .mutex = PTHREAD_MUTEX_INITIALIZER};
}

void credentials_free(struct credentials *credentials)
{
    access_key_free(&credentials->key);
}
