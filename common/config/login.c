#include "common/config/login.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"

static unsigned given(const struct job *job, const struct endpoint *endpoint, const char *name)
{
    char key[64];
    snprintf(key, sizeof key, "%s.%s", endpoint->section, name);
    return setting_given(job, key);
}

bool login_read_password(const char *section, const char *path, char **password, struct error *err)
{
    enum { LIMIT_BYTES = 4096 };
    struct buffer content = {0};
    bool ok = file_load(path, LIMIT_BYTES, &content) ||
              error_set(err, ERROR_SETUP, "%s.passwordFile: cannot read %s: %s", section, path,
                        strerror(errno));
    char *text = buffer_text(&content);
    text[strcspn(text, "\r\n")] = '\0';
    const char *after_mark = text_after(text, UTF8_BOM);
    string_replace(password, after_mark ? after_mark : text);
    buffer_free(&content);
    return ok;
}

static bool choose_password(const struct job *job, struct endpoint *endpoint, struct error *err)
{
    static const char *const keys[] = {"url", "password", "passwordFile", "passwordCommand"};
    const char *latest = NULL, *of = endpoint->section;
    for (size_t i = endpoint->password ? 0 : 1; i < COUNT_OF(keys); i++) {
        if (!given(job, endpoint, keys[i]) || (i == 3 && !endpoint->password_command.count))
            continue;
        const char *other = latest;
        if (!latest || given(job, endpoint, keys[i]) > given(job, endpoint, latest))
            latest = keys[i];
        if (other)
            log_warning("both %s.%s and %s.%s give a password; using that of %s.%s", of, other, of,
                        keys[i], of, latest);
    }
    if (latest != keys[3])
        strings_free(&endpoint->password_command);
    bool is_source = endpoint == &job->source.endpoint;
    if (latest == keys[2])
        return login_read_password(of,
                                   is_source ? job->source.password_file : job->sink.password_file,
                                   &endpoint->password, err);
    if (latest == keys[1])
        string_replace(&endpoint->password, is_source ? job->source.password : job->sink.password);
    else if (!latest && is_source) /* the source's password must reach no other server */
        string_replace(&endpoint->password, getenv("MYSQL_PWD"));
    return true;
}

bool login_check_files(const char *section, const char *ca, const char *cert, const char *key,
                       struct error *err)
{
    const char *files[] = {ca, cert, key};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] && access(files[i], R_OK) != 0)
            return error_set(err, ERROR_SETUP, "%s.tls: cannot read %s: %s", section, files[i],
                             strerror(errno));
    return !cert == !key ||
           error_set(err, ERROR_SETUP, "%s.tls.cert and %s.tls.key go together: give both", section,
                     section);
}

static bool check_tls(const struct job *job, struct endpoint *endpoint, struct error *err)
{
    const char *of = endpoint->section;
    if ((endpoint->tls.ca || endpoint->tls.cert || endpoint->tls.key) &&
        endpoint->tls.mode == TLS_DISABLED)
        return error_set(err, ERROR_SETUP,
                         "%s.tls names a file, but its mode is disabled. Change the mode, or "
                         "take the file out",
                         of);
    if (!login_check_files(of, endpoint->tls.ca, endpoint->tls.cert, endpoint->tls.key, err))
        return false;
    /* A server that takes tokens asks for them in clear text. */
    if (endpoint->password_command.count && !given(job, endpoint, "tls.mode"))
        endpoint->tls.mode = TLS_REQUIRED;
    if (endpoint->tls.ca && !given(job, endpoint, "tls.mode"))
        endpoint->tls.mode = TLS_VERIFY_CA;
    if (endpoint->tls.ca && endpoint->tls.mode < TLS_VERIFY_CA)
        return error_set(err, ERROR_SETUP,
                         "%s.tls.ca is only used to verify the server. Set %s.tls.mode to "
                         "verify-ca or verify-identity, or take it out",
                         of, of);
    if (!endpoint->tls.ca && endpoint->tls.mode >= TLS_VERIFY_CA &&
        !(endpoint == &job->sink.endpoint && job->sink.type->verifies_without_ca))
        return error_set(
            err, ERROR_SETUP,
            "%s.tls.mode asks to verify the server, which needs %s.tls.ca: the file of "
            "the authority that signed its certificate",
            of, of);
    return true;
}

bool login_resolve(const struct job *job, struct endpoint *endpoint, struct error *err)
{
    return choose_password(job, endpoint, err) && check_tls(job, endpoint, err);
}

void login_free(struct endpoint *endpoint)
{
    free(endpoint->host);
    free(endpoint->user);
    free(endpoint->password);
    free(endpoint->database);
}
