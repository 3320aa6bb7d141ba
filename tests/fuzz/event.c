/* event.c: a run of events, through the framing and every reader that needs no definition.
 *
 * The input is a part for each event. */
#include "binlog/decode/control.h"
#include "binlog/decode/rows.h"
#include "binlog/decode/status_variables.h"
#include "binlog/decode/table_map.h"
#include "binlog/decode/unwrap.h"
#include "tests/fuzz/fuzz.h"

static bool read_body(const struct event *event, const struct framing *framing, struct error *err)
{
    bool ok = true;
    if (event_is_gtid(event)) {
        ok = gtid_event_read(&(struct gtid_event){0}, event, err);
    } else if (event->type == EVENT_QUERY || event->type == EVENT_EXECUTE_LOAD) {
        struct query_event query;
        if ((ok = query_read(&query, event, err)))
            status_variables_read(&query, framing);
    } else if (event_lists_gtids(event)) {
        struct gtids set = {0};
        ok = gtid_list_read(&set, event, err);
        gtids_free(&set);
    } else if (event->type == EVENT_XA_PREPARE) {
        struct buffer id = {0};
        ok = xa_prepare_read(event, &(bool){0}, &id, err);
        buffer_free(&id);
    } else if (event->type == EVENT_TABLE_MAP) {
        struct table_map map;
        ok = table_map_read(&map, event, err) && table_map_read_columns(&map, framing, err);
        table_map_free(&map);
    } else if (rows_operation(event->type)) {
        ok = !rows_read_header(event).rows.failed;
    }
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct framing framing = {.next = {"binlog.000001", 1, FIRST_EVENT_OFFSET}};
    struct unwrapper unwrapper = {0};
    struct error err;
    bool ok = true;
    for (struct cursor in = cursor_over(data, size); ok && in.left;) {
        struct part part = part_take(&in);
        struct event event;
        ok = framing_read(&framing, part.bytes.next, part.bytes.left, &event, &err) &&
             unwrap(&unwrapper, &event, &err) && read_body(&event, &framing, &err);
        while (ok && unwrap_has_more(&unwrapper))
            ok = unwrap_next(&unwrapper, &event, &err) && read_body(&event, &framing, &err);
        part_free(&part);
    }
    unwrapper_free(&unwrapper);
    return 0;
}
