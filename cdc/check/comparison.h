/* comparison.h: compares each target table with the source tables whose rows go there. */
#pragma once

#include "cdc/capture/outlook.h"
#include "cdc/check/tally.h"

struct comparison {
    size_t number;
    struct target *target;
    const struct prospect **sources;
    size_t source_count;
    struct digester *digester;
    uint64_t rows, differences, in_flight;
    char *obstacle;  /* why its rows could not be compared, or NULL */
    bool is_excused; /* for that, by DDL in flight */
};

/* Set the members down to the tally, and zero the rest. */
struct comparisons {
    struct warehouse *house;
    struct source *source;
    struct router *router;
    const struct map *listing;
    struct tally *tally;
    struct connection *view;
    struct map by_target;      /* a routed table's id to its comparison */
    bool has_failed_to_excuse; /* comparisons_excuse could not ask the target, for this reason */
    struct error excuse_failure;
};

/* `roster` is the job's own, which tells what it has yet to copy. */
bool comparisons_run(struct comparisons *all, const struct outlook *outlook,
                     const struct roster *roster, struct error *err);
/* Takes back the differences in whatever rows the lot changes. */
void comparisons_excuse(void *comparisons, const struct lot *lot);
bool comparison_has_failed(const struct comparison *comparison);
bool comparisons_have_failed(const struct comparisons *all);
void comparisons_free(struct comparisons *all);
