/* datax_members.c: takes values out of a DataX job, as loosely as DataX reads them. */
#include <errno.h>

#include "cdc/import/datax.h"
#include "common/base/text.h"
#include "common/config/scalars.h"

cJSON *datax_find(cJSON *object, const char *path)
{
    char *names = string_copy(path);
    for (char *rest = names, *name; (name = strsep(&rest, "."));)
        object = cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
    free(names);
    return cJSON_IsNull(object) ? NULL : object;
}

cJSON *datax_take(struct datax *datax, cJSON *object, const char *path)
{
    const char *dot = strrchr(path, '.');
    char *above = dot ? string_slice(path, (size_t)(dot - path)) : NULL;
    cJSON *item = datax_find(object, path);
    if (item)
        cJSON_AddItemToArray(datax->taken, cJSON_DetachItemViaPointer(
                                               above ? datax_find(object, above) : object, item));
    free(above);
    return item;
}

const char *datax_keep(struct datax *datax, const char *text, size_t length)
{
    char *slice = string_slice(text, length);
    cJSON *kept = cJSON_CreateString(slice);
    cJSON_AddItemToArray(datax->taken, kept);
    free(slice);
    return kept->valuestring;
}

static const char *text_of(struct datax *datax, const cJSON *item, const char *path)
{
    if (!item)
        return NULL;
    if (cJSON_IsArray(item) || cJSON_IsObject(item)) {
        draft_refuse(datax->draft, "%s has to be one value, and not a list or an object", path);
        return NULL;
    }
    char *written =
        cJSON_IsString(item) ? string_copy(item->valuestring) : cJSON_PrintUnformatted(item);
    struct buffer text = {0};
    add_unexpanded(&text, written, strlen(written));
    const char *kept = datax_keep(datax, buffer_text(&text), text.length);
    buffer_free(&text);
    free(written);
    return kept;
}

const char *datax_any_text(struct datax *datax, cJSON *object, const char *path)
{
    return text_of(datax, datax_take(datax, object, path), path);
}

static const char *unless_blank(const char *text)
{
    const char *trimmed = text ? trim((char *)text) : "";
    return *trimmed ? trimmed : NULL;
}

const char *datax_text(struct datax *datax, cJSON *object, const char *path)
{
    return unless_blank(datax_any_text(datax, object, path));
}

void datax_any_texts(struct datax *datax, cJSON *object, const char *path, struct strings *texts)
{
    const cJSON *value = datax_take(datax, object, path);
    bool is_list = value && cJSON_IsArray(value);
    for (const cJSON *item = is_list ? value->child : value; item;
         item = is_list ? item->next : NULL) {
        const char *text = text_of(datax, item, path);
        strings_printf(texts, "%s", text ? text : "");
    }
}

void datax_texts(struct datax *datax, cJSON *object, const char *path, struct strings *texts)
{
    struct strings all = {0};
    datax_any_texts(datax, object, path, &all);
    for (size_t i = 0; i < all.count; i++)
        if (unless_blank(all.items[i]))
            strings_printf(texts, "%s", trim(all.items[i]));
    strings_free(&all);
}

const char *datax_need(struct datax *datax, cJSON *object, const char *path, const char *whose)
{
    const char *text = datax_text(datax, object, path);
    if (!text)
        draft_refuse(datax->draft, "%s needs %s", whose, path);
    return text ? text : "";
}

int64_t datax_number(struct datax *datax, cJSON *object, const char *path, int64_t fallback)
{
    const char *text = datax_text(datax, object, path);
    char *end = NULL;
    errno = 0;
    int64_t number = text ? strtoll(text, &end, 10) : fallback;
    if (text && (*end || errno))
        draft_refuse(datax->draft, "%s: '%s' is not a whole number", path, text);
    return number;
}

bool datax_flag(struct datax *datax, cJSON *object, const char *path, bool fallback)
{
    const char *text = datax_text(datax, object, path);
    int truth = text ? text_index((const char *[]){"false", "true", NULL}, text) : fallback;
    if (truth < 0)
        draft_refuse(datax->draft, "%s: '%s' is neither true nor false", path, text);
    return truth > 0;
}

void datax_pass_list(struct datax *datax, cJSON *object, const char *path, const char *ours)
{
    struct strings texts = {0};
    datax_texts(datax, object, path, &texts);
    if (texts.count)
        import_put(datax->draft->job, ours,
                   cJSON_CreateStringArray((const char *const *)texts.items, (int)texts.count));
    strings_free(&texts);
}
