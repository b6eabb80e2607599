/* Python objects to OrtValues. */
#include "run.h"

#include <string.h>

/* Indexed by ONNX's number for the element type. */
static const int NUMPY_TYPES[] = {
    NPY_NOTYPE, NPY_FLOAT32, NPY_UINT8,  NPY_INT8,      NPY_UINT16,     NPY_INT16,
    NPY_INT32,  NPY_INT64,   NPY_OBJECT, NPY_BOOL,      NPY_FLOAT16,    NPY_FLOAT64,
    NPY_UINT32, NPY_UINT64,  NPY_COMPLEX64, NPY_COMPLEX128,
};
enum { ELEMENT_TYPE_COUNT = sizeof NUMPY_TYPES / sizeof *NUMPY_TYPES };

SharedInt bfloat16_type = NPY_NOTYPE;

int numpy_type(ONNXTensorElementDataType element) {
    if (element >= 0 && element < ELEMENT_TYPE_COUNT) return NUMPY_TYPES[element];
    if (element == ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16) return bfloat16_type;
    return NPY_NOTYPE;
}

static bool has_element_type(PyArrayObject *array, ONNXTensorElementDataType element) {
    int type = numpy_type(element);
    if (PyArray_TYPE(array) == type) return true;
    /* NumPy has two numbers for some integer types, such as long and long long. */
    return PyTypeNum_ISINTEGER(type) && PyArray_ISINTEGER(array) &&
           PyArray_EquivTypenums(PyArray_TYPE(array), type);
}

bool is_tensor_of(PyArrayObject *array, ONNXTensorElementDataType element) {
    return element != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING && has_element_type(array, element) &&
           PyArray_ISCARRAY_RO(array); /* That is contiguous, aligned and in native byte order. */
}

/* The result is the rank. */
static size_t copy_shape(PyArrayObject *array, int64_t shape[NPY_MAXDIMS]) {
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) shape[axis] = PyArray_DIM(array, axis);
    return (size_t)PyArray_NDIM(array);
}

OrtValue *wrap_tensor(PyArrayObject *array, ONNXTensorElementDataType element,
                      const OrtMemoryInfo *info) {
    int64_t shape[NPY_MAXDIMS];
    size_t rank = copy_shape(array, shape);
    OrtValue *value = NULL;
    OrtStatus *status = ort.api.CreateTensorWithDataAsOrtValue(
        info, PyArray_DATA(array), (size_t)PyArray_NBYTES(array), shape, rank, element, &value);
    return failed(status) ? NULL : value;
}

static bool describes(const KeptValue *kept, PyArrayObject *array) {
    if (kept->data != PyArray_DATA(array) || kept->rank != PyArray_NDIM(array)) return false;
    for (int axis = 0; axis < kept->rank; axis++)
        if (kept->shape[axis] != PyArray_DIM(array, axis)) return false;
    return true;
}

OrtValue *wrap_and_keep(KeptValue *kept, PyArrayObject *array, ONNXTensorElementDataType element,
                        const OrtMemoryInfo *info) {
    if (kept->value && describes(kept, array)) return kept->value;
    if (kept->value) ort.api.ReleaseValue(kept->value);
    kept->data = PyArray_DATA(array);
    kept->rank = PyArray_NDIM(array);
    for (int axis = 0; axis < kept->rank; axis++) kept->shape[axis] = PyArray_DIM(array, axis);
    kept->value = wrap_tensor(array, element, info);
    return kept->value;
}

/* Every item of the array is a bytes object. */
static OrtValue *string_tensor(PyArrayObject *array) {
    int64_t shape[NPY_MAXDIMS];
    size_t rank = copy_shape(array, shape);
    OrtValue *value = NULL;
    if (failed(ort.api.CreateTensorAsOrtValue(ort.allocator, shape, rank,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, &value)))
        return NULL;
    PyObject **items = PyArray_DATA(array);
    for (npy_intp index = 0, count = PyArray_SIZE(array); index < count; index++) {
        char *text, *target;
        Py_ssize_t size;
        if (PyBytes_AsStringAndSize(items[index], &text, &size) < 0 ||
            failed(ort.api.GetResizedStringTensorElementBuffer(value, (size_t)index, (size_t)size,
                                                               &target))) {
            ort.api.ReleaseValue(value);
            return NULL;
        }
        memcpy(target, text, (size_t)size);
    }
    return value;
}

static OrtValue *tensor(PyArrayObject *array, const OrtMemoryInfo *info) {
    if (PyArray_TYPE(array) == NPY_OBJECT) return string_tensor(array);
    for (int element = 1; element <= ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16; element++)
        if (has_element_type(array, element)) return wrap_tensor(array, element, info);
    PyErr_BadInternalCall();
    return NULL;
}

/* A sequence from its items, or a map from its keys and its values. */
static OrtValue *container(PyObject *items, ONNXType type, const OrtMemoryInfo *info) {
    Py_ssize_t count = PySequence_Size(items);
    if (count < 0) return NULL;
    OrtValue **parts = PyMem_Calloc((size_t)count, sizeof *parts);
    if (!parts) {
        PyErr_NoMemory();
        return NULL;
    }
    Py_ssize_t made = 0;
    for (; made < count; made++) {
        PyObject *item = PySequence_GetItem(items, made);
        if (!item) break;
        parts[made] = to_value(item, info);
        Py_DECREF(item);
        if (!parts[made]) break;
    }
    OrtValue *value = NULL;
    if (made == count &&
        failed(ort.api.CreateValue((const OrtValue *const *)parts, (size_t)count, type, &value)))
        value = NULL;
    for (Py_ssize_t index = 0; index < made; index++) ort.api.ReleaseValue(parts[index]);
    PyMem_Free(parts);
    return value;
}

OrtValue *to_value(PyObject *prepared, const OrtMemoryInfo *info) {
    if (PyArray_Check(prepared)) return tensor((PyArrayObject *)prepared, info);
    if (PyLong_Check(prepared)) return PyLong_AsVoidPtr(prepared); /* a ready value's address */
    if (PyTuple_Check(prepared)) return container(prepared, ONNX_TYPE_MAP, info);
    return container(prepared, ONNX_TYPE_SEQUENCE, info);
}
