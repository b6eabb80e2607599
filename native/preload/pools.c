/* The profile's `env.thread_pool`, applied to a global pool that the program makes.
 * Threading options cannot be copied, and neither can a program read them back. */
#include "preload.h"

#include <stdatomic.h>

static atomic_bool has_pinned_threads;

OrtStatus *on_SetGlobalIntraOpThreadAffinity(Runtime *runtime, OrtThreadingOptions *options,
                                             const char *affinities) {
    has_pinned_threads = true;
    return runtime->api.SetGlobalIntraOpThreadAffinity(options, affinities);
}

static OrtStatus *shape_pools(Runtime *runtime, const OrtThreadingOptions *options) {
    if (!run.profile || !run.shapes_pools || !options) return NULL;
    Text facts = {0}, plan = {0};
    ADD_LINE(&facts, "pools", has_pinned_threads ? "pinned" : "free");
    add_common_facts(&facts, runtime);
    bool is_new;
    Line line;
    const char *failure = find_plan(runtime, &facts, (ModelBytes){0}, &plan, &is_new);
    if (!failure && first_line(&plan, "failure", &line)) failure = line.field[1];
    if (!failure && !has_room_for_threads(&plan, &facts))
        failure = "the process may not start that many threads";
    if (!failure && !take_steps(runtime, &plan, "step", THREADING_OPTIONS, (void *)options, &facts))
        failure = "the runtime refused it";
    OrtStatus *status = failure && run.is_strict ? error_of_ours(runtime, failure) : NULL;
    if (failure && !status)
        say("The program's thread pool is made without env.thread_pool: %s.", failure);
    clear(&facts);
    clear(&plan);
    return status;
}

OrtStatus *on_CreateEnvWithGlobalThreadPools(Runtime *runtime, OrtLoggingLevel level,
                                             const char *id, const OrtThreadingOptions *options,
                                             OrtEnv **environment) {
    OrtStatus *status = shape_pools(runtime, options);
    return status ? status
                  : runtime->api.CreateEnvWithGlobalThreadPools(level, id, options, environment);
}

OrtStatus *on_CreateEnvWithCustomLoggerAndGlobalThreadPools(Runtime *runtime,
                                                            OrtLoggingFunction logger, void *data,
                                                            OrtLoggingLevel level, const char *id,
                                                            const OrtThreadingOptions *options,
                                                            OrtEnv **environment) {
    OrtStatus *status = shape_pools(runtime, options);
    if (status) return status;
    return runtime->api.CreateEnvWithCustomLoggerAndGlobalThreadPools(logger, data, level, id,
                                                                      options, environment);
}
