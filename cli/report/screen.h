/* screen.h: a report for a terminal. */
#pragma once

#include "cdc/monitor/report.h"

void screen_draw(const struct report *report, bool has_colour, struct buffer *out);
