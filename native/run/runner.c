/* Runner: the Python type that holds one session's run path. */
#include "runner.h"

static PyObject *runner_owner(Runner *self, PyObject *Py_UNUSED(no_arguments)) {
    PyObject *owner;
    BEGIN_LOCKED(self);
    owner = Py_XNewRef(self->owner);
    END_LOCKED();
    if (!owner) PyErr_SetObject(ort.closed_error, self->closed_reason);
    return owner;
}

/* run(output_names, feed, out[, the address of this call's own run options]) */
static PyObject *runner_run(Runner *self, PyObject *const *args, Py_ssize_t count) {
    if (count != 3 && count != 4) return PyErr_Format(PyExc_TypeError, "run takes 3 or 4 arguments");
    const OrtRunOptions *options = self->options;
    if (count == 4) {
        options = PyLong_AsVoidPtr(args[3]);
        if (PyErr_Occurred()) return NULL;
    }
    /* This reference is what makes close() safe during the run. */
    PyObject *owner = runner_owner(self, NULL);
    if (!owner) return NULL;
    PyObject *results = run_call(self, args[0], args[1], args[2], options);
    Py_DECREF(owner);
    return results;
}

static PyObject *runner_is_running(Runner *self, PyObject *Py_UNUSED(no_arguments)) {
    return PyBool_FromLong(self->running > 0);
}

static PyObject *runner_close(Runner *self, PyObject *reason) {
    PyObject *owner;
    BEGIN_LOCKED(self);
    if (!self->closed_reason) self->closed_reason = Py_NewRef(reason);
    owner = self->owner;
    self->owner = NULL;
    END_LOCKED();
    Py_XDECREF(owner);
    Py_RETURN_NONE;
}

static bool read_port(Ports *ports, size_t index) {
    Port *port = &ports->items[index];
    PyObject *row = PyTuple_GetItem(ports->rows, (Py_ssize_t)index);
    if (!PyArg_ParseTuple(row, "Uipp", &port->key, &port->element, &port->required,
                          &port->is_passed_through))
        return false;
    port->name = PyUnicode_AsUTF8AndSize(port->key, NULL);
    if (!port->name) return false;
    PyObject *position = PyLong_FromSize_t(index);
    if (!position) return false;
    int outcome = PyDict_SetItem(ports->positions, port->key, position);
    Py_DECREF(position);
    return outcome == 0;
}

/* Fill `ports` from the signature's attribute of this name, which is a tuple of Port. */
static bool read_ports(Ports *ports, PyObject *signature, const char *attribute) {
    ports->rows = PyObject_GetAttrString(signature, attribute);
    if (!ports->rows) return false;
    Py_ssize_t count = PyTuple_Size(ports->rows);
    if (count < 0) return false;
    ports->positions = PyDict_New();
    if (!ports->positions) return false;
    ports->items = PyMem_Calloc((size_t)count, sizeof(Port));
    if (!ports->items) {
        PyErr_NoMemory();
        return false;
    }
    ports->count = (size_t)count;
    for (size_t index = 0; index < ports->count; index++)
        if (!read_port(ports, index)) return false;
    return true;
}

static void release_ports(Ports *ports) {
    Py_XDECREF(ports->rows);
    Py_XDECREF(ports->positions);
    PyMem_Free(ports->items);
}

static PyObject *runner_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *signature, *owner;
    unsigned long long session, options, input_info;
    int flushes_denormals, uses_huge_pages;
    if (!PyArg_ParseTuple(args, "OOKKKpp", &signature, &owner, &session, &options, &input_info,
                          &flushes_denormals, &uses_huge_pages))
        return NULL;
    Runner *self = (Runner *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    self->signature = Py_NewRef(signature);
    self->owner = Py_NewRef(owner);
    self->session = (OrtSession *)(uintptr_t)session;
    self->options = (const OrtRunOptions *)(uintptr_t)options;
    self->input_info = (const OrtMemoryInfo *)(uintptr_t)input_info;
    self->flushes_denormals = flushes_denormals;
    self->uses_huge_pages = uses_huge_pages;
    if (!read_ports(&self->inputs, signature, "inputs") ||
        !read_ports(&self->outputs, signature, "outputs")) {
        Py_DECREF((PyObject *)self);
        return NULL;
    }
    self->kept_values = PyMem_Calloc(self->inputs.count, sizeof(KeptValue));
    if (!self->kept_values) {
        Py_DECREF((PyObject *)self);
        return PyErr_NoMemory();
    }
    for (size_t index = 0; index < self->inputs.count; index++)
        if (self->inputs.items[index].required) self->required_inputs++;
    return (PyObject *)self;
}

static void runner_dealloc(Runner *self) {
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    Py_XDECREF(self->owner);
    Py_XDECREF(self->signature);
    Py_XDECREF(self->closed_reason);
    /* They can be in use only in a forked child, by a thread that it does not have. */
    if (self->kept_values && !self->kept_values_in_use)
        for (size_t index = 0; index < self->inputs.count; index++)
            if (self->kept_values[index].value) ort.api.ReleaseValue(self->kept_values[index].value);
    PyMem_Free(self->kept_values);
    release_ports(&self->inputs);
    release_ports(&self->outputs);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

/* The cast through void (*)(void) tells the compiler that the change of type is meant. */
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

static PyMethodDef methods[] = {
    {"run", METHOD(runner_run), METH_FASTCALL, "Run the model."},
    {"owner", METHOD(runner_owner), METH_NOARGS, "The owner of the handles, unless closed."},
    {"is_running", METHOD(runner_is_running), METH_NOARGS, "Whether a thread is inside Run."},
    {"close", METHOD(runner_close), METH_O, "Refuse later runs, for this reason."},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)runner_new},
    {Py_tp_dealloc, (void *)runner_dealloc},
    {Py_tp_methods, methods},
    {0, NULL},
};

PyType_Spec runner_spec = {
    .name = "ortcfg.backends.capi._run.Runner",
    .basicsize = sizeof(Runner),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = slots,
};
