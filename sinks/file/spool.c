#include "sinks/file/spool.h"

#include <errno.h>
#include <libdeflate.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sinks/file/part.h"

/* Each is little-endian. */
struct piece_header {
    uint32_t number, length, checksum;
};

static bool refuse(const char *path, struct error *err)
{
    return error_set(
        err, ERROR_FATAL,
        "something else has moved, removed or changed %s, which has rows that are in no "
        "other file yet. Put it back as it was and run the job again, or start again "
        "with a new path and state directory",
        path);
}

/* Opens the file if it has the spool's content, or with `may_be_longer`, begins with that. */
static FILE *open_own(const struct spool *spool, const char *path, bool may_be_longer,
                      struct error *err)
{
    FILE *file = fopen(path, spool->length ? "r+e" : "w+e");
    if (!file) {
        (void)(spool->length && errno == ENOENT ? refuse(path, err)
                                                : file_failed(path, ERROR_FATAL, err));
        return NULL;
    }
    struct stat info;
    uint32_t checksum;
    if (fstat(fileno(file), &info) == 0 &&
        (may_be_longer || (uint64_t)info.st_size == spool->length) &&
        part_checksum(fileno(file), spool->length, &checksum) && checksum == spool->checksum)
        return file;
    fclose(file);
    refuse(path, err);
    return NULL;
}

bool spool_append(struct spool *spool, const char *path, const struct spool_piece *pieces,
                  size_t count, struct error *err)
{
    FILE *file = open_own(spool, path, false, err);
    if (!file)
        return false;
    bool ok = fseeko(file, 0, SEEK_END) == 0;
    for (size_t i = 0; ok && i < count; i++) {
        const struct spool_piece *piece = &pieces[i];
        if (!piece->length)
            continue;
        struct piece_header header = {
            htole32((uint32_t)i), htole32((uint32_t)piece->length),
            htole32(libdeflate_crc32((uint32_t)i, piece->bytes, piece->length))};
        ok =
            fwrite(&header, sizeof header, 1, file) && fwrite(piece->bytes, piece->length, 1, file);
        spool->length += sizeof header + piece->length;
    }
    uint32_t checksum = 0;
    ok = (ok && fflush(file) == 0 && part_checksum(fileno(file), spool->length, &checksum)) ||
         file_failed(path, ERROR_FATAL, err);
    spool->checksum = checksum;
    return (fclose(file) == 0 || !ok || file_failed(path, ERROR_FATAL, err)) && ok;
}

static bool read_piece(FILE *file, struct piece_header header, struct buffer *buffer)
{
    char *bytes = buffer_reserve(buffer, header.length);
    buffer->length += header.length;
    return fread(bytes, header.length, 1, file) &&
           libdeflate_crc32(header.number, bytes, header.length) == header.checksum;
}

bool spool_read(const struct spool *spool, const char *path, uint64_t offset, size_t first,
                struct buffer *buffers, size_t count, struct error *err)
{
    if (offset >= spool->length)
        return true;
    FILE *file = open_own(spool, path, false, err);
    if (!file)
        return false;
    bool ok = fseeko(file, (off_t)offset, SEEK_SET) == 0;
    while (ok && offset < spool->length) {
        struct piece_header header = {0};
        ok = fread(&header, sizeof header, 1, file);
        header = (struct piece_header){le32toh(header.number), le32toh(header.length),
                                       le32toh(header.checksum)};
        offset += sizeof header + header.length;
        ok = ok && offset <= spool->length &&
             (header.number >= first && header.number - first < count
                  ? read_piece(file, header, &buffers[header.number - first])
                  : fseeko(file, header.length, SEEK_CUR) == 0);
    }
    if (!ok && ferror(file))
        error_set(err, ERROR_FATAL, "cannot read %s: %s", path, strerror(errno));
    else if (!ok)
        refuse(path, err);
    fclose(file);
    return ok;
}

bool spool_cut(const struct spool *spool, const char *path, struct error *err)
{
    if (!spool->length)
        return unlink(path) == 0 || errno == ENOENT || file_failed(path, ERROR_FATAL, err);
    FILE *file = open_own(spool, path, true, err);
    if (!file)
        return false;
    bool ok =
        ftruncate(fileno(file), (off_t)spool->length) == 0 || file_failed(path, ERROR_FATAL, err);
    fclose(file);
    return ok;
}
