/* ortcfg.backends.capi._run: the module, and its link to the runtime that cffi has loaded. */
#define ORTCFG_IMPORTS_NUMPY
#include "runner.h"

Runtime ort;

void raise_status(OrtStatus *status) {
    Py_XDECREF(PyObject_CallFunction(ort.check, "N", PyLong_FromVoidPtr(status)));
}

static PyObject *py_bind(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long api, allocator;
    PyObject *check, *closed_error;
    if (!PyArg_ParseTuple(args, "KKOO", &api, &allocator, &check, &closed_error)) return NULL;
    /* NumPy is imported only now, so that a command that runs no model does not wait for it. */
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

static PyObject *py_own_session(PyObject *Py_UNUSED(module), PyObject *address) {
    OrtSession *session = PyLong_AsVoidPtr(address);
    return PyErr_Occurred() ? NULL : own_session(session);
}

static PyObject *py_adopt(PyObject *Py_UNUSED(module), PyObject *owner) {
    if (!adopt(owner)) return NULL;
    Py_RETURN_NONE;
}

static PyObject *py_was_forked_during_release(PyObject *Py_UNUSED(module),
                                              PyObject *Py_UNUSED(none)) {
    return PyBool_FromLong(was_forked_during_release());
}

static PyObject *py_huge_page_allocator(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyLong_FromVoidPtr(huge_page_allocator());
}

static PyObject *py_set_bfloat16_type(PyObject *Py_UNUSED(module), PyObject *args) {
    int type;
    if (!PyArg_ParseTuple(args, "i", &type)) return NULL;
    bfloat16_type = type;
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
    {"own_session", py_own_session, METH_O, "An object that releases the session at this address."},
    {"adopt", py_adopt, METH_O, "Let this process release an inherited session."},
    {"was_forked_during_release", py_was_forked_during_release, METH_NOARGS,
     "Whether another thread was releasing a session at the fork."},
    {"huge_page_allocator", py_huge_page_allocator, METH_NOARGS, "The allocator's address."},
    {"set_bfloat16_type", py_set_bfloat16_type, METH_VARARGS, "Give NumPy's number for bfloat16."},
    {"float_mode", py_float_mode, METH_NOARGS, "This thread's floating-point mode."},
    {"flush_denormals", py_flush_denormals, METH_NOARGS, "Treat subnormal floats as zero."},
    {"set_float_mode", py_set_float_mode, METH_VARARGS, "Restore a floating-point mode."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "ortcfg.backends.capi._run",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__run(void) {
    if (!count_forks()) return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    PyObject *runner_type = PyType_FromSpec(&runner_spec);
    if (!runner_type || PyModule_AddObjectRef(module, "Runner", runner_type) < 0) Py_CLEAR(module);
    Py_XDECREF(runner_type);
    return module;
}
