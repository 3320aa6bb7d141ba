#include "sinks/s3/profile.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

enum { MOST_FILE_BYTES = 16 << 20 };

const char *environment_get(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *profile_get(const struct profile *profile, const char *key)
{
    const char *value = map_get(&profile->values, key);
    return value && *value ? value : NULL;
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length && isspace((uint8_t)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* Whether the line, which begins with a bracket, opens the section `kind` `name`. */
static bool opens_section(char *line, const char *kind, const char *name)
{
    line[strcspn(line, "]")] = '\0';
    line = trim(line + 1);
    const char *rest = kind ? text_after(line, kind) : NULL;
    if (rest && isblank((uint8_t)*rest))
        return text_equal(rest + strspn(rest, " \t"), name);
    bool may_be_bare = !kind || (text_equal(kind, "profile") && text_equal(name, "default"));
    return may_be_bare && text_equal(line, name);
}

/* Adds the section's keys to the map. Returns whether the text has that section. */
static bool read_section(const char *text, const char *kind, const char *name, struct map *values)
{
    char *copy = string_copy(text), *rest = copy;
    const char *outer = NULL;
    bool is_inside = false, is_found = false;
    for (char *line; (line = strsep(&rest, "\n"));) {
        bool is_indented = isblank((uint8_t)*line);
        line = trim(line);
        char *equals = strchr(line, '=');
        if (*line == '[') {
            is_found |= is_inside = opens_section(line, kind, name);
            outer = NULL;
        } else if (is_inside && equals && *line != '#' && *line != ';') {
            *equals = '\0';
            char *key = trim(line), *value = trim(equals + 1);
            utf8_lower(key);
            bool is_inner = is_indented && outer;
            char *path = is_inner ? string_printf("%s.%s", outer, key) : string_copy(key);
            free(map_put(values, path, string_copy(value)));
            free(path);
            outer = is_inner ? outer : *value ? NULL : key;
        }
    }
    free(copy);
    return is_found;
}

/* A service's home directory is often missing or closed to it, which counts as having no file. */
static bool load_file(const char *variable, const char *name, struct buffer *text,
                      struct error *err)
{
    const char *given = environment_get(variable), *home = environment_get("HOME");
    if (!given && !home)
        return true;
    char *path = !given                            ? string_printf("%s/.aws/%s", home, name)
                 : home && text_after(given, "~/") ? string_printf("%s%s", home, given + 1)
                                                   : string_copy(given);
    bool ok = file_load(path, MOST_FILE_BYTES, text) || errno == ENOENT || errno == ENOTDIR ||
              (!given && errno == EACCES && home && access(home, X_OK) != 0) ||
              error_set(err, ERROR_SETUP, "cannot read %s: %s. Let the job read it, or set %s",
                        path, strerror(errno), variable);
    free(path);
    return ok;
}

bool profile_load(struct profile *profile, const char *name, struct error *err)
{
    name = name ? name : environment_get("AWS_PROFILE");
    *profile = (struct profile){.name = string_copy(name ? name : "default")};
    struct buffer config = {0}, credentials = {0};
    bool ok = load_file("AWS_CONFIG_FILE", "config", &config, err) &&
              load_file("AWS_SHARED_CREDENTIALS_FILE", "credentials", &credentials, err);
    bool is_found = read_section(buffer_text(&config), "profile", profile->name, &profile->values);
    char *services = map_remove(&profile->values, "services");
    if (services)
        read_section(buffer_text(&config), "services", services, &profile->values);
    free(services);
    is_found |= read_section(buffer_text(&credentials), NULL, profile->name, &profile->values);
    buffer_free(&config);
    buffer_free(&credentials);
    return ok && (is_found || text_equal(profile->name, "default") ||
                  error_set(err, ERROR_SETUP,
                            "AWS's config and credentials files have no profile %s. Add it, or "
                            "change sink.s3.profile or AWS_PROFILE",
                            profile->name));
}

void profile_free(struct profile *profile)
{
    free(profile->name);
    map_free(&profile->values, free);
}
