/* What the launcher has handed down. ortcfg/launch/preloading.py writes it. */
#include "preload.h"

#include <sys/mman.h>

RunVariable run;
RecordVariable record;
bool has_standard_error;

/* A program may clear its environment later. This runs before its allocator has been set up. */
static char *copy_of_variable(const char *name) {
    const char *value = secure_getenv(name);
    if (!value || !*value) return NULL;
    size_t size = strlen(value) + 1;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return copy == MAP_FAILED ? NULL : memcpy(copy, value, size);
}

static bool split_variable(const char *name, char **fields, size_t count) {
    char *rest = copy_of_variable(name);
    for (size_t index = 0; index < count; index++)
        if (!(fields[index] = strsep(&rest, "\x1f"))) return false;
    return true;
}

void read_variables(void) {
    has_standard_error = fcntl(STDERR_FILENO, F_GETFD) >= 0;
    char *fields[7];
    if (split_variable("_ORTCFG_C_RUN", fields, 7)) {
        run = (RunVariable){
            .profile = copy_of_variable("_ORTCFG_RUN"),
            .profile_hash = fields[0],
            .python = fields[1],
            .planner = fields[2],
            .patience = number_in(fields[3]) * 1000000,
            .store = fields[4],
            .log = *fields[5] ? fields[5] : NULL,
            .is_strict = strstr(fields[6], "strict"),
            .is_verbose = strstr(fields[6], "verbose"),
            .needs_callers = strstr(fields[6], "callers"),
            .changes_runs = strstr(fields[6], "runs"),
            .takes_arenas = strstr(fields[6], "arenas"),
            .shapes_pools = strstr(fields[6], "pools"),
        };
    }
    if (split_variable("_ORTCFG_C_RECORD", fields, 4)) {
        record = (RecordVariable){
            .folder = fields[0],
            .started = number_in(fields[1]),
            .keeps_inputs = number_in(fields[2]),
            .max_size = number_in(fields[3]),
        };
    }
}
