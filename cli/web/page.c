#include "cli/web/page.h"

#include "cdc/base/crypto.h"
#include "cdc/base/escape.h"

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(page_markup, "cli/web/page.html");
EMBED(page_style, "cli/web/page.css");
EMBED(page_script, "cli/web/page.js");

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

void page_assemble(struct buffer *page, struct buffer *policy)
{
    const char *body = strstr(page_markup, "</head>"), *end = strstr(body, "</body>");
    buffer_printf(page, "%.*s<style>%s</style>%.*s<script>%s</script>%s", (int)(body - page_markup),
                  page_markup, page_style, (int)(end - body), body, page_script, end);
    buffer_add_text(policy, "default-src 'none'; connect-src 'self'; img-src data:; "
                            "style-src 'unsafe-inline'; script-src 'sha256-");
    add_digest(policy, page_script);
    buffer_add_char(policy, '\'');
}
