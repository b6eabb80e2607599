/* This process's machine, and its share of it.
 *
 * The planner is a child, which inherits all of this and reads it for itself. So the facts here
 * need only tell one situation from another.
 */
#include "preload.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

enum { MOST_CPUS = 4096 };
typedef struct {
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
} Cpus;

static bool has_cpu(const Cpus *cpus, int cpu) {
    return CPU_ISSET_S(cpu, sizeof *cpus, cpus->sets);
}

static void add_allowed_cpus(Text *text, Cpus *allowed) {
    *allowed = (Cpus){0};
    sched_getaffinity(0, sizeof *allowed, allowed->sets);
    const char *separator = "";
    for (int cpu = 0; cpu < MOST_CPUS; cpu++) {
        if (!has_cpu(allowed, cpu)) continue;
        add_format(text, "%s%d", separator, cpu);
        separator = ",";
    }
}

static bool has_word(const char *list, const char *word) {
    for (const char *at = list; (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ',') && strchr(",", at[strlen(word)])) return true;
    return false;
}

static long long first_number(const char *folder, const char *name, long long *second) {
    Text path = {0}, content = {0};
    add_format(&path, "%s/%s", folder, name);
    add_file(&content, text_of(&path));
    const char *space = strchr(text_of(&content), ' ');
    long long first = number_in(text_of(&content));
    if (space && second) *second = number_in(space + 1);
    clear(&path);
    clear(&content);
    return first;
}

/* The tightest limit of a group and its ancestors, in thousandths of a CPU, or else `tightest`. */
static long long quota_below(const char *mount, const char *group, long long tightest) {
    Text folder = {0};
    add_format(&folder, "%s%s", mount, group);
    while (!folder.is_incomplete) {
        long long period = 0, quota = first_number(folder.data, "cpu.max", &period);
        if (!period && (quota = first_number(folder.data, "cpu.cfs_quota_us", NULL)) > 0)
            period = first_number(folder.data, "cpu.cfs_period_us", NULL);
        if (quota > 0 && period > 0 && (!tightest || quota * 1000 / period < tightest))
            tightest = quota * 1000 / period;
        char *slash = strrchr(folder.data + strlen(mount), '/');
        if (!slash) break;
        *slash = '\0';
    }
    clear(&folder);
    return tightest;
}

/* The kernel writes a space, tab, line end or backslash as an octal escape. */
static char *unescaped(char *path) {
    char *to = path;
    for (const char *from = path; *from; from++) {
        bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to++ = is_escape ? (char)((from[1] & 7) << 6 | (from[2] & 7) << 3 | (from[3] & 7)) : *from;
        from += is_escape ? 3 : 0;
    }
    *to = '\0';
    return path;
}

/* In thousandths of a CPU, or 0 if there is none. This mirrors ortcfg/machine/cgroups.py. */
static long long cpu_quota(void) {
    Text groups = {0}, mounts = {0};
    add_file(&groups, "/proc/self/cgroup");
    add_file(&mounts, "/proc/self/mountinfo");
    const char *version_1 = NULL, *version_2 = NULL;
    for (char *rest = groups.data, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && !*controllers) version_2 = line;
        else if (line && has_word(controllers, "cpu")) version_1 = line;
    }
    long long quota = 0;
    for (char *rest = mounts.data, *line; (line = strsep(&rest, "\n"));) {
        const char *group = NULL;
        if (strstr(line, " - cgroup2 ")) group = version_2;
        else if (strstr(line, " - cgroup ") && has_word(strrchr(line, ' ') + 1, "cpu"))
            group = version_1;
        char *fields[5];
        for (size_t index = 0; index < COUNT_OF(fields); index++)
            fields[index] = strsep(&line, " ");
        if (!group || !fields[4]) continue;
        /* A container sees only its own subtree, mounted at the top. */
        const char *subtree = unescaped(fields[3]);
        size_t length = strcmp(subtree, "/") ? strlen(subtree) : 0;
        bool is_inside = !strncmp(group, subtree, length) && strchr("/", group[length]);
        quota = quota_below(unescaped(fields[4]), is_inside ? group + length : "", quota);
    }
    clear(&groups);
    clear(&mounts);
    return quota;
}

