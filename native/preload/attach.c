/* Noticing each runtime as it loads, and wrapping the functions in its table.
 *
 * The toolchain makes every object call `__gmon_start__`, if there is one, before its own
 * constructors. That reaches a runtime however it is loaded or looked up. Replacing
 * OrtGetApiBase would miss dlsym, and wrapping dlopen or dlsym would change what they find.
 */
#include "preload.h"

#define EXPORTED __attribute__((visibility("default")))

typedef struct {
    int slot, since;
    enum { IN_ANY_RUNTIME, ALWAYS, FOR_RUNS, WITHOUT_ARENAS, FOR_RECORDING } when;
    void *wrappers[MOST_RUNTIMES];
} Hook;

typedef struct {
    int slot, since;
    size_t offset;
} Member;

static Runtime runtimes[MOST_RUNTIMES];

#include "ortcfg_tables.h" /* The build generates it from slots.py. */

typedef struct {
    void **(*GetApi)(uint32_t);
    const char *(*GetVersionString)(void);
} ApiBase;

static bool is_wrapped(void *const *table) {
    for (size_t index = 0; index < MOST_RUNTIMES; index++)
        if (table[hooks[0].slot] == hooks[0].wrappers[index]) return true;
    return false;
}

/* A runtime that has been unloaded leaves its place to another. */
static Runtime *free_place(void) {
    for (size_t index = 0; index < MOST_RUNTIMES; index++) {
        Runtime *runtime = &runtimes[index];
        Object object;
        void **first = runtime->table ? &runtime->table[hooks[0].slot] : NULL;
        if (!first || !object_at(first, &object) || *first != hooks[0].wrappers[index])
            return runtime;
    }
    return NULL;
}

static bool is_wanted(const Hook *hook, int minor) {
    if (hook->when == IN_ANY_RUNTIME) return true;
    if (hook->since > minor) return false;
    if (hook->when == WITHOUT_ARENAS) return run.takes_arenas;
    if (hook->when == FOR_RUNS) return run.changes_runs || run.takes_arenas || record.folder;
    return hook->when == ALWAYS || record.folder;
}

static void attach(const Object *object, const ApiBase *base) {
    const char *version = base->GetVersionString();
    void **table = base->GetApi(1); /* Every version gives the runtime's whole table. */
    if (!version || !table || is_wrapped(table)) return;
    Runtime *runtime = free_place();
    if (!runtime) {
        say("This process has loaded %d runtimes already, so %s is left alone.", MOST_RUNTIMES,
            version);
        return;
    }
    Journal *journal = runtime->journal;
    *runtime = (Runtime){.table = table, .journal = journal};
    snprintf(runtime->version, sizeof runtime->version, "%s", version);
    runtime->minor = strncmp(version, "1.", 2) ? 0 : (int)number_in(version + 2);
    for (const Member *member = members; member < members + COUNT_OF(members); member++) {
        /* The first hundred functions have been there since the first version. */
        if (member->since > runtime->minor && member->slot >= 100) continue;
        runtime->original[member->slot] = table[member->slot];
        memcpy((char *)&runtime->api + member->offset, &table[member->slot], sizeof(void *));
    }
    for (const Hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++) {
        if (!is_wanted(hook, runtime->minor)) continue;
        runtime->original[hook->slot] = table[hook->slot];
        if (!overwrite(object, &table[hook->slot], hook->wrappers[runtime - runtimes])) return;
    }
}

/* The loader holds its own lock while it calls this, so only one thread is ever here. */
EXPORTED void __gmon_start__(void) {
    static bool has_read_variables, guards_forks;
    int error = errno;
    if (!has_read_variables) read_variables();
    has_read_variables = true;
    Object object;
    if ((run.profile || record.folder) && object_at(__builtin_return_address(0), &object)) {
        void *found = exported_function(&object, "OrtGetApiBase");
        /* An executable that exports even `main`, as Node's does, hides no function. */
        if (!found && !*object.path && !exported_function(&object, "main"))
            found = function_in_executable(&object, "OrtGetApiBase");
        const ApiBase *base = found ? ((const ApiBase *(*)(void))found)() : NULL;
        if (base) {
            if (!guards_forks) guard_lock_against_forks();
            guards_forks = true;
            attach(&object, base);
        }
    }
    errno = error;
}

/* `ortcfg.Session` plans for itself, and takes its functions from here. */
EXPORTED void *const *ortcfg_unwrapped(void *const *table) {
    for (size_t index = 0; index < MOST_RUNTIMES; index++)
        if (runtimes[index].table == table && is_wrapped(table)) return runtimes[index].original;
    return table;
}

/* Without this, a program that was built with AddressSanitizer exits if anything is preloaded. */
EXPORTED const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

static __attribute__((destructor)) void at_exit(void) {
    for (size_t index = 0; index < MOST_RUNTIMES; index++) end_journal(&runtimes[index]);
}
