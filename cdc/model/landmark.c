#include "cdc/model/landmark.h"

#include "cdc/base/number.h"
#include "cdc/base/text.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

/* Seconds or milliseconds since 1970, as far as the number of digits tells. */
static bool parse_epoch(const char *text, int64_t *time_ms)
{
    uint64_t number;
    size_t digits = strlen(text);
    if ((digits != 10 && digits != 13) || !parse_unsigned(text, &number))
        return false;
    *time_ms = (int64_t)number * (digits == 10 ? 1000 : 1);
    return true;
}

/* ISO 8601, in UTC unless it has an offset. A date alone would be a MariaDB GTID. */
static bool parse_time(const char *text, int64_t *time_ms)
{
    struct tm fields = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &fields);
    if (!rest || (*rest != 'T' && *rest != ' ') || !(rest = strptime(rest + 1, "%H:%M", &fields)))
        return false;
    if (*rest == ':' && !(rest = strptime(rest + 1, "%S", &fields)))
        return false;
    int64_t fraction_ms = 0;
    if (*rest == '.')
        for (int64_t unit_ms = 100; isdigit((uint8_t) * ++rest); unit_ms /= 10)
            fraction_ms += (*rest - '0') * unit_ms;
    if (*rest && (!(rest = strptime(rest, "%z", &zone)) || *rest))
        return false;
    int day = fields.tm_mday;
    *time_ms = (timegm(&fields) - zone.tm_gmtoff) * 1000 + fraction_ms;
    return fields.tm_mday == day; /* or that month has no such day */
}

static bool is_gtid_set(const char *text)
{
    struct gtids set = {0};
    bool is_set = gtids_add(&set, text) && set.count;
    gtids_free(&set);
    return is_set;
}

bool landmark_parse(struct landmark *landmark, const char *text)
{
    *landmark = (struct landmark){.gtids = text};
    if (text_equal(text, "earliest"))
        landmark->kind = LANDMARK_EARLIEST;
    else if (parse_epoch(text, &landmark->time_ms) || parse_time(text, &landmark->time_ms))
        landmark->kind = LANDMARK_TIME;
    else if (is_gtid_set(text))
        landmark->kind = LANDMARK_GTIDS;
    else if (strchr(text, ':') == strrchr(text, ':') && position_parse(&landmark->position, text))
        landmark->kind = LANDMARK_POSITION;
    else
        return text_equal(text, "now");
    return true;
}
