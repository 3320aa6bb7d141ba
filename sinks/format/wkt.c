#include "sinks/format/wkt.h"

#include <math.h>

#include "common/base/cursor.h"
#include "common/base/real.h"

enum shape { POINT = 1, LINE, POLYGON, POINTS, LINES, POLYGONS, COLLECTION };
enum { LITTLE_END_FIRST = 1, DEEPEST = 64 };

static void add_pair(struct buffer *out, struct cursor *in)
{
    for (int i = 0; i < 2; i++) {
        double real;
        memcpy(&real, &(uint64_t){cursor_uint(in, 8)}, sizeof real);
        if (!isfinite(real))
            return cursor_fail(in);
        buffer_add_text(out, i ? " " : "");
        buffer_advance(out, put_real(buffer_reserve(out, REAL_MAX_CHARS), shortest_double(real)));
    }
}

// NOLINTBEGIN(misc-no-recursion): goes no deeper than DEEPEST
static void add_tagged(struct buffer *out, struct cursor *in, bool is_named, int depth);

static void add_body(struct buffer *out, struct cursor *in, enum shape shape, int depth)
{
    uint64_t count = shape == POINT ? 1 : cursor_uint(in, 4);
    buffer_add_text(out, count ? "(" : "EMPTY");
    for (uint64_t i = 0; i < count && !in->failed; i++) {
        buffer_add_text(out, i ? ", " : "");
        if (shape <= LINE)
            add_pair(out, in);
        else if (shape == POLYGON)
            add_body(out, in, LINE, depth);
        else
            add_tagged(out, in, shape == COLLECTION, depth + 1);
    }
    buffer_add_text(out, count ? ")" : "");
}

static void add_tagged(struct buffer *out, struct cursor *in, bool is_named, int depth)
{
    static const char *const names[] = {
        NULL,          "POINT ",           "LINESTRING ",   "POLYGON ",
        "MULTIPOINT ", "MULTILINESTRING ", "MULTIPOLYGON ", "GEOMETRYCOLLECTION "};
    uint64_t order = cursor_uint(in, 1), shape = cursor_uint(in, 4);
    if (order != LITTLE_END_FIRST || shape < POINT || shape > COLLECTION || depth > DEEPEST)
        return cursor_fail(in);
    buffer_add_text(out, is_named ? names[shape] : "");
    add_body(out, in, (enum shape)shape, depth);
}
// NOLINTEND(misc-no-recursion)

bool wkt_add(struct buffer *out, const struct value *geometry)
{
    size_t start = out->length;
    struct cursor in = cursor_over(geometry->bytes, geometry->length);
    cursor_bytes(&in, 4); /* the SRID */
    add_tagged(out, &in, true, 0);
    out->length = in.failed ? start : out->length;
    return !in.failed;
}
