/* json.h: conveniences over cJSON for records and reports. Never for the row path. */
#pragma once

#include <cJSON.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "common/base/map.h"
#include "common/base/memory.h"

/* Readers take a NULL object, and give NULL, 0 or false for a missing member. */
const cJSON *json_get(const cJSON *object, const char *key);
const char *json_get_string(const cJSON *object, const char *key);
bool json_get_bool(const cJSON *object, const char *key);
void json_get_strings(const cJSON *object, const char *key, struct strings *out);
/* Reads an object of strings into the map, replacing its content. The map owns the texts. */
void json_get_texts(const cJSON *object, const char *key, struct map *out);

/* cJSON's numbers are doubles, so records keep their integers as strings of digits. */
uint64_t json_get_u64(const cJSON *object, const char *key);
void json_put_u64(cJSON *object, const char *key, uint64_t value);

/* A uint64_t member of a struct, and its key in a record. A list of them ends with a NULL key. */
struct json_counter {
    const char *key;
    size_t offset;
};

void json_get_counters(const cJSON *object, const struct json_counter *counters, void *owner);
void json_put_counters(cJSON *object, const struct json_counter *counters, const void *owner,
                       bool omits_zeros);

/* For reports, which are only printed: an exact JSON number. */
void json_put_number(cJSON *object, const char *key, uint64_t value);

/* NULL becomes null. */
void json_put_string(cJSON *object, const char *key, const char *text);
void json_put_strings(cJSON *object, const char *key, const struct strings *list);
void json_put_texts(cJSON *object, const char *key, const struct map *texts);

/* Adds an empty object to an array, and returns it. */
cJSON *json_append_object(cJSON *array);

/* Prints compactly into a string to free, and deletes the tree. NULL passes through. */
char *json_finish(cJSON *tree);

void json_print_indented(const cJSON *json, FILE *out);
