/* Python objects that own a native value or session, and release it only where that is safe.
 *
 * Releasing takes an arena's lock, and a session also waits for its threads. In a forked child,
 * the thread that held the lock may be gone. So each owner notes the process that made it, and
 * any other process leaves the native object alone. This is done in C because Python frees the
 * other threads' objects in the child before it runs any fork handler of ours.
 */
#include "run.h"

#ifndef _WIN32
#include <pthread.h>
#endif

static uintptr_t fork_depth; /* how many forks lie between the first process and this one */
static SharedInt sessions_being_released;
static bool forked_during_release;

#ifdef _WIN32
bool count_forks(void) { return true; }
#else
static void after_fork_in_child(void) {
    fork_depth++;
    forked_during_release = sessions_being_released > 0;
    sessions_being_released = 0;
}

bool count_forks(void) {
    if (pthread_atfork(NULL, NULL, after_fork_in_child) == 0) return true;
    PyErr_NoMemory();
    return false;
}
#endif

bool was_forked_during_release(void) { return forked_during_release; }

/* An owner is a capsule, whose context is the fork depth of the process that may release it. */
bool adopt(PyObject *owner) { return PyCapsule_SetContext(owner, (void *)fork_depth) == 0; }

static bool is_inherited(PyObject *owner) {
    return fork_depth > 0 && (uintptr_t)PyCapsule_GetContext(owner) != fork_depth;
}

static PyObject *new_owner(void *native, PyCapsule_Destructor release) {
    PyObject *owner = PyCapsule_New(native, NULL, release);
    if (owner && fork_depth > 0) adopt(owner); /* A new capsule's context is 0 already. */
    return owner;
}

static void release_value(PyObject *owner) {
    if (!is_inherited(owner)) ort.api.ReleaseValue(PyCapsule_GetPointer(owner, NULL));
}

static void release_session(PyObject *owner) {
    if (is_inherited(owner)) return;
    OrtSession *session = PyCapsule_GetPointer(owner, NULL);
    sessions_being_released++;
    Py_BEGIN_ALLOW_THREADS
    ort.api.ReleaseSession(session);
    Py_END_ALLOW_THREADS
    sessions_being_released--;
}

PyObject *own_value(OrtValue *value) { return new_owner(value, release_value); }

PyObject *own_session(OrtSession *session) { return new_owner(session, release_session); }
