#include "sinks/format/change_log.h"

#define CHECKPOINT_LOG_SEQUENCE "flatSequence"

const char *const change_log_columns[] = {"__op", "__deleted", "__seq"};

void change_log_save(struct encoder *encoder, cJSON *checkpoint)
{
    json_put_u64(checkpoint, CHECKPOINT_LOG_SEQUENCE, ((struct change_log *)encoder)->sequence);
}

void change_log_restore(struct encoder *encoder, const cJSON *checkpoint)
{
    ((struct change_log *)encoder)->sequence = json_get_u64(checkpoint, CHECKPOINT_LOG_SEQUENCE);
}

bool change_log_check_names(const struct encoder *encoder, const struct table *table,
                            struct error *err)
{
    for (size_t i = 0; i < LOG_COLUMNS; i++)
        if (table_find_column(table, change_log_columns[i]))
            return error_set(err, ERROR_SETUP,
                             "%s.%s has a column %s, as the format %s has. Leave it out with a "
                             "route's excludeColumns",
                             table->db, table->name, change_log_columns[i],
                             encoder->job->sink.format->name);
    return true;
}

bool change_log_emit(struct encoder *encoder, const struct change *change,
                     struct record_writer *records,
                     bool (*emit)(struct encoder *, const struct change *, struct record_writer *,
                                  struct error *),
                     struct error *err)
{
    if (!encoder_check_whole(encoder, change, err))
        return false;
    if (change->op != OP_UPDATE || change->table->key_count)
        return emit(encoder, change, records, err);
    struct change removal = *change, arrival = *change;
    removal.op = OP_DELETE;
    removal.after = NULL;
    arrival.op = OP_INSERT;
    /* A dirty old row was never sent. */
    return (emit(encoder, &removal, records, err) || err->kind == ERROR_DIRTY) &&
           emit(encoder, &arrival, records, err);
}
