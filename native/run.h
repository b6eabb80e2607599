/* What the parts of the run path share. */
#ifndef ORTCFG_RUN_H
#define ORTCFG_RUN_H

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h> /* NumPy needs it, and the limited API leaves it out */

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL ortcfg_numpy_api
#ifndef ORTCFG_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "ortcfg_api.h" /* generated from ortcfg/core/table.py */

/* Set once by bind(), and never released. */
typedef struct {
    OrtcfgApi api;
    OrtAllocator *allocator;
    PyObject *check; /* Runtime.check, the gate that turns a status into an error */
    PyObject *closed_error;
} Runtime;

extern Runtime ort;
extern PyType_Spec runner_spec;

/* Memory that a run was given or has already returned, and that no output may share. */
typedef struct {
    uintptr_t begin, end;
} Span;

void raise_status(OrtStatus *status);

static inline bool failed(OrtStatus *status) {
    if (status) raise_status(status);
    return status != NULL;
}

/* NumPy's type number for an ONNX element type, or NPY_NOTYPE. */
int numpy_type(ONNXTensorElementDataType element);

/* Whether ORT can read this object in place as a tensor of this element type. */
bool is_ready_tensor(PyObject *object, ONNXTensorElementDataType element);
OrtValue *wrap_tensor(PyArrayObject *array, ONNXTensorElementDataType element,
                      const OrtMemoryInfo *info);
/* A value from what Signature.prepare returned. It borrows the arrays in `prepared`. */
OrtValue *to_value(PyObject *prepared, const OrtMemoryInfo *info);

/* Takes `value`. Returns NULL, with no error set, for a type that NumPy cannot hold. */
PyObject *from_value(OrtValue *value, const Span *taken, size_t taken_count);
Span span_of(PyObject *object);

#if defined(__SSE2__) || defined(_M_X64)
#include <xmmintrin.h>
enum { FLUSH_TO_ZERO = 0x8000, DENORMALS_ARE_ZERO = 0x0040 };
static inline unsigned float_mode(void) { return _mm_getcsr(); }
static inline void set_float_mode(unsigned mode) { _mm_setcsr(mode); }
static inline void flush_denormals(void) {
    _mm_setcsr(_mm_getcsr() | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
}
#else /* ORT changes the float mode on x86 alone, and ortcfg refuses the setting elsewhere. */
static inline unsigned float_mode(void) { return 0; }
static inline void set_float_mode(unsigned mode) { (void)mode; }
static inline void flush_denormals(void) {}
#endif

#endif
