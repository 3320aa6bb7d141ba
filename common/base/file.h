/* file.h: whole reads and writes, and durable names. Failures leave their cause in errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/buffer.h"

bool file_write_all(int fd, const void *bytes, size_t length);

/* A file that ends early fails with ENODATA. */
bool file_read_at(int fd, void *bytes, size_t length, uint64_t offset);

/* Appends the whole file. One of more than `limit` bytes fails with EFBIG. */
bool file_load(const char *path, size_t limit, struct buffer *out);

/* Whether it is certain that nothing has this name. After any other failure to look, and for a link
 * that leads nowhere, it is false, so that the attempt to open the file reports the cause. */
bool file_is_absent(const char *path);

/* Makes the directory entry of `path` survive a power failure. */
bool file_sync_parent(const char *path);

/* Makes the directories that lead to a path. */
bool file_make_parents(const char *path);
/* The errno that writing a file in the directory would meet, or 0. With `makes_parents`, the
 * directory need not exist yet. */
int file_probe_directory(const char *directory, bool makes_parents);
/* Whether it can be run, by its path or from a directory in PATH. */
bool file_is_program(const char *name);
/* Like mkdir -p. The last directory is private to its owner. */
bool file_make_directories(const char *path);
