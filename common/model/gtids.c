#include "common/model/gtids.h"

#include "common/base/buffer.h"
#include "common/base/number.h"
#include "common/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum { UUID_CHARS = 36, MAX_TAG_CHARS = 32 };

static bool is_domain(const struct gtid_run *run)
{
    return !strchr(run->origin, '-');
}

static void reserve(struct gtids *set, size_t count)
{
    if (count > set->capacity)
        set->runs = memory_resize(set->runs, set->capacity = 2 * count, sizeof *set->runs);
}

/* Negative if the first lies wholly before the second, and 0 if they make one run. */
static int compare_runs(const struct gtid_run *a, const struct gtid_run *b)
{
    int order = strcmp(a->origin, b->origin);
    if (order || is_domain(a))
        return order;
    return (a->first - 1 > b->last) - (b->first - 1 > a->last);
}

void gtids_add_run(struct gtids *set, const struct gtid_run *run)
{
    struct gtid_run merged = *run;
    size_t from = 0;
    while (from < set->count && compare_runs(&set->runs[from], run) < 0)
        from++;
    size_t to = from;
    for (; to < set->count && !compare_runs(&set->runs[to], run); to++) {
        if (!is_domain(run) && set->runs[to].first < merged.first)
            merged.first = set->runs[to].first;
        if (!is_domain(run) && set->runs[to].last > merged.last)
            merged.last = set->runs[to].last;
    }
    reserve(set, set->count + 1);
    if (to != from + 1)
        memmove(set->runs + from + 1, set->runs + to, (set->count - to) * sizeof *run);
    set->count = set->count + 1 - (to - from);
    set->runs[from] = merged;
}

static bool take_char(const char **text, char c)
{
    return **text == c && ++*text;
}

static bool take_number(const char **text, uint64_t *number)
{
    const char *start = *text;
    for (*number = 0; isdigit((uint8_t) * *text); ++*text)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, **text - '0', number))
            return false;
    return *text > start;
}

static void take_word(const char **text, size_t length, char *out)
{
    for (; length; length--, ++*text)
        *out++ = (char)(**text >= 'A' && **text <= 'Z' ? **text - 'A' + 'a' : **text);
    *out = '\0';
}

static bool at_uuid(const char *text)
{
    const char *colon = strchr(text, ':');
    return colon && colon - text == UUID_CHARS && text[8] == '-' && text[23] == '-' &&
           !memchr(text, ',', UUID_CHARS);
}

/* UUID, then intervals and tags in any order, each after a colon. */
static bool add_mysql(struct gtids *set, const char **text)
{
    struct gtid_run run;
    bool has_interval = false;
    take_word(text, UUID_CHARS, run.origin);
    while (take_char(text, ':')) {
        has_interval = isdigit((uint8_t) * *text);
        if (has_interval) {
            if (!take_number(text, &run.first))
                return false;
            run.last = run.first;
            if ((take_char(text, '-') && !take_number(text, &run.last)) || !run.first ||
                run.last < run.first)
                return false;
            gtids_add_run(set, &run);
            continue;
        }
        size_t length = strcspn(*text, ":, \n");
        if (!length || length > MAX_TAG_CHARS)
            return false;
        run.origin[UUID_CHARS] = ':';
        take_word(text, length, run.origin + UUID_CHARS + 1);
    }
    return has_interval;
}

static bool add_mariadb(struct gtids *set, const char **text)
{
    struct gtid_run run;
    uint64_t domain;
    if (!take_number(text, &domain) || !take_char(text, '-') || !take_number(text, &run.first) ||
        !take_char(text, '-') || !take_number(text, &run.last))
        return false;
    *put_unsigned(run.origin, domain) = '\0';
    gtids_add_run(set, &run);
    return true;
}

static const char *skip_separators(const char *text)
{
    while (*text == ',' || isspace((uint8_t)*text))
        text++;
    return text;
}

