/* Runner: one session's run(), from a dict of inputs to a list of outputs. */
#include "run.h"

typedef struct {
    const char *name; /* borrowed from the key in `index` */
    ONNXTensorElementDataType element;
    int required;
} Port;

typedef struct {
    PyObject *index; /* name to position in `at` */
    Port *at;
    size_t count;
} Ports;

typedef struct {
    PyObject_HEAD
    PyObject *signature;     /* converts unusual inputs, and words the errors */
    PyObject *owner;         /* keeps the two handles below alive; NULL once closed */
    PyObject *closed_reason; /* NULL until closed */
    OrtSession *session;
    const OrtRunOptions *options;
    const OrtMemoryInfo *input_info; /* never released */
    Ports inputs, outputs;
    size_t required_count;
    size_t running;
    int flushes_denormals;
} Runner;

/* The arrays of one call. They share one allocation, which starts at `spans`. */
typedef struct {
    Span *spans;         /* of the inputs, then of the outputs converted so far */
    const char **names;  /* of the inputs, then of the outputs */
    OrtValue **values;   /* likewise */
    PyObject **borrowed; /* the objects whose memory the inputs point into */
    size_t input_count, output_count;
} Call;

/* Have the signature raise the error that `method` words. */
static bool reject(Runner *self, const char *method, PyObject *culprit) {
    if (!PyErr_Occurred()) Py_XDECREF(PyObject_CallMethod(self->signature, method, "(O)", culprit));
    return false;
}

static const Port *find(const Ports *ports, PyObject *name) {
    PyObject *position = PyUnicode_Check(name) ? PyDict_GetItemWithError(ports->index, name) : NULL;
    return position ? &ports->at[PyLong_AsSize_t(position)] : NULL;
}

static bool add_input(Runner *self, Call *call, PyObject *name, PyObject *given, size_t *required) {
    const Port *port = find(&self->inputs, name);
    if (!port) return reject(self, "reject_input", name);
    bool ready = is_ready_tensor(given, port->element);
    PyObject *object =
        ready ? Py_NewRef(given) : PyObject_CallMethod(self->signature, "prepare", "OO", name, given);
    if (!object) return false;
    if (object == Py_None) {
        Py_DECREF(object);
        return true;
    }
    size_t at = call->input_count++;
    call->borrowed[at] = object;
    call->names[at] = port->name;
    call->spans[at] = span_of(object);
    call->values[at] = ready ? wrap_tensor((PyArrayObject *)object, port->element, self->input_info)
                             : to_value(object, self->input_info);
    *required += (size_t)port->required;
    return call->values[at] != NULL;
}

static bool add_inputs(Runner *self, Call *call, PyObject *feed, size_t capacity) {
    PyObject *name, *given;
    size_t required = 0;
    /* prepare() runs Python code, during which the dict can change. */
    for (Py_ssize_t at = 0; call->input_count < capacity && PyDict_Next(feed, &at, &name, &given);) {
        Py_INCREF(name);
        Py_INCREF(given);
        bool added = add_input(self, call, name, given, &required);
        Py_DECREF(name);
        Py_DECREF(given);
        if (!added) return false;
    }
    return required == self->required_count || reject(self, "reject_missing", feed);
}

/* `wanted` is a tuple of names, or NULL for every output. */
static bool add_outputs(Runner *self, Call *call, PyObject *wanted, size_t count) {
    for (; call->output_count < count; call->output_count++) {
        PyObject *name = wanted ? PyTuple_GetItem(wanted, (Py_ssize_t)call->output_count) : NULL;
        const Port *port = name ? find(&self->outputs, name) : &self->outputs.at[call->output_count];
        if (!port) return reject(self, "reject_output", name);
        call->names[call->input_count + call->output_count] = port->name;
    }
    return true;
}

static bool execute(Runner *self, Call *call) {
    OrtStatus *status;
    size_t inputs = call->input_count;
    self->running++;
    Py_BEGIN_ALLOW_THREADS
    /* ORT sets this mode on its own workers, but the caller computes too. */
    unsigned mode = self->flushes_denormals ? float_mode() : 0;
    if (self->flushes_denormals) flush_denormals();
    status = ort.api.Run(self->session, self->options, call->names,
                         (const OrtValue *const *)call->values, inputs, call->names + inputs,
                         call->output_count, call->values + inputs);
    if (self->flushes_denormals) set_float_mode(mode);
    Py_END_ALLOW_THREADS
    self->running--;
    return !failed(status);
}

static PyObject *collect(Runner *self, Call *call) {
    PyObject *results = PyList_New((Py_ssize_t)call->output_count);
    for (size_t index = 0; results && index < call->output_count; index++) {
        size_t at = call->input_count + index;
        PyObject *result = from_value(call->values[at], call->spans, at);
        call->values[at] = NULL;
        if (result) {
            call->spans[at] = span_of(result);
            PyList_SetItem(results, (Py_ssize_t)index, result);
            continue;
        }
        Py_CLEAR(results);
        if (!PyErr_Occurred())
            Py_XDECREF(PyObject_CallMethod(self->signature, "reject_output_type", "s", call->names[at]));
    }
    return results;
}

