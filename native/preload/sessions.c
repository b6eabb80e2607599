/* What is kept for each open session. */
#include "preload.h"

static Session *buckets[256];

static Session **link_to(const OrtSession *handle) {
    Session **link = &buckets[(uintptr_t)handle * 0x9e3779b97f4a7c15 >> 56];
    while (*link && (*link)->handle != handle) link = &(*link)->next;
    return link;
}

Session *new_session(Runtime *runtime, OrtSession *handle) {
    Session *session = calloc(1, sizeof *session);
    if (!session) return NULL;
    session->runtime = runtime;
    session->handle = handle;
    lock();
    /* One with this address is left only if its runtime was unloaded while it was open. */
    Session **link = link_to(handle);
    session->next = *link ? (*link)->next : NULL;
    *link = session;
    unlock();
    return session;
}

Session *find_session(const OrtSession *handle) {
    lock();
    Session *session = *link_to(handle);
    unlock();
    return session;
}

void free_session(Session *session) {
    clear(&session->setup);
    free(session);
}

void on_ReleaseSession(Runtime *runtime, OrtSession *handle) {
    lock();
    Session **link = link_to(handle), *session = *link;
    if (session) *link = session->next;
    unlock();
    OrtRunOptions *run_options = session ? session->run_options : NULL;
    if (session) record_close(session);
    if (session && end_jobs(session)) free_session(session);
    runtime->api.ReleaseSession(handle);
    if (run_options) runtime->api.ReleaseRunOptions(run_options);
}
