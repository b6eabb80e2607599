/* Files, clocks, messages and the lock. No descriptor is kept: a program may close any. */
#include "preload.h"

#include <signal.h>
#include <stdarg.h>

bool add_from_descriptor(Text *text, int descriptor) {
    char chunk[4096];
    for (;;) {
        ssize_t size = read(descriptor, chunk, sizeof chunk);
        if (size > 0) add_bytes(text, chunk, (size_t)size);
        else if (size == 0 || errno != EINTR) return size == 0 && !text->is_incomplete;
    }
}

bool add_file(Text *text, const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    bool is_whole = add_from_descriptor(text, descriptor);
    close(descriptor);
    return is_whole;
}

/* A pipe without a reader, and a file at its limit, each send a signal that ends a program. */
bool write_whole(int descriptor, const void *bytes, size_t size) {
    sigset_t deadly, before;
    sigemptyset(&deadly);
    sigaddset(&deadly, SIGPIPE);
    sigaddset(&deadly, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &deadly, &before);
    while (size) {
        ssize_t written = write(descriptor, bytes, size);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) break;
        bytes = (const char *)bytes + written;
        size -= (size_t)written;
    }
    int error = errno;
    if (size && (error == EPIPE || error == EFBIG))
        sigtimedwait(&deadly, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return !size;
}

off_t append_to_file(const char *path, int mode, const void *bytes, size_t size) {
    int descriptor = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, mode);
    if (descriptor < 0) return -1;
    off_t end = -1;
    if (write_whole(descriptor, bytes, size)) {
        end = lseek(descriptor, 0, SEEK_CUR);
        if (end < 0) end = 0; /* A pipe has no position. */
    }
    int error = errno;
    close(descriptor);
    errno = error;
    return end;
}

void add_absolute_path(Text *text, const char *path) {
    char folder[PATH_MAX];
    while (!strncmp(path, "./", 2) && path[2] != '/') path += 2;
    if (path[0] != '/' && getcwd(folder, sizeof folder))
        add_format(text, "%s/", strcmp(folder, "/") ? folder : "");
    add_format(text, "%s", path);
}

int64_t nanoseconds_of(struct timespec time) { return time.tv_sec * BILLION + time.tv_nsec; }

int64_t nanoseconds(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return nanoseconds_of(time);
}

void say(const char *format, ...) {
    /* If it was closed at the start, its number may now be that of another file. */
    if (!has_standard_error) return;
    char *message;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (size < 0) return;
    Text line = {0};
    add_format(&line, "ortcfg: %s\n", message);
    write_whole(STDERR_FILENO, line.data, line.size);
    clear(&line);
    free(message);
}

bool is_first_time(const char *topic) {
    static Text said;
    lock();
    Line line;
    bool is_first = !first_line(&said, topic, &line);
    if (is_first) ADD_LINE(&said, topic);
    unlock();
    return is_first;
}

static pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;
unsigned fork_count;

void lock(void) { pthread_mutex_lock(&the_lock); }
void unlock(void) { pthread_mutex_unlock(&the_lock); }

bool lock_soon(void) {
    return !pthread_mutex_timedlock(&the_lock, &(struct timespec){.tv_sec = time(NULL) + 2});
}

static void after_fork_in_child(void) {
    fork_count++;
    unlock();
}

void guard_lock_against_forks(void) { pthread_atfork(lock, unlock, after_fork_in_child); }
