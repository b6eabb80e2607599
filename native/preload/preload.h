/* What the parts of the preloaded library share.
 *
 * `ortcfg run` and `record` load it into every process below them. It wraps functions in the table
 * of each runtime that a process loads. It gathers facts, finds the stored plan and applies it,
 * and decides nothing: ortcfg/backends/preload/ is the other side.
 */
#ifndef ORTCFG_PRELOAD_H
#define ORTCFG_PRELOAD_H

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "old_glibc.h"
#include "ortcfg_api.h" /* The build generates it from slots.py. */

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define BILLION 1000000000LL

/* text.c */

/* Bytes that grow, and always end in a NUL. A zeroed one is empty. */
typedef struct {
    char *data;
    size_t size, room;
    bool is_incomplete; /* Memory ran out. */
} Text;

void add_bytes(Text *text, const void *bytes, size_t size);
__attribute__((format(printf, 2, 3))) void add_format(Text *text, const char *format, ...);
/* Add a string as JSON, or null. A byte that is not UTF-8 is escaped as Python does. */
void add_json(Text *text, const char *string);
const char *text_of(const Text *text);
void clear(Text *text);

/* Facts and plans are lists of lines. A line is a byte that counts its fields, and then each
 * field with a NUL. The first field is its tag. */
enum { MOST_FIELDS = 6 };
typedef struct {
    const char *field[MOST_FIELDS]; /* Those that the line lacks are empty. */
    size_t count, end;
} Line;

void add_fields(Text *text, size_t count, const char *const *fields);
#define ADD_LINE(text, ...)                                                                        \
    add_fields(text, COUNT_OF(((const char *[]){__VA_ARGS__})), (const char *[]){__VA_ARGS__})
/* Move to the next line with this tag, or with any if it is NULL. A zeroed line is the start. */
bool next_line(const Text *text, const char *tag, Line *line);
bool first_line(const Text *text, const char *tag, Line *line);

/* A number as a field, which lasts until the end of the enclosing block. */
#define NUMBER(value) write_number((char[24]){0}, (long long)(value))
const char *write_number(char *room, long long value);
long long number_in(const char *field);

/* system.c */

bool add_from_descriptor(Text *text, int descriptor);
bool add_file(Text *text, const char *path);
/* Returns the position at which the addition ended, or -1. */
off_t append_to_file(const char *path, int mode, const void *bytes, size_t size);
bool write_whole(int descriptor, const void *bytes, size_t size);
void add_absolute_path(Text *text, const char *path);
int64_t nanoseconds(clockid_t clock);
int64_t nanoseconds_of(struct timespec time);
/* Print a line on standard error, if that can be done. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
/* Whether this is the first time that the process asks about this topic. */
bool is_first_time(const char *topic);
/* One lock guards all lists. Nobody calls the program or waits for the planner while holding it. */
void lock(void);
void unlock(void);
/* Take the lock, unless that takes more than a second or two. */
bool lock_soon(void);
void guard_lock_against_forks(void);
/* It grows with each fork, so that a child can tell what it has inherited. */
extern unsigned fork_count;

/* hashes.c */

enum { SECRET_SIZE = 64 };
/* BLAKE2b. The key is NULL, or has SECRET_SIZE bytes. */
void blake2b(uint8_t *digest, size_t digest_size, const uint8_t *key, const void *data,
             size_t size);

typedef struct {
    uint64_t lanes[4], size;
} Xxh64;
Xxh64 xxh64_begin(void);
/* The size must be a multiple of 32. */
void xxh64_add(Xxh64 *state, const void *data, size_t size);
uint64_t xxh64_end(Xxh64 *state, const void *data, size_t size);
uint64_t xxh64(const void *data, size_t size);

/* variables.c: what the launcher has handed down. Where one is not set, its texts are NULL. */

typedef struct {
    const char *profile, *profile_hash, *python, *planner, *store, *log;
    bool is_strict, is_verbose, needs_callers, changes_runs, takes_arenas, shapes_pools;
    int64_t patience; /* for the planner's first answer, in nanoseconds */
} RunVariable;

typedef struct {
    const char *folder;
    int64_t started, max_size;
    bool keeps_inputs;
} RecordVariable;

extern RunVariable run;
extern RecordVariable record;
extern bool has_standard_error;
void read_variables(void);

/* objects.c: the executable and the libraries that are loaded */

typedef struct {
    uintptr_t base;
    const char *path; /* It is empty for the executable. */
    const ElfW(Phdr) * headers;
    size_t header_count;
} Object;

bool object_at(const void *address, Object *object);
void *exported_function(const Object *object, const char *name);
void *function_in_executable(const Object *executable, const char *name);
/* Write a pointer into the object's data, even where that is read-only. */
bool overwrite(const Object *object, void **place, void *value);
void add_path_of(Text *text, const Object *object);
/* Add a line `caller` for each file on the call stack, the nearest first, and the executable. */
void add_callers(Text *facts, const Runtime *runtime);
/* Add a line `needed` with the name and the path of each library that this object needs. */
void add_needed_libraries(Text *text, const Object *object);
/* Add a line `provider_library` for each that is loaded. */
void add_provider_libraries(Text *facts);

