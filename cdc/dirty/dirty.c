#include "cdc/dirty/dirty.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

#include "common/base/escape.h"
#include "common/base/text.h"

const char *const dirty_status_names[] = {"outstanding", "replaying", "superseded",
                                          "discarded",   "replayed",  NULL};

static void add_member(struct buffer *out, const char *name, const char *text)
{
    buffer_printf(out, ",\"%s\":", name);
    add_json_string(out, text);
}

static void add_position(struct buffer *out, const struct dirty *dirty)
{
    buffer_add_text(out, ",\"position\":");
    if (!dirty->file)
        return buffer_add_text(out, "null");
    buffer_add_text(out, "{\"file\":");
    add_json_string(out, dirty->file);
    buffer_printf(out, ",\"pos\":%" PRId64 ",\"row\":%" PRId64 "}", dirty->offset,
                  dirty->row_number);
}

void dirty_add_json(const struct dirty *dirty, bool with_row, struct buffer *out)
{
    char *table = string_printf("%s.%s", dirty->db, dirty->table);
    buffer_printf(out, "{\"id\":%" PRId64, dirty->id);
    add_member(out, "status", dirty_status_names[dirty->status]);
    add_member(out, "job", dirty->job);
    buffer_printf(out, ",\"channel\":%" PRId64, dirty->channel);
    add_member(out, "table", table);
    buffer_printf(out, ",\"key\":%s", dirty->key ? dirty->key : "null");
    add_member(out, "op", dirty->op);
    add_position(out, dirty);
    add_member(out, "stage", ROW_ERROR_STAGE_NAMES[dirty->stage]);
    add_member(out, "kind", dirty->kind);
    add_member(out, "message", dirty->message);
    buffer_add_text(out, ",\"row\":");
    buffer_add_text(out, with_row && dirty->row ? dirty->row : "null");
    add_member(out, "version", dirty->version);
    add_member(out, "settingsHash", dirty->settings);
    char time[32];
    strftime(time, sizeof time, "%FT%T",
             gmtime_r(&(time_t){dirty->time_ms / 1000}, &(struct tm){0}));
    buffer_printf(out, ",\"time\":\"%s.%03dZ\"}", time, (int)(dirty->time_ms % 1000));
    free(table);
}

static bool follows(const char *start, const char *at, const char *const *words)
{
    for (; *words; words++)
        if ((size_t)(at - start) >= strlen(*words) && text_after(at - strlen(*words), *words))
            return true;
    return false;
}

/* Servers do not escape a value in a message, so it is taken to end at the last quote that is
 * followed by a known phrase. */
static const char *end_of_value(const char *quote)
{
    static const char *const suffixes[] = {" for ", ": it ", " is out of range", " (", NULL};
    const char *last = quote + strlen(quote);
    for (size_t i = 0; suffixes[i]; i++)
        for (const char *end = last; end > quote + 1; end--)
            if (end[-1] == *quote && text_after(end, suffixes[i]))
                return end;
    return last;
}

void message_add_cause(const char *message, struct buffer *out)
{
    static const char *const before_values[] = {"entry ", "value ", "string ", ": ", " on ", NULL};
    static const char *const before_numbers[] = {"at row ", "has ", "takes ", "value ", NULL};
    for (const char *next = message; *next;) {
        if ((*next == '\'' || *next == '"') && follows(message, next, before_values)) {
            buffer_add_text(out, "...");
            next = end_of_value(next);
        } else if (isdigit((uint8_t)*next) && follows(message, next, before_numbers)) {
            buffer_add_text(out, "...");
            next += strspn(next, "0123456789");
        } else {
            buffer_add_char(out, *next++);
        }
    }
}