static PyObject *run_call(Runner *self, PyObject *wanted, PyObject *feed) {
    size_t inputs = (size_t)PyDict_Size(feed);
    size_t outputs = wanted ? (size_t)PyTuple_Size(wanted) : self->outputs.count;
    size_t total = inputs + outputs;
    Call call = {.spans = PyMem_Calloc(total + 1, sizeof(Span) + 3 * sizeof(void *))};
    if (!call.spans) return PyErr_NoMemory();
    call.names = (const char **)(call.spans + total);
    call.values = (OrtValue **)(call.names + total);
    call.borrowed = (PyObject **)(call.values + total);

    bool ran = add_inputs(self, &call, feed, inputs) && add_outputs(self, &call, wanted, outputs) &&
               execute(self, &call);
    PyObject *results = ran ? collect(self, &call) : NULL;

    for (size_t at = 0; at < total; at++)
        if (call.values[at]) ort.api.ReleaseValue(call.values[at]);
    for (size_t at = 0; at < call.input_count; at++) Py_DECREF(call.borrowed[at]);
    PyMem_Free(call.spans);
    return results;
}

static PyObject *runner_owner(Runner *self, PyObject *Py_UNUSED(none)) {
    if (!self->owner) PyErr_SetObject(ort.closed_error, self->closed_reason);
    return Py_XNewRef(self->owner);
}

/* As in the official API, no names means every output; *wanted then stays NULL. */
static bool read_names(Runner *self, PyObject *names, PyObject **wanted) {
    if (names == Py_None) return true;
    if (PyUnicode_Check(names) || !PySequence_Check(names))
        return reject(self, "reject_output_names", names);
    if (!(*wanted = PySequence_Tuple(names))) return false;
    if (PyTuple_Size(*wanted) == 0) Py_CLEAR(*wanted);
    return true;
}

static PyObject *runner_run(Runner *self, PyObject *const *args, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "run takes 2 arguments");
    /* This reference is what makes close() safe during the run. */
    PyObject *owner = runner_owner(self, NULL), *wanted = NULL, *feed = NULL;
    if (owner && read_names(self, args[0], &wanted))
        feed = PyDict_CheckExact(args[1])
                   ? Py_NewRef(args[1])
                   : PyObject_CallMethod(self->signature, "as_dict", "(O)", args[1]);
    PyObject *results = feed ? run_call(self, wanted, feed) : NULL;
    Py_XDECREF(feed);
    Py_XDECREF(wanted);
    Py_XDECREF(owner);
    return results;
}

static PyObject *runner_is_running(Runner *self, PyObject *Py_UNUSED(none)) {
    return PyBool_FromLong(self->running > 0);
}

static PyObject *runner_close(Runner *self, PyObject *reason) {
    if (!self->closed_reason) self->closed_reason = Py_NewRef(reason);
    Py_CLEAR(self->owner);
    Py_RETURN_NONE;
}

/* Fill `ports` from an attribute of the signature: a tuple of (name, element type, required). */
static bool read_ports(Ports *ports, PyObject *signature, const char *attribute) {
    PyObject *rows = PyObject_GetAttrString(signature, attribute);
    Py_ssize_t count = rows ? PyTuple_Size(rows) : -1;
    bool ok = count >= 0 && (ports->index = PyDict_New());
    if (ok && !(ports->at = PyMem_Calloc((size_t)count + 1, sizeof(Port)))) ok = PyErr_NoMemory();
    for (; ok && ports->count < (size_t)count; ports->count++) {
        Port *port = &ports->at[ports->count];
        PyObject *name, *position = PyLong_FromSize_t(ports->count);
        ok = position &&
             PyArg_ParseTuple(PyTuple_GetItem(rows, (Py_ssize_t)ports->count), "Uip", &name,
                              &port->element, &port->required);
        /* A model may list one output twice; the index keeps only its first name alive. */
        const Port *twin = ok ? find(ports, name) : NULL;
        ok = ok && (port->name = twin ? twin->name : PyUnicode_AsUTF8AndSize(name, NULL)) &&
             PyDict_SetItem(ports->index, name, position) == 0;
        Py_XDECREF(position);
    }
    Py_XDECREF(rows);
    return ok;
}

static PyObject *runner_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *signature, *owner;
    unsigned long long session, options, input_info;
    int flushes_denormals;
    if (!PyArg_ParseTuple(args, "OOKKKp", &signature, &owner, &session, &options, &input_info,
                          &flushes_denormals))
        return NULL;
    Runner *self = (Runner *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    self->signature = Py_NewRef(signature);
    self->owner = Py_NewRef(owner);
    self->session = (OrtSession *)(uintptr_t)session;
    self->options = (const OrtRunOptions *)(uintptr_t)options;
    self->input_info = (const OrtMemoryInfo *)(uintptr_t)input_info;
    self->flushes_denormals = flushes_denormals;
    if (!read_ports(&self->inputs, signature, "inputs") ||
        !read_ports(&self->outputs, signature, "outputs")) {
        Py_DECREF((PyObject *)self);
        return NULL;
    }
    for (size_t at = 0; at < self->inputs.count; at++)
        self->required_count += (size_t)self->inputs.at[at].required;
    return (PyObject *)self;
}

static void runner_dealloc(Runner *self) {
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    Py_XDECREF(self->owner);
    Py_XDECREF(self->signature);
    Py_XDECREF(self->closed_reason);
    Py_XDECREF(self->inputs.index);
    Py_XDECREF(self->outputs.index);
    PyMem_Free(self->inputs.at);
    PyMem_Free(self->outputs.at);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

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

PyType_Spec runner_spec = {"ortcfg.core._run.Runner", sizeof(Runner), 0, Py_TPFLAGS_DEFAULT, slots};
