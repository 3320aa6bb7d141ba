/* version.h: the program's own. */
#pragma once

#define VERSION "0.1.0"
