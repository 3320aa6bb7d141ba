#include "cdc/pipeline/pace.h"
#include "common/model/start_spec.h"
#include "tests/unit/unit.h"

#include "common/base/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define UUID "3e11fa47-71ca-11e1-9e33-c80aa9429562"

static void check_text(const char *written, const char *expected)
{
    struct gtids set = {.is_known = true};
    assert_int_equal(gtids_add(&set, written), expected != NULL);
    char *text = gtids_text(&set);
    if (expected)
        assert_string_equal(text, expected);
    free(text);
    gtids_free(&set);
}

TEST(gtid_sets_print_as_the_server_does)
{
    check_text("3E11FA47-71CA-11E1-9E33-C80AA9429562:7:1-3:4,\n" UUID ":b:2:a:9",
               UUID ":1-4:7:a:9:b:2");
    check_text("1-2-30, 0-1-5,0-2-4", "0-2-4,1-2-30");
    check_text(UUID ":0", NULL);
    check_text(UUID ":5-4", NULL);
    check_text(UUID ":tag", NULL);
    check_text("0-1-99999999999999999999", NULL);
    check_text("0-1-2x", NULL);
}

TEST(a_gtid_set_agrees_with_an_array)
{
    for (int round = 0; round < 300; round++) {
        bool has[2][41] = {0};
        char gtid[GTID_MAX_CHARS];
        struct gtids set = {0};
        for (int i = 0; i < round % 30; i++) {
            uint64_t tag = random_below(2), first = 1 + random_below(37),
                     last = first + random_below(3);
            snprintf(gtid, sizeof gtid, UUID "%s:%" PRIu64 "-%" PRIu64, tag ? ":t" : "", first,
                     last);
            assert_true(gtids_add(&set, gtid));
            while (first <= last)
                has[tag][first++] = true;
        }
        size_t runs = 0;
        for (size_t i = 0; i < 80; i++) {
            size_t tag = i / 40, number = 1 + i % 40;
            snprintf(gtid, sizeof gtid, UUID "%s:%zu", tag ? ":t" : "", number);
            assert_int_equal(gtids_has(&set, gtid), has[tag][number]);
            runs += has[tag][number] && !has[tag][number - 1];
        }
        assert_int_equal(set.count, runs);
        gtids_free(&set);
    }
}

TEST(each_form_of_start_spec_is_told_from_the_others)
{
    static const struct {
        const char *text;
        int kind;
        int64_t time_ms;
    } cases[] = {
        {"now", START_SPEC_NOW, 0},
        {"binlog.000042:4", START_SPEC_POSITION, 0},
        {UUID ":57", START_SPEC_GTIDS, 0},
        {"2026-12-25", START_SPEC_GTIDS, 0},
        {"1970-01-02T00:00:01.5Z", START_SPEC_TIME, 86401500},
        {"1970-01-02 01:00+01:00", START_SPEC_TIME, 86400000},
        {"1750000000", START_SPEC_TIME, 1750000000000},
        {"2026-02-30T00:00:00Z", -1, 0},
        {"2026-02-03T25:00:10", -1, 0},
        {"", -1, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct start_spec spec;
        assert_int_equal(start_spec_parse(&spec, cases[i].text, &(struct error){0}) ? (int)spec.kind
                                                                                    : -1,
                         cases[i].kind);
        if (cases[i].kind == START_SPEC_TIME)
            assert_int_equal(spec.time_ms, cases[i].time_ms);
    }
}

TEST(the_pace_holds_the_tighter_limit_despite_stalls)
{
    for (int round = 0; round < 200; round++) {
        struct pace pace = {.events_per_s = round % 3 ? 10 + (int64_t)random_below(1000000) : 0,
                            .bytes_per_s =
                                round % 3 != 1 ? 100000 + (int64_t)random_below(100000000) : 0};
        uint64_t size = 50 + random_below(5000);
        int64_t now_us = 1;
        double events = 0, bytes = 0;
        while (now_us < 20000000) {
            int64_t delay_us = pace_delay_us(&pace, now_us);
            now_us += (delay_us > 0 ? delay_us : 0) +
                      (int64_t)random_below(random_below(30) ? 1000 : 150000);
            size_t count = pace_portion(&pace);
            uint64_t written = count * (size + random_below(size));
            pace_charge(&pace, count, written, now_us);
            events += (double)count;
            bytes += (double)written;
        }
        double share = fmax(pace.events_per_s ? events / (double)pace.events_per_s : 0,
                            pace.bytes_per_s ? bytes / (double)pace.bytes_per_s : 0) /
                       ((double)now_us / 1e6);
        assert_true(share > 0.95 && share < 1.05);
    }
}
