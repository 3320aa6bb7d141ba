#include "common/model/endpoint.h"

#include "common/base/buffer.h"
#include "common/base/text.h"

bool endpoint_refused(const struct endpoint *endpoint, enum login_fault fault, const char *reason,
                      struct error *err)
{
    const char *of = endpoint->section;
    struct buffer remedy = {0};
    if (fault == LOGIN_PASSWORD)
        buffer_printf(&remedy,
                      "Check the user in %s.url and its password (%s.password%s), and whether the "
                      "account requires TLS",
                      of, of,
                      text_equal(of, "source") ? ", source.passwordFile or MYSQL_PWD"
                                               : " or sink.passwordFile");
    else if (fault == LOGIN_TLS)
        buffer_printf(&remedy,
                      "Check %s.tls: its mode, its files, and that the server's certificate is "
                      "signed by %s.tls.ca and names the host in %s.url",
                      of, of, of);
    else if (fault == LOGIN_UNREACHABLE)
        buffer_printf(&remedy, "Check the host and port in %s.url, and that the server is running",
                      of);
    else if (fault == LOGIN_HOST)
        buffer_add_text(&remedy, "Create the user for this host");
    else
        buffer_printf(&remedy, "Check %s.url, and the account on the server", of);
    error_set(err, fault == LOGIN_UNREACHABLE ? ERROR_TRANSIENT : ERROR_SETUP,
              "cannot connect to %s:%u: %s. %s", endpoint->host, endpoint->port, reason,
              buffer_text(&remedy));
    buffer_free(&remedy);
    return false;
}
