#include "common/base/terminal.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/text.h"

bool terminal_can_redraw(int fd)
{
    return isatty(fd) && !text_equal(getenv("TERM"), "dumb");
}

bool terminal_has_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    return terminal_can_redraw(fd) && (!refusal || !*refusal);
}

struct terminal_size terminal_size(int fd)
{
    struct winsize window = {0};
    ioctl(fd, TIOCGWINSZ, &window);
    return (struct terminal_size){window.ws_row, window.ws_col};
}
