/* version.h: the program's own. */
#pragma once

#define VERSION "0.2.0"
