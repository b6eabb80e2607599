/* Finding the plan for some facts: in the store, in memory, or else from the planner.
 * ortcfg/backends/preload/plans.py writes what this reads. Whatever is wrong with one is a miss. */
#include "preload.h"

enum { TAG_SIZE = 16, LARGEST_PLAN = 64 << 20, CHUNK = 256 << 10 };

void add_common_facts(Text *facts, Runtime *runtime) {
    Object object = {.path = ""};
    Text path = {0};
    struct stat file = {0};
    if (object_at(runtime->table, &object)) add_path_of(&path, &object);
    stat(text_of(&path), &file);
    ADD_LINE(facts, "profile", run.profile_hash);
    /* The path is left out, because Java unpacks the runtime into a new folder at each start. */
    ADD_LINE(facts, "runtime", runtime->version, NUMBER(file.st_size),
             *object.path ? "shared" : "static");
    add_machine(facts);
    clear(&path);
}

bool is_whole_plan(const Text *plan) {
    Line last;
    return !plan->is_incomplete && first_line(plan, "end", &last) && last.end == plan->size;
}

static void add_hash_of_file(Text *text, const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char *chunk = descriptor < 0 ? NULL : malloc(CHUNK);
    Xxh64 state = xxh64_begin();
    ssize_t size = -1;
    while (chunk && (size = read(descriptor, chunk, CHUNK)) == CHUNK)
        xxh64_add(&state, chunk, CHUNK);
    if (size >= 0)
        add_format(text, "%016llx", (unsigned long long)xxh64_end(&state, chunk, (size_t)size));
    free(chunk);
    if (descriptor >= 0) close(descriptor);
}

/* The line has the file's state, unless that cannot vouch for it, and the hash of its content. */
static bool is_same_file(const Line *line) {
    const char *path = line->field[1], *state = line->field[2], *hash = line->field[3];
    struct stat file;
    if (stat(path, &file)) return !strcmp(state, "missing");
    Text found = {0};
    add_format(&found, "%llu %llu %lld %lld %lld", (unsigned long long)file.st_dev,
               (unsigned long long)file.st_ino, (long long)file.st_size,
               (long long)nanoseconds_of(file.st_mtim), (long long)nanoseconds_of(file.st_ctim));
    bool is_same = !strcmp(text_of(&found), state);
    /* A store that was copied into an image has the right plans for files with other states. One
     * that can be written is better off with a new plan than with hashing at every start. */
    if (!is_same && *hash && S_ISREG(file.st_mode) && (!*state || access(run.store, W_OK))) {
        clear(&found);
        add_hash_of_file(&found, path);
        is_same = !strcmp(text_of(&found), hash);
    }
    clear(&found);
    return is_same;
}

bool still_holds(const Text *plan) {
    char path[PATH_MAX];
    struct stat file;
    for (Line line = {0}; next_line(plan, NULL, &line);) {
        const char *tag = line.field[0], *subject = line.field[1], *answer = line.field[2];
        if (!strcmp(tag, "file") && !is_same_file(&line)) return false;
        if (!strcmp(tag, "real_path") && strcmp(realpath(subject, path) ? path : subject, answer))
            return false;
        if (!strcmp(tag, "is_folder") &&
            (!stat(subject, &file) && S_ISDIR(file.st_mode)) != number_in(answer))
            return false;
        if (!strcmp(tag, "folder") && (!getcwd(path, sizeof path) || strcmp(path, subject)))
            return false;
    }
    return true;
}

/* This mirrors ortcfg/cache/sealing.py. */
bool unseal(const uint8_t *secret, const Text *sealed, Text *plan) {
    if (sealed->size <= TAG_SIZE) return false;
    add_bytes(plan, sealed->data + TAG_SIZE, sealed->size - TAG_SIZE);
    uint8_t counter[TAG_SIZE + 8], stream[64], tag[TAG_SIZE];
    memcpy(counter, sealed->data, TAG_SIZE);
    for (uint64_t at = 0; at < plan->size; at++) {
        if (at % sizeof stream == 0) {
            memcpy(counter + TAG_SIZE, &at, 8);
            blake2b(stream, sizeof stream, secret, counter, sizeof counter);
        }
        plan->data[at] ^= (char)stream[at % sizeof stream];
    }
    blake2b(tag, TAG_SIZE, secret, plan->data, plan->size);
    return !memcmp(tag, sealed->data, TAG_SIZE) && is_whole_plan(plan);
}

static bool is_trusted(const struct stat *file) {
    return (file->st_uid == 0 || file->st_uid == geteuid()) && !(file->st_mode & 022);
}

