/* addresses.h: MariaDB's UUID, INET4 and INET6 as the text that SELECT gives. No I/O.
 *
 * Each writes at `out`, adds no terminator, and returns the new end. */
#pragma once

#include <stdint.h>

enum { ADDRESS_MAX_CHARS = 48 };

char *put_uuid(char *out, const uint8_t bytes[16]);
char *put_inet4(char *out, const uint8_t bytes[4]);
char *put_inet6(char *out, const uint8_t bytes[16]);
