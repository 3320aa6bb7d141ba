/* version.h: tailrace's version number. */
#pragma once

#define VERSION "0.2.0"
