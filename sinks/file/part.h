/* part.h: the files of an output. Without a number, these are about its current part. */
#pragma once

#include "sinks/file/output.h"

/* For the caller to free. */
char *part_path(const struct output *output);
/* From errno. Returns false. */
bool part_failed(const struct output *output, enum error_kind kind, struct error *err);
bool part_is_plain_json(const struct output *output);

/* -1 if there is no such file. */
int64_t part_size(const struct output *output, uint64_t part, bool is_hidden);
bool part_exists(const struct output *output, uint64_t part);
void part_remove(const struct output *output, uint64_t part, bool is_hidden);
/* Moves on to a number that is free, so that none is ever written over. */
void part_find_free(struct output *output);

/* Unless it is open. Makes it if need be, and locks it. */
bool part_open(struct output *output, enum error_kind kind, struct error *err);
/* Of the last bytes before that length. */
bool part_checksum(int fd, uint64_t length, uint32_t *checksum);
bool part_cut(struct output *output, uint64_t length, struct error *err);
void part_retire_layout(struct output *output);
