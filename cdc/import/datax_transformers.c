/* datax_transformers.c: the five dx_ transformers, as transforms. */
#include "cdc/import/datax.h"
#include "common/base/number.h"
#include "common/base/text.h"

enum kind { SUBSTR, PAD, REPLACE, DIGEST, FILTER };

static const char *const names[] = {"dx_substr", "dx_pad",    "dx_replace",
                                    "dx_digest", "dx_filter", NULL};

static bool is_among(const char *word, const char *first, const char *second)
{
    return text_index((const char *[]){first, second, NULL}, word) >= 0;
}

static bool describe_digest(struct draft *draft, char *const *arguments, cJSON *transform)
{
    bool is_md5 = text_equal(arguments[0], "md5");
    if (!is_md5 && is_among(arguments[0], "md5", NULL))
        draft_warn(draft, "dx_digest takes '%s' for SHA-1, as DataX does; only 'md5' is MD5",
                   arguments[0]);
    json_put_string(transform, "digest", is_md5 ? "md5" : "sha1");
    cJSON_AddBoolToObject(transform, "upperCase", is_among(arguments[1], "toUpperCase", NULL));
    return is_among(arguments[0], "md5", "sha1") &&
           is_among(arguments[1], "toUpperCase", "toLowerCase");
}

static bool describe(struct draft *draft, enum kind kind, const struct strings *arguments,
                     cJSON *transform)
{
    static const char *const forms[][4] = {[SUBSTR] = {"substring", "start", "length"},
                                           [PAD] = {"pad", "side", "length", "with"},
                                           [REPLACE] = {"replace", "start", "length", "with"},
                                           [FILTER] = {"drop", "if", "value"}};
    if (arguments->count != (kind == PAD || kind == REPLACE ? 3 : 2))
        return false;
    if (kind == DIGEST)
        return describe_digest(draft, arguments->items, transform);
    cJSON *object = cJSON_AddObjectToObject(transform, forms[kind][0]);
    const char *first = arguments->items[0];
    if (kind == PAD)
        first = is_among(first, "l", NULL) ? "left" : is_among(first, "r", NULL) ? "right" : NULL;
    for (size_t i = 0; i < arguments->count; i++)
        json_put_string(object, forms[kind][i + 1],
                        i                         ? arguments->items[i]
                        : text_equal(first, "==") ? "="
                                                  : first);
    return first != NULL;
}

static void place(struct datax *datax, const char *name, int64_t index, cJSON *transform)
{
    const struct strings *columns = &datax->columns;
    if (index < 0 || (columns->count && (uint64_t)index >= columns->count))
        draft_refuse(datax->draft,
                     "%s needs the columnIndex of one of the reader's columns, from 0", name);
    else if (!columns->count)
        cJSON_AddNumberToObject(transform, "index", (double)index);
    else if (json_get(json_get(datax->route, "addColumns"), columns->items[index]))
        draft_refuse(
            datax->draft,
            "this job cannot follow the binlog, because %s is on a constant. Change the constant",
            name);
    else
        json_put_string(transform, "column", columns->items[index]);
}

static void read_transformer(struct datax *datax, cJSON *transformer)
{
    const char *name = datax_need(datax, transformer, "name", "each transformer");
    int kind = text_index(names, name);
    if (kind < 0)
        return draft_refuse(datax->draft,
                            "the transformer %s cannot be run; only dx_substr, dx_pad, dx_replace, "
                            "dx_digest and dx_filter can. Do its work in the reader's SQL",
                            name);
    cJSON *parameter = datax_find(transformer, "parameter"),
          *transform = draft_append(datax->draft, "transforms");
    struct strings arguments = {0};
    json_put_strings(transform, "tables", &datax->patterns);
    place(datax, name, datax_number(datax, parameter, "columnIndex", -1), transform);
    datax_any_texts(datax, parameter, "paras", &arguments);
    if (!describe(datax->draft, (enum kind)kind, &arguments, transform))
        draft_refuse(datax->draft,
                     "%s has paras that it cannot take, so every row would be dirty. Mend them",
                     name);
    cJSON_AddTrueToObject(transform, "datax");
    strings_free(&arguments);
}

void datax_read_transformers(struct datax *datax, cJSON *list)
{
    cJSON *transformer;
    if (cJSON_GetArraySize(list) && datax_find(datax->document, "common.column"))
        draft_warn(datax->draft, "transformers see dates as yyyy-MM-dd HH:mm:ss, whatever "
                                 "common.column says");
    cJSON_ArrayForEach(transformer, list)
        read_transformer(datax, transformer);
}
