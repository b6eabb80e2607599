/* Run options of ours in place of the program's, which ask to shrink an arena that the profile has
 * taken away. Options cannot be copied, and theirs must still be able to stop the run. */
#include "preload.h"

/* One without `ours` says that the program has told its options to terminate. */
typedef struct Link {
    struct Link *next;
    const OrtRunOptions *theirs;
    OrtRunOptions *ours;
} Link;

static Link *links;

static void add_link(const OrtRunOptions *theirs, OrtRunOptions *ours) {
    Link *link = malloc(sizeof *link);
    if (!link) return;
    *link = (Link){links, theirs, ours};
    links = link;
}

static void remove_link(const OrtRunOptions *theirs, const OrtRunOptions *ours) {
    for (Link **at = &links, *link; (link = *at); at = &link->next) {
        if (link->theirs != theirs || link->ours != ours) continue;
        *at = link->next;
        free(link);
        return;
    }
}

OrtRunOptions *begin_standing_in(Runtime *runtime, const OrtRunOptions *theirs) {
    OrtRunOptions *ours;
    if (!succeeded(runtime, runtime->api.CreateRunOptions(&ours))) return NULL;
    lock();
    for (const Link *link = links; link; link = link->next)
        if (link->theirs == theirs && !link->ours)
            succeeded(runtime, runtime->api.RunOptionsSetTerminate(ours));
    add_link(theirs, ours);
    unlock();
    return ours;
}

void end_standing_in(Runtime *runtime, const OrtRunOptions *theirs, OrtRunOptions *ours) {
    lock();
    remove_link(theirs, ours);
    unlock();
    runtime->api.ReleaseRunOptions(ours);
}

OrtStatus *on_RunOptionsSetTerminate(Runtime *runtime, OrtRunOptions *theirs) {
    lock();
    remove_link(theirs, NULL);
    for (const Link *link = links; link; link = link->next)
        if (link->theirs == theirs)
            succeeded(runtime, runtime->api.RunOptionsSetTerminate(link->ours));
    add_link(theirs, NULL);
    unlock();
    return runtime->api.RunOptionsSetTerminate(theirs);
}

OrtStatus *on_RunOptionsUnsetTerminate(Runtime *runtime, OrtRunOptions *theirs) {
    lock();
    remove_link(theirs, NULL);
    unlock();
    return runtime->api.RunOptionsUnsetTerminate(theirs);
}

void on_ReleaseRunOptions(Runtime *runtime, OrtRunOptions *theirs) {
    lock();
    remove_link(theirs, NULL);
    unlock();
    runtime->api.ReleaseRunOptions(theirs);
}
