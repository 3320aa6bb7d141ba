/* host.c: which addresses get the check of the Host header. */
#include "tests/unit/unit.h"

#include <netdb.h>
#include <string.h>

#include "common/base/host.h"

static bool is_loopback(const char *text)
{
    struct addrinfo *found, hints = {.ai_flags = AI_NUMERICHOST};
    struct sockaddr_storage address = {0};
    assert_int_equal(getaddrinfo(text, NULL, &hints, &found), 0);
    memcpy(&address, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return address_is_loopback(&address);
}

TEST(only_a_server_on_loopback_checks_the_host)
{
    assert_true(is_loopback("127.0.0.1") && is_loopback("127.9.0.2") && is_loopback("::1") &&
                is_loopback("::ffff:127.0.0.1"));
    assert_false(is_loopback("0.0.0.0") || is_loopback("::") || is_loopback("10.0.0.127"));
    assert_true(host_is_trusted("Jobs.internal:9464", "jobs.internal"));
    assert_false(host_is_trusted("jobs.internal.example", "jobs.internal"));
}
