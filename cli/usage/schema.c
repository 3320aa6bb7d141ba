/* schema.c: a JSON Schema of job files, for editors. It is no stricter than a job needs: any value
 * can come from the environment, and any key from an option. */
#include "cli/usage/help.h"
#include "cli/usage/schema_members.h"
#include "common/base/text.h"

static cJSON *make_object(cJSON *schema)
{
    json_put_string(schema, "type", "object");
    cJSON_AddFalseToObject(schema, "additionalProperties");
    return cJSON_AddObjectToObject(schema, "properties");
}

/* Adds the property for a dotted key, with any objects that lead to it. */
static cJSON *add_property(cJSON *properties, const char *key)
{
    for (const char *dot; (dot = strchr(key, '.')); key = dot + 1) {
        char *name = string_slice(key, (size_t)(dot - key));
        cJSON *section = cJSON_GetObjectItemCaseSensitive(properties, name);
        properties = section ? cJSON_GetObjectItem(section, "properties")
                             : make_object(cJSON_AddObjectToObject(properties, name));
        free(name);
    }
    return cJSON_AddObjectToObject(properties, key);
}

static void describe(const struct setting *setting, cJSON *property);

// NOLINTNEXTLINE(misc-no-recursion): members have none of their own
static cJSON *schema_of_values(const struct setting *setting)
{
    static const char *const schemas[] = {
        [SETTING_TEXT] = "{\"type\":[\"string\",\"number\"]}",
        [SETTING_LIST] = "{\"type\":[\"array\",\"string\"],\"items\":{\"type\":\"string\"}}",
        [SETTING_TEXTS] = "{\"type\":[\"array\",\"string\"],\"items\":{\"type\":\"string\"}}",
        [SETTING_OBJECTS] = "{\"type\":[\"array\",\"object\"]}",
        [SETTING_FRACTION] = "{\"type\":[\"number\",\"string\"],\"minimum\":0,\"maximum\":1}",
        [SETTING_NUMBER] = "{\"type\":[\"integer\",\"string\"],\"pattern\":\"^[0-9]+$\"}",
        [SETTING_FLAG] = "{\"enum\":[true,false,\"true\",\"false\"]}",
        [SETTING_CHOICE] = "{}",
        [SETTING_MAP] = "{\"type\":\"object\"}"};
    cJSON *schema = cJSON_Parse(schemas[setting->type]);
    if (setting->type == SETTING_NUMBER) {
        json_put_number(schema, "minimum", (uint64_t)setting->min);
        if (setting->max)
            json_put_number(schema, "maximum", (uint64_t)setting->max);
    }
    cJSON *choices = setting->choices ? cJSON_AddArrayToObject(schema, "enum") : NULL;
    for (size_t i = 0; choices && setting->choices[i]; i++)
        cJSON_AddItemToArray(choices, cJSON_CreateString(setting->choices[i]));
    if (!setting->members)
        return schema;
    cJSON_ReplaceItemInObject(schema, "type", cJSON_CreateString("array"));
    cJSON *members = make_object(cJSON_AddObjectToObject(schema, "items"));
    for (size_t i = 0; setting->members[i]; i++)
        describe(schema_member(setting->key, setting->members[i]),
                 cJSON_AddObjectToObject(members, setting->members[i]));
    return schema;
}

// NOLINTNEXTLINE(misc-no-recursion): as above
static void describe(const struct setting *setting, cJSON *property)
{
    bool is_literal = setting->type == SETTING_NUMBER || setting->type == SETTING_FLAG;
    json_put_string(property, "description", setting->help);
    if (setting->fallback)
        cJSON_AddItemToObject(
            property, "default",
            (is_literal ? cJSON_CreateRaw : cJSON_CreateString)(setting->fallback));
    cJSON *either = cJSON_AddArrayToObject(property, "anyOf");
    cJSON_AddItemToArray(either, schema_of_values(setting));
    cJSON_AddItemToArray(either, cJSON_CreateRaw("{\"$ref\": \"#/definitions/unknown\"}"));
}

void schema_write(const struct command *commands, FILE *out)
{
    (void)commands;
    cJSON *schema = cJSON_Parse(
        "{\"$schema\":\"http://json-schema.org/draft-07/schema#\",\"title\":\"A tailrace job\","
        "\"allowComments\":true,\"allowTrailingCommas\":true,"
        "\"definitions\":{\"unknown\":{\"type\":[\"null\",\"string\"],\"pattern\":\"[$][{]\"}}}");
    cJSON *properties = make_object(schema);
    cJSON_AddTrueToObject(properties, "$schema");
    for (const struct setting *setting = settings; setting->key; setting++)
        describe(setting, add_property(properties, setting->key));
    json_print_indented(schema, out);
    cJSON_Delete(schema);
}
