#include "sinks/s3/xml.h"

#include <expat.h>

enum { MOST_DEPTH = 16 };

struct reader {
    XML_Parser parser;
    cJSON *open[MOST_DEPTH + 1]; /* the first stands for the document */
    size_t depth;
    struct buffer text;
    bool is_refused;
};

static void refuse(struct reader *reader)
{
    reader->is_refused = true;
    XML_StopParser(reader->parser, XML_FALSE);
}

static void start_element(void *context, const char *name, const char **attributes)
{
    (void)name, (void)attributes;
    struct reader *reader = context;
    if (reader->depth == MOST_DEPTH)
        return refuse(reader);
    reader->open[++reader->depth] = cJSON_CreateObject();
    reader->text.length = 0;
}

static void end_element(void *context, const char *name)
{
    struct reader *reader = context;
    if (reader->is_refused)
        return;
    cJSON *element = reader->open[reader->depth--];
    if (!element->child) {
        cJSON_Delete(element);
        element = cJSON_CreateString(buffer_text(&reader->text));
    }
    cJSON_AddItemToObject(reader->open[reader->depth], name, element);
}

static void add_text(void *context, const char *text, int length)
{
    buffer_add(&((struct reader *)context)->text, text, (size_t)length);
}

/* S3 sends no document type, and one could declare entities. */
static void start_doctype(void *context, const char *name, const char *system_id,
                          const char *public_id, int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    refuse(context);
}

cJSON *xml_parse(const struct buffer *text)
{
    struct reader reader = {XML_ParserCreate(NULL), .open = {cJSON_CreateObject()}};
    if (!reader.parser)
        abort();
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, start_element, end_element);
    XML_SetCharacterDataHandler(reader.parser, add_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, start_doctype);
    /* While it works on a slow request, S3 sends blanks, which may precede the declaration. */
    size_t start = 0;
    while (start < text->length && (uint8_t)text->data[start] <= ' ')
        start++;
    bool ok = start < text->length && text->length <= INT32_MAX &&
              XML_Parse(reader.parser, text->data + start, (int)(text->length - start), XML_TRUE) ==
                  XML_STATUS_OK;
    cJSON *root = ok ? cJSON_DetachItemFromArray(reader.open[0], 0) : NULL;
    for (size_t i = 0; i <= reader.depth; i++)
        cJSON_Delete(reader.open[i]);
    buffer_free(&reader.text);
    XML_ParserFree(reader.parser);
    return root;
}

void xml_add_escaped(struct buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_printf(out, strchr("<>&", *text) ? "&#%d;" : "%c", *text);
}
