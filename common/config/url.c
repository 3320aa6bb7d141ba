#include "common/config/url.h"

#include <stdio.h>

#include "common/base/escape.h"
#include "common/base/number.h"
#include "common/base/text.h"

/* A percent sign that starts no escape stands for itself. */
static char *unescape(const char *text, const char *end)
{
    struct buffer out = {0};
    while (text < end) {
        int high = end - text >= 3 && *text == '%' ? hex_digit(text[1]) : -1;
        int low = high >= 0 ? hex_digit(text[2]) : -1;
        bool escaped = low >= 0 && (high || low);
        buffer_add_char(&out, (char)(escaped ? high << 4 | low : *text));
        text += escaped ? 3 : 1;
    }
    return buffer_take(&out);
}

static const struct url_form source_form = {
    "--source (source.url)",
    "mysql://user[:password]@host[:port]",
    3306,
    "takes no database or options: name tables in --tables, and TLS in source.tls",
    false,
    false};

static bool bad_url(const struct url_form *form, const char *fault, struct error *err)
{
    return error_set(err, ERROR_SETUP, "%s %s. Write it as %s", form->option, fault, form->example);
}

static bool read_address(const struct url_form *form, char *address, struct endpoint *endpoint,
                         struct error *err)
{
    char *rest = address + strcspn(address, "/?");
    bool has_more = *rest && !text_equal(rest, "/");
    if (has_more && (!form->takes_database || *rest == '?' || strpbrk(rest + 1, "/?")))
        return bad_url(form, form->extras, err);
    endpoint->database = has_more ? unescape(rest + 1, rest + strlen(rest)) : NULL;
    *rest = '\0';
    bool bracketed = *address == '[' && strchr(address, ']');
    const char *host = address + bracketed, *host_end = host + strcspn(host, bracketed ? "]" : ":");
    const char *after_host = host_end + bracketed;
    uint64_t port = form->port;
    if (host == host_end)
        return bad_url(form, "has no host", err);
    if (*after_host &&
        (*after_host != ':' || !parse_unsigned(after_host + 1, &port) || !port || port > 65535))
        return bad_url(form, "has a port that is not a number from 1 to 65535", err);
    endpoint->host = string_slice(host, (size_t)(host_end - host));
    endpoint->port = (unsigned)port;
    return true;
}

bool url_read_server(const struct url_form *form, const char *rest, struct endpoint *endpoint,
                     struct error *err)
{
    const char *user = rest;
    /* The last at sign ends the login, so that a password may hold an unescaped one. */
    const char *at = strrchr(user, '@'), *user_end = user + strcspn(user, ":");
    if (!at || at == user || user_end == user)
        return bad_url(form, "has no user", err);
    endpoint->user = unescape(user, user_end < at ? user_end : at);
    endpoint->password = user_end < at ? unescape(user_end + 1, at) : NULL;
    char *address = string_copy(at + 1);
    bool ok = read_address(form, address, endpoint, err);
    free(address);
    return ok &&
           (!form->needs_database || endpoint->database || bad_url(form, "has no database", err));
}

bool url_read_address(const char *address, struct endpoint *endpoint, struct error *err)
{
    struct url_form form = {"a server",           "host[:port]", source_form.port,
                            "is only an address", false,         false};
    char *copy = string_copy(address);
    bool ok = read_address(&form, copy, endpoint, err);
    free(copy);
    return ok;
}

bool url_read_source(const char *url, struct endpoint *endpoint, struct error *err)
{
    const char *user = text_after(url, "mysql://");
    return user ? url_read_server(&source_form, user, endpoint, err)
                : bad_url(&source_form, "does not start with mysql://", err);
}

bool url_refuse_sink(struct error *err)
{
    return error_set(err, ERROR_SETUP, "--sink (sink.url) must be " SINK_URL_FORMS);
}

bool url_read_target(struct sink_settings *sink, const char *rest, struct error *err)
{
    sink->target = rest;
    return *rest || url_refuse_sink(err);
}

bool url_read_sink(struct sink_settings *sink, struct error *err)
{
    sink->target = NULL;
    for (const struct sink_type *const *row = sink_types; *row; row++) {
        const struct sink_type *type = *row;
        for (size_t i = 0; i < COUNT_OF(type->schemes) && type->schemes[i]; i++) {
            const char *rest = text_after(sink->url, type->schemes[i]);
            if (!rest)
                continue;
            sink->type = type;
            return (type->read_url ? type->read_url : url_read_target)(sink, rest, err);
        }
    }
    return url_refuse_sink(err);
}

bool url_read_listen(struct listen_address *address, struct error *err)
{
    const char *text = address->text, *colon = strrchr(text, ':');
    size_t length = colon ? (size_t)(colon - text) : 0;
    bool has_brackets = length > 2 && *text == '[' && colon[-1] == ']';
    uint64_t port;
    if (!parse_unsigned(colon ? colon + 1 : text, &port) || port > UINT16_MAX ||
        length >= sizeof address->host || (!has_brackets && strcspn(text, ":/@") < length))
        return error_set(err, ERROR_SETUP,
                         "--listen (listen) takes PORT for loopback, or HOST:PORT, such as 9464, "
                         "0.0.0.0:9464 or [::]:9464");
    snprintf(address->port, sizeof address->port, "%hu", (unsigned short)port);
    snprintf(address->host, sizeof address->host, "%.*s",
             length ? (int)length - 2 * has_brackets : INT16_MAX,
             length ? text + has_brackets : "127.0.0.1");
    return true;
}
