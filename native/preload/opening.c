/* Opening a session: gather the facts, find the plan, apply it, and say what came of it.
 *
 * Nothing here works around a failure. It adds a refusal to the facts, and gets another plan. If
 * there is none, the session opens as the program asked, so its own errors reach it unchanged.
 */
#include "preload.h"

enum { MOST_REFUSALS = 32 };

/* The program's arguments. */
typedef struct {
    Runtime *runtime;
    const OrtEnv *environment;
    const char *path;
    ModelBytes bytes;
    const OrtSessionOptions *options;
    OrtPrepackedWeightsContainer *container;
    OrtSession **session;
} Opening;

static OrtStatus *create(const Opening *o, const char *path, const OrtSessionOptions *options) {
    const OrtcfgApi *api = &o->runtime->api;
    const void *data = o->bytes.data;
    if (o->container && (path || !data))
        return api->CreateSessionWithPrepackedWeightsContainer(o->environment, path, options,
                                                               o->container, o->session);
    if (o->container)
        return api->CreateSessionFromArrayWithPrepackedWeightsContainer(
            o->environment, data, o->bytes.size, options, o->container, o->session);
    if (path || !data) return api->CreateSession(o->environment, path, options, o->session);
    return api->CreateSessionFromArray(o->environment, data, o->bytes.size, options, o->session);
}

static void add_session_facts(Text *facts, const Opening *opening) {
    Text path = {0};
    if (opening->path) add_absolute_path(&path, opening->path);
    if (opening->path) ADD_LINE(facts, "model", text_of(&path), opening->path);
    else ADD_LINE(facts, "bytes", NUMBER(opening->bytes.size));
    clear(&path);
    add_calls(facts, opening->options);
    if (opening->container) ADD_LINE(facts, "call", "CreateSessionWithPrepackedWeightsContainer");
    add_provider_libraries(facts);
}

/* A model that was saved for another kind of CPU says so in its metadata. */
static bool fits_this_cpu(const Opening *opening, const Text *plan, Text *facts) {
    const OrtcfgApi *api = &opening->runtime->api;
    Line layout;
    OrtAllocator *allocator;
    OrtModelMetadata *metadata;
    char *stamp = NULL;
    if (!first_line(plan, "layout", &layout) ||
        !succeeded(opening->runtime, api->GetAllocatorWithDefaultOptions(&allocator)) ||
        !succeeded(opening->runtime, api->SessionGetModelMetadata(*opening->session, &metadata)))
        return true;
    succeeded(opening->runtime, api->ModelMetadataLookupCustomMetadataMap(metadata, allocator,
                                                                          layout.field[1], &stamp));
    api->ReleaseModelMetadata(metadata);
    if (!stamp) return true;
    bool fits = !strcmp(stamp, layout.field[2]);
    if (!fits) ADD_LINE(facts, "refusal", "layout", stamp);
    succeeded(opening->runtime, api->AllocatorFree(allocator, stamp));
    return fits;
}

static bool load_entry(const Opening *opening, const Line *entry, const OrtSessionOptions *options,
                       Text *facts) {
    const OrtcfgApi *api = &opening->runtime->api;
    const char *path = entry->field[1];
    Text reason = {0};
    struct stat before = {0}, after = {0};
    stat(path, &before);
    if (!has_room_for_mappings(number_in(entry->field[2]))) {
        add_format(&reason,
                   "the process has used half of the memory mappings that vm.max_map_count allows");
    } else {
        OrtStatus *status = create(opening, path, options);
        if (status) {
            add_format(&reason, "its entry did not load (%s)", api->GetErrorMessage(status));
            api->ReleaseStatus(status);
        } else if (stat(path, &after) ||
                   nanoseconds_of(after.st_ctim) != nanoseconds_of(before.st_ctim)) {
            add_format(&reason, "its entry changed while it was being loaded");
            api->ReleaseSession(*opening->session);
        }
    }
    bool has_loaded = !reason.size && !reason.is_incomplete;
    if (!has_loaded) ADD_LINE(facts, "refusal", "cache", text_of(&reason));
    clear(&reason);
    return has_loaded;
}

