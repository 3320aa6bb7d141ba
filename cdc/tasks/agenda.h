/* agenda.h: how far each task has got, in a file of the job's directory.
 *
 * It is apart from the state records because commands go on between checkpoints and attempts. If it
 * is lost, the pools on record have their tasks stopped and rerun again. */
#pragma once

#include "common/config/tasks.h"
#include "common/state/luggage.h"

/* One task's way through its pools. */
struct errand {
    char *name;
    enum step step; /* the next to succeed */
    bool is_running;
    bool has_begun; /* its rerun, which so is owed whatever a later stop says */
    char *failure;  /* of that step, or NULL */
    char *excuse;   /* why it is not rerun, or NULL */
    /* The keys of the pools that have it, and of those from which it has been released. */
    struct strings claims, served;

    /* For `pool show`, which has no job file. */
    struct strings depends_on;
    uint64_t place;
};

/* All zeros is closed. */
struct agenda {
    struct side_file file;
    struct map errands; /* by name */
    struct map pools;   /* by key, for those whose tasks are taken up: a bool, for "alerted" */
    struct map changed; /* the keys of the records that are out of date */
};

/* Only the owner gives luggage. Close it even after a failure. */
bool agenda_open(struct agenda *agenda, const char *directory, struct luggage *luggage,
                 struct error *err);
bool agenda_save(struct agenda *agenda, struct error *err);
void agenda_close(struct agenda *agenda);

/* Each of these notes that a record is out of date. The first adds the errand if need be. */
struct errand *agenda_touch(struct agenda *agenda, const char *name);
void agenda_forget(struct agenda *agenda, struct errand *errand);
void agenda_note_pool(struct agenda *agenda, const char *key, bool is_alerted);
void agenda_forget_pool(struct agenda *agenda, const char *key);

/* Whether the pool's tasks have been taken up, and all released. */
bool agenda_has_released(const struct agenda *agenda, const char *key);
