/* RunAsync. The runtime refuses it to a session that the profile has left with one thread, so such
 * a session gets a worker of ours for as long as it has calls waiting. */
#include "preload.h"

struct Job {
    Job *next;
    Call call;
    RunAsyncCallbackFn callback;
    void *data;
    Begun begun;
};

static void finish(void *job_pointer, OrtValue **outputs, size_t count, OrtStatus *status) {
    Job job = *(Job *)job_pointer;
    free(job_pointer);
    job.call.outputs = outputs;
    end_call(&job.begun, &job.call, status);
    job.callback(job.data, outputs, count, status);
}

/* A forked child has neither its parent's worker nor any claim to its calls. */
static void forget_inherited_jobs(Session *session) {
    if (session->jobs_fork_count == fork_count) return;
    session->jobs_fork_count = fork_count;
    session->first_job = session->last_job = NULL;
    session->running_jobs = 0;
    session->has_worker = false;
}

static void *work(void *session_pointer) {
    Session *session = session_pointer;
    for (;;) {
        lock();
        Job *job = session->first_job;
        if (job) session->first_job = job->next;
        session->has_worker = job != NULL;
        bool is_abandoned = !job && session->is_released;
        unlock();
        if (is_abandoned) free_session(session);
        if (!job) return NULL;
        OrtStatus *status = run_call(session->runtime, session, session->handle, &job->call);
        /* This comes before the callback, which may release the session. */
        lock();
        session->running_jobs--;
        unlock();
        finish(job, job->call.outputs, status ? 0 : job->call.output_count, status);
    }
}

static bool enqueue(Session *session, Job *job) {
    lock();
    forget_inherited_jobs(session);
    pthread_t worker;
    if (!session->has_worker && !pthread_create(&worker, NULL, work, session)) {
        pthread_detach(worker);
        session->has_worker = true;
    }
    bool is_queued = session->has_worker;
    if (is_queued) {
        if (session->first_job) session->last_job->next = job;
        else session->first_job = job;
        session->last_job = job;
        session->running_jobs++;
    }
    unlock();
    return is_queued;
}

bool end_jobs(Session *session) {
    for (;; usleep(200)) {
        lock();
        forget_inherited_jobs(session);
        bool is_done = !session->running_jobs, has_worker = session->has_worker;
        session->is_released = is_done;
        unlock();
        if (is_done) return !has_worker;
    }
}

OrtStatus *on_RunAsync(Runtime *runtime, OrtSession *handle, const OrtRunOptions *options,
                       const char *const *input_names, const OrtValue *const *inputs,
                       size_t input_count, const char *const *output_names, size_t output_count,
                       OrtValue **outputs, RunAsyncCallbackFn callback, void *data) {
    Session *session = find_session(handle);
    Job *job = session && callback ? calloc(1, sizeof *job) : NULL;
    if (!job)
        return runtime->api.RunAsync(handle, options, input_names, inputs, input_count,
                                     output_names, output_count, outputs, callback, data);
    job->call = (Call){options,      input_names,  inputs,  input_count,
                       output_names, output_count, outputs, NULL};
    job->callback = callback;
    job->data = data;
    job->begun = begin_call(session, "run_async", &job->call);
    if ((session->lacks_workers || (session->lacks_arena && options)) && enqueue(session, job))
        return NULL;
    OrtStatus *status =
        runtime->api.RunAsync(handle, options ? options : session->run_options, input_names, inputs,
                              input_count, output_names, output_count, outputs, finish, job);
    if (status) {
        end_call(&job->begun, &job->call, true);
        free(job);
    }
    return status;
}
