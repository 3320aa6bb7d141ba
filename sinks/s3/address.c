#include "sinks/s3/address.h"

#include "common/base/http.h"
#include "common/base/text.h"
#include "sinks/s3/profile.h"

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

const char *s3_path_of(const struct sink_settings *settings)
{
    return strchr(settings->target, '/') + 1;
}

bool region_set(struct region *region, const char *name)
{
    if (!name || !*name || name[strspn(name, HOST_LETTERS "_ABCDEFGHIJKLMNOPQRSTUVWXYZ")] ||
        strlen(name) >= sizeof region->name)
        return false;
    memcpy(region->name, name, strlen(name) + 1);
    return true;
}

static const char *first_of(const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (texts[i])
            return texts[i];
    return NULL;
}
#define FIRST_OF(...)                                                                              \
    first_of((const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

static bool set_endpoint(struct s3_address *address, const char *url, struct error *err)
{
    char *shown = url ? http_url_shown(url) : NULL;
    bool ok = !url || (shown && !strpbrk(url, "@?#")) ||
              error_set(err, ERROR_SETUP,
                        "sink.s3.endpoint, or the endpoint in the environment or the profile, must "
                        "be a URL such as https://host:9000, without a user or options");
    for (size_t length = shown ? strlen(shown) : 0; length && shown[length - 1] == '/';)
        shown[--length] = '\0';
    address->endpoint = shown;
    return ok;
}

/* Other services seldom have a host's name for each bucket. At AWS, a dot in the bucket's name
 * would not match the certificate. */
static bool chooses_virtual(const struct s3_address *address, int addressing, const char *style)
{
    if (addressing != S3_ADDRESSING_AUTO)
        return addressing == S3_ADDRESSING_VIRTUAL;
    if (text_equal(style, "path") || text_equal(style, "virtual"))
        return text_equal(style, "virtual");
    return !address->endpoint && !address->bucket[strspn(address->bucket, HOST_LETTERS)];
}

static bool resolve(struct s3_address *address, const struct s3_settings *own,
                    const struct profile *profile, struct error *err)
{
    const char *region =
        FIRST_OF(own->region, environment_get("AWS_REGION"), environment_get("AWS_DEFAULT_REGION"),
                 profile_get(profile, "region"), "us-east-1");
    address->ca = string_copy(
        FIRST_OF(own->ca, environment_get("AWS_CA_BUNDLE"), profile_get(profile, "ca_bundle")));
    if (!set_endpoint(address,
                      FIRST_OF(own->endpoint, environment_get("AWS_ENDPOINT_URL_S3"),
                               environment_get("AWS_ENDPOINT_URL"),
                               profile_get(profile, "s3.endpoint_url"),
                               profile_get(profile, "endpoint_url")),
                      err))
        return false;
    address->is_virtual =
        chooses_virtual(address, own->addressing, profile_get(profile, "s3.addressing_style"));
    return region_set(&address->region, region) ||
           error_set(err, ERROR_SETUP,
                     "'%s' is not a region. Set sink.s3.region to one such as eu-west-1", region);
}

bool s3_address_resolve(struct s3_address *address, const struct sink_settings *settings,
                        struct error *err)
{
    *address = (struct s3_address){
        .bucket = string_slice(settings->target, strcspn(settings->target, "/"))};
    struct profile profile;
    bool ok = profile_load(&profile, settings->s3.profile, err) &&
              resolve(address, &settings->s3, &profile, err);
    profile_free(&profile);
    return ok;
}

void s3_address_free(struct s3_address *address)
{
    free(address->bucket);
    free(address->endpoint);
    free(address->ca);
}

/* Each part between the slashes is escaped. */
static void add_key(struct buffer *url, const char *key)
{
    char *copy = string_copy(key), *rest = copy;
    for (const char *part; (part = strsep(&rest, "/"));) {
        char *escaped = http_escape(part);
        buffer_printf(url, "/%s", escaped);
        free(escaped);
    }
    free(copy);
}

char *s3_address_url(const struct s3_address *address, const struct region *region, const char *key,
                     const char *query)
{
    char *service = address->endpoint ? string_copy(address->endpoint)
                                      : string_printf("https://s3.%s.amazonaws.com%s", region->name,
                                                      text_after(region->name, "cn-") ? ".cn" : "");
    const char *host = strstr(service, "://") + strlen("://");
    struct buffer url = {0};
    if (address->is_virtual)
        buffer_printf(&url, "%.*s%s.%s", (int)(host - service), service, address->bucket, host);
    else
        buffer_printf(&url, "%s/%s", service, address->bucket);
    if (*key || address->is_virtual)
        add_key(&url, key);
    if (query)
        buffer_printf(&url, "?%s", query);
    free(service);
    return buffer_take(&url);
}
