/* triggers.h: judges the triggers and scheduled events of a target.
 *
 * The binlog holds the rows as the source's triggers and events have left them. A copy of one in
 * the target, as mysqldump makes, would do its work a second time. So such a trigger is refused, as
 * is any trigger or event that writes another of the job's tables. The rest are the user's own, and
 * are only named.
 *
 * MySQL lists triggers only for a user with the TRIGGER privilege, but tells anyone whether one of
 * a given name exists. So it is enough if one of the two servers lists them. */
#pragma once

#include "common/base/findings.h"
#include "sinks/database/target_database.h"

/* `triggers` are those that the target has listed for the table. One that is refused gets the
 * verdict `refusal`. Both functions fail only if a server cannot be asked. */
bool triggers_judge(struct target_database *target_db, struct connection *source,
                    struct target *target, const struct programs *triggers, enum verdict refusal,
                    struct findings *findings, struct error *err);

/* Refuses the enabled events of a target database that write a table of the job. With
 * `is_thorough`, it also names the others, or says that they are hidden. */
bool triggers_judge_events(struct target_database *target_db, const char *db, enum verdict refusal,
                           bool is_thorough, struct findings *findings, struct error *err);
