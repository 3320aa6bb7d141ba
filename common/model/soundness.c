#include "common/model/soundness.h"

bool vector_is_sound(const struct value *vector)
{
    for (size_t i = 0; i < vector->length / sizeof(float); i++)
        if (!isfinite(vector_element(vector, i)))
            return false;
    return vector->length % sizeof(float) == 0;
}

bool uses_garbled_label(const struct column *column, const struct value *value)
{
    for (size_t i = 0; column->has_garbled_labels && i < column->label_count; i++) {
        bool used =
            column->form == FORM_ENUM ? value->natural == i + 1 : i < 64 && value->natural >> i & 1;
        if (used && column->labels[i].state == LABEL_GARBLED)
            return true;
    }
    return false;
}

bool value_refuse(const struct column *column, const struct value *value, struct error *err)
{
    if (uses_garbled_label(column, value))
        return error_set(err, ERROR_FATAL,
                         "column %s holds a label that the server's catalog cannot spell. Run the "
                         "job again, which looks it up afresh; on MySQL 5.7, the CREATE TEMPORARY "
                         "TABLES privilege on the database makes that certain",
                         column->name);
    return error_set(err, ERROR_FATAL,
                     "column %s holds what is not a valid %s. Mend that row, or leave the table "
                     "out with --exclude",
                     column->name, column->type_name);
}