static bool read_from_store(const uint8_t *secret, Text *plan) {
    uint8_t name[16];
    blake2b(name, sizeof name, NULL, secret, SECRET_SIZE);
    Text path = {0}, sealed = {0};
    add_format(&path, "%s/records/%02x/", run.store, name[0]);
    for (size_t index = 0; index < sizeof name; index++) add_format(&path, "%02x", name[index]);
    int descriptor = open(text_of(&path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat file, folder;
    bool is_read = descriptor >= 0 && !fstat(descriptor, &file) && S_ISREG(file.st_mode) &&
                   file.st_size < LARGEST_PLAN && is_trusted(&file) && !stat(run.store, &folder) &&
                   is_trusted(&folder) && add_from_descriptor(&sealed, descriptor) &&
                   unseal(secret, &sealed, plan);
    if (descriptor >= 0) close(descriptor);
    clear(&path);
    clear(&sealed);
    Line until;
    return is_read &&
           !(first_line(plan, "until", &until) && number_in(until.field[1]) <= time(NULL));
}

/* The planner's answers that it could not store. They serve this process, for as long as it runs.
 */
static struct {
    uint8_t secret[SECRET_SIZE];
    Text plan;
} unstored[256];
static size_t unstored_count;

static bool read_from_memory(const uint8_t *secret, Text *plan) {
    lock();
    for (size_t age = 1; age <= unstored_count && age <= COUNT_OF(unstored) && !plan->size; age++) {
        size_t index = (unstored_count - age) % COUNT_OF(unstored);
        if (!memcmp(unstored[index].secret, secret, SECRET_SIZE))
            add_bytes(plan, unstored[index].plan.data, unstored[index].plan.size);
    }
    unlock();
    return is_whole_plan(plan);
}

static void keep_in_memory(const uint8_t *secret, const Text *plan) {
    lock();
    size_t index = unstored_count++ % COUNT_OF(unstored);
    memcpy(unstored[index].secret, secret, SECRET_SIZE);
    clear(&unstored[index].plan);
    add_bytes(&unstored[index].plan, plan->data, plan->size);
    unlock();
}

static bool look_up(const Text *facts, uint8_t *secret, Text *plan) {
    blake2b(secret, SECRET_SIZE, NULL, facts->data, facts->size);
    clear(plan);
    if (read_from_store(secret, plan) && still_holds(plan)) return true;
    clear(plan);
    return read_from_memory(secret, plan) && still_holds(plan);
}

static void add_hash_of_bytes(Text *facts, ModelBytes bytes) {
    char hash[17];
    snprintf(hash, sizeof hash, "%016llx", (unsigned long long)xxh64(bytes.data, bytes.size));
    ADD_LINE(facts, "content", hash);
}

const char *find_plan(Runtime *runtime, const Text *facts, ModelBytes bytes, Text *plan,
                      bool *is_new) {
    if (facts->is_incomplete) return "memory ran out";
    uint8_t secret[SECRET_SIZE];
    Text with_content = {0}, others = {0}, library = {0};
    Line line;
    bool is_found = look_up(facts, secret, plan);
    /* A plan that has looked into a model's bytes is kept under their hash, which takes time. */
    if (is_found && first_line(plan, "needs_content", &line)) {
        add_bytes(&with_content, facts->data, facts->size);
        add_hash_of_bytes(&with_content, bytes);
        is_found = look_up(&with_content, secret, plan);
        clear(&with_content);
    }
    *is_new = !is_found;
    if (is_found) return NULL;

    Object object;
    if (object_at(runtime->table, &object)) {
        add_path_of(&library, &object);
        if (*object.path) add_needed_libraries(&others, &object);
    }
    ADD_LINE(&others, "request", run.profile, run.store, text_of(&library));
    clear(plan);
    const char *failure = ask_planner(facts, &others, bytes, plan);
    if (!failure && first_line(plan, "unstored", &line)) {
        add_bytes(&with_content, facts->data, facts->size);
        if (first_line(plan, "depends_on_content", &line)) {
            Text marker = {0};
            ADD_LINE(&marker, "needs_content");
            ADD_LINE(&marker, "end");
            blake2b(secret, SECRET_SIZE, NULL, facts->data, facts->size);
            keep_in_memory(secret, &marker);
            clear(&marker);
            add_hash_of_bytes(&with_content, bytes);
        }
        blake2b(secret, SECRET_SIZE, NULL, with_content.data, with_content.size);
        keep_in_memory(secret, plan);
    }
    clear(&with_content);
    clear(&others);
    clear(&library);
    return failure;
}
