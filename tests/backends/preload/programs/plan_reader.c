/* Gives the library's readers what is on standard input, and many damaged forms of it.
 * The first argument is a file with the secret. It prints the hashes of its input, whether that
 * unseals, and how many damaged forms did. */
#include "preload.h"

static uint64_t draw(void) {
    static uint64_t count;
    return KEY(count++);
}

static Text damaged(const Text *whole) {
    Text copy = {0};
    add_bytes(&copy, whole->data, draw() % 4 ? whole->size : draw() % whole->size);
    for (uint64_t flips = 1 + draw() % 4; flips && copy.size; flips--)
        copy.data[draw() % copy.size] ^= (char)(draw() % 3 ? 1 + draw() % 255 : 1 + draw() % 7);
    /* With no spare room, the sanitizer sees any read past the end. */
    copy.data = realloc(copy.data, copy.size + 1);
    return copy;
}

static void read_every_line(const Text *plan) {
    Text json = {0};
    for (Line line = {0}; next_line(plan, NULL, &line);) {
        for (size_t index = 0; index < MOST_FIELDS; index++) add_json(&json, line.field[index]);
        number_in(line.field[1]);
    }
    if (is_whole_plan(plan)) still_holds(plan);
    clear(&json);
}

int main(int count, char **words) {
    Text secret = {0}, sealed = {0}, plan = {0};
    if (count != 3 || !add_file(&secret, words[1]) || !add_from_descriptor(&sealed, 0)) return 1;
    run.store = ".";
    printf("%016llx ", (unsigned long long)xxh64(text_of(&sealed), sealed.size));
    bool is_whole = unseal((uint8_t *)secret.data, &sealed, &plan);
    int accepted = 0;
    for (long long round = number_in(words[2]); round && is_whole; round--) {
        Text record = damaged(&sealed), opened = {0}, plain = damaged(&plan);
        bool is_same = record.size == sealed.size && !memcmp(record.data, sealed.data, sealed.size);
        accepted += unseal((uint8_t *)secret.data, &record, &opened) && !is_same;
        read_every_line(&plain);
        clear(&record);
        clear(&opened);
        clear(&plain);
    }
    printf("%d %d\n", is_whole, accepted);
    clear(&secret);
    clear(&sealed);
    clear(&plan);
}
