/* Learning what is in a program's session options, which the C API cannot list, and taking a
 * plan's steps. */
#include "preload.h"

typedef struct History {
    struct History *next;
    const OrtSessionOptions *options;
    Text calls;
} History;

static History *histories; /* The newest comes first, and is nearly always the one in use. */

static History **link_to(const OrtSessionOptions *options) {
    History **link = &histories;
    while (*link && (*link)->options != options) link = &(*link)->next;
    return link;
}

static void forget(const OrtSessionOptions *options) {
    History **link = link_to(options), *history = *link;
    if (!history) return;
    *link = history->next;
    clear(&history->calls);
    free(history);
}

static void begin_history(const OrtSessionOptions *options, const OrtSessionOptions *source) {
    History *history = calloc(1, sizeof *history);
    if (!history) return;
    history->options = options;
    add_calls(&history->calls, source);
    lock();
    forget(options);
    history->next = histories;
    histories = history;
    unlock();
}

OrtStatus *on_CreateSessionOptions(Runtime *runtime, OrtSessionOptions **options) {
    OrtStatus *status = runtime->api.CreateSessionOptions(options);
    if (!status) begin_history(*options, NULL);
    return status;
}

OrtStatus *on_CloneSessionOptions(Runtime *runtime, const OrtSessionOptions *source,
                                  OrtSessionOptions **clone) {
    OrtStatus *status = runtime->api.CloneSessionOptions(source, clone);
    if (!status) begin_history(*clone, source);
    return status;
}

void on_ReleaseSessionOptions(Runtime *runtime, OrtSessionOptions *options) {
    lock();
    forget(options);
    unlock();
    runtime->api.ReleaseSessionOptions(options);
}

void add_calls(Text *facts, const OrtSessionOptions *options) {
    if (!options) return;
    lock();
    const History *history = *link_to(options);
    if (history && !history->calls.is_incomplete)
        add_bytes(facts, history->calls.data, history->calls.size);
    else ADD_LINE(facts, "call", "a function that ortcfg does not see");
    unlock();
}

static void note_call(const OrtSessionOptions *options, const char *name,
                      const char *const *arguments, size_t count) {
    lock();
    History *history = *link_to(options);
    if (history)
        add_fields(&history->calls, 2 + count,
                   (const char *[]){"call", name, arguments[0], arguments[1]});
    unlock();
}

static const Setter *setter_named(const char *name, Owner owner) {
    for (const Setter *setter = setters; setter->name; setter++)
        if (setter->owner == owner && !strcmp(setter->name, name)) return setter;
    return NULL;
}

static OrtStatus *call_setter(Runtime *runtime, const Setter *setter, void *object,
                              const char *const *arguments) {
    void *function = runtime->original[setter->slot];
    const char *first = arguments[0], *second = arguments[1];
    switch (setter->takes) {
    case NOTHING: return ((OrtStatus * (*)(void *)) function)(object);
    case INTEGER: return ((OrtStatus * (*)(void *, int)) function)(object, (int)number_in(first));
    case FLAG: return ((OrtStatus * (*)(void *, bool)) function)(object, number_in(first));
    case TEXT: return ((OrtStatus * (*)(void *, const char *)) function)(object, first);
    case TWO_TEXTS:
        return ((OrtStatus * (*)(void *, const char *, const char *)) function)(object, first,
                                                                                second);
    default:
        return ((OrtStatus * (*)(void *, const char *, int64_t)) function)(object, first,
                                                                           number_in(second));
    }
}

/* A library of custom operators adds them through the table, and its path says all about them. */
static _Thread_local bool is_inside_setter;

OrtStatus *on_setter(Runtime *runtime, OrtSessionOptions *options, const char *name,
                     const char *const arguments[2]) {
    const Setter *setter = setter_named(name, SESSION_OPTIONS);
    bool was_inside = is_inside_setter;
    is_inside_setter = true;
    OrtStatus *status = call_setter(runtime, setter, options, arguments);
    is_inside_setter = was_inside;
    if (status) return status;
    Text path = {0};
    const char *noted[2] = {arguments[0], arguments[1]};
    /* The loader has opened a library from the working directory of this moment. */
    if (!strcmp(name, "RegisterCustomOpsLibrary_V2") && strchr(arguments[0], '/')) {
        add_absolute_path(&path, arguments[0]);
        noted[0] = text_of(&path);
    }
    note_call(options, name, noted,
              setter->takes == NOTHING     ? 0
              : setter->takes >= TWO_TEXTS ? 2
                                           : 1);
    clear(&path);
    return NULL;
}

OrtStatus *on_other_call(Runtime *runtime, int slot, const char *name, void *const a[7]) {
    typedef OrtStatus *Function(void *, void *, void *, void *, void *, void *, void *);
    OrtStatus *status =
        ((Function *)runtime->original[slot])(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
    bool names_provider = !strcmp(name, "SessionOptionsAppendExecutionProvider");
    if (!status && !is_inside_setter)
        note_call(a[0], name, (const char *[]){a[1], NULL}, names_provider);
    return status;
}

bool take_steps(Runtime *runtime, const Text *plan, const char *tag, Owner owner, void *object,
                Text *facts) {
    for (Line step = {0}; next_line(plan, tag, &step);) {
        const char *key = step.field[1];
        const Setter *setter = setter_named(step.field[2], owner);
        OrtStatus *status = setter ? call_setter(runtime, setter, object, &step.field[3])
                                   : runtime->api.CreateStatus(ORT_FAIL, "it has no such function");
        if (status) {
            ADD_LINE(facts, "refusal", "key", runtime->api.GetErrorMessage(status), key);
            runtime->api.ReleaseStatus(status);
            return false;
        }
    }
    return true;
}
