/* page.h: the page at /, whose three files are built into the program. */
#pragma once

#include "cdc/base/buffer.h"

/* Appends it, and a content security policy that lets nothing run but its own script. */
void page_assemble(struct buffer *page, struct buffer *policy);
