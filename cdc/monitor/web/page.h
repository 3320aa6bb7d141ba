/* page.h: the pages at /, whose files are built into the program. */
#pragma once

#include "cdc/monitor/web/server.h"

enum page { PAGE_OF_JOB, PAGE_OF_WORKER };

/* With a content security policy that lets nothing run but its own script. */
struct reply page_reply(enum page page);