/* If this fails, the facts have a new refusal, or else `reason` says why the model did not load. */
static bool load(const Opening *opening, const Text *plan, const OrtSessionOptions *options,
                 Text *facts, Text *reason) {
    Runtime *runtime = opening->runtime;
    Line line;
    if (first_line(plan, "entry", &line)) {
        if (!load_entry(opening, &line, options, facts)) return false;
        /* Eviction reads this as the time of the last use. */
        utimensat(AT_FDCWD, line.field[3], NULL, 0);
    } else {
        bool is_replaced = first_line(plan, "replacement", &line);
        OrtStatus *status = create(opening, is_replaced ? line.field[1] : opening->path, options);
        if (status) add_format(reason, "%s", runtime->api.GetErrorMessage(status));
        if (!succeeded(runtime, status)) return false;
    }
    bool is_kept = fits_this_cpu(opening, plan, facts);
    if (is_kept && first_line(plan, "fails_once_open", &line)) {
        ADD_LINE(facts, "refusal", "opened");
        is_kept = false;
    }
    if (!is_kept) runtime->api.ReleaseSession(*opening->session);
    return is_kept;
}

static bool apply(const Opening *opening, const Text *plan, Text *facts, Text *reason,
                  Session **kept) {
    Runtime *runtime = opening->runtime;
    const OrtcfgApi *api = &runtime->api;
    if (!has_room_for_threads(plan, facts)) return false;
    Line line;
    OrtSessionOptions *options = NULL;
    OrtRunOptions *run_options = NULL;
    bool is_cloned = opening->options && first_line(plan, "clone", &line);
    bool has_opened =
        succeeded(runtime, is_cloned ? api->CloneSessionOptions(opening->options, &options)
                                     : api->CreateSessionOptions(&options)) &&
        (!first_line(plan, "run_step", &line) ||
         succeeded(runtime, api->CreateRunOptions(&run_options))) &&
        take_steps(runtime, plan, "environment_step", ENVIRONMENT, (void *)opening->environment,
                   facts) &&
        take_steps(runtime, plan, "step", SESSION_OPTIONS, options, facts) &&
        take_steps(runtime, plan, "run_step", RUN_OPTIONS, run_options, facts) &&
        load(opening, plan, options, facts, reason);
    if (options) api->ReleaseSessionOptions(options);
    *kept = has_opened ? new_session(runtime, *opening->session) : NULL;
    if (*kept) {
        (*kept)->run_options = run_options;
        (*kept)->lacks_arena = first_line(plan, "lacks_arena", &line);
        (*kept)->lacks_workers = first_line(plan, "lacks_workers", &line);
    } else if (run_options) {
        api->ReleaseRunOptions(run_options);
    }
    return has_opened;
}

/* `report` becomes the plan's line for the session, if the profile applies. */
static OrtStatus *open_with_profile(const Opening *opening, Text *facts, Text *plan, Line *report,
                                    Session **kept) {
    Runtime *runtime = opening->runtime;
    int64_t started = nanoseconds(CLOCK_MONOTONIC);
    Text reason = {0};
    bool is_error = run.is_strict, is_new;
    Line line;
    for (int refusals = 0; !reason.size; refusals++) {
        const char *failure = refusals < MOST_REFUSALS
                                  ? find_plan(runtime, facts, opening->bytes, plan, &is_new)
                                  : "the runtime refused one plan after another";
        if (!failure && first_line(plan, "failure", &line)) {
            failure = line.field[1];
            is_error |= number_in(line.field[2]) != 0;
        }
        if (failure) {
            add_format(&reason, "%s", failure);
            break;
        }
        if (apply(opening, plan, facts, &reason, kept)) {
            give_warnings(plan);
            if ((is_new && first_line(plan, "first_report", report)) ||
                first_line(plan, "report", report))
                announce(report, started);
            return NULL;
        }
    }
    OrtStatus *status = create(opening, opening->path, opening->options);
    if (!status && is_error) {
        runtime->api.ReleaseSession(*opening->session);
        *opening->session = NULL;
        status = error_of_ours(runtime, text_of(&reason));
    }
    if (!status) announce_without_profile(opening->path, text_of(&reason), started);
    clear(&reason);
    return status;
}

