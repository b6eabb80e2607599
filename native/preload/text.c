/* Growing text, JSON strings, and the lines of facts and plans. */
#include "preload.h"

#include <stdarg.h>

static bool make_room(Text *text, size_t more) {
    if (text->is_incomplete) return false;
    if (text->size + more < text->room) return true;
    size_t room = 2 * (text->size + more) + 64;
    char *data = realloc(text->data, room);
    if (!data) {
        text->is_incomplete = true;
        return false;
    }
    text->data = data;
    text->room = room;
    return true;
}

void add_bytes(Text *text, const void *bytes, size_t size) {
    if (!make_room(text, size)) return;
    if (size) memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void add_format(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (size < 0 || !make_room(text, (size_t)size)) return;
    va_start(arguments, format);
    text->size += (size_t)vsnprintf(text->data + text->size, (size_t)size + 1, format, arguments);
    va_end(arguments);
}

/* The length of the UTF-8 character of several bytes that starts here, or 0 if none does. */
static size_t character_length(const unsigned char *at) {
    if (at[0] < 0xc2 || at[0] > 0xf4) return 0;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    /* These bounds on the second byte rule out surrogates and needlessly long forms. */
    unsigned lowest = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
    unsigned highest = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
    if (at[1] < lowest || at[1] > highest) return 0;
    for (size_t index = 2; index < length; index++)
        if ((at[index] & 0xc0) != 0x80) return 0;
    return length;
}

void add_json(Text *text, const char *string) {
    if (!string) {
        add_format(text, "null");
        return;
    }
    add_bytes(text, "\"", 1);
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        size_t length = character_length(at);
        if (length) add_bytes(text, at, length);
        else if (*at >= 0x80) add_format(text, "\\udc%02x", *at);
        else if (*at < ' ' || *at == '"' || *at == '\\') add_format(text, "\\u%04x", *at);
        else add_bytes(text, at, 1);
        at += length ? length : 1;
    }
    add_bytes(text, "\"", 1);
}

const char *text_of(const Text *text) {
    return text->data && !text->is_incomplete ? text->data : "";
}

void clear(Text *text) {
    free(text->data);
    *text = (Text){0};
}

void add_fields(Text *text, size_t count, const char *const *fields) {
    add_bytes(text, &(char){(char)count}, 1);
    for (size_t index = 0; index < count; index++) {
        const char *field = fields[index] ? fields[index] : "";
        add_bytes(text, field, strlen(field) + 1);
    }
}

static bool read_line(const Text *text, Line *line) {
    size_t at = line->end;
    if (at >= text->size) return false;
    size_t count = (unsigned char)text->data[at++];
    if (count < 1 || count > MOST_FIELDS) return false;
    for (size_t index = 0; index < MOST_FIELDS; index++) {
        line->field[index] = "";
        if (index >= count) continue;
        const char *end = memchr(text->data + at, '\0', text->size - at);
        if (!end) return false;
        line->field[index] = text->data + at;
        at = (size_t)(end - text->data) + 1;
    }
    line->count = count;
    line->end = at;
    return true;
}

bool next_line(const Text *text, const char *tag, Line *line) {
    while (read_line(text, line))
        if (!tag || !strcmp(line->field[0], tag)) return true;
    return false;
}

bool first_line(const Text *text, const char *tag, Line *line) {
    *line = (Line){0};
    return next_line(text, tag, line);
}

const char *write_number(char *room, long long value) {
    snprintf(room, 24, "%lld", value);
    return room;
}

/* strtoll would tie the library to the version of glibc that it was built with. */
long long number_in(const char *field) {
    bool is_negative = *field == '-';
    unsigned long long number = 0;
    for (field += is_negative; *field >= '0' && *field <= '9'; field++)
        number = number * 10 + (unsigned)(*field - '0');
    return (long long)(is_negative ? 0 - number : number);
}
