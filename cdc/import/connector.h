/* connector.h: what the parts of the reading of a Kafka Connect definition share. */
#pragma once

#include "cdc/import/draft.h"

struct connector {
    struct draft *draft;
    struct map config;     /* of texts as a job file would have them */
    struct map unprovided; /* why a value cannot be had, which matters only if it is needed */
    struct map taken;      /* those that have been dealt with */
};

/* NULL if it is missing or blank. The second also gives the blank. */
const char *connector_take(struct connector *connector, const char *key);
const char *connector_take_any(struct connector *connector, const char *key);
/* Gives its value to that key of the job. */
void connector_pass(struct connector *connector, const char *key, const char *ours);
bool connector_says(struct connector *connector, const char *key, const char *word);

/* Splits at commas, of which `\,` is a literal one. */
void connector_split(const char *list, struct strings *items);

/* connector_providers.c: the text as a job file would have it, to free; or NULL. */
char *connector_provide(const char *key, const char *text, struct error *err);
/* connector_selection.c */
void connector_select(struct connector *connector);
/* connector_records.c: converters and transforms. */
void connector_shape_records(struct connector *connector);
