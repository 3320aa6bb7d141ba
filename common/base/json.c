#include "common/base/json.h"

#include "common/base/number.h"

static void *allocate(size_t size)
{
    return memory_resize(NULL, size, 1);
}

/* cJSON reports a lack of memory as NULL, which would pass for a member that is not there, or for a
 * record that is to be deleted. So it allocates as the rest of the program does. */
__attribute__((constructor)) static void install_allocator(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){allocate, free});
}

const cJSON *json_get(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

const char *json_get_string(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key));
}

bool json_get_bool(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

void json_get_strings(const cJSON *object, const char *key, struct strings *out)
{
    const cJSON *array = json_get(object, key), *item;
    cJSON_ArrayForEach(item, array)
        if (cJSON_IsString(item))
            strings_add(out, item->valuestring, strlen(item->valuestring));
}

uint64_t json_get_u64(const cJSON *object, const char *key)
{
    uint64_t value;
    return parse_unsigned(json_get_string(object, key), &value) ? value : 0;
}

void json_put_u64(cJSON *object, const char *key, uint64_t value)
{
    char digits[NUMBER_MAX_CHARS + 1];
    *put_unsigned(digits, value) = '\0';
    cJSON_AddStringToObject(object, key, digits);
}

void json_get_counters(const cJSON *object, const struct json_counter *counters, void *owner)
{
    for (; counters->key; counters++)
        *(uint64_t *)((char *)owner + counters->offset) = json_get_u64(object, counters->key);
}

void json_put_counters(cJSON *object, const struct json_counter *counters, const void *owner,
                       bool omits_zeros)
{
    for (; counters->key; counters++) {
        uint64_t value = *(const uint64_t *)((const char *)owner + counters->offset);
        if (value || !omits_zeros)
            json_put_u64(object, counters->key, value);
    }
}

void json_put_number(cJSON *object, const char *key, uint64_t value)
{
    char digits[NUMBER_MAX_CHARS + 1];
    *put_unsigned(digits, value) = '\0';
    cJSON_AddRawToObject(object, key, digits);
}

void json_put_string(cJSON *object, const char *key, const char *text)
{
    cJSON_AddItemToObject(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void json_put_strings(cJSON *object, const char *key, const struct strings *list)
{
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (size_t i = 0; i < list->count; i++)
        cJSON_AddItemToArray(array, cJSON_CreateString(list->items[i]));
}

cJSON *json_append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

char *json_finish(cJSON *tree)
{
    char *text = tree ? cJSON_PrintUnformatted(tree) : NULL;
    cJSON_Delete(tree);
    return text;
}

void json_print_indented(const cJSON *json, FILE *out)
{
    char *text = cJSON_Print(json);
    bool begins_line = true;
    for (const char *c = text; *c; c++) {
        fputs(*c != '\t' ? (char[]){*c, '\0'} : begins_line ? "  " : " ", out);
        begins_line = *c == '\n' || (begins_line && *c == '\t');
    }
    fputc('\n', out);
    free(text);
}

void json_get_texts(const cJSON *object, const char *key, struct map *out)
{
    const cJSON *texts = json_get(object, key), *text;
    map_free(out, free);
    cJSON_ArrayForEach(text, texts)
        if (text->string && cJSON_IsString(text))
            free(map_put(out, text->string, string_copy(text->valuestring)));
}

void json_put_texts(cJSON *object, const char *key, const struct map *texts)
{
    cJSON *member = cJSON_AddObjectToObject(object, key);
    MAP_EACH(text, texts)
        json_put_string(member, text->key, text->value);
}