static void add_processor(Text *facts) {
    Text kind = {0};
    add_format(&kind, "%lx %lx", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
#ifdef __x86_64__
    /* The registers that are left out tell one core from another. */
    unsigned a = 0, b = 0, c = 0, d = 0;
    __get_cpuid(1, &a, &b, &c, &d);
    add_format(&kind, " %x %x %x", a, c, d);
    __get_cpuid_count(7, 1, &a, &b, &c, &d);
    add_format(&kind, " %x %x", a, d);
    __get_cpuid_count(7, 0, &a, &b, &c, &d);
    add_format(&kind, " %x %x", b, c);
    /* An emulator shows the program another processor than the planner has. */
    __builtin_cpu_init();
    ADD_LINE(facts, "feature", "AVX2", NUMBER(!!__builtin_cpu_supports("avx2")));
    ADD_LINE(facts, "feature", "AVX512F", NUMBER(!!__builtin_cpu_supports("avx512f")));
#else
    add_file(&kind, "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
#endif
    ADD_LINE(facts, "processor", text_of(&kind));
    clear(&kind);
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Those that the runtime reads, and those that move the cache, in any order that they were set. */
static void add_variables(Text *facts) {
    static const char *const starts[] = {
        "ORT_", "MLAS_", "GLIBC_TUNABLES=", "ORTCFG_CACHE_DIR=", "XDG_CACHE_HOME=",
    };
    const char *found[256];
    size_t count = 0;
    for (char **variable = environ; variable && *variable && count < COUNT_OF(found); variable++) {
        for (size_t index = 0; index < COUNT_OF(starts); index++)
            if (!strncmp(*variable, starts[index], strlen(starts[index])))
                found[count++] = *variable;
    }
    qsort(found, count, sizeof *found, compare_texts);
    for (size_t index = 0; index < count; index++) ADD_LINE(facts, "variable", found[index]);
}

void add_machine(Text *facts) {
    Cpus allowed;
    Text cpus = {0}, kernel = {0};
    add_allowed_cpus(&cpus, &allowed);
    ADD_LINE(facts, "cpus", text_of(&cpus), NUMBER(cpu_quota()));
    add_file(&kernel, "/sys/devices/system/cpu/online");
    add_file(&kernel, "/sys/devices/system/cpu/cpu0/topology/thread_siblings_list");
    add_file(&kernel, "/sys/kernel/mm/transparent_hugepage/enabled");
    ADD_LINE(facts, "kernel", text_of(&kernel), NUMBER(prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0)));
    add_processor(facts);
    add_variables(facts);
    clear(&cpus);
    clear(&kernel);
}

void add_cpus_as_json(Text *text) {
    Cpus allowed, counted = {0};
    add_format(text, "\"cpus\": [");
    add_allowed_cpus(text, &allowed);
    long long cores = 0, host_cores = 0;
    for (int cpu = 0, end = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < end && cpu < MOST_CPUS;
         cpu++) {
        /* A core is known by the first of its CPUs. */
        char folder[64];
        snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu%d/topology", cpu);
        int core =
            access(folder, F_OK) ? cpu : (int)first_number(folder, "thread_siblings_list", NULL);
        host_cores += core == cpu;
        if (has_cpu(&allowed, cpu) && !has_cpu(&counted, core)) {
            CPU_SET_S(core, sizeof counted, counted.sets);
            cores++;
        }
    }
    long long quota = cpu_quota();
    if (quota && quota / 1000 < cores) cores = quota / 1000;
    const char *written = getenv("ORT_INTRA_OP_NUM_THREADS");
    long long threads = written && number_in(written) > 0 ? number_in(written) : host_cores;
    add_format(text, "], \"cores\": %lld, \"default_threads\": %lld", cores > 1 ? cores : 1,
               threads > 1 ? threads : 1);
}

static void *wait_at_gate(void *gate) {
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

/* The runtime hangs when it cannot start a thread. Trying is the one way to meet every limit. */
bool has_room_for_threads(const Text *plan, Text *facts) {
    Line line;
    long long wanted = first_line(plan, "threads", &line) ? number_in(line.field[1]) : 0;
    if (wanted <= 0) return true;
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_t *threads = calloc((size_t)wanted, sizeof *threads);
    long started = 0;
    pthread_mutex_lock(&gate);
    while (threads && started < wanted &&
           !pthread_create(&threads[started], NULL, wait_at_gate, &gate))
        started++;
    pthread_mutex_unlock(&gate);
    for (long index = 0; index < started; index++) pthread_join(threads[index], NULL);
    free(threads);
    if (started < wanted)
        ADD_LINE(facts, "refusal", "threads", "a limit of the process", "", NUMBER(started));
    return started == wanted;
}

bool has_room_for_mappings(long long wanted) {
    long long limit = wanted ? first_number("/proc/sys/vm", "max_map_count", NULL) : 0;
    if (!limit) return true;
    Text mappings = {0};
    add_file(&mappings, "/proc/self/maps");
    for (const char *at = text_of(&mappings); (at = strchr(at, '\n')); at++) wanted++;
    clear(&mappings);
    return wanted <= limit / 2;
}
