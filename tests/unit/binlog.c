#include "tests/unit/unit.h"

#include <libdeflate.h>

#include "binlog/decode/json_binary.h"
#include "binlog/spool.h"

static void add_uint(struct buffer *out, uint64_t value, size_t width)
{
    for (size_t i = 0; i < width; i++)
        buffer_add_char(out, (char)(value >> 8 * i));
}

enum { XID_EVENT_BYTES = 31 };

static struct buffer xid_event(uint64_t offset)
{
    struct buffer event = {0};
    add_uint(&event, 1750000000, 4);
    add_uint(&event, EVENT_XID, 1);
    add_uint(&event, 1, 4);
    add_uint(&event, XID_EVENT_BYTES, 4);
    add_uint(&event, offset + XID_EVENT_BYTES, 4);
    add_uint(&event, 0, 2);
    add_uint(&event, 77, 8);
    add_uint(&event, libdeflate_crc32(0, event.data, event.length), 4);
    return event;
}

static bool frame(struct framing *framing, const struct buffer *bytes, struct event *event)
{
    return framing_read(framing, (uint8_t *)bytes->data, bytes->length, event, &(struct error){0});
}

TEST(offsets_go_on_past_four_gibibytes)
{
    struct framing framing = {.next = {"binlog.000001", 1, UINT32_MAX - 40}, .checksummed = true};
    for (int i = 0; i < 4; i++) {
        uint64_t offset = framing.next.offset + (i == 2 ? 100 : 0); /* after an unsent event */
        struct buffer bytes = xid_event(offset);
        struct event event;
        assert_true(frame(&framing, &bytes, &event));
        assert_int_equal(event.offset, offset);
        assert_int_equal(event.body.left, 8);
        assert_int_equal(framing.next.offset, offset + XID_EVENT_BYTES);
        buffer_free(&bytes);
    }
}

TEST(any_flipped_bit_fails_an_event)
{
    for (size_t bit = 0; bit < 8 * XID_EVENT_BYTES; bit++) {
        struct framing framing = {.next = {"binlog.000001", 1, 500}, .checksummed = true};
        struct buffer bytes = xid_event(500);
        struct event event;
        bytes.data[bit / 8] = (char)(bytes.data[bit / 8] ^ 1 << bit % 8);
        if (frame(&framing, &bytes, &event))
            fail_msg("bit %zu went unnoticed", bit);
        buffer_free(&bytes);
    }
}

TEST(damaged_binary_json_is_refused_or_printed_within_bounds)
{
    static const uint8_t document[] = "\x00\x01\x00\x19\x00\x0b\x00\x01\x00\x02\x0c\x00k"
                                      "\x02\x00\x0d\x00\x05\xfe\xff\x0c\x0a\x00\x02hi";
    struct buffer text = {0};
    assert_true(json_binary_print(document, sizeof document - 1, &(struct json_style){0}, &text));
    assert_string_equal(buffer_text(&text), "{\"k\": [-2, \"hi\"]}");
    for (int round = 0; round < 50000; round++) {
        size_t length = 1 + random_below(sizeof document);
        uint8_t *damaged = memcpy(memory_zeroed(length, 1), document, length);
        for (int flips = 0; flips < 2; flips++)
            damaged[random_below(length)] = (uint8_t)random_below(round % 2 ? 16 : 256);
        text.length = 0;
        json_binary_print(damaged, length, &(struct json_style){0}, &text);
        assert_true(text.length < 32 * sizeof document);
        free(damaged);
    }
    buffer_free(&text);
}

static void spool_numbered(struct spool *spool, uint64_t from, uint64_t to)
{
    static uint8_t body[50000];
    for (uint64_t n = from; n < to; n++) {
        memset(body, (int)n, sizeof body);
        struct spooled item = {.event.body = cursor_over(body, sizeof body - n), .ordinal = n};
        assert_true(spool_add(spool, &item, &(struct error){0}));
    }
}

TEST(the_spool_rolls_back_in_memory_and_on_disk)
{
    struct spool spool;
    struct error err;
    spool_init(&spool, ".");
    for (int round = 0; round < 20; round++, spool_clear(&spool)) {
        uint64_t kept = random_below(60), total = kept + random_below(60), next = 0;
        spool_numbered(&spool, 0, kept);
        spool_set_savepoint(&spool, "mark");
        spool_numbered(&spool, 200, 200 + random_below(60));
        assert_true(spool_roll_back_to(&spool, "mark", &err));
        assert_false(spool_roll_back_to(&spool, "other", &err));
        spool_numbered(&spool, kept, total);
        for (struct spooled item; spool_has_next(&spool); next++) {
            assert_true(spool_next(&spool, &item, &err));
            assert_int_equal(item.ordinal, next);
            assert_int_equal(item.event.body.next[item.event.body.left - 1], next);
        }
        assert_int_equal(next, total);
    }
    spool_free(&spool);
}
