/* xml.h: reads the XML of S3's answers, through Expat. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/json.h"

/* Returns the root element for cJSON_Delete, or NULL unless the text is one whole document. Each
 * element is a member of its parent under its own name, which can repeat. One with children is an
 * object, and any other a string. The root's name is in its `string` too. */
cJSON *xml_parse(const struct buffer *text);

/* Appends the text as an element's content. */
void xml_add_escaped(struct buffer *out, const char *text);
