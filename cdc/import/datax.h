/* datax.h: what the files that import a DataX job share.
 *
 * Each part takes what it understands out of the document, and what is left is reported. */
#pragma once

#include "cdc/import/draft.h"

struct datax {
    struct draft *draft;
    cJSON *document;
    cJSON *taken;       /* keeps alive what has been taken, and other texts */
    bool is_continuous; /* the job is to follow the binlog */

    /* From the reader. */
    struct strings sources;  /* a pattern for each table or query, in order */
    struct strings patterns; /* that together match all the sources */
    struct strings columns;  /* of a continuous job: a name for each place; empty for all */
    const char *source_zone; /* by its name, if a jdbcUrl has one */
    cJSON *route;            /* the members that every route gets */
};

/* Each takes a NULL object, and a path with dots. All give NULL for what is missing or null. */
cJSON *datax_find(cJSON *object, const char *path);
cJSON *datax_take(struct datax *datax, cJSON *object, const char *path);
/* These take a value as text, escaped for a job file. The first gives NULL for a blank too. */
const char *datax_text(struct datax *datax, cJSON *object, const char *path);
const char *datax_any_text(struct datax *datax, cJSON *object, const char *path);
/* Appends the texts of a list, or a lone text, leaving out blank ones. */
void datax_texts(struct datax *datax, cJSON *object, const char *path, struct strings *texts);
/* Like datax_texts, but keeps blank ones. */
void datax_any_texts(struct datax *datax, cJSON *object, const char *path, struct strings *texts);
/* Takes a required text. If it is missing, refuses the job and gives "". */
const char *datax_need(struct datax *datax, cJSON *object, const char *path, const char *whose);
/* These give `fallback` if the value is missing. */
int64_t datax_number(struct datax *datax, cJSON *object, const char *path, int64_t fallback);
bool datax_flag(struct datax *datax, cJSON *object, const char *path, bool fallback);
void datax_pass_list(struct datax *datax, cJSON *object, const char *path, const char *ours);
/* Gives a copy of the text that lasts until the import ends. */
const char *datax_keep(struct datax *datax, const char *text, size_t length);

/* datax_names.c */

struct jdbc {
    struct strings addresses;
    const char *database, *schema; /* or NULL */
};

/* Adds a JDBC URL to `jdbc`. `section` is "source" or "sink", which gets any setting for TLS. */
void jdbc_read(struct datax *datax, const char *url, const char *scheme, const char *section,
               struct jdbc *jdbc);
/* Splits the entries of `table` at commas, and expands their ranges. */
void datax_tables(struct datax *datax, cJSON *connection, struct strings *tables);
/* Parses `name` or `db.name` in SQL, or gives false. Without a db, *db is left as it is. A name
 * without quotes is put in lower case if it `folds`. */
bool datax_name(struct datax *datax, const char *sql, bool folds, const char **db,
                const char **name);

void datax_read_reader(struct datax *datax, cJSON *reader);
void datax_read_writer(struct datax *datax, cJSON *writer);
void datax_read_transformers(struct datax *datax, cJSON *list);
