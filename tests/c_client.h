/* What the tests' C programs share. It comes before each of them. */
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ortcfg_api.h"

static OrtcfgApi ort;
static void **table;
static OrtEnv *environment;
static float x[2 * 64];

/* A failure ends the program, with the runtime's message. */
static void check(OrtStatus *status) {
    if (!status) return;
    printf("error %d: %s\n", ort.GetErrorCode(status), ort.GetErrorMessage(status));
    exit(3);
}

static void take_functions(void *get_base) {
    static const size_t offsets[SLOT_COUNT] = {OFFSETS};
    void **(**base)(uint32_t) = ((void *(*)(void))get_base)();
    table = base[0](20);
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (offsets[slot]) memcpy((char *)&ort + offsets[slot] - 1, &table[slot], sizeof(void *));
    for (int index = 0; index < 2 * 64; index++) x[index] = (float)(index % 7) / 7;
}

static void *load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) exit(puts(dlerror()));
    take_functions(dlsym(library, "OrtGetApiBase"));
    return library;
}

static OrtSessionOptions *new_options(void) {
    OrtSessionOptions *options;
    check(ort.CreateSessionOptions(&options));
    return options;
}

/* Load the runtime, make its environment, and give new options. */
static OrtSessionOptions *start(void) {
    load(LIBRARY);
    check(ort.CreateEnv(2, "test", &environment));
    return new_options();
}

static OrtSession *open_path(const char *path, const OrtSessionOptions *options) {
    OrtSession *session;
    check(ort.CreateSession(environment, path, options, &session));
    return session;
}

static OrtSession *open_bytes(const char *path, const OrtSessionOptions *options) {
    static char content[1 << 20];
    FILE *file = fopen(path, "rb");
    size_t size = fread(content, 1, sizeof content, file);
    fclose(file);
    OrtSession *session;
    check(ort.CreateSessionFromArray(environment, content, size, options, &session));
    return session;
}

static OrtValue *new_input(int64_t rows) {
    OrtMemoryInfo *memory;
    OrtValue *value;
    check(ort.CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check(ort.CreateTensorWithDataAsOrtValue(memory, x, sizeof x, (int64_t[]){rows, 64}, 2, 1, &value));
    ort.ReleaseMemoryInfo(memory);
    return value;
}

static const char *const INPUTS[] = {"x"}, *const OUTPUTS[] = {"y"};

/* The sum of an output's first row. This releases the output. */
static double sum_of(OrtValue *output) {
    float *y;
    double sum = 0;
    check(ort.GetTensorMutableData(output, (void **)&y));
    for (int index = 0; index < 64; index++) sum += y[index];
    ort.ReleaseValue(output);
    return sum;
}

static double compute(OrtSession *session, const OrtRunOptions *options) {
    OrtValue *input = new_input(2), *output = NULL;
    check(ort.Run(session, options, INPUTS, (const OrtValue *[]){input}, 1, OUTPUTS, 1, &output));
    ort.ReleaseValue(input);
    return sum_of(output);
}

static void show(OrtSession *session) { printf("%.2f\n", compute(session, NULL)); }

static int threads(void) {
    int count = -2; /* . and .. */
    DIR *folder = opendir("/proc/self/task");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}
