#include "binlog/decode/json_diff.h"

#include <ctype.h>

#include "common/base/escape.h"
#include "common/base/text.h"

enum step { STEP_REPLACE, STEP_INSERT, STEP_REMOVE };

enum { SEPARATOR_BYTES = 2 }; /* of ", " and of ": " */

struct text {
    const char *next, *end;
};

static bool step_over(struct text *text, const char *expected)
{
    size_t length = strlen(expected);
    if ((size_t)(text->end - text->next) < length || memcmp(text->next, expected, length) != 0)
        return false;
    text->next += length;
    return true;
}

static void add_unescaped(struct text *text, struct buffer *out)
{
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    char letter = *text->next++;
    const char *known = letter ? strchr(letters, letter) : NULL;
    if (letter != 'u') {
        buffer_add(out, known ? &meanings[known - letters] : &letter, 1);
        return;
    }
    uint32_t code_point = 0;
    for (int i = 0; i < 4 && text->next < text->end; i++)
        code_point = code_point << 4 | (uint32_t)(hex_digit(*text->next++) & 15);
    add_utf8(out, code_point);
}

/* From after the opening quote. */
static void read_string(struct text *text, struct buffer *out)
{
    out->length = 0;
    while (text->next < text->end && !step_over(text, "\"")) {
        if (text->end - text->next > 1 && step_over(text, "\\"))
            add_unescaped(text, out);
        else
            buffer_add_char(out, *text->next++);
    }
}

/* Stops at the comma or bracket that follows the value. */
static void skip_value(struct text *text)
{
    bool in_string = false;
    for (size_t depth = 0; text->next < text->end; text->next++) {
        char c = *text->next;
        if (in_string && c == '\\' && text->end - text->next > 1)
            text->next++;
        else if (c == '"')
            in_string = !in_string;
        else if (in_string)
            continue;
        else if (!depth && (c == ',' || c == ']' || c == '}'))
            return;
        else
            depth += (size_t)((c == '[' || c == '{') - (c == ']' || c == '}'));
    }
}

/* A member of a container; or, if it does not exist, where it would go. */
struct place {
    bool exists, is_first;
    const char *start; /* of its key, if it has one */
    struct text value;
};

struct leg {
    bool is_key, from_end;
    struct buffer key, other_key;
    uint64_t index;
};

static bool read_leg(struct text *path, struct leg *leg)
{
    leg->is_key = step_over(path, ".");
    if (leg->is_key && step_over(path, "\"")) {
        read_string(path, &leg->key);
    } else if (leg->is_key) {
        for (leg->key.length = 0;
             path->next < path->end && *path->next != '.' && *path->next != '[';)
            buffer_add_char(&leg->key, *path->next++);
    } else if (step_over(path, "[")) {
        leg->from_end = step_over(path, "last-") || step_over(path, "last");
        for (leg->index = 0; path->next < path->end && isdigit((uint8_t)*path->next); path->next++)
            leg->index = (leg->index * 10 + (uint64_t)(*path->next - '0')) & UINT32_MAX;
        return step_over(path, "]");
    }
    return leg->is_key;
}

/* The server keeps keys in order of length, and then of bytes. */
static int compare_keys(const struct buffer *a, const struct buffer *b)
{
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return a->length ? memcmp(a->data, b->data, a->length) : 0;
}

/* `members` is what lies between a container's brackets. */
static struct place seek(struct text members, struct leg *leg, uint64_t index)
{
    struct place place = {.is_first = true};
    for (uint64_t i = 0; members.next < members.end; i++, place.is_first = false) {
        int order = (i > index) - (i < index);
        place.start = members.next;
        if (leg->is_key && step_over(&members, "\"")) {
            read_string(&members, &leg->other_key);
            step_over(&members, ": ");
            order = compare_keys(&leg->other_key, &leg->key);
        }
        place.value.next = members.next;
        skip_value(&members);
        place.value.end = members.next;
        place.exists = order == 0;
        if (order >= 0)
            return place;
        if (!step_over(&members, ", "))
            members.next = members.end;
    }
    place.start = members.end;
    return place;
}

