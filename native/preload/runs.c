/* A session's calls. They come here only under `record`, or where the profile changes them. */
#include "preload.h"

static OrtStatus *run_with(const OrtcfgApi *api, OrtSession *handle, const OrtRunOptions *options,
                           const Call *call) {
    if (call->binding) return api->RunWithBinding(handle, options, call->binding);
    return api->Run(handle, options, call->input_names, call->inputs, call->input_count,
                    call->output_names, call->output_count, call->outputs);
}

OrtStatus *run_call(Runtime *runtime, const Session *session, OrtSession *handle,
                    const Call *call) {
    const OrtRunOptions *ours = session ? session->run_options : NULL;
    OrtStatus *status = run_with(&runtime->api, handle, call->options ? call->options : ours, call);
    /* The runtime refuses to shrink an absent arena before it computes anything. */
    if (status && call->options && session && session->lacks_arena &&
        strstr(runtime->api.GetErrorMessage(status), "arena")) {
        OrtRunOptions *stand_in = begin_standing_in(runtime, call->options);
        if (!stand_in) return status;
        runtime->api.ReleaseStatus(status);
        status = run_with(&runtime->api, handle, stand_in, call);
        end_standing_in(runtime, call->options, stand_in);
    }
    return status;
}

static OrtStatus *run_and_record(Runtime *runtime, OrtSession *handle, const char *method,
                                 const Call *call) {
    Session *session = find_session(handle);
    Begun begun = begin_call(session, method, call);
    OrtStatus *status = run_call(runtime, session, handle, call);
    end_call(&begun, call, status);
    return status;
}

OrtStatus *on_Run(Runtime *runtime, OrtSession *handle, const OrtRunOptions *options,
                  const char *const *input_names, const OrtValue *const *inputs, size_t input_count,
                  const char *const *output_names, size_t output_count, OrtValue **outputs) {
    Call call = {options,      input_names,  inputs,  input_count,
                 output_names, output_count, outputs, NULL};
    return run_and_record(runtime, handle, "run", &call);
}

OrtStatus *on_RunWithBinding(Runtime *runtime, OrtSession *handle, const OrtRunOptions *options,
                             const OrtIoBinding *binding) {
    if (!binding) return runtime->api.RunWithBinding(handle, options, binding);
    return run_and_record(runtime, handle, "run_with_iobinding",
                          &(Call){.options = options, .binding = binding});
}