/* attach.c */

typedef struct Journal Journal;
struct Runtime {
    OrtcfgApi api;              /* the runtime's own functions, by their names */
    void *original[SLOT_COUNT]; /* the same by their slots, where we know the slot */
    void **table;               /* the table that the program sees */
    char version[32];
    int minor;
    Journal *journal;
};

typedef enum { SESSION_OPTIONS, RUN_OPTIONS, THREADING_OPTIONS, ENVIRONMENT } Owner;
typedef struct {
    const char *name;
    int slot;
    Owner owner;
    enum { NOTHING, INTEGER, FLAG, TEXT, TWO_TEXTS, TEXT_AND_SIZE } takes;
} Setter;
extern const Setter setters[]; /* A zeroed one ends the list. */

/* machine.c */

/* Add lines that differ whenever the planner would find another machine or share of it. */
void add_machine(Text *facts);
/* Add the JSON fields `cpus`, `cores` and `default_threads`. */
void add_cpus_as_json(Text *text);
/* Whether the process can start the plan's threads now. If not, add the refusal to the facts. */
bool has_room_for_threads(const Text *plan, Text *facts);
/* Half of the limit is left to the program, which alone would not come near it. */
bool has_room_for_mappings(long long wanted);

/* options.c */

OrtStatus *on_setter(Runtime *runtime, OrtSessionOptions *options, const char *name,
                     const char *const arguments[2]);
OrtStatus *on_other_call(Runtime *runtime, int slot, const char *name, void *const arguments[7]);
/* Add a line `call` for each that was made on these options. */
void add_calls(Text *facts, const OrtSessionOptions *options);
/* Take the plan's steps with this tag. If one fails, add the refusal to the facts. */
bool take_steps(Runtime *runtime, const Text *plan, const char *tag, Owner owner, void *object,
                Text *facts);

/* plans.c */

typedef struct {
    const void *data; /* It is NULL for a model that has a path. */
    size_t size;
} ModelBytes;

void add_common_facts(Text *facts, Runtime *runtime);
bool is_whole_plan(const Text *plan);
bool still_holds(const Text *plan);
bool unseal(const uint8_t *secret, const Text *sealed, Text *plan);
/* Returns NULL, or why there is no plan. A new plan may have a line `first_report`. */
const char *find_plan(Runtime *runtime, const Text *facts, ModelBytes bytes, Text *plan,
                      bool *is_new);

/* reports.c */

void give_warnings(const Text *plan);
/* Say that a session has opened, with a plan's line `report`. */
void announce(const Line *report, int64_t started);
/* The path is NULL for a model that was given as bytes. */
void announce_without_profile(const char *path, const char *reason, int64_t started);
OrtStatus *error_of_ours(const Runtime *runtime, const char *reason);

/* Whether a call of the runtime has succeeded. Its status is released. */
static inline bool succeeded(const Runtime *runtime, OrtStatus *status) {
    if (status) runtime->api.ReleaseStatus(status);
    return !status;
}

/* planner.c */

/* Returns NULL, or why there is no answer. */
const char *ask_planner(const Text *facts, const Text *others, ModelBytes bytes, Text *plan);

/* sessions.c */

typedef struct Job Job;
typedef struct Session {
    struct Session *next;
    OrtSession *handle;
    Runtime *runtime;
    OrtRunOptions *run_options; /* the profile's, for a call that brings none */
    bool lacks_arena, lacks_workers;
    /* async.c */
    Job *first_job, *last_job;
    unsigned jobs_fork_count, running_jobs;
    bool has_worker, is_released;
    /* recorder.c */
    Text setup;
    uint64_t model;
    bool is_from_node;
    int64_t opened;       /* by the calendar's clock */
    Journal *declared_in; /* The numbers below are those that it has there. */
    unsigned number, setup_number;
} Session;

Session *new_session(Runtime *runtime, OrtSession *handle);
Session *find_session(const OrtSession *handle);
void free_session(Session *session);

/* async.c */

/* Wait for the session's runs. Returns false if its worker will free the entry. */
bool end_jobs(Session *session);

/* stand_ins.c */

OrtRunOptions *begin_standing_in(Runtime *runtime, const OrtRunOptions *theirs);
void end_standing_in(Runtime *runtime, const OrtRunOptions *theirs, OrtRunOptions *ours);

/* runs.c */

typedef struct {
    const OrtRunOptions *options;
    const char *const *input_names;
    const OrtValue *const *inputs;
    size_t input_count;
    const char *const *output_names;
    size_t output_count;
    OrtValue **outputs;
    const OrtIoBinding *binding; /* With one, the arrays above are unused. */
} Call;

/* Run with the profile's options, and without recording. The session may be NULL. */
OrtStatus *run_call(Runtime *runtime, const Session *session, OrtSession *handle, const Call *call);

