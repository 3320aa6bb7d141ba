/* part.h: the files of an output. A function that takes no part's number is about the current
 * one. */
#pragma once

#include "sinks/file/output.h"

/* These return the path, for the caller to free. */
char *part_path(const struct output *output);
char *part_path_of(const struct output *output, uint64_t part, bool is_hidden);
char *part_spool_path(const struct output *output, uint64_t part);
/* Sets an error about the part from errno. Returns false. */
bool part_failed(const struct output *output, enum error_kind kind, struct error *err);
bool part_is_plain_json(const struct output *output);

/* Returns -1 if there is no such file. */
int64_t part_size(const struct output *output, uint64_t part, bool is_hidden);
bool part_exists(const struct output *output, uint64_t part);
/* A hidden part's spool goes with it. */
void part_remove(const struct output *output, uint64_t part, bool is_hidden);
void part_remove_spool(const struct output *output, uint64_t part);
/* Has a hidden part get its visible name once the next checkpoint is saved. */
void part_queue_rename(const struct output *output, uint64_t part);
/* Moves on to a number that is free, so that no finished part is ever written over. A load that
 * is still to be published keeps to its numbers. */
void part_find_free(struct output *output);

/* Opens and locks the part, unless it is open. Creates the file if need be. */
bool part_open(struct output *output, enum error_kind kind, struct error *err);
/* Computes the checksum of up to 1,024 bytes that end at `length`. */
bool part_checksum(int fd, uint64_t length, uint32_t *checksum);
bool part_cut(struct output *output, uint64_t length, struct error *err);
void part_retire_layout(struct output *output);
