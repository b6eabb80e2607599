/* What the parts of the run path share.
 *
 * A function that returns a pointer or a bool reports failure with NULL or false, and has then
 * set a Python exception, unless its comment says otherwise.
 */
#ifndef ORTCFG_RUN_H
#define ORTCFG_RUN_H

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h> /* NumPy needs it, and the limited API leaves it out. */

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL ortcfg_numpy_api
#ifndef ORTCFG_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "ortcfg_api.h" /* The build generates it from ortcfg/backends/capi/table.py. */

/* State that threads share is guarded by the GIL, or by these where Python has none. */
#ifdef Py_GIL_DISABLED
typedef _Atomic int SharedInt;
#define BEGIN_LOCKED(object) Py_BEGIN_CRITICAL_SECTION(object)
#define END_LOCKED() Py_END_CRITICAL_SECTION()
#else
typedef int SharedInt;
#define BEGIN_LOCKED(object) {
#define END_LOCKED() }
#endif

/* module.c */

/* It is set once, by bind(), and never released. */
typedef struct {
    OrtcfgApi api;
    OrtAllocator *allocator; /* ORT's default one, which has no arena */
    PyObject *check;         /* Runtime.check, which turns a status into an exception */
    PyObject *closed_error;  /* the class of the error that a closed session raises */
} Runtime;

extern Runtime ort;

void raise_status(OrtStatus *status);

/* Whether a call into ORT failed. If so, its status has become the Python exception. */
static inline bool failed(OrtStatus *status) {
    if (status) raise_status(status);
    return status != NULL;
}

/* inputs.c */

/* NumPy's number for bfloat16, which it has only once ml_dtypes has been imported. */
extern SharedInt bfloat16_type;

/* NumPy's type number for an ONNX element type, or NPY_NOTYPE. */
int numpy_type(ONNXTensorElementDataType element);
/* Whether ORT can use this array's memory as a tensor of this element type. It never raises. */
bool is_tensor_of(PyArrayObject *array, ONNXTensorElementDataType element);
/* A value that borrows the array's memory. */
OrtValue *wrap_tensor(PyArrayObject *array, ONNXTensorElementDataType element,
                      const OrtMemoryInfo *info);
/* A value from what Signature.prepare returned. It borrows the arrays in `prepared`. */
OrtValue *to_value(PyObject *prepared, const OrtMemoryInfo *info);

enum { MAX_KEPT_RANK = 8 };

/* A value that an earlier run made for an input, with the memory and shape that it describes. A
 * loop often gives the same ones again, and then needs no new value. */
typedef struct {
    OrtValue *value; /* Between runs its memory may be gone, and nothing reads it. */
    void *data;
    int rank;
    npy_intp shape[MAX_KEPT_RANK];
    bool is_in_call; /* The call under way has taken it. */
} KeptValue;

/* Like wrap_tensor, but the value is `kept->value`, which is made anew only if it must be. The
 * array has at most MAX_KEPT_RANK axes. */
OrtValue *wrap_and_keep(KeptValue *kept, PyArrayObject *array, ONNXTensorElementDataType element,
                        const OrtMemoryInfo *info);

/* outputs.c */

/* The addresses that an array covers. `end` is the first one past it. */
typedef struct {
    uintptr_t begin, end;
} Span;

/* The span of a contiguous array, and an empty one for any other object. */
Span span_of(PyObject *object);
/* The Python form of `value`, which this releases or hands to the result. A tensor that lies in
 * one of the `in_use` spans is copied. For a type that NumPy cannot hold, the result is NULL with
 * no exception set. */
PyObject *from_value(OrtValue *value, const Span *in_use, size_t in_use_count);

/* owners.c */

bool count_forks(void);
/* Each returns an object that releases the native one when it is itself released. */
PyObject *own_value(OrtValue *value);
PyObject *own_session(OrtSession *session);
/* Let this process release what an owner has brought from the parent process. */
bool adopt(PyObject *owner);
/* Whether another thread was releasing a session when this process was forked. */
bool was_forked_during_release(void);

/* huge_pages.c */

/* The allocator to register with ORT, or NULL, with no exception, on a system without one. */
OrtAllocator *huge_page_allocator(void);
/* Between these two, the allocator keeps freed blocks for the run to use again. */
void huge_pages_begin_run(void);
void huge_pages_end_run(void);

/* The floating-point mode of the calling thread. */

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