/* tensors.c */

enum { MOST_AXES = 16 };
typedef struct {
    const char *name;
    const char *type;   /* as a recording names it */
    const char *layout; /* as an .npy file names it, or NULL where the values are not kept */
    size_t element_size, rank;
    int64_t shape[MOST_AXES];
    const OrtValue *value; /* It is NULL for a bound input, which has `data`. */
    const void *data;
} Tensor;

Tensor describe_tensor(Runtime *runtime, const char *name, const OrtValue *value);
uint64_t element_count(const Tensor *tensor);
/* NULL unless its values are plain numbers in the CPU's memory. */
const void *data_of(Runtime *runtime, const Tensor *tensor);
/* The caller holds the lock. The array stays the binding's. */
const Tensor *bound_inputs(const OrtIoBinding *binding, size_t *count);

/* journal.c. The caller holds the lock. */

typedef struct {
    int64_t at, process_cpu, thread_cpu;
    pthread_t thread;
} Moment;

typedef struct {
    uint64_t key;
    unsigned number, count;
} Tally;

typedef enum { DATA_SHARE, CALLS_SHARE, EVENTS_SHARE } Share;
enum { TALLY_ROOM = 16384, MOST_THREADS = 1024 };

typedef struct {
    unsigned count;
    int ids[MOST_THREADS];
} Threads;

typedef struct {
    int64_t first_at, next_due, first_other_cpu, ended_pool_cpu;
    Threads pool;
    int64_t pool_cpu[MOST_THREADS]; /* as last seen */
    Text libraries;
} Snapshots;

struct Journal {
    unsigned fork_count;
    Text path, waiting;
    bool has_events, has_stopped;
    int64_t unused[3], next_write;
    unsigned setups, sessions, signatures, threads, tally_count;
    uint64_t calls;
    struct {
        uint64_t count;
        int64_t time;
    } *unlisted; /* by the number of the setup */
    unsigned unlisted_size;
    Moment last_end;
    Snapshots snapshots;
    Tally tallies[TALLY_ROOM];
};

/* This process's journal for a runtime, or NULL once its recording has stopped. */
Journal *journal_of(Runtime *runtime);
/* Write what is waiting, as the process ends. This one takes the lock itself. */
void end_journal(Runtime *runtime);
void stop_recording(Journal *journal, const char *reason);
/* Whether this many bytes may be written, using at most one part in `parts` of what is left. */
bool take_space(Journal *journal, Share share, int64_t size, int parts);
/* Write the event, and clear it. */
void add_event(Journal *journal, Text *event);

typedef struct __attribute__((packed)) {
    double start;
    float seconds, cpu, pause_cpu;
    uint32_t session, signature;
    uint16_t thread, failed;
} CallRow;
void add_call_row(Journal *journal, unsigned setup, int64_t duration, const CallRow *row);

/* A hash of these numbers. For a tally, the first says what it counts. */
#define KEY(...) xxh64((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
enum { SETUP, SIGNATURE, SIGNATURE_OF_SIZE, SAMPLES_OF_MODEL, SAMPLES_OF_SIZE, THREAD };
/* The tally under this key. A new one has the count 0. It is NULL if there is no room for it. */
Tally *tally_of(Journal *journal, uint64_t key, bool may_add);

/* A file of the recording is written under another name, and renamed once it is whole. */
int open_draft(Text *draft, const char *subfolder);
bool publish_draft(int descriptor, Text *draft, const char *path, bool is_whole);

/* samples.c. The caller holds the lock. */

void keep_model(Journal *journal, uint64_t hash, ModelBytes bytes);

typedef struct {
    Text stem; /* the path of the call's files without their endings, or empty if it has none */
    int parts_for_outputs; /* They may take one part in this many of the space, or none for 0. */
} KeptCall;

/* Store these inputs if they add enough to the model's, or else the small ones. */
KeptCall offer_sample(Runtime *runtime, const Session *session, uint64_t key, unsigned call_number,
                      const Tensor *inputs, size_t count);
void keep_outputs(Runtime *runtime, const KeptCall *kept, const Call *call);
uint64_t size_class(const Tensor *inputs, size_t count);

/* snapshots.c. The caller holds the lock, except for the first. */

void list_threads(Threads *threads);
/* The threads that have begun since that list was made are a session's pool. */
void add_pool_threads(Journal *journal, const Threads *before);
void add_snapshot(Journal *journal);

/* recorder.c */

Moment now(void);
void record_open(Session *session, const Text *facts, ModelBytes bytes, const char *described,
                 Moment started, const Threads *before);
void record_close(const Session *session);

typedef struct {
    Journal *journal; /* It is NULL for a call that is not recorded. */
    unsigned session, setup, signature;
    Tally *counted;
    Runtime *runtime;
    KeptCall sample;
    Moment started;
} Begun;

Begun begin_call(Session *session, const char *method, const Call *call);
void end_call(Begun *begun, const Call *call, bool has_failed);

#endif
