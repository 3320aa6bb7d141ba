#include "cdc/route/secrets.h"

#include "cdc/route/masking.h"

/* What the job does with one column of the source's table. */
struct treatment {
    const struct column *delivered; /* as routed; NULL if a route leaves it out */
    bool is_masked;                 /* by a transform */
    bool is_concealed;              /* by the format debezium, which leaves keys as they are */
    const struct column *input;     /* a secret column that it is computed from; or NULL */
};

static bool is_secret(const struct treatment *treatment)
{
    return treatment->is_masked || treatment->is_concealed || treatment->input;
}

/* Gives the column itself, unless the catalog knows more about its inputs. */
static const struct column *best_known(const struct column *column, const struct table *current)
{
    const struct column *now =
        column->has_unknown_inputs && current ? table_find_column(current, column->name) : NULL;
    return now && now->is_generated ? now : column;
}

/* A column whose inputs are unknown may be computed from any other. */
static const struct column *find_secret_input(const struct table *table,
                                              const struct treatment *treatments,
                                              const struct column *column,
                                              const struct table *current)
{
    const struct column *known = best_known(column, current);
    size_t count = known->has_unknown_inputs ? table->column_count : known->inputs.count;
    for (size_t i = 0; i < count; i++) {
        const struct column *input = known->has_unknown_inputs
                                         ? &table->columns[i]
                                         : table_find_column(table, known->inputs.items[i]);
        if (input && input != column && is_secret(&treatments[input - table->columns]))
            return input;
    }
    return NULL;
}

/* An expression can name a later column, so this repeats until it finds no more. */
static void trace_inputs(const struct job *job, const struct table *table,
                         const struct table *current, bool fold_case, struct treatment *treatments)
{
    for (bool has_found = true; has_found;) {
        has_found = false;
        for (size_t i = 0; i < table->column_count; i++) {
            const struct column *column = &table->columns[i];
            const struct column *input =
                treatments[i].input ? NULL : find_secret_input(table, treatments, column, current);
            if (!input ||
                transforms_allow(&job->transforms, table->db, table->name, column->name, fold_case))
                continue;
            treatments[i].input = input;
            has_found = true;
        }
    }
}

/* For the caller to free. Without a shape, the names that the format debezium goes by are not
 * known, so its rules may apply to any column. */
static struct treatment *find_treatments(const struct job *job, const struct table *table,
                                         const struct shape *shape, const struct table *current,
                                         bool fold_case)
{
    struct treatment *treatments = memory_zeroed(table->column_count, sizeof *treatments);
    for (size_t i = 0; shape && i < shape->to->column_count; i++)
        if (!shape->to->columns[i].constant)
            treatments[shape->sources[i]].delivered = &shape->to->columns[i];
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i], *delivered = treatments[i].delivered;
        treatments[i].is_masked = masking_covers(&job->transforms, table, column->name, fold_case);
        treatments[i].is_concealed =
            job_format_conceals_columns(job) &&
            (!shape ||
             job_column_visibility(job, shape->to, delivered ? delivered : column) != COLUMN_SHOWN);
    }
    trace_inputs(job, table, current, fold_case, treatments);
    return treatments;
}

bool *secrets_find(const struct job *job, struct table *table, bool fold_case)
{
    const struct route *route = routes_find(&job->routes, table->db, table->name, fold_case);
    struct shape *shape = job_format_conceals_columns(job)
                              ? shape_new(job, route, table, fold_case, &(struct error){0})
                              : NULL;
    struct treatment *treatments = find_treatments(job, table, shape, NULL, fold_case);
    bool *secrets = memory_zeroed(table->column_count, sizeof *secrets);
    for (size_t i = 0; i < table->column_count; i++)
        secrets[i] = is_secret(&treatments[i]);
    free(treatments);
    shape_free(shape);
    return secrets;
}

bool secrets_need_check(const struct job *job, const struct table *table)
{
    for (size_t i = 0; job->transforms.has_secrets && i < table->column_count; i++)
        if (table->columns[i].inputs.count || table->columns[i].has_unknown_inputs)
            return true;
    return false;
}

static bool check_column(const struct shape *shape, const struct column *column,
                         const struct treatment *treatment, const struct table *current,
                         struct error *err)
{
    const struct table *from = shape->from;
    if (!treatment->input || !treatment->delivered || treatment->is_masked)
        return true;
    bool is_in_key = table_key_has(shape->to, (size_t)(treatment->delivered - shape->to->columns));
    if (treatment->is_concealed && !is_in_key)
        return true;
    return error_set(err, ERROR_SETUP,
                     "%s.%s.%s %s computed from %s, which the job keeps secret, and would go out "
                     "in clear%s. Mask it%s, exclude it, or add %s.%s.%s to allowUnmasked",
                     from->db, from->name, column->name,
                     best_known(column, current)->has_unknown_inputs ? "may be" : "is",
                     treatment->input->name, is_in_key ? " in the key" : "",
                     is_in_key ? " in transforms" : "", from->db, from->name, column->name);
}

bool secrets_check(const struct job *job, const struct shape *shape, const struct table *current,
                   bool fold_case, struct error *err)
{
    const struct table *from = shape->from;
    if (!secrets_need_check(job, from))
        return true;
    struct treatment *treatments = find_treatments(job, from, shape, current, fold_case);
    bool ok = true;
    for (size_t i = 0; ok && i < from->column_count; i++)
        ok = check_column(shape, &from->columns[i], &treatments[i], current, err);
    free(treatments);
    return ok;
}
