#include "sinks/format/avro/registry.h"

#include "common/base/crypto.h"
#include "common/base/escape.h"
#include "common/base/http.h"
#include "common/base/json_span.h"
#include "common/base/map.h"
#include "common/base/number.h"
#include "common/base/text.h"

enum { MOST_KEPT_IDS = 50000 };
enum { NOT_FOUND = 404, CONFLICT = 409 };

enum question { REGISTER, LOOK_UP, TEST, LATEST };

struct schema_registry {
    const struct registry_settings *settings;
    struct http_client *http;
    size_t url;     /* the one that has answered last */
    struct map ids; /* a uint64_t for each subject and digest of a schema */
};

/* Confluent calls it a subject, and Apicurio an artifact in a group. */
struct subject {
    char *group, *name;
};

struct schema_registry *schema_registry_new(const struct registry_settings *settings,
                                            struct cancel *cancel)
{
    struct schema_registry *registry = memory_zeroed(1, sizeof *registry);
    registry->settings = settings;
    registry->http = http_client_new(&(struct http_options){.user = settings->user,
                                                            .password = settings->password,
                                                            .bearer_token = settings->token,
                                                            .ca = settings->tls.ca,
                                                            .cert = settings->tls.cert,
                                                            .key = settings->tls.key,
                                                            .cancel = cancel});
    return registry;
}

void schema_registry_free(struct schema_registry *registry)
{
    if (!registry)
        return;
    http_client_free(registry->http);
    map_free(&registry->ids, free);
    free(registry);
}

static void subject_free(struct subject *subject)
{
    free(subject->group);
    free(subject->name);
}

static bool name_subject(const struct registry_settings *settings, const struct schema_use *use,
                         struct subject *subject, struct error *err)
{
    int strategy = use->is_key ? settings->key_subjects : settings->value_subjects;
    const char *part = use->is_key ? "key" : "value";
    struct json_span schema = json_span_of(use->schema, strlen(use->schema));
    char *space = json_span_text(json_span_get(schema, "namespace")),
         *record = json_span_text(json_span_get(schema, "name"));
    bool has_groups = settings->api == REGISTRY_APICURIO, ok = strategy == SUBJECT_TOPIC || record;
    struct buffer name = {0};
    if (strategy != SUBJECT_RECORD)
        buffer_printf(&name, "%s-", use->topic);
    if (strategy != SUBJECT_TOPIC && space && !has_groups)
        buffer_printf(&name, "%s.", space);
    buffer_add_text(&name, strategy != SUBJECT_TOPIC && record ? record : part);
    *subject = (struct subject){string_copy(strategy != SUBJECT_TOPIC && space ? space : "default"),
                                buffer_take(&name)};
    free(space);
    free(record);
    return ok || error_set(err, ERROR_SETUP,
                           "the %ss of the topic %s are not records, so they have no name for a "
                           "subject. Set sink.registry.%sSubjects to topic",
                           part, use->topic, part);
}

/* A request without the registry's address. */
struct call {
    const char *method;
    char *path;
    struct strings headers;
    struct buffer body;
};

static void call_confluent(struct call *call, const struct registry_settings *settings,
                           enum question question, const struct subject *subject,
                           const char *schema)
{
    char *name = http_escape(subject->name);
    const char *normalize = settings->normalizes ? "true" : "false";
    static const char *const endings[] = {[REGISTER] = "/versions?",
                                          [LOOK_UP] = "?",
                                          [TEST] = "/versions/latest?verbose=true&",
                                          [LATEST] = "/versions/latest?"};
    call->path =
        string_printf("%s/subjects/%s%snormalize=%s", question == TEST ? "/compatibility" : "",
                      name, endings[question], normalize);
    strings_printf(&call->headers, "Content-Type: application/vnd.schemaregistry.v1+json");
    buffer_add_text(&call->body, "{\"schema\":");
    add_json_string(&call->body, schema);
    buffer_add_char(&call->body, '}');
    free(name);
}

/* A subject's name has only the characters of topics and of Avro's names, so it suits a header. */
static void call_apicurio(struct call *call, enum question question, const struct subject *subject,
                          const char *schema)
{
    char *group = http_escape(subject->group), *name = http_escape(subject->name);
    if (question == TEST)
        call->method = "PUT";
    call->path = question == REGISTER
                     ? string_printf("/groups/%s/artifacts?ifExists=RETURN_OR_UPDATE", group)
                     : string_printf("/groups/%s/artifacts/%s/%s", group, name,
                                     question == TEST     ? "test"
                                     : question == LATEST ? "meta"
                                                          : "meta?canonical=true");
    strings_printf(&call->headers, "Content-Type: application/json");
    strings_printf(&call->headers, "X-Registry-ArtifactType: AVRO");
    strings_printf(&call->headers, "X-Registry-ArtifactId: %s", subject->name);
    buffer_add_text(&call->body, schema);
    free(group);
    free(name);
}

