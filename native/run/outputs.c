/* OrtValues to Python objects. */
#include "run.h"

typedef struct {
    ONNXTensorElementDataType element;
    size_t rank;
    npy_intp sizes[NPY_MAXDIMS];
} Layout;

Span span_of(PyObject *object) {
    if (!PyArray_Check(object)) return (Span){0, 0};
    uintptr_t begin = (uintptr_t)PyArray_DATA((PyArrayObject *)object);
    return (Span){begin, begin + (uintptr_t)PyArray_NBYTES((PyArrayObject *)object)};
}

static bool read_layout(const OrtValue *value, Layout *layout) {
    int64_t copied[NPY_MAXDIMS];
    const int64_t *sizes = copied;
    OrtStatus *status;
    if (ort.api.GetTensorElementTypeAndShapeDataReference) { /* It is quicker, and new in 1.24. */
        status = ort.api.GetTensorElementTypeAndShapeDataReference(value, &layout->element, &sizes,
                                                                   &layout->rank);
    } else {
        OrtTensorTypeAndShapeInfo *info = NULL;
        status = ort.api.GetTensorTypeAndShape(value, &info);
        if (!status) status = ort.api.GetTensorElementType(info, &layout->element);
        if (!status) status = ort.api.GetDimensionsCount(info, &layout->rank);
        if (!status && layout->rank <= NPY_MAXDIMS)
            status = ort.api.GetDimensions(info, copied, layout->rank);
        ort.api.ReleaseTensorTypeAndShapeInfo(info);
    }
    if (failed(status) || layout->rank > NPY_MAXDIMS) return false;
    for (size_t axis = 0; axis < layout->rank; axis++) layout->sizes[axis] = (npy_intp)sizes[axis];
    return true;
}

static PyObject *string_at(const OrtValue *value, size_t index) {
    size_t size;
    if (failed(ort.api.GetStringTensorElementLength(value, index, &size))) return NULL;
    char *bytes = PyMem_Malloc(size + 1);
    if (!bytes) return PyErr_NoMemory();
    PyObject *text = NULL;
    if (!failed(ort.api.GetStringTensorElement(value, size, index, bytes)))
        text = PyUnicode_DecodeUTF8(bytes, (Py_ssize_t)size, "surrogateescape");
    PyMem_Free(bytes);
    return text;
}

static PyObject *string_array(const OrtValue *value, const Layout *layout) {
    PyObject *array = PyArray_SimpleNew((int)layout->rank, layout->sizes, NPY_OBJECT);
    if (!array) return NULL;
    PyObject **items = PyArray_DATA((PyArrayObject *)array); /* They are all NULL so far. */
    for (npy_intp index = 0, count = PyArray_SIZE((PyArrayObject *)array); index < count; index++) {
        items[index] = string_at(value, (size_t)index);
        if (!items[index]) {
            Py_DECREF(array);
            return NULL;
        }
    }
    return array;
}

static bool is_in_use(const void *data, const Span *in_use, size_t count) {
    uintptr_t address = (uintptr_t)data;
    for (size_t index = 0; index < count; index++)
        if (address >= in_use[index].begin && address < in_use[index].end) return true;
    return false;
}

/* When the array comes to own the value, *value becomes NULL. */
static PyObject *tensor(OrtValue **value, const Span *in_use, size_t in_use_count) {
    Layout layout;
    if (!read_layout(*value, &layout)) return NULL;
    if (layout.element == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) return string_array(*value, &layout);
    /* The official API returns this one 8-bit float as its bytes. */
    int type = layout.element == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FN
                   ? NPY_UINT8
                   : numpy_type(layout.element);
    void *data = NULL;
    if (type == NPY_NOTYPE || failed(ort.api.GetTensorMutableData(*value, &data))) return NULL;

    PyObject *array = PyArray_SimpleNewFromData((int)layout.rank, layout.sizes, type, data);
    if (!array || !data) return array; /* An empty tensor has no data. */
    if (is_in_use(data, in_use, in_use_count)) {
        PyObject *copy = PyArray_NewCopy((PyArrayObject *)array, NPY_CORDER);
        Py_DECREF(array);
        return copy;
    }
    PyObject *owner = own_value(*value);
    if (!owner) {
        Py_DECREF(array);
        return NULL;
    }
    *value = NULL;
    if (PyArray_SetBaseObject((PyArrayObject *)array, owner) < 0) Py_CLEAR(array);
    return array;
}

/* An item of a sequence, or a map's keys (0) or values (1). ORT copies it, so it shares nothing. */
static PyObject *part(const OrtValue *value, int index) {
    OrtValue *found = NULL;
    if (failed(ort.api.GetValue(value, index, ort.allocator, &found))) return NULL;
    return from_value(found, NULL, 0);
}

static PyObject *sequence(const OrtValue *value) {
    size_t count;
    if (failed(ort.api.GetValueCount(value, &count))) return NULL;
    PyObject *list = PyList_New((Py_ssize_t)count);
    if (!list) return NULL;
    for (size_t index = 0; index < count; index++) {
        PyObject *item = part(value, (int)index);
        if (!item) {
            Py_DECREF(list);
            return NULL;
        }
        PyList_SetItem(list, (Py_ssize_t)index, item);
    }
    return list;
}

static PyObject *item_at(PyObject *array, npy_intp index) {
    return PyArray_GETITEM((PyArrayObject *)array, PyArray_GETPTR1((PyArrayObject *)array, index));
}

static PyObject *dict_from_arrays(PyObject *keys, PyObject *values) {
    PyObject *dict = PyDict_New();
    if (!dict) return NULL;
    for (npy_intp index = 0; index < PyArray_SIZE((PyArrayObject *)keys); index++) {
        PyObject *key = item_at(keys, index);
        PyObject *item = key ? item_at(values, index) : NULL;
        bool is_stored = item && PyDict_SetItem(dict, key, item) == 0;
        Py_XDECREF(key);
        Py_XDECREF(item);
        if (!is_stored) {
            Py_DECREF(dict);
            return NULL;
        }
    }
    return dict;
}

static PyObject *map(const OrtValue *value) {
    PyObject *keys = part(value, 0);
    if (!keys) return NULL;
    PyObject *values = part(value, 1);
    PyObject *dict = values ? dict_from_arrays(keys, values) : NULL;
    Py_DECREF(keys);
    Py_XDECREF(values);
    return dict;
}

static PyObject *convert(OrtValue **value, const Span *in_use, size_t in_use_count) {
    int present = 0;
    ONNXType type;
    if (*value && failed(ort.api.HasValue(*value, &present))) return NULL;
    if (!present) Py_RETURN_NONE;
    if (failed(ort.api.GetValueType(*value, &type))) return NULL;
    switch (type) {
        case ONNX_TYPE_TENSOR: return tensor(value, in_use, in_use_count);
        case ONNX_TYPE_SEQUENCE: return sequence(*value);
        case ONNX_TYPE_MAP: return map(*value);
        default: return NULL;
    }
}

PyObject *from_value(OrtValue *value, const Span *in_use, size_t in_use_count) {
    PyObject *object = convert(&value, in_use, in_use_count);
    if (value) ort.api.ReleaseValue(value);
    return object;
}
