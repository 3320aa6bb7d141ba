/* main.c: runs every unit test, or those that match a pattern; --list names them. */
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct CMUnitTest tests[1024];
static size_t test_count;
static uint64_t seed;

/* Before each test, so that it sees the same numbers alone and among the others. */
static int reseed(void **state)
{
    (void)state;
    const char *chosen = getenv("TAILRACE_SEED");
    seed = chosen ? strtoull(chosen, NULL, 10) : 1;
    return 0;
}

void unit_register(const char *name, CMUnitTestFunction test)
{
    if (test_count == sizeof tests / sizeof *tests)
        abort();
    tests[test_count++] =
        (struct CMUnitTest){.name = name, .test_func = test, .setup_func = reseed};
}

uint64_t random_bits(void)
{
    uint64_t bits = seed += 0x9e3779b97f4a7c15; /* SplitMix64 */
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

uint64_t random_below(uint64_t limit)
{
    return random_bits() % limit;
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--list") == 0) {
        for (size_t i = 0; i < test_count; i++)
            puts(tests[i].name);
        return 0;
    }
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests("unit", tests, test_count, NULL, NULL);
}
