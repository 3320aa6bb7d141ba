/* pool_text.h: a pool in lines of text, with its tasks drawn as a tree. */
#pragma once

#include "cdc/freeze/pool_view.h"

void pool_describe(const struct pool_view *view, const struct pool *pool, bool with_tasks,
                   struct strings *lines);
void pool_print(const struct pool_view *view, const struct pool *pool, bool with_tasks);