static uint64_t count_members(struct text members)
{
    uint64_t count = members.next < members.end;
    for (skip_value(&members); step_over(&members, ", "); skip_value(&members))
        count++;
    return count;
}

static bool descend(struct place *place, struct leg *leg)
{
    struct text members = place->value;
    if (!place->exists || !step_over(&members, leg->is_key ? "{" : "[") ||
        members.next == members.end)
        return false;
    members.end--;
    if (leg->is_key || !leg->from_end) {
        *place = seek(members, leg, leg->index);
        return true;
    }
    uint64_t count = count_members(members);
    *place = seek(members, leg, leg->index < count ? count - 1 - leg->index : 0);
    place->exists &= leg->index < count;
    return true;
}

static void splice(struct buffer *document, struct text old, const struct buffer *new)
{
    size_t start = (size_t)(old.next - document->data), end = (size_t)(old.end - document->data);
    buffer_reserve(document, new->length);
    memmove(document->data + start + new->length, document->data + end, document->length - end);
    if (new->length)
        memcpy(document->data + start, new->data, new->length);
    document->length += new->length - (end - start);
}

struct edit {
    enum step step;
    struct place place;
    struct leg leg; /* the last */
    struct buffer text;
};

static bool insert(struct edit *edit, struct cursor value, const struct json_style *style,
                   struct buffer *document)
{
    const char *start = edit->place.start;
    bool is_last = *start == ']' || *start == '}';
    if (is_last && !edit->place.is_first)
        buffer_add_text(&edit->text, ", ");
    if (edit->leg.is_key) {
        json_print_string(edit->leg.key.data, edit->leg.key.length, style, &edit->text);
        buffer_add_text(&edit->text, ": ");
    }
    if ((edit->leg.is_key && edit->place.exists) ||
        !json_binary_print(value.next, value.left, style, &edit->text))
        return false;
    if (!is_last)
        buffer_add_text(&edit->text, ", ");
    splice(document, (struct text){start, start}, &edit->text);
    return true;
}

static bool carry_out(struct edit *edit, struct cursor value, const struct json_style *style,
                      struct buffer *document)
{
    const struct place *place = &edit->place;
    if (edit->step == STEP_REPLACE) {
        if (!place->exists || !json_binary_print(value.next, value.left, style, &edit->text))
            return false;
        splice(document, place->value, &edit->text);
        return true;
    }
    if (!place->start) /* the document itself is a member of nothing */
        return false;
    if (edit->step == STEP_INSERT)
        return insert(edit, value, style, document);
    if (!place->exists)
        return false;
    struct text member = {place->start, place->value.end};
    if (*member.end == ',')
        member.end += SEPARATOR_BYTES;
    else if (!place->is_first)
        member.next -= SEPARATOR_BYTES;
    splice(document, member, &edit->text);
    return true;
}

static bool apply_step(struct cursor *steps, struct edit *edit, const struct json_style *style,
                       struct buffer *document)
{
    uint64_t step = cursor_uint(steps, 1);
    struct cursor written = cursor_part(steps, cursor_packed(steps));
    struct cursor value = cursor_part(steps, step == STEP_REMOVE ? 0 : cursor_packed(steps));
    struct text path = {(const char *)written.next, (const char *)written.next + written.left};
    if (steps->failed || step > STEP_REMOVE || !step_over(&path, "$"))
        return false;
    edit->step = (enum step)step;
    edit->text.length = 0;
    const char *start = buffer_text(document);
    edit->place = (struct place){.exists = true, .value = {start, start + document->length}};
    while (path.next < path.end)
        if (!read_leg(&path, &edit->leg) || !descend(&edit->place, &edit->leg))
            return false;
    return carry_out(edit, value, style, document);
}

bool json_diff_apply(struct cursor steps, const struct json_style *style, struct buffer *document)
{
    struct edit edit = {0};
    bool ok = true;
    while (ok && steps.left)
        ok = apply_step(&steps, &edit, style, document);
    buffer_free(&edit.leg.key);
    buffer_free(&edit.leg.other_key);
    buffer_free(&edit.text);
    return ok;
}
