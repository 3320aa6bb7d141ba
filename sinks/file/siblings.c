#include "sinks/file/siblings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"

/* Lists the files that begin with the stem, apart from this run's own. */
static void list(const struct sink_settings *settings, const struct naming *naming,
                 struct strings *paths)
{
    DIR *directory = opendir(naming->directory);
    struct stat info;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (!text_after(entry->d_name, settings->run.stem) ||
            text_equal(entry->d_name, naming->template) ||
            fstatat(dirfd(directory), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0 ||
            S_ISDIR(info.st_mode))
            continue;
        char *path = naming_path(naming, entry->d_name);
        strings_add(paths, path, strlen(path));
        free(path);
    }
    if (directory)
        closedir(directory);
}

bool siblings_check(const struct sink_settings *settings, const struct naming *naming,
                    struct error *err)
{
    struct strings paths = {0};
    if (settings->run.stem && settings->run.write_mode == WRITE_NEW)
        list(settings, naming, &paths);
    bool ok = !paths.count || error_set(err, ERROR_SETUP,
                                        "%s is there already, and its name begins with %s. Remove "
                                        "it, or make the write mode append or truncate",
                                        paths.items[0], settings->run.stem);
    strings_free(&paths);
    return ok;
}

bool siblings_remove(const struct sink_settings *settings, const struct naming *naming,
                     struct error *err)
{
    struct strings paths = {0};
    bool ok = true;
    if (settings->run.stem && settings->run.write_mode == WRITE_TRUNCATE)
        list(settings, naming, &paths);
    for (size_t i = 0; ok && i < paths.count; i++) {
        log_info("removing %s", paths.items[i]);
        ok = unlink(paths.items[i]) == 0 || errno == ENOENT ||
             error_set(err, ERROR_SETUP, "cannot remove %s: %s", paths.items[i], strerror(errno));
    }
    strings_free(&paths);
    return ok;
}
