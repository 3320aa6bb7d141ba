#include "cli/usage/schema_members.h"

#include "common/base/text.h"

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

/* A key without a list's name is for any list. */
// clang-format off
static const struct setting members[] = {
    {"tables", SETTING_LIST, .help = "The tables that this is for: db.table patterns with * and ?."},
    {"name", SETTING_TEXT, .help = "What the rest of the job knows it by."},

    {"source.queries.sql", SETTING_TEXT, .help = "The whole SELECT."},
    {"source.queries.from", SETTING_TEXT, .help = "The table to read, as SQL."},
    {"source.queries.select", SETTING_TEXT, .help = "The columns, as SQL."},
    {"source.queries.where", SETTING_TEXT, .help = "The condition, as SQL."},
    {"source.queries.splitBy", SETTING_TEXT, .help = "An integer column by which to split the work."},
    {"source.queries.database", SETTING_TEXT, .help = "The default database."},
    {"source.queries.servers", SETTING_LIST, .help = "Each host:port to try, in place of the source's."},

    {"sink.topics.rewrite.regex", SETTING_TEXT, .help = "For the topic's whole name."},
    {"sink.topics.rewrite.replacement", SETTING_TEXT, .help = "The new name, with $1."},
    {"sink.topics.rewrite.when", SETTING_TEXT, .help = "A regular expression that the name must match too."},
    {"sink.topics.rewrite.keyField", SETTING_TEXT, .help = "A field of the key for the former name."},
    {"sink.topics.rewrite.keyRegex", SETTING_TEXT, .help = "For that field's value."},
    {"sink.topics.rewrite.keyReplacement", SETTING_TEXT, .help = "What that value becomes."},
    {"sink.topics.rewrite.renameSchemas", SETTING_FLAG, .help = "Whether schemas follow the new name."},
    {"sink.topics.rewrite.keepValueNames", SETTING_FLAG, .help = "Whether only those of keys do."},

    {"sink.partitionRules.tables", SETTING_LIST, .help = "Patterns of the names that the sink sees."},
    {"sink.partitionRules.columns", SETTING_LIST, .help = "The columns whose values are hashed."},
    {"sink.partitionRules.by", SETTING_CHOICE, .choices = partitioning_names, .help = "As sink.partitionBy."},

    {"sink.debezium.masks.columns", SETTING_TEXTS, .help = "Regular expressions for db.table.column."},
    {"sink.debezium.masks.stars", SETTING_NUMBER, .help = "The text becomes this many asterisks."},
    {"sink.debezium.masks.truncate", SETTING_NUMBER, .help = "The most characters to keep."},
    {"sink.debezium.masks.digest", SETTING_TEXT, .help = "The algorithm that hashes the text."},
    {"sink.debezium.masks.salt", SETTING_TEXT, .help = "For that digest."},

    {"sink.types.columns", SETTING_LIST, .help = "The source's columns: patterns with * and ?."},
    {"sink.types.from", SETTING_TEXTS, .help = "The source's types, such as tinyint(1) or enum."},
    {"sink.types.to", SETTING_TEXT, .help = "The target's type, such as boolean, uuid or enum."},

    {"sink.layouts.engine", SETTING_TEXT, .help = "ReplacingMergeTree, or its Replicated form."},
    {"sink.layouts.orderBy", SETTING_LIST, .help = "The columns to order by, before the source's key."},
    {"sink.layouts.partitionBy", SETTING_TEXT, .help = "The expression to partition by, as SQL."},

    {"snapshot.filters.where", SETTING_TEXT, .help = "The condition, as SQL for the source."},
    {"snapshot.filters.columns", SETTING_LIST, .help = "The columns to copy. The others are NULL."},

    {"routes.to", SETTING_TEXT, .help = "The new name: db.table or table, with {db} and {table}."},
    {"routes.topic", SETTING_TEXT, .help = "The whole name of the Kafka topic."},
    {"routes.where", SETTING_TEXT, .help = "The condition that rows must meet."},
    {"routes.whereDialect", SETTING_CHOICE, .choices = where_dialect_names, .help = "Whose rules it compares by."},
    {"routes.merge", SETTING_FLAG, .help = "Whether several tables may get the same name."},
    {"routes.origin", SETTING_LIST, .help = "The imported rules that messages name in its place."},
    {"routes.columns", SETTING_LIST, .help = "The columns to keep, in this order."},
    {"routes.excludeColumns", SETTING_LIST, .help = "Columns to leave out."},
    {"routes.key", SETTING_LIST, .help = "The key's columns."},
    {"routes.addColumns", SETTING_MAP, .help = "Text columns to put last, each with its value."},
    {"routes.as", SETTING_LIST, .help = "New names for all the columns, by position."},

    {"transforms.column", SETTING_TEXT, .help = "The column to change."},
    {"transforms.index", SETTING_NUMBER, .help = "Or its place, from 0."},
    {"transforms.substring", SETTING_MAP, .help = "Keeps a part of the text."},
    {"transforms.pad", SETTING_MAP, .help = "Pads the text to a length."},
    {"transforms.replace", SETTING_MAP, .help = "Replaces a part of the text."},
    {"transforms.digest", SETTING_CHOICE, .help = "Hashes the text.", .choices = digest_names},
    {"transforms.drop", SETTING_MAP, .help = "Filters out the rows whose value passes a test."},
    {"transforms.cast", SETTING_TEXT, .help = "The type to convert the value to."},
    {"transforms.mask", SETTING_TEXT, .help = "How to hide the value, everywhere."},
    {"transforms.keyFile", SETTING_TEXT, .help = "The file with the key for masks."},
    {"transforms.datax", SETTING_FLAG, .help = "Whether it has DataX's meaning."},
    {"transforms.upperCase", SETTING_FLAG, .help = "Whether a digest is in capitals."},

    {"errorLimit.tables.record", SETTING_NUMBER, .help = "The most dirty records outstanding."},
    {"errorLimit.tables.percentage", SETTING_FRACTION, .help = "The same as a fraction of those read."},

    {"guards.maxDeletedRows", SETTING_NUMBER, .help = "In one transaction, or in the window."},
    {"guards.maxUpdatedRows", SETTING_NUMBER, .help = "In one transaction, or in the window."},
    {"guards.maxRowCountChange", SETTING_FRACTION, .help = "How far the count of rows may swing."},
    {"guards.maxNullShare", SETTING_MAP, .help = "For each column, the greatest fraction of NULLs."},
    {"guards.ddl", SETTING_LIST, .help = "The kinds of statement that trip it."},
    {"guards.windowSeconds", SETTING_NUMBER, .help = "The time over which to count.", .min = 1},
    {"guards.minRows", SETTING_NUMBER, .help = "The fewest rows to judge a fraction by.", .min = 1},
    {"guards.action", SETTING_CHOICE, .help = "What a trip does.", CHOICES("freeze", "alert")},

    {"tasks.dependsOn", SETTING_LIST, .help = "The tables and tasks that it reads."},
    {"tasks.stop", SETTING_TEXTS, .help = "The command that stops it, as a list of arguments."},
    {"tasks.rerun", SETTING_TEXTS, .help = "The command that runs it again."},
    {"tasks.resume", SETTING_TEXTS, .help = "The command that puts it back on its schedule."},
    {"tasks.timeoutSeconds", SETTING_NUMBER, .help = "How long each of those may take.", .min = 1},
};
// clang-format on

const struct setting *schema_member(const char *list, const char *name)
{
    for (const struct setting *member = members; member < members + COUNT_OF(members); member++) {
        const char *rest = text_after(member->key, list);
        if (text_equal(rest && *rest == '.' ? rest + 1 : member->key, name))
            return member;
    }
    return NULL;
}
