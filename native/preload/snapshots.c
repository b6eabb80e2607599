/* This process's memory, and which of its threads have used the CPU. It mirrors
 * ortcfg/recording/capture/snapshots.py. */
#include "preload.h"

#include <dirent.h>
#include <sys/syscall.h>

static const int64_t SHORTEST_PAUSE = BILLION / 20, NOTICEABLE_CPU = BILLION / 20;
static const char *const POOL_LIBRARIES[] = {"openblas", "libgomp", "libiomp", "libomp"};

void list_threads(Threads *threads) {
    threads->count = 0;
    DIR *folder = opendir("/proc/self/task");
    if (!folder) return;
    for (struct dirent *entry; threads->count < MOST_THREADS && (entry = readdir(folder));)
        if (entry->d_name[0] != '.') threads->ids[threads->count++] = (int)number_in(entry->d_name);
    closedir(folder);
}

static bool has_thread(const Threads *threads, int id) {
    for (unsigned index = 0; index < threads->count; index++)
        if (threads->ids[index] == id) return true;
    return false;
}

void add_pool_threads(Journal *journal, const Threads *before) {
    Snapshots *own = &journal->snapshots;
    Threads living;
    list_threads(&living);
    for (unsigned index = 0; index < living.count && own->pool.count < MOST_THREADS; index++) {
        int id = living.ids[index];
        if (has_thread(before, id) || has_thread(&own->pool, id)) continue;
        own->pool_cpu[own->pool.count] = 0;
        own->pool.ids[own->pool.count++] = id;
    }
}

/* It is -1 for a thread that has ended. */
static int64_t cpu_of(int thread) {
    struct timespec used;
    clockid_t clock = (clockid_t)(~(unsigned)thread << 3 | 6); /* Linux numbers it so. */
    return clock_gettime(clock, &used) ? -1 : nanoseconds_of(used);
}

static int64_t cpu_of_pools(Snapshots *own) {
    int64_t living_cpu = 0;
    unsigned kept = 0;
    for (unsigned index = 0; index < own->pool.count; index++) {
        int64_t cpu = cpu_of(own->pool.ids[index]);
        if (cpu < 0) {
            own->ended_pool_cpu += own->pool_cpu[index];
            continue;
        }
        own->pool.ids[kept] = own->pool.ids[index];
        own->pool_cpu[kept++] = cpu;
        living_cpu += cpu;
    }
    own->pool.count = kept;
    return own->ended_pool_cpu + living_cpu;
}

static int64_t cpu_of_other_threads(const Snapshots *own) {
    Threads living;
    list_threads(&living);
    int first = getpid(), caller = (int)syscall(SYS_gettid);
    int64_t total = 0;
    for (unsigned index = 0; index < living.count; index++) {
        int id = living.ids[index];
        int64_t cpu = id == first || id == caller || has_thread(&own->pool, id) ? 0 : cpu_of(id);
        if (cpu > 0) total += cpu;
    }
    return total;
}

static void add_pool_libraries(Text *list) {
    Text mappings = {0};
    add_file(&mappings, "/proc/self/maps");
    for (size_t index = 0; index < COUNT_OF(POOL_LIBRARIES); index++)
        if (strstr(text_of(&mappings), POOL_LIBRARIES[index]))
            add_format(list, "%s\"%s\"", list->size ? ", " : "", POOL_LIBRARIES[index]);
    clear(&mappings);
}

static long long bytes_in(const Text *status, const char *field) {
    const char *found = strstr(text_of(status), field);
    if (!found) return 0;
    found += strlen(field);
    return 1024 * number_in(found + strspn(found, " \t"));
}

void add_snapshot(Journal *journal) {
    Snapshots *own = &journal->snapshots;
    int64_t at = nanoseconds(CLOCK_MONOTONIC);
    int64_t pool_cpu = cpu_of_pools(own), other_cpu = cpu_of_other_threads(own);
    if (!own->first_at) {
        own->first_at = at;
        own->first_other_cpu = other_cpu;
    }
    /* The pauses grow with the age of the process, so that a server's snapshots stay few. */
    int64_t pause = (at - own->first_at) / 20;
    own->next_due = at + (pause > SHORTEST_PAUSE ? pause : SHORTEST_PAUSE);
    if (!own->libraries.size && other_cpu > own->first_other_cpu + NOTICEABLE_CPU)
        add_pool_libraries(&own->libraries);

    Text status = {0}, event = {0};
    if (add_file(&status, "/proc/self/status")) {
        add_format(&event,
                   "{\"snapshot\": {\"at\": %llde-9, \"resident\": %lld, \"peak\": %lld, \"cpu\": "
                   "%llde-9, "
                   "\"pool_cpu\": %llde-9, \"other_cpu\": %llde-9, \"pool_libraries\": [%s]}}",
                   (long long)(at > record.started ? at - record.started : 0),
                   bytes_in(&status, "VmRSS:"), bytes_in(&status, "VmHWM:"),
                   (long long)nanoseconds(CLOCK_PROCESS_CPUTIME_ID), (long long)pool_cpu,
                   (long long)other_cpu, text_of(&own->libraries));
        add_event(journal, &event);
    }
    clear(&status);
}