static struct json_span body_of(struct http_response *response)
{
    return json_span_of(buffer_text(&response->body), response->body.length);
}

/* The registry's own words, for the caller to free. */
static char *reason_in(struct http_response *response)
{
    enum { MOST_BYTES = 300 };
    struct json_span body = body_of(response), messages = json_span_get(body, "messages"), name,
                     message = json_span_get(body, "message");
    json_span_next(&messages, &name, &message);
    char *reason = json_span_text(message);
    if (!reason)
        return string_printf("HTTP status %ld", response->status);
    text_make_valid(reason);
    reason[utf8_prefix(reason, MOST_BYTES)] = '\0';
    return reason;
}

/* Passes the statuses that answer the question, which include "not found" and "incompatible". */
static bool check_status(struct http_response *response, struct error *err)
{
    enum { UNAUTHORIZED = 401, FORBIDDEN = 403, TIMEOUT = 408, TOO_MANY = 429 };
    long status = response->status;
    if (status / 100 == 2 || status == NOT_FOUND || status == CONFLICT)
        return true;
    char *reason = reason_in(response);
    if (status / 100 == 5 || status == TIMEOUT || status == TOO_MANY)
        error_set(err, ERROR_TRANSIENT, "it is not available: %s", reason);
    else if (status == UNAUTHORIZED || status == FORBIDDEN)
        error_set(err, ERROR_SETUP,
                  "it refuses the login: %s. Check sink.registry.user and password, or token, and "
                  "their rights to the subject",
                  reason);
    else
        error_set(err, ERROR_SETUP, "it refuses the request: %s", reason);
    free(reason);
    return false;
}

static bool send_call(struct schema_registry *registry, const struct call *call,
                      struct http_response *response, struct error *err)
{
    const char *base = registry->settings->urls.items[registry->url];
    char *url = string_printf("%s%s", base, call->path), *shown = http_url_shown(base);
    struct http_request request = {.method = call->method,
                                   .url = url,
                                   .headers = (const char *const *)call->headers.items,
                                   .body = text_equal(call->method, "GET") ? NULL : &call->body};
    buffer_free(&response->body);
    bool ok = (http_send(registry->http, &request, response, err) && check_status(response, err)) ||
              error_wrap(err, "the schema registry at %s", shown);
    free(url);
    free(shown);
    return ok;
}

/* Tries each URL in turn, until one is not down. */
static bool ask(struct schema_registry *registry, enum question question,
                const struct subject *subject, const char *schema, struct http_response *response,
                struct error *err)
{
    const struct registry_settings *settings = registry->settings;
    struct call call = {.method = question == LATEST ? "GET" : "POST"};
    if (settings->api == REGISTRY_APICURIO)
        call_apicurio(&call, question, subject, schema);
    else
        call_confluent(&call, settings, question, subject, schema);
    *APPEND(call.headers.items, call.headers.count) = NULL;
    bool ok = send_call(registry, &call, response, err);
    for (size_t i = 1; !ok && err->kind == ERROR_TRANSIENT && i < settings->urls.count; i++) {
        registry->url = (registry->url + 1) % settings->urls.count;
        ok = send_call(registry, &call, response, err);
    }
    free(call.path);
    strings_free(&call.headers);
    buffer_free(&call.body);
    return ok;
}

static bool refuse_address(struct error *err)
{
    return error_set(err, ERROR_SETUP,
                     "what answers at sink.registry.url is not a schema registry's API. Check its "
                     "path, which for Apicurio is such as /apis/ccompat/v7");
}

/* A registry that lacks a subject says so in JSON. A server that lacks the path may do so too, but
 * not with one of Confluent's codes, nor with the name of one of Apicurio's exceptions. */
static bool lacks_subject(struct http_response *response)
{
    enum { SUBJECT_NOT_FOUND = 40401, SCHEMA_NOT_FOUND = 40403 };
    struct json_span code = json_span_get(body_of(response), "error_code");
    long number = code.length ? strtol(code.text, NULL, 10) : 0;
    return response->status == NOT_FOUND &&
           ((number >= SUBJECT_NOT_FOUND && number <= SCHEMA_NOT_FOUND) ||
            strstr(response->body.data, "ArtifactNotFoundException") ||
            strstr(response->body.data, "VersionNotFoundException"));
}

