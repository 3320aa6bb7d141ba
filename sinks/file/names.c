#include "sinks/file/names.h"

#include <glob.h>
#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/config/routes.h"

enum { DAY_MS = 86400000 };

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
    naming->is_dated = strstr(path, DATE_PLACE);
    bool has_places = naming->varies || naming->is_dated;
    const char *slash = memrchr(path, '/', has_places ? strcspn(path, "{") : strlen(path));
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

uint64_t naming_today(void)
{
    return (uint64_t)clock_wall_ms() / DAY_MS;
}

static char *fill_date(const char *name, const char *date)
{
    struct buffer text = {0};
    for (const char *place; (place = strstr(name, DATE_PLACE)); name = place + strlen(DATE_PLACE)) {
        buffer_add(&text, name, (size_t)(place - name));
        buffer_add_text(&text, date);
    }
    buffer_add_text(&text, name);
    return buffer_take(&text);
}

static char *fill_day(const char *name, uint64_t day)
{
    char date[TEMPORAL_MAX_CHARS];
    *put_date(date, civil_from_epoch(day * (DAY_MS / 1000))) = '\0';
    return fill_date(name, date);
}

void naming_fix_day(struct naming *naming, uint64_t day)
{
    char *template = fill_day(naming->template, day);
    free(naming->template);
    naming->template = template;
    naming->is_dated = false;
}

/* Dots are escaped too, so that {db}.{table} never gives two tables one name. */
static char *escape(const struct naming *naming, const char *name)
{
    const char *special = naming->is_dated ? "/\\.%{}" : "/\\.%";
    struct buffer escaped = {0};
    for (; *name; name++)
        if ((uint8_t)*name < ' ' || strchr(special, *name))
            buffer_printf(&escaped, "%%%02X", *name);
        else
            buffer_add_char(&escaped, *name);
    return buffer_take(&escaped);
}

char *naming_file_of(const struct naming *naming, const struct table *table)
{
    char *db = escape(naming, table->db), *name = escape(naming, table->name);
    char *file = template_fill(naming->template, db, name);
    free(db);
    free(name);
    return file;
}

char *naming_path(const struct naming *naming, const char *name)
{
    return string_printf("%s%s", naming->directory, name);
}

char *naming_dated_path(const struct naming *naming, const char *name, uint64_t day)
{
    if (!naming->is_dated)
        return naming_path(naming, name);
    char *filled = fill_day(name, day), *path = naming_path(naming, filled);
    free(filled);
    return path;
}

char *naming_undated_path(const struct naming *naming, const char *name)
{
    char *path = naming_path(naming, name);
    char *rest = naming->is_dated ? strstr(path + strlen(naming->directory), DATE_PLACE) : NULL;
    while (rest && (rest = strchr(rest, '/')))
        *rest = '.';
    return path;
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

static void add_literal_pattern(struct buffer *pattern, const char *text, const char *end)
{
    for (; text < end; text++) {
        buffer_add_text(pattern, strchr("*?[\\", *text) ? "\\" : "");
        buffer_add_char(pattern, *text);
    }
}

/* Returns a glob pattern, to free, for the name's parts and for some other files. */
static char *pattern_of_parts(const struct naming *naming, const char *name)
{
    const char *slash = strrchr(name, '/'), *endings = find_endings(slash ? slash + 1 : name);
    struct buffer relative = {0}, whole = {0};
    add_literal_pattern(&relative, name, endings);
    buffer_add_text(&relative, "_*");
    add_literal_pattern(&relative, endings, strchr(endings, '\0'));
    char *dated = fill_date(buffer_text(&relative),
                            naming->is_dated ? "[0-9]?[0-9]?-[01]?-[0-3]?" : DATE_PLACE);
    add_literal_pattern(&whole, naming->directory, strchr(naming->directory, '\0'));
    buffer_add_text(&whole, dated);
    buffer_free(&relative);
    free(dated);
    return buffer_take(&whole);
}

uint64_t naming_find_parts(const struct naming *naming, const char *name, uint64_t first,
                           struct strings *paths)
{
    enum { MOST_PARTS = 10000000 }; /* a larger number is someone's date */
    char *pattern = pattern_of_parts(naming, name), *model = naming_dated_path(naming, name, 0);
    const char *endings = find_endings(strrchr(model, '/') + 1);
    uint64_t last = 0;
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i], *number = path + (endings - model) + 1;
        uint64_t part = strtoull(number, NULL, 10);
        char digits[24];
        snprintf(digits, sizeof digits, "%06" PRIu64, part);
        const char *rest = text_after(number, digits);
        if (!part || part >= MOST_PARTS || !rest || strlen(rest) != strlen(endings))
            continue;
        last = part > last ? part : last;
        if (part >= first)
            strings_add(paths, path, strlen(path));
    }
    globfree(&found);
    free(pattern);
    free(model);
    return last;
}
