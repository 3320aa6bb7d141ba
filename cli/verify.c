/* verify.c: tailrace verify. Prints the rows in which a database sink differs from the source. */
#include <inttypes.h>

#include "cdc/check/verify.h"
#include "cli/commands.h"
#include "common/base/escape.h"
#include "common/base/number.h"
#include "common/base/text.h"

struct printer {
    bool as_json;
    const struct comparison *comparison;
};

/* `rest` is the JSON members after the table's; `text` says the same to people. */
static void print_line(const struct printer *printer, const char *rest, const char *text)
{
    const char *label = printer->comparison->digester->label;
    struct buffer line = {0};
    if (printer->as_json) {
        buffer_add_text(&line, "{\"table\":");
        add_json_string(&line, label);
        buffer_printf(&line, ",%s}", rest);
    } else {
        buffer_printf(&line, "%s: %s", label, text);
        text_make_printable(buffer_text(&line));
    }
    puts(buffer_text(&line));
    buffer_free(&line);
}

static void print_difference(void *printer, enum difference difference, const char *key)
{
    static const char *const names[] = {"missing", "extra", "changed"};
    struct buffer rest = {0}, text = {0};
    buffer_printf(&rest, "\"difference\":\"%s\",\"key\":%s", names[difference], key);
    buffer_printf(&text, "%s %s", names[difference], key);
    print_line(printer, buffer_text(&rest), buffer_text(&text));
    buffer_free(&rest);
    buffer_free(&text);
}

static void print_summary(const struct printer *printer)
{
    const struct comparison *comparison = printer->comparison;
    struct buffer rest = {0}, text = {0};
    if (comparison->unreadable && comparison->is_changing) {
        buffer_add_text(&rest, "\"rows\":0,\"differences\":0,\"inFlight\":0,\"changing\":true");
        buffer_add_text(&text, "its definition is changing, so it is not judged");
    } else if (comparison->unreadable) {
        buffer_add_text(&rest, "\"error\":");
        add_json_string(&rest, comparison->unreadable);
        buffer_printf(&text, "not compared: %s", comparison->unreadable);
    } else {
        buffer_printf(&rest,
                      "\"rows\":%" PRIu64 ",\"differences\":%" PRIu64 ",\"inFlight\":%" PRIu64,
                      comparison->rows, comparison->differences, comparison->in_flight);
        buffer_printf(&text, "%s row%s in the source, ", group_digits(comparison->rows).text,
                      comparison->rows == 1 ? "" : "s");
        buffer_printf(&text, "%s differ",
                      comparison->differences ? group_digits(comparison->differences).text
                                              : "none");
        if (comparison->in_flight)
            buffer_printf(&text, "; %s were changing, and are not judged",
                          group_digits(comparison->in_flight).text);
    }
    print_line(printer, buffer_text(&rest), buffer_text(&text));
    buffer_free(&rest);
    buffer_free(&text);
}

static bool print_table(void *context, const struct comparison *comparison,
                        struct row_diff *row_diff, struct error *err)
{
    struct printer *printer = context;
    printer->comparison = comparison;
    if (!row_diff_list(row_diff, comparison->number, print_difference, printer, err))
        return false;
    print_summary(printer);
    return true;
}

int command_verify(struct invocation *invocation)
{
    struct error err;
    struct printer printer = {.as_json = invocation->json};
    bool is_equal = false;
    if (!verify_job(&invocation->job, &(struct verify_scope){0}, print_table, &printer, &is_equal,
                    &err))
        return exit_with(&err);
    return is_equal ? EXIT_OK : EXIT_FAILED;
}
