#include "common/base/host.h"

#include <arpa/inet.h>
#include <limits.h>
#include <strings.h>
#include <unistd.h>

#include "common/base/text.h"

bool address_is_loopback(const struct sockaddr_storage *address)
{
    if (address->ss_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
               IN_LOOPBACKNET;
    const struct in6_addr *ip = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(ip) ||
           (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == IN_LOOPBACKNET);
}

static bool is_trusted_name(char *name, const char *listen_host)
{
    char machine[HOST_NAME_MAX + 1] = "";
    char *last_dot = strrchr(name, '.');
    if (last_dot && !last_dot[1])
        *last_dot = '\0';
    last_dot = strrchr(name, '.');
    /* RFC 6761 reserves every name below localhost. */
    return strcasecmp(last_dot ? last_dot + 1 : name, "localhost") == 0 ||
           strcasecmp(name, listen_host) == 0 ||
           (gethostname(machine, sizeof machine) == 0 && strcasecmp(name, machine) == 0);
}

bool host_is_trusted(const char *header, const char *listen_host)
{
    if (!header)
        return true;
    bool is_ipv6 = *header == '[';
    char *name = string_slice(header + is_ipv6, strcspn(header + is_ipv6, is_ipv6 ? "]" : ":"));
    bool is_trusted = inet_pton(is_ipv6 ? AF_INET6 : AF_INET, name, &(struct in6_addr){0}) == 1 ||
                      is_trusted_name(name, listen_host);
    free(name);
    return is_trusted;
}
