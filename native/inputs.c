/* Python objects to OrtValues. */
#include <string.h>

#include "run.h"

/* Indexed by ONNX's number for the element type. */
static const int NUMPY_TYPES[] = {
    NPY_NOTYPE, NPY_FLOAT32, NPY_UINT8,  NPY_INT8,      NPY_UINT16,     NPY_INT16,
    NPY_INT32,  NPY_INT64,   NPY_OBJECT, NPY_BOOL,      NPY_FLOAT16,    NPY_FLOAT64,
    NPY_UINT32, NPY_UINT64,  NPY_COMPLEX64, NPY_COMPLEX128,
};
enum { ELEMENT_TYPE_COUNT = sizeof NUMPY_TYPES / sizeof *NUMPY_TYPES };

int numpy_type(ONNXTensorElementDataType element) {
    return element >= 0 && element < ELEMENT_TYPE_COUNT ? NUMPY_TYPES[element] : NPY_NOTYPE;
}

bool is_ready_tensor(PyObject *object, ONNXTensorElementDataType element) {
    PyArrayObject *array = (PyArrayObject *)object;
    return PyArray_CheckExact(object) && element != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING &&
           PyArray_TYPE(array) == numpy_type(element) && PyArray_ISCARRAY_RO(array);
}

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
    for (int element = 1; element < ELEMENT_TYPE_COUNT; element++)
        if (PyArray_EquivTypenums(PyArray_TYPE(array), NUMPY_TYPES[element]))
            return wrap_tensor(array, element, info);
    PyErr_BadInternalCall();
    return NULL;
}

static OrtValue *container(PyObject *items, ONNXType type, const OrtMemoryInfo *info) {
    Py_ssize_t count = PySequence_Size(items), made = 0;
    if (count < 0) return NULL;
    OrtValue *value = NULL, **parts = PyMem_Calloc((size_t)count + 1, sizeof *parts);
    if (!parts) return (OrtValue *)PyErr_NoMemory();
    for (; made < count; made++) {
        PyObject *item = PySequence_GetItem(items, made);
        parts[made] = item ? to_value(item, info) : NULL;
        Py_XDECREF(item);
        if (!parts[made]) break;
    }
    if (made == count &&
        failed(ort.api.CreateValue((const OrtValue *const *)parts, (size_t)count, type, &value)))
        value = NULL;
    while (made > 0) ort.api.ReleaseValue(parts[--made]);
    PyMem_Free(parts);
    return value;
}

OrtValue *to_value(PyObject *prepared, const OrtMemoryInfo *info) {
    if (PyArray_Check(prepared)) return tensor((PyArrayObject *)prepared, info);
    if (PyLong_Check(prepared)) return PyLong_AsVoidPtr(prepared);
    return container(prepared, PyTuple_Check(prepared) ? ONNX_TYPE_MAP : ONNX_TYPE_SEQUENCE, info);
}
