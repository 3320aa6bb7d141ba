#include "common/mysql/collator.h"

#include "common/base/escape.h"
#include "common/base/text.h"

enum { FIRST_PRINTABLE = ' ', PRINTABLE_COUNT = '~' - ' ' + 1 };
enum { MOST_ANSWER_BYTES = 8 << 20, SERVER_UNKNOWN_COLLATION = 1273 };

struct collator {
    struct source source; /* only to connect by, since another thread may be using the job's */
    struct connection *connection;
    struct map rules;   /* by character set and collation */
    struct map answers; /* the hash of each answer, by its query */
    size_t answer_bytes;
    struct buffer sql, weights;
};

struct collation_rules {
    struct collator *collator;
    struct collation collation;
    const struct charset *charset;
    /* The collation whose weights are hashed. It is one without accents and case if there is such a
     * variant, since weights of several levels do not add up. */
    char *weighing;
    bool is_binary, is_learned, adds_up;
    struct buffer printable[PRINTABLE_COUNT]; /* each character's weights, from the space on */
};

struct collator *collator_new(const struct source *source)
{
    struct collator *collator = memory_zeroed(1, sizeof *collator);
    collator->source = source_sibling(source);
    return collator;
}

static void rules_free(void *value)
{
    struct collation_rules *rules = value;
    for (size_t i = 0; i < PRINTABLE_COUNT; i++)
        buffer_free(&rules->printable[i]);
    collation_free(&rules->collation);
    free(rules->weighing);
    free(rules);
}

void collator_free(struct collator *collator)
{
    if (!collator)
        return;
    connection_close(collator->connection);
    map_free(&collator->rules, rules_free);
    map_free(&collator->answers, free);
    buffer_free(&collator->sql);
    buffer_free(&collator->weights);
    free(collator);
}

static char *coarsest_variant(const char *name)
{
    static const char *const finer[] = {"_as_cs", "_as_ci", "_ai_cs"};
    char *variant = string_copy(name);
    for (size_t i = 0; variant && i < COUNT_OF(finer); i++) {
        char *suffix = strstr(variant, finer[i]);
        if (suffix)
            stpcpy(suffix, "_ai_ci");
    }
    return variant;
}

struct collation_rules *collator_rules(struct collator *collator, const struct column *column)
{
    const struct collation *collation = &column->collation;
    if (column->form != FORM_TEXT || column->type->storage >= STORAGE_UUID)
        return NULL;
    char *id = table_id(collation->charset, collation->name ? collation->name : "");
    struct collation_rules *rules = map_get(&collator->rules, id);
    if (!rules) {
        map_put(&collator->rules, id, rules = memory_zeroed(1, sizeof *rules));
        rules->collator = collator;
        rules->charset = column->charset;
        collation_copy(&rules->collation, collation);
        rules->weighing = coarsest_variant(collation->name);
        rules->is_binary = collation->name && text_equal(strrchr(collation->name, '_'), "_bin");
    }
    free(id);
    return rules;
}

/* Appends SQL for the bytes, which are in the character set `from`, as a text of the collation. */
static void add_literal(const struct collation_rules *rules, const void *bytes, size_t length,
                        const char *from, const char *collation)
{
    struct buffer *sql = &rules->collator->sql;
    buffer_add_text(sql, "CONVERT(CONVERT(x'");
    add_hex(sql, bytes, length);
    buffer_add_text(sql, "' USING ");
    add_quoted_text(sql, from);
    buffer_add_text(sql, ") USING ");
    add_quoted_text(sql, rules->collation.charset);
    buffer_add_text(sql, collation ? ") COLLATE " : ")");
    if (collation)
        add_quoted_text(sql, collation);
}

static void select_weights(const struct collation_rules *rules, const void *bytes, size_t length,
                           const char *from)
{
    struct buffer *sql = &rules->collator->sql;
    buffer_add_text(sql, sql->length ? ", WEIGHT_STRING(" : "SELECT WEIGHT_STRING(");
    add_literal(rules, bytes, length, from, rules->weighing);
    buffer_add_text(sql, ") AS w");
}