static bool refuse_incompatible(const struct subject *subject, struct http_response *response,
                                struct error *err)
{
    char *reason = reason_in(response);
    error_set(err, ERROR_SETUP,
              "the schema registry finds the schema incompatible with the subject %s (%s). To go "
              "on, set the subject's compatibility to NONE until the job has sent a row; or send "
              "the table to a new topic with a route; or keep the former schema, with a route's "
              "excludeColumns or a cast in transforms",
              subject->name, reason);
    free(reason);
    return false;
}

static bool read_id(const struct registry_settings *settings, const struct subject *subject,
                    struct http_response *response, uint64_t *id, struct error *err)
{
    if (response->status == CONFLICT)
        return refuse_incompatible(subject, response, err);
    if (!settings->registers && lacks_subject(response))
        return error_set(err, ERROR_SETUP,
                         "the subject %s lacks the schema, and sink.registry.register is false. "
                         "Run the job once with that set to true, and a login that may register",
                         subject->name);
    struct json_span number =
        json_span_get(body_of(response), settings->api != REGISTRY_APICURIO ? "id"
                                         : settings->uses_content_ids       ? "contentId"
                                                                            : "globalId");
    char *digits = string_slice(number.length ? number.text : "", number.length);
    bool ok = response->status != NOT_FOUND && parse_unsigned(digits, id) &&
              *id <= (settings->id_place == ID_IN_4_BYTES ? INT32_MAX : INT64_MAX);
    free(digits);
    return ok || refuse_address(err);
}

static char *key_for(const struct subject *subject, const char *schema)
{
    struct buffer key = {0};
    struct hasher *hasher = hasher_new("sha256", NULL);
    buffer_printf(&key, "%s/%s/", subject->group, subject->name);
    hasher_add_hex(hasher, schema, strlen(schema), &key);
    hasher_free(hasher);
    return buffer_take(&key);
}

static bool ask_for_id(struct schema_registry *registry, const struct schema_use *use,
                       const struct subject *subject, uint64_t *id, struct error *err)
{
    const struct registry_settings *settings = registry->settings;
    enum question usual = settings->registers ? REGISTER : LOOK_UP;
    struct http_response response = {0};
    bool ok =
        ask(registry, use->takes_latest ? LATEST : usual, subject, use->schema, &response, err);
    if (ok && use->takes_latest && lacks_subject(&response))
        ok = ask(registry, usual, subject, use->schema, &response, err);
    ok = ok && read_id(settings, subject, &response, id, err);
    buffer_free(&response.body);
    return ok;
}

bool schema_registry_find_id(struct schema_registry *registry, const struct schema_use *use,
                             uint64_t *id, struct error *err)
{
    struct subject subject;
    bool ok = name_subject(registry->settings, use, &subject, err);
    char *key = key_for(&subject, use->schema);
    const uint64_t *known = map_get(&registry->ids, key);
    if (known) {
        *id = *known;
    } else if ((ok = ok && ask_for_id(registry, use, &subject, id, err)) && !use->takes_latest) {
        if (registry->ids.count >= MOST_KEPT_IDS)
            map_free(&registry->ids, free);
        map_put(&registry->ids, key, memcpy(memory_zeroed(1, sizeof *id), id, sizeof *id));
    }
    free(key);
    subject_free(&subject);
    return ok;
}

static bool read_verdict(const struct registry_settings *settings, const struct subject *subject,
                         struct http_response *response, struct error *err)
{
    enum { NO_CONTENT = 204 };
    struct json_span verdict = json_span_get(body_of(response), "is_compatible");
    if (response->status == CONFLICT || json_span_is(verdict, "false"))
        return refuse_incompatible(subject, response, err);
    return lacks_subject(response) || json_span_is(verdict, "true") ||
           (settings->api == REGISTRY_APICURIO && response->status == NO_CONTENT) ||
           refuse_address(err);
}

/* A schema that the subject has already is taken, however it compares with the latest. */
bool schema_registry_try(struct schema_registry *registry, const struct schema_use *use,
                         struct error *err)
{
    const struct registry_settings *settings = registry->settings;
    struct subject subject;
    struct http_response response = {0};
    bool ok = name_subject(settings, use, &subject, err) &&
              ask(registry, LOOK_UP, &subject, use->schema, &response, err);
    if (ok && settings->registers && lacks_subject(&response))
        ok = ask(registry, TEST, &subject, use->schema, &response, err) &&
             read_verdict(settings, &subject, &response, err);
    else
        ok = ok && read_id(settings, &subject, &response, &(uint64_t){0}, err);
    subject_free(&subject);
    buffer_free(&response.body);
    return ok;
}
