#include "binlog/skipped_event.h"

#include "common/base/log.h"

bool skipped_event_accept(const struct source *source, const struct position *place,
                          const char *consequence, struct error *err)
{
    /* Skipping an event can affect deferred tables, so it waits until they have caught up. */
    if (err->kind == ERROR_FATAL && source->deferral == DEFERRAL_AHEAD)
        err->kind = ERROR_MUST_CATCH_UP;
    if (err->kind != ERROR_FATAL)
        return false;
    for (size_t i = 0; i < source->go_past.count; i++) {
        struct position named;
        if (position_parse(&named, source->go_past.items[i]) && !strcmp(named.file, place->file) &&
            named.offset == place->offset) {
            log_warning("going past %s, as told: %s", source->go_past.items[i], err->message);
            return true;
        }
    }
    return error_set(err, ERROR_FATAL, "%s. To go on, run with --go-past %s, which will %s",
                     err->message, position_text(place).text, consequence);
}