/* Runs the collator's query, on a new connection if the last one has died while idle. */
static MYSQL_RES *ask(struct collator *collator, struct error *err)
{
    const char *sql = buffer_text(&collator->sql);
    MYSQL_RES *rows =
        collator->connection ? connection_query(collator->connection, err, "%s", sql) : NULL;
    if (rows || (collator->connection && err->kind != ERROR_TRANSIENT))
        return rows;
    connection_close(collator->connection);
    collator->connection = source_connect(&collator->source, err);
    return collator->connection ? connection_query(collator->connection, err, "%s", sql) : NULL;
}

static bool is_unanswered(const struct collation_rules *rules, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "the server cannot compare the values of a foreign key in the character set "
                     "%s. Name its table in source.cascadesExcept",
                     rules->collation.charset);
}

static void add_printable_weights(const struct collation_rules *rules, const uint8_t *text,
                                  size_t length)
{
    for (size_t i = 0; i < length; i++) {
        const struct buffer *weights = &rules->printable[text[i] - FIRST_PRINTABLE];
        buffer_add(&rules->collator->weights, weights->data, weights->length);
    }
}

/* Hashes the collator's weights without those of trailing spaces, which most collations ignore. */
static uint64_t hash_weights(const struct collation_rules *rules)
{
    struct buffer *weights = &rules->collator->weights;
    const struct buffer *space = &rules->printable[0];
    while (space->length && weights->length >= space->length &&
           !memcmp(weights->data + weights->length - space->length, space->data, space->length))
        weights->length -= space->length;
    uint64_t hash = hash_bytes(HASH_START, weights->data, weights->length);
    weights->length = 0;
    return hash;
}

static MYSQL_RES *ask_for_printable(struct collation_rules *rules, const struct buffer *pairs,
                                    struct error *err)
{
    rules->collator->sql.length = 0;
    for (size_t i = 0; i < PRINTABLE_COUNT; i++)
        select_weights(rules, &(char){(char)(FIRST_PRINTABLE + i)}, 1, "ascii");
    select_weights(rules, pairs->data, pairs->length, "ascii");
    return ask(rules->collator, err);
}

static bool learn(struct collation_rules *rules, struct error *err)
{
    struct collator *collator = rules->collator;
    struct buffer pairs = {0};
    for (int first = 0; first < PRINTABLE_COUNT; first++)
        for (int second = 0; second < PRINTABLE_COUNT; second++)
            buffer_printf(&pairs, "%c%c", FIRST_PRINTABLE + first, FIRST_PRINTABLE + second);
    MYSQL_RES *rows = ask_for_printable(rules, &pairs, err);
    if (!rows && collator->connection &&
        collator->connection->error_number == SERVER_UNKNOWN_COLLATION) {
        string_replace(&rules->weighing, rules->collation.name);
        rows = ask_for_printable(rules, &pairs, err);
    }
    MYSQL_ROW row = rows ? mysql_fetch_row(rows) : NULL;
    if (row) {
        const unsigned long *lengths = mysql_fetch_lengths(rows);
        for (size_t i = 0; i < PRINTABLE_COUNT; i++)
            buffer_add(&rules->printable[i], row[i], lengths[i]);
        add_printable_weights(rules, (const uint8_t *)pairs.data, pairs.length);
        uint64_t summed = hash_weights(rules);
        buffer_add(&collator->weights, row[PRINTABLE_COUNT], lengths[PRINTABLE_COUNT]);
        rules->adds_up = hash_weights(rules) == summed && row[PRINTABLE_COUNT] &&
                         (rules->charset->kind == CHARSET_UTF8 || rules->charset->keeps_ascii);
    }
    mysql_free_result(rows);
    buffer_free(&pairs);
    return (rules->is_learned = row != NULL) || (rows && is_unanswered(rules, err));
}

/* Remembers the hash of a value as the answer to a query for it alone, and gives that hash. */
static uint64_t remember(struct collation_rules *rules, const char *query, const char *value,
                         size_t length)
{
    enum { ENTRY_BYTES = 80 };
    struct collator *collator = rules->collator;
    if ((collator->answer_bytes += strlen(query) + ENTRY_BYTES) > MOST_ANSWER_BYTES) {
        map_free(&collator->answers, free);
        collator->answer_bytes = 0;
    }
    uint64_t *hash = memory_zeroed(1, sizeof *hash);
    buffer_add(&collator->weights, value, length);
    *hash = hash_weights(rules);
    free(map_put(&collator->answers, query, hash));
    return *hash;
}

