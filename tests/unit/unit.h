/* unit.h: cmocka, with tests that register themselves, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

void unit_register(const char *name, CMUnitTestFunction test);

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    static void run_##name(void **state)                                                           \
    {                                                                                              \
        (void)state;                                                                               \
        name();                                                                                    \
    }                                                                                              \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        unit_register(#name, run_##name);                                                          \
    }                                                                                              \
    static void name(void)

/* The same sequence in every run, unless TAILRACE_SEED is set. */
uint64_t random_bits(void);
uint64_t random_below(uint64_t limit);

void assert_contains(const char *text, const char *part);
