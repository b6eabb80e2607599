/* The Runner object, which runner.c makes and call.c runs. */
#ifndef ORTCFG_RUNNER_H
#define ORTCFG_RUNNER_H

#include "run.h"

/* One input or output of the model. It mirrors Port in ortcfg/backends/capi/signature.py. */
typedef struct {
    PyObject *key;    /* the name as a str, borrowed from Ports.rows */
    const char *name; /* the name as UTF-8, borrowed from `key` */
    ONNXTensorElementDataType element; /* 0 unless it is a plain tensor */
    int required;
    int is_passed_through; /* It is an output that is also an input. */
} Port;

typedef struct {
    PyObject *rows;      /* the tuple that `items` was read from */
    PyObject *positions; /* a dict from each name to its position in `items` */
    Port *items;
    size_t count;
} Ports;

/* Only `owner`, `closed_reason`, `running` and the kept values change after it is made. */
typedef struct {
    PyObject_HEAD
    PyObject *signature;     /* It converts unusual inputs, and words the errors. */
    PyObject *owner;         /* It keeps `session` and `options` alive, and is NULL once closed. */
    PyObject *closed_reason; /* It is NULL until the runner is closed. */
    OrtSession *session;
    const OrtRunOptions *options;
    const OrtMemoryInfo *input_info; /* It is never released. */
    Ports inputs, outputs;
    size_t required_inputs;
    KeptValue *kept_values; /* one for each input */
    bool kept_values_in_use; /* Only one call at a time may use them. */
    SharedInt running; /* how many threads are inside ORT's Run */
    int flushes_denormals;
    int uses_huge_pages;
} Runner;

extern PyType_Spec runner_spec;

/* One run, with the arguments of Session.run. The caller holds a reference to runner->owner. */
PyObject *run_call(Runner *runner, PyObject *output_names, PyObject *feed, PyObject *out,
                   const OrtRunOptions *options);

#endif