bool gtids_add(struct gtids *set, const char *text)
{
    while (*(text = skip_separators(text)))
        if (!(at_uuid(text) ? add_mysql(set, &text) : add_mariadb(set, &text)) ||
            (*text && skip_separators(text) == text))
            return false;
    return true;
}

void gtids_merge(struct gtids *set, const struct gtids *other)
{
    for (size_t i = 0; i < other->count; i++)
        if (!gtids_contain(set, &(struct gtids){.runs = &other->runs[i], .count = 1}))
            gtids_add_run(set, &other->runs[i]);
}

void gtids_merge_other_domains(struct gtids *set, const struct gtids *other,
                               const struct gtids *known)
{
    for (size_t i = 0; i < other->count; i++) {
        size_t at = 0;
        while (at < known->count && compare_runs(&known->runs[at], &other->runs[i]))
            at++;
        if (at == known->count)
            gtids_add_run(set, &other->runs[i]);
    }
}

void gtids_close(struct gtids *set)
{
    if (set->is_known)
        gtids_add(set, set->open);
    set->open[0] = '\0';
}

static bool run_contains(const struct gtid_run *run, const struct gtid_run *other)
{
    if (strcmp(run->origin, other->origin) != 0)
        return false;
    if (is_domain(run)) /* two servers can each have written that number */
        return other->last < run->last || (other->last == run->last && other->first == run->first);
    return run->first <= other->first && other->last <= run->last;
}

bool gtids_contain(const struct gtids *set, const struct gtids *other)
{
    size_t at = 0;
    for (size_t i = 0; i < other->count; i++)
        while (at < set->count && !run_contains(&set->runs[at], &other->runs[i]))
            at++;
    return !other->count || at < set->count;
}

bool gtids_has(const struct gtids *set, const char *gtid)
{
    struct gtids one = {0};
    bool has = gtids_add(&one, gtid) && one.count && gtids_contain(set, &one);
    gtids_free(&one);
    return has;
}

bool gtids_share_writer(const struct gtids *set, const char *list)
{
    struct buffer writer = {0};
    bool found = false;
    for (const struct gtid_run *run = set->runs; !found && run && run < set->runs + set->count;
         run++) {
        writer.length = 0;
        if (is_domain(run))
            buffer_printf(&writer, "%s-%" PRIu64 "-", run->origin, run->first);
        else
            buffer_add(&writer, run->origin, UUID_CHARS);
        for (const char *item = list; !found && *(item = skip_separators(item));
             item += strcspn(item, ","))
            found = text_after(item, buffer_text(&writer));
    }
    buffer_free(&writer);
    return found;
}

static void print_run(struct buffer *out, const struct gtid_run *run, const struct gtid_run *before)
{
    const char *comma = before ? "," : "";
    if (is_domain(run)) {
        buffer_printf(out, "%s%s-%" PRIu64 "-%" PRIu64, comma, run->origin, run->first, run->last);
        return;
    }
    if (!before || strncmp(before->origin, run->origin, UUID_CHARS) != 0)
        buffer_printf(out, "%s%s", comma, run->origin);
    else if (strcmp(before->origin, run->origin) != 0)
        buffer_add_text(out, run->origin + UUID_CHARS);
    buffer_printf(out, ":%" PRIu64, run->first);
    if (run->last > run->first)
        buffer_printf(out, "-%" PRIu64, run->last);
}

char *gtids_text(const struct gtids *set)
{
    struct buffer text = {0};
    if (!set->is_known)
        return NULL;
    for (size_t i = 0; i < set->count; i++)
        print_run(&text, &set->runs[i], i ? &set->runs[i - 1] : NULL);
    return buffer_take(&text);
}

void gtids_copy(struct gtids *set, const struct gtids *from)
{
    reserve(set, from->count);
    if (from->count)
        memcpy(set->runs, from->runs, from->count * sizeof *set->runs);
    set->count = from->count;
    set->is_known = from->is_known;
    memcpy(set->open, from->open, sizeof set->open);
}

void gtids_free(struct gtids *set)
{
    free(set->runs);
    *set = (struct gtids){0};
}
