#include "sinks/file/names.h"

#include <dirent.h>
#include <inttypes.h>

#include "common/base/text.h"
#include "common/config/routes.h"

/* Returns the absolute path with a slash at the end. Only the part that exists is resolved, so the
 * result is the same before and after the job has made its directories. */
static char *make_absolute(const char *directory)
{
    size_t length = strlen(directory);
    char *real = NULL;
    for (;;) {
        char *start = length ? string_slice(directory, length) : string_copy(".");
        real = realpath(start, NULL);
        free(start);
        if (real || !length)
            break;
        const char *slash = memrchr(directory, '/', length - 1);
        length = slash ? (size_t)(slash - directory) + 1 : 0;
    }
    char *whole = string_printf("%s%s%s", real ? real : ".", text_equal(real, "/") ? "" : "/",
                                directory + length);
    free(real);
    return whole;
}

void naming_init(struct naming *naming, const char *path)
{
    naming->varies = template_varies(path);
    const char *slash = memrchr(path, '/', naming->varies ? strcspn(path, "{") : strlen(path));
    char *directory = string_slice(path, slash ? (size_t)(slash - path) + 1 : 0);
    naming->directory = make_absolute(directory);
    naming->template = string_copy(slash ? slash + 1 : path);
    free(directory);
}

void naming_free(struct naming *naming)
{
    free(naming->directory);
    free(naming->template);
}

/* Dots are escaped too, so that {db}.{table} never gives two tables one name. */
static char *escape(const char *name)
{
    struct buffer escaped = {0};
    for (; *name; name++)
        buffer_printf(&escaped, (uint8_t)*name < ' ' || strchr("/\\.%", *name) ? "%%%02X" : "%c",
                      *name);
    return buffer_take(&escaped);
}

char *naming_file_of(const struct naming *naming, const struct table *table)
{
    char *db = escape(table->db), *name = escape(table->name);
    char *file = template_fill(naming->template, db, name);
    free(db);
    free(name);
    return file;
}

char *naming_path(const struct naming *naming, const char *name)
{
    return string_printf("%s%s", naming->directory, name);
}

/* Finds where a name's extensions begin, such as .csv.gz; or else the name's end. */
static const char *find_endings(const char *name)
{
    static const char *const packed[] = {".gz", ".zst", NULL};
    const char *dot = strrchr(name, '.');
    const char *earlier =
        text_index(packed, dot) >= 0 ? memrchr(name, '.', (size_t)(dot - name)) : NULL;
    return earlier ? earlier : dot ? dot : name + strlen(name);
}

char *path_of_part(const char *path, uint64_t part, bool is_hidden)
{
    if (!part)
        return string_copy(path);
    const char *name = strrchr(path, '/') + 1, *endings = find_endings(name);
    return string_printf("%.*s%s%.*s_%06" PRIu64 "%s%s", (int)(name - path), path,
                         is_hidden ? "." : "", (int)(endings - name), name, part, endings,
                         is_hidden ? ".open" : "");
}

uint64_t path_last_part(const char *path)
{
    enum { MOST_PARTS = 10000000 }; /* a larger number is someone's date */
    const char *name = strrchr(path, '/') + 1;
    size_t stem = (size_t)(find_endings(name) - name);
    char *home = string_slice(path, (size_t)(name - path));
    DIR *directory = opendir(home);
    uint64_t last = 0;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (strncmp(entry->d_name, name, stem) != 0 || entry->d_name[stem] != '_')
            continue;
        uint64_t part = strtoull(entry->d_name + stem + 1, NULL, 10);
        char *expected = path_of_part(path, part, false);
        if (part > last && part < MOST_PARTS && text_equal(expected + strlen(home), entry->d_name))
            last = part;
        free(expected);
    }
    if (directory)
        closedir(directory);
    free(home);
    return last;
}
