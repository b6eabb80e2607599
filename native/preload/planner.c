/* Asking the planner, which is a child process.
 *
 * It gets a socket as descriptor 3, and nothing else of the program's. It is judged by its answer
 * alone, because a program that ignores or reaps its children takes the exit status away.
 */
#include "preload.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { CHANNEL = 3 };

static void close_the_others(posix_spawn_file_actions_t *actions) {
    DIR *folder = opendir("/proc/self/fd");
    if (!folder) return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        int descriptor = (int)number_in(entry->d_name);
        if (descriptor > CHANNEL) posix_spawn_file_actions_addclose(actions, descriptor);
    }
    closedir(folder);
}

static char **variables_without_preload(void) {
    size_t count = 0, kept = 0;
    while (environ && environ[count]) count++;
    char **variables = calloc(count + 1, sizeof *variables);
    for (size_t index = 0; variables && index < count; index++)
        if (strncmp(environ[index], "LD_PRELOAD=", 11)) variables[kept++] = environ[index];
    return variables;
}

static pid_t start_planner(int channel) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, CHANNEL);
    for (int stream = 0; stream < CHANNEL; stream++)
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    close_the_others(&actions);

    /* In a group of its own, it is spared the signals that a terminal sends the program. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);

    char *words[] = {(char *)run.python, "-I", (char *)run.planner, NULL};
    char **variables = variables_without_preload();
    pid_t planner;
    bool has_started =
        variables && !posix_spawn(&planner, run.python, &actions, &attributes, words, variables);
    free(variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return has_started ? planner : -1;
}

static void end_planner(pid_t planner) {
    /* If the program has reaped it, its number may be another process's by now. */
    if (waitpid(planner, NULL, WNOHANG)) return;
    kill(-planner, SIGKILL);
    while (waitpid(planner, NULL, 0) < 0 && errno == EINTR) continue;
}

static bool is_ready(int channel, short event, int64_t deadline) {
    for (int64_t left; (left = deadline - nanoseconds(CLOCK_MONOTONIC)) > 0;)
        if (poll(&(struct pollfd){channel, event, 0}, 1, (int)(left / 1000000) + 1) > 0)
            return true;
    return false;
}

static bool send_whole(int channel, const void *bytes, size_t size, int64_t deadline) {
    while (size && is_ready(channel, POLLOUT, deadline)) {
        ssize_t sent = send(channel, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && errno != EAGAIN && errno != EINTR) return false;
        if (sent < 0) continue;
        bytes = (const char *)bytes + sent;
        size -= (size_t)sent;
    }
    return !size;
}

static bool send_part(int channel, const void *bytes, uint64_t size, int64_t deadline) {
    return send_whole(channel, &size, sizeof size, deadline) &&
           send_whole(channel, bytes, size, deadline);
}

static const char *converse(int channel, const Text *facts, const Text *others, ModelBytes bytes,
                            Text *plan) {
    int64_t started = nanoseconds(CLOCK_MONOTONIC), deadline = started + run.patience;
    bool is_open = send_part(channel, facts->data, facts->size, deadline) &&
                   send_part(channel, others->data, others->size, deadline) &&
                   send_part(channel, bytes.data, bytes.size, deadline);
    while (is_open && is_ready(channel, POLLIN, deadline)) {
        char chunk[4096];
        ssize_t size = recv(channel, chunk, sizeof chunk, MSG_DONTWAIT);
        is_open = size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
        if (size > 0) add_bytes(plan, chunk, (size_t)size);
        if (is_whole_plan(plan)) return NULL;
        /* Before it reads a model, it says how many seconds more that may take. */
        Line more;
        if (first_line(plan, "patience", &more))
            deadline = started + run.patience + (uint16_t)number_in(more.field[1]) * BILLION;
    }
    bool is_late = nanoseconds(CLOCK_MONOTONIC) >= deadline;
    return is_late ? "ortcfg's planner did not answer in time"
                   : "ortcfg's planner ended without an answer";
}

const char *ask_planner(const Text *facts, const Text *others, ModelBytes bytes, Text *plan) {
    /* A planner that hangs must not make a program wait for each of its models. */
    static const char *_Atomic earlier_failure;
    const char *failure = earlier_failure;
    if (failure) return failure;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return "the process has no descriptor left";
    /* With a number above the child's own four, it cannot be overwritten on its way there. */
    int theirs = fcntl(ends[1], F_DUPFD_CLOEXEC, CHANNEL + 1);
    close(ends[1]);
    pid_t planner = theirs < 0 ? -1 : start_planner(theirs);
    if (theirs >= 0) close(theirs);
    if (planner < 0) {
        failure = "ortcfg's planner cannot be started";
    } else {
        failure = converse(ends[0], facts, others, bytes, plan);
        end_planner(planner);
        if (failure) earlier_failure = failure;
    }
    close(ends[0]);
    return failure;
}
