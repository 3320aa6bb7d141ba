/* gtids.h: a set of GTIDs, in MySQL's form or MariaDB's. A GTID names a transaction on every server
 * of a cluster, so it survives a failover. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GTID_MAX_CHARS = 112 };

/* On MySQL, the numbers from first to last of one UUID or UUID:TAG. On MariaDB, all of a domain up
 * to the sequence number `last`, which the server `first` wrote. */
struct gtid_run {
    char origin[72];
    uint64_t first, last;
};

/* All zeros is a set that is not known. */
struct gtids {
    bool is_known;
    struct gtid_run *runs; /* sorted, and as few as can be */
    size_t count, capacity;
    char open[GTID_MAX_CHARS]; /* the transaction under way, which is not yet in the set; or "" */
};

void gtids_add_run(struct gtids *set, const struct gtid_run *run);
/* Adds a set or one GTID, as either server prints it. False if the text is neither. */
bool gtids_add(struct gtids *set, const char *text);
void gtids_merge(struct gtids *set, const struct gtids *other);
/* Adds the runs of `other` for those MariaDB domains that `known` does not have. */
void gtids_merge_other_domains(struct gtids *set, const struct gtids *other,
                               const struct gtids *known);
/* Adds the open transaction. */
void gtids_close(struct gtids *set);

bool gtids_has(const struct gtids *set, const char *gtid);
bool gtids_contain(const struct gtids *set, const struct gtids *other);
/* Whether a server's list of GTIDs names any server that wrote a transaction of this set. */
bool gtids_share_writer(const struct gtids *set, const char *list);

/* For the caller to free. NULL if the set is not known. */
char *gtids_text(const struct gtids *set);
void gtids_copy(struct gtids *set, const struct gtids *from);
void gtids_free(struct gtids *set);
