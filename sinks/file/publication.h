/* publication.h: keeps the parts of a snapshot job's load hidden until all of it has succeeded.
 *
 * The last load's files stay as they are meanwhile, and a copy that starts again can take all its
 * parts back. At the end each output is completed, a checkpoint records that, and only then is it
 * published: its parts take the names of the last load's, and any further ones of those are
 * removed. A start that finds a completed output publishes it again, which repeats no step that was
 * taken. A part that is no longer hidden counts as published only if the very same file has its
 * visible name. Otherwise a reader may have moved it, or something may have removed it, so the
 * whole load begins again.
 *
 * Under sink.writeMode append, the parts follow the last load's and replace none. */
#pragma once

#include "common/model/sink.h"

struct output;

struct publication {
    uint64_t from;           /* the load's first part; 0 once it is published */
    bool is_complete;        /* all its parts are finished */
    uint64_t fingerprint;    /* of those files, once it is complete */
    uint64_t replaces_below; /* the parts that the job has published have lower numbers */
    char *db, *name;         /* of a source table whose rows go here */

    /* These are as of the attempt's plan. */
    bool is_gone;   /* no table's rows go here any more */
    bool is_frozen; /* its rows wait in the hold store */
    bool is_new;    /* the job has yet to take its table up */
};

void publication_set_source(struct publication *publication, const struct table *table);
/* Each planned table's `destination` must be the name of one of the outputs. */
void publication_plan(const struct map *outputs, const struct table_plan *table_plan);
/* Whether the output is to be completed, once the job has nothing more to copy. */
bool publication_is_due(const struct publication *publication);

/* Removes the output's hidden files, and begins a load. */
void publication_begin(struct output *output);
/* Takes the load back once the next checkpoint is saved, or begins another. False if rows that are
 * published would repeat. */
bool publication_restart(struct output *output);
/* Fails if one of the load's finished parts is missing, or is another file. */
bool publication_check(const struct output *output, struct error *err);
/* Finishes the last part. A table without rows gets one that has only its schema. */
bool publication_complete(struct output *output, struct error *err);
bool publication_publish(struct output *output, struct error *err);
/* Publishes a complete load before the next begins. One that has lost a part is left as it is,
 * unless no later load is to replace it. */
bool publication_settle(struct output *output, struct error *err);

/* These write and read members of the output's record. */
void publication_to_json(const struct publication *publication, cJSON *record);
void publication_from_json(struct publication *publication, const cJSON *record);
void publication_free(struct publication *publication);
