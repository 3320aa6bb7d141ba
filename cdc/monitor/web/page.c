#include "cdc/monitor/web/page.h"

#include "common/base/crypto.h"
#include "common/base/escape.h"

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(page_markup, "cdc/monitor/web/page.html");
EMBED(page_style, "cdc/monitor/web/page.css");
EMBED(page_script, "cdc/monitor/web/page.js");
EMBED(worker_markup, "cdc/monitor/web/worker.html");
EMBED(worker_script, "cdc/monitor/web/worker.js");

static void add_digest(struct buffer *out, const char *text)
{
    struct hasher *hasher = hasher_new("sha256", NULL);
    struct buffer hex = {0};
    hasher_add_hex(hasher, text, strlen(text), &hex);
    parse_hex(hex.data, hex.length / 2, (uint8_t *)hex.data);
    add_base64(out, hex.data, hex.length / 2);
    buffer_free(&hex);
    hasher_free(hasher);
}

struct reply page_reply(enum page page)
{
    struct reply reply = {HTTP_OK, .type = "text/html; charset=utf-8"};
    const char *markup = page == PAGE_OF_JOB ? page_markup : worker_markup,
               *script = page == PAGE_OF_JOB ? page_script : worker_script;
    const char *body = strstr(markup, "</head>"), *end = strstr(body, "</body>");
    buffer_printf(&reply.body, "%.*s<style>%s</style>%.*s<script>%s</script>%s",
                  (int)(body - markup), markup, page_style, (int)(end - body), body, script, end);
    buffer_add_text(&reply.policy, "default-src 'none'; connect-src 'self'; img-src data:; "
                                   "style-src 'unsafe-inline'; script-src 'sha256-");
    add_digest(&reply.policy, script);
    buffer_add_char(&reply.policy, '\'');
    return reply;
}
