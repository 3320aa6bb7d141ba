/* terminal.h: what a stream can show. */
#pragma once

#include <stdbool.h>

#define COLOUR_BOLD "\033[1m"
#define COLOUR_DIM "\033[2m"
#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_OFF "\033[0m"

bool terminal_can_redraw(int fd);
bool terminal_has_colour(int fd);

/* Each is 0 if it is not known. */
struct terminal_size {
    unsigned rows, columns;
};
struct terminal_size terminal_size(int fd);
