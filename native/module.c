/* ortcfg.core._run: the module, and its link to the runtime that cffi has loaded. */
#define ORTCFG_IMPORTS_NUMPY
#include "run.h"

Runtime ort;

void raise_status(OrtStatus *status) {
    Py_XDECREF(PyObject_CallFunction(ort.check, "N", PyLong_FromVoidPtr(status)));
}

static PyObject *py_bind(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long api, allocator;
    PyObject *check, *closed_error;
    if (!PyArg_ParseTuple(args, "KKOO", &api, &allocator, &check, &closed_error)) return NULL;
    /* Only now, so that a command that runs no model does not wait for NumPy. */
    if (PyArray_ImportNumPyAPI() < 0) return NULL;
    if (!ort.check) {
        ort.api = *(const OrtcfgApi *)(uintptr_t)api;
        ort.allocator = (OrtAllocator *)(uintptr_t)allocator;
        ort.check = Py_NewRef(check);
        ort.closed_error = Py_NewRef(closed_error);
    }
    Py_RETURN_NONE;
}

static PyObject *py_keep_forever(PyObject *Py_UNUSED(module), PyObject *object) {
    Py_INCREF(object);
    Py_RETURN_NONE;
}

static PyObject *py_float_mode(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyLong_FromUnsignedLong(float_mode());
}

static PyObject *py_flush_denormals(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    flush_denormals();
    Py_RETURN_NONE;
}

static PyObject *py_set_float_mode(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned mode;
    if (!PyArg_ParseTuple(args, "I", &mode)) return NULL;
    set_float_mode(mode);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"bind", py_bind, METH_VARARGS, "Give the run path its runtime."},
    {"keep_forever", py_keep_forever, METH_O, "Keep an object alive, through exit too."},
    {"float_mode", py_float_mode, METH_NOARGS, "This thread's floating-point mode."},
    {"flush_denormals", py_flush_denormals, METH_NOARGS, "Treat subnormal floats as zero."},
    {"set_float_mode", py_set_float_mode, METH_VARARGS, "Restore a floating-point mode."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "ortcfg.core._run",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__run(void) {
    PyObject *module = PyModule_Create(&definition);
    PyObject *runner = module ? PyType_FromSpec(&runner_spec) : NULL;
    if (!runner || PyModule_AddObjectRef(module, "Runner", runner) < 0) Py_CLEAR(module);
    Py_XDECREF(runner);
    return module;
}
