#include "cdc/job/url.h"

#include "cdc/base/escape.h"
#include "cdc/base/number.h"
#include "cdc/base/text.h"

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

static bool bad_source(const char *fault, struct error *err)
{
    return error_set(err, ERROR_SETUP,
                     "--source (source.url) %s. Write it as mysql://user[:password]@host[:port]",
                     fault);
}

static bool read_address(char *address, struct endpoint *endpoint, struct error *err)
{
    char *rest = address + strcspn(address, "/?");
    if (*rest && !text_equal(rest, "/"))
        return bad_source("takes no database or options: name tables in --tables, and TLS in "
                          "source.tls",
                          err);
    *rest = '\0';
    bool bracketed = *address == '[' && strchr(address, ']');
    const char *host = address + bracketed, *host_end = host + strcspn(host, bracketed ? "]" : ":");
    const char *after_host = host_end + bracketed;
    uint64_t port = 3306;
    if (host == host_end)
        return bad_source("has no host", err);
    if (*after_host &&
        (*after_host != ':' || !parse_unsigned(after_host + 1, &port) || !port || port > 65535))
        return bad_source("has a port that is not a number from 1 to 65535", err);
    endpoint->host = string_slice(host, (size_t)(host_end - host));
    endpoint->port = (unsigned)port;
    return true;
}

bool url_read_source(const char *url, struct endpoint *endpoint, struct error *err)
{
    const char *user = text_after(url, "mysql://");
    if (!user)
        return bad_source("does not start with mysql://", err);
    /* The last one, so that a password may hold an unescaped at sign. */
    const char *at = strrchr(user, '@'), *user_end = user + strcspn(user, ":");
    if (!at || at == user || user_end == user)
        return bad_source("has no user", err);
    endpoint->user = unescape(user, user_end < at ? user_end : at);
    endpoint->password = user_end < at ? unescape(user_end + 1, at) : NULL;
    char *address = string_copy(at + 1);
    bool ok = read_address(address, endpoint, err);
    free(address);
    return ok;
}

bool url_read_sink(struct sink_settings *sink, struct error *err)
{
    const char *path = text_after(sink->url, "file:"), *brokers = text_after(sink->url, "kafka://");
    sink->kind = path ? SINK_FILE : brokers ? SINK_KAFKA : SINK_STDOUT;
    sink->target = path ? path + (text_after(path, "//") ? 2 : 0) : brokers;
    if (brokers && strpbrk(brokers, "@/?"))
        return error_set(err, ERROR_SETUP,
                         "--sink (sink.url) takes only brokers after kafka://. Credentials go in "
                         "sink.properties, and topics are named after --name and the tables");
    return (sink->target ? *sink->target : text_equal(sink->url, "-")) ||
           error_set(err, ERROR_SETUP,
                     "--sink (sink.url) must be - for standard output, file:PATH, or "
                     "kafka://host:port[,host:port]");
}