/* Reading from a pipe would take the model away from the runtime. */
static const char *why_out_of_reach(const Opening *opening) {
    struct stat file;
    if (opening->runtime->minor < OLDEST_RUNTIME)
        return "the program's ONNX Runtime is older than 1.20";
    bool is_file =
        opening->path && !stat(opening->path, &file) && S_ISREG(file.st_mode) && file.st_size;
    return is_file || opening->bytes.size
               ? NULL
               : "it is not an ordinary file, so ortcfg cannot look into it";
}

static OrtStatus *open_out_of_reach(const Opening *opening, const char *reason) {
    int64_t started = nanoseconds(CLOCK_MONOTONIC);
    OrtStatus *status = create(opening, opening->path, opening->options);
    if (status) return status;
    if (run.profile && run.is_strict && opening->runtime->minor < OLDEST_RUNTIME) {
        opening->runtime->api.ReleaseSession(*opening->session);
        *opening->session = NULL;
        return error_of_ours(opening->runtime, reason);
    }
    if (run.profile) announce_without_profile(opening->path, reason, started);
    else if (is_first_time(reason)) say("A session is not recorded: %s.", reason);
    return NULL;
}

static OrtStatus *open_session(const Opening *opening) {
    const char *reason = why_out_of_reach(opening);
    if (reason) return open_out_of_reach(opening, reason);
    Moment started = now();
    Text facts = {0}, plan = {0};
    Line report = {0};
    Session *kept = NULL;
    OrtStatus *status;
    Threads threads;
    if (record.folder) list_threads(&threads);
    add_session_facts(&facts, opening);
    if (run.profile) {
        add_common_facts(&facts, opening->runtime);
        if (run.needs_callers) add_callers(&facts, opening->runtime);
        status = open_with_profile(opening, &facts, &plan, &report, &kept);
    } else {
        status = create(opening, opening->path, opening->options);
    }
    if (!status && record.folder &&
        (kept || (kept = new_session(opening->runtime, *opening->session)))) {
        add_callers(&facts, opening->runtime);
        record_open(kept, &facts, opening->bytes, report.count ? report.field[4] : NULL, started,
                    &threads);
    }
    clear(&facts);
    clear(&plan);
    return status;
}

OrtStatus *on_CreateSession(Runtime *runtime, const OrtEnv *environment, const char *path,
                            const OrtSessionOptions *options, OrtSession **session) {
    return open_session(&(Opening){runtime, environment, path, {0}, options, NULL, session});
}

OrtStatus *on_CreateSessionFromArray(Runtime *runtime, const OrtEnv *environment, const void *data,
                                     size_t size, const OrtSessionOptions *options,
                                     OrtSession **session) {
    if (!data)
        return runtime->api.CreateSessionFromArray(environment, data, size, options, session);
    return open_session(
        &(Opening){runtime, environment, NULL, {data, size}, options, NULL, session});
}

OrtStatus *on_CreateSessionWithPrepackedWeightsContainer(
    Runtime *runtime, const OrtEnv *environment, const char *path, const OrtSessionOptions *options,
    OrtPrepackedWeightsContainer *container, OrtSession **session) {
    return open_session(&(Opening){runtime, environment, path, {0}, options, container, session});
}

OrtStatus *on_CreateSessionFromArrayWithPrepackedWeightsContainer(
    Runtime *runtime, const OrtEnv *environment, const void *data, size_t size,
    const OrtSessionOptions *options, OrtPrepackedWeightsContainer *container,
    OrtSession **session) {
    if (!data)
        return runtime->api.CreateSessionFromArrayWithPrepackedWeightsContainer(
            environment, data, size, options, container, session);
    return open_session(
        &(Opening){runtime, environment, NULL, {data, size}, options, container, session});
}