/* Gives the hash of the one value that the collator's query selects. */
static bool answer(struct collation_rules *rules, uint64_t *hash, struct error *err)
{
    struct collator *collator = rules->collator;
    const uint64_t *known = map_get(&collator->answers, buffer_text(&collator->sql));
    if (known) {
        *hash = *known;
        return true;
    }
    MYSQL_RES *rows = ask(collator, err);
    MYSQL_ROW row = rows ? mysql_fetch_row(rows) : NULL;
    bool has_value = row && row[0];
    if (has_value)
        *hash = remember(rules, collator->sql.data, row[0], mysql_fetch_lengths(rows)[0]);
    mysql_free_result(rows);
    return has_value || (rows && is_unanswered(rules, err));
}

static bool is_printable(const uint8_t *text, size_t length)
{
    while (length--)
        if ((uint8_t)(text[length] - FIRST_PRINTABLE) >= PRINTABLE_COUNT)
            return false;
    return true;
}

bool collation_hash(struct collation_rules *rules, const struct value *text, uint64_t *hash,
                    struct error *err)
{
    size_t length = charset_trim(rules->charset, text->bytes, text->length);
    if (rules->is_binary || !length) {
        *hash = hash_bytes(HASH_START, text->bytes, length);
        return true;
    }
    if (!rules->is_learned && !learn(rules, err))
        return false;
    if (rules->adds_up && is_printable(text->bytes, length)) {
        add_printable_weights(rules, text->bytes, length);
        *hash = hash_weights(rules);
        return true;
    }
    rules->collator->sql.length = 0;
    select_weights(rules, text->bytes, length, rules->collation.charset);
    return answer(rules, hash, err);
}

/* Asks all of these queries for one value each in a single one, and empties the map. */
static bool ask_together(struct collation_rules *rules, struct map *queries, struct error *err)
{
    struct buffer *sql = &rules->collator->sql;
    sql->length = 0;
    MAP_EACH(entry, queries)
        buffer_printf(sql, "%s%s", sql->length ? "," : "SELECT", text_after(entry->key, "SELECT"));
    MYSQL_RES *rows = ask(rules->collator, err);
    MYSQL_ROW row = rows ? mysql_fetch_row(rows) : NULL;
    for (size_t i = 0; row && i < queries->count; i++)
        if (row[i])
            remember(rules, queries->entries[i].key, row[i], mysql_fetch_lengths(rows)[i]);
    mysql_free_result(rows);
    map_free(queries, NULL);
    return rows != NULL;
}

bool collation_prefetch(struct collation_rules *rules, const struct value *const *texts,
                        size_t count, struct error *err)
{
    enum { MOST_AT_ONCE = 100 }; /* the longest keys then fit the smallest usual packet */
    struct collator *collator = rules->collator;
    struct map queries = {0};
    bool ok = rules->is_binary || !count || rules->is_learned || learn(rules, err);
    for (size_t i = 0; ok && !rules->is_binary && i < count; i++) {
        size_t length = charset_trim(rules->charset, texts[i]->bytes, texts[i]->length);
        if (rules->adds_up && is_printable(texts[i]->bytes, length))
            continue;
        collator->sql.length = 0;
        select_weights(rules, texts[i]->bytes, length, rules->collation.charset);
        if (!map_get(&collator->answers, buffer_text(&collator->sql)))
            map_put(&queries, collator->sql.data, NULL);
        ok = queries.count < MOST_AT_ONCE || ask_together(rules, &queries, err);
    }
    ok = ok && (!queries.count || ask_together(rules, &queries, err));
    map_free(&queries, NULL);
    return ok;
}

bool collation_equal(struct collation_rules *rules, const struct value *a, const struct value *b,
                     bool *is_equal, struct error *err)
{
    struct buffer *sql = &rules->collator->sql;
    const struct collation *collation = &rules->collation;
    uint64_t hash;
    if ((*is_equal = value_equal(FORM_TEXT, a, b)))
        return true;
    sql->length = 0;
    buffer_add_text(sql, "SELECT ");
    add_literal(rules, a->bytes, a->length, collation->charset, collation->name);
    buffer_add_text(sql, " = ");
    add_literal(rules, b->bytes, b->length, collation->charset, collation->name);
    if (!answer(rules, &hash, err))
        return false;
    *is_equal = hash == hash_bytes(HASH_START, "1", 1);
    return true;
}
