#include "cdc/pipeline/pace.h"

#include <math.h>

/* A portion is the events of PORTION_US. Lost time, such as for a commit, is made up for, but no
 * more than SLACK_US of it. */
enum { PORTION_US = 20000, SLACK_US = 250000, FIRST_GUESS_BYTES = 1024 };

static double cost_us(const struct pace *pace, double events, double bytes)
{
    return 1e6 * fmax(pace->events_per_s ? events / (double)pace->events_per_s : 0,
                      pace->bytes_per_s ? bytes / (double)pace->bytes_per_s : 0);
}

size_t pace_portion(const struct pace *pace)
{
    double each_us = cost_us(pace, 1, pace->event_bytes ? pace->event_bytes : FIRST_GUESS_BYTES);
    return each_us ? (size_t)ceil(PORTION_US / each_us) : SIZE_MAX;
}

int64_t pace_delay_us(const struct pace *pace, int64_t now_us)
{
    return pace->next_write_us - now_us;
}

void pace_charge(struct pace *pace, size_t events, uint64_t bytes, int64_t start_us)
{
    if (!pace->next_write_us)
        pace->next_write_us = start_us;
    else if (pace->next_write_us < start_us - SLACK_US)
        pace->next_write_us = start_us - SLACK_US;
    pace->next_write_us += llround(cost_us(pace, (double)events, (double)bytes));
    pace->event_bytes = (double)bytes / (double)events;
}
