/* One run: from a dict of inputs to a list of outputs. */
#include "runner.h"

#include <string.h>

/* Each array has one slot for every input, and then one for every output. */
typedef struct {
    Runner *runner;
    Span *spans; /* the memory of each slot, which no new output may share */
    const Port **ports;
    const char **names;
    OrtValue **values;
    PyObject **objects; /* the prepared inputs, and the caller's arrays for outputs */
    size_t input_count, output_count;
    bool has_kept_values; /* This is the one call that may use the runner's kept values. */
} Call;

enum {
    SLOT_SIZE = sizeof(Span) + 4 * sizeof(void *), /* one item of each of the arrays above */
    SLOTS_ON_STACK = 16,
};

/* Have this method of the signature raise its error, unless one is set already. */
static bool reject(Runner *runner, const char *method, PyObject *culprit) {
    if (!PyErr_Occurred())
        Py_XDECREF(PyObject_CallMethod(runner->signature, method, "(O)", culprit));
    return false;
}

/* For an unknown name, the result is NULL with no exception set. */
static const Port *find_port(const Ports *ports, PyObject *name) {
    if (!PyUnicode_Check(name)) return NULL;
    PyObject *position = PyDict_GetItemWithError(ports->positions, name);
    return position ? &ports->items[PyLong_AsSize_t(position)] : NULL;
}

/* Inputs */

static bool claim_kept_values(Runner *runner) {
    bool were_free;
    BEGIN_LOCKED(runner);
    were_free = !runner->kept_values_in_use;
    runner->kept_values_in_use = true;
    END_LOCKED();
    return were_free;
}

static void return_kept_values(Runner *runner) {
    BEGIN_LOCKED(runner);
    runner->kept_values_in_use = false;
    END_LOCKED();
}

static KeptValue *kept_value_of(Runner *runner, const Port *input) {
    return &runner->kept_values[input - runner->inputs.items];
}

static OrtValue *wrap_input(Call *call, const Port *port, PyArrayObject *array) {
    Runner *runner = call->runner;
    KeptValue *kept = kept_value_of(runner, port);
    /* A dict that changes during the call can yield one name twice. */
    if (!call->has_kept_values || kept->is_in_call || PyArray_NDIM(array) > MAX_KEPT_RANK)
        return wrap_tensor(array, port->element, runner->input_info);
    OrtValue *value = wrap_and_keep(kept, array, port->element, runner->input_info);
    kept->is_in_call = value != NULL;
    return value;
}

static void release_value_at(Call *call, size_t slot) {
    if (call->has_kept_values && slot < call->input_count) {
        KeptValue *kept = kept_value_of(call->runner, call->ports[slot]);
        if (kept->value == call->values[slot]) {
            kept->is_in_call = false;
            return;
        }
    }
    ort.api.ReleaseValue(call->values[slot]);
}

static bool add_input(Call *call, PyObject *name, PyObject *given) {
    Runner *runner = call->runner;
    const Port *port = find_port(&runner->inputs, name);
    if (!port) return reject(runner, "reject_input", name);
    bool is_ready = PyArray_CheckExact(given) && is_tensor_of((PyArrayObject *)given, port->element);
    PyObject *object = is_ready ? Py_NewRef(given)
                                : PyObject_CallMethod(runner->signature, "prepare", "OO", name, given);
    if (!object) return false;
    if (object == Py_None) { /* The input is left out. */
        Py_DECREF(object);
        return true;
    }
    size_t slot = call->input_count++;
    call->ports[slot] = port;
    call->names[slot] = port->name;
    call->objects[slot] = object;
    call->spans[slot] = span_of(object);
    if (is_ready)
        call->values[slot] = wrap_input(call, port, (PyArrayObject *)object);
    else
        call->values[slot] = to_value(object, runner->input_info);
    return call->values[slot] != NULL;
}

static bool add_inputs(Call *call, PyObject *feed, size_t capacity) {
    PyObject *name, *given;
    Py_ssize_t position = 0;
    /* prepare() runs Python code, during which the dict can grow, or drop these two objects. */
    while (call->input_count < capacity && PyDict_Next(feed, &position, &name, &given)) {
        Py_INCREF(name);
        Py_INCREF(given);
        bool added = add_input(call, name, given);
        Py_DECREF(name);
        Py_DECREF(given);
        if (!added) return false;
    }
    size_t required = 0;
    for (size_t slot = 0; slot < call->input_count; slot++)
        if (call->ports[slot]->required) required++;
    if (required != call->runner->required_inputs)
        return reject(call->runner, "reject_missing", feed);
    return true;
}

/* Outputs */

/* `wanted` is a tuple of names, or NULL for every output. */
static bool add_outputs(Call *call, PyObject *wanted) {
    const Ports *outputs = &call->runner->outputs;
    for (size_t index = 0; index < call->output_count; index++) {
        const Port *port;
        if (wanted) {
            PyObject *name = PyTuple_GetItem(wanted, (Py_ssize_t)index);
            port = find_port(outputs, name);
            if (!port) return reject(call->runner, "reject_output", name);
        } else {
            port = &outputs->items[index];
        }
        call->ports[call->input_count + index] = port;
        call->names[call->input_count + index] = port->name;
    }
    return true;
}

static bool spans_overlap(Span a, Span b) {
    if (a.begin == a.end || b.begin == b.end) return false;
    return a.begin < b.end && b.begin < a.end;
}

/* Whether an array, or any array in a prepared sequence, has memory in this span. */
static bool lies_in(PyObject *object, Span span) {
    if (PyArray_Check(object)) return spans_overlap(span_of(object), span);
    if (PyList_Check(object))
        for (Py_ssize_t index = 0; index < PyList_Size(object); index++)
            if (lies_in(PyList_GetItem(object, index), span)) return true;
    return false;
}

static bool require_own_memory(Call *call, size_t slot) {
    const Port *port = call->ports[slot];
    for (size_t other = 0; other < slot; other++) {
        if (!call->objects[other] || !lies_in(call->objects[other], call->spans[slot])) continue;
        bool is_input = other < call->input_count;
        if (!is_input && strcmp(call->names[other], port->name) == 0)
            continue; /* One output was asked for twice. */
        Py_XDECREF(PyObject_CallMethod(call->runner->signature, "reject_overlap", "OsO", port->key,
                                       is_input ? "input" : "output", call->ports[other]->key));
        return false;
    }
    return true;
}

/* Have the output in this slot written to the caller's array. */
static bool add_destination(Call *call, size_t slot, PyObject *given) {
    const Port *port = call->ports[slot];
    PyArrayObject *array = (PyArrayObject *)given;
    call->objects[slot] = Py_NewRef(given);
    if (!PyArray_Check(given) || !is_tensor_of(array, port->element) || !PyArray_ISWRITEABLE(array)) {
        Py_XDECREF(PyObject_CallMethod(call->runner->signature, "reject_destination", "OO",
                                       port->key, given));
        return false;
    }
    call->spans[slot] = span_of(given);
    if (!require_own_memory(call, slot)) return false;
    /* ORT would leave the array for such an output unwritten, so output_at() copies into it. */
    if (port->is_passed_through) return true;
    call->values[slot] = wrap_tensor(array, port->element, call->runner->input_info);
    return call->values[slot] != NULL;
}

static bool is_repeated_output(const Call *call, size_t slot) {
    for (size_t earlier = call->input_count; earlier < slot; earlier++)
        if (call->objects[earlier] == call->objects[slot]) return true;
    return false;
}

static bool add_destinations(Call *call, PyObject *out, PyObject *output_names) {
    Py_ssize_t used = 0;
    for (size_t index = 0; index < call->output_count; index++) {
        size_t slot = call->input_count + index;
        PyObject *given = PyDict_GetItemWithError(out, call->ports[slot]->key);
        if (!given && PyErr_Occurred()) return false;
        if (!given) continue;
        if (!add_destination(call, slot, given)) return false;
        if (!is_repeated_output(call, slot)) used++;
    }
    if (used == PyDict_Size(out)) return true;
    /* Either a name is not among the outputs, or two outputs were given the same empty array. */
    PyObject *checked =
        PyObject_CallMethod(call->runner->signature, "check_out_names", "OO", out, output_names);
    Py_XDECREF(checked);
    return checked != NULL;
}

/* The run */

static bool execute(Call *call, const OrtRunOptions *options, PyObject *out) {
    Runner *runner = call->runner;
    size_t inputs = call->input_count;
    OrtStatus *status;
    unsigned callers_mode = 0;
    runner->running++;
    Py_BEGIN_ALLOW_THREADS
    if (runner->flushes_denormals) { /* ORT does this for its workers, but the caller computes too. */
        callers_mode = float_mode();
        flush_denormals();
    }
    if (runner->uses_huge_pages) huge_pages_begin_run();
    status = ort.api.Run(runner->session, options, call->names,
                         (const OrtValue *const *)call->values, inputs, call->names + inputs,
                         call->output_count, call->values + inputs);
    if (runner->uses_huge_pages) huge_pages_end_run();
    if (runner->flushes_denormals) set_float_mode(callers_mode);
    Py_END_ALLOW_THREADS
    runner->running--;
    if (status && out) {
        Py_XDECREF(PyObject_CallMethod(runner->signature, "raise_failure", "NO",
                                       PyLong_FromVoidPtr(status), out));
        return false;
    }
    return !failed(status);
}

static PyObject *output_at(Call *call, size_t slot) {
    const Port *port = call->ports[slot];
    PyObject *destination = call->objects[slot];
    if (destination && !port->is_passed_through) return Py_NewRef(destination);

    OrtValue *value = call->values[slot];
    call->values[slot] = NULL;
    PyObject *output = from_value(value, call->spans, call->input_count + call->output_count);
    if (!output) {
        reject(call->runner, "reject_output_type", port->key);
        return NULL;
    }
    if (output == Py_None && port->required) {
        Py_DECREF(output);
        reject(call->runner, "reject_unset", port->key);
        return NULL;
    }
    if (destination)
        return PyObject_CallMethod(call->runner->signature, "copy_into", "OON", port->key,
                                   destination, output);
    call->spans[slot] = span_of(output);
    return output;
}

static PyObject *collect_outputs(Call *call) {
    PyObject *outputs = PyList_New((Py_ssize_t)call->output_count);
    if (!outputs) return NULL;
    for (size_t index = 0; index < call->output_count; index++) {
        PyObject *output = output_at(call, call->input_count + index);
        if (!output) {
            Py_DECREF(outputs);
            return NULL;
        }
        PyList_SetItem(outputs, (Py_ssize_t)index, output);
    }
    return outputs;
}

/* `wanted` is a tuple or NULL, `feed` is a dict, and `out` is a dict or NULL. */
static PyObject *run_with(Runner *runner, PyObject *wanted, PyObject *feed, PyObject *out,
                          const OrtRunOptions *options) {
    size_t inputs = (size_t)PyDict_Size(feed);
    size_t outputs = wanted ? (size_t)PyTuple_Size(wanted) : runner->outputs.count;
    size_t slots = inputs + outputs;

    /* The arrays lie one after another in one block. Most calls are small enough for the stack. */
    void *on_stack[SLOTS_ON_STACK * SLOT_SIZE / sizeof(void *)];
    void *block = slots <= SLOTS_ON_STACK ? on_stack : PyMem_Malloc(slots * SLOT_SIZE);
    if (!block) return PyErr_NoMemory();
    memset(block, 0, slots * SLOT_SIZE);
    Call call = {.runner = runner, .spans = block, .output_count = outputs};
    call.ports = (const Port **)(call.spans + slots);
    call.names = (const char **)(call.ports + slots);
    call.values = (OrtValue **)(call.names + slots);
    call.objects = (PyObject **)(call.values + slots);

    call.has_kept_values = claim_kept_values(runner);

    bool is_ready = add_inputs(&call, feed, inputs) && add_outputs(&call, wanted);
    if (is_ready && out) is_ready = add_destinations(&call, out, wanted ? wanted : Py_None);
    PyObject *results = NULL;
    if (is_ready && execute(&call, options, out)) results = collect_outputs(&call);

    for (size_t slot = 0; slot < slots; slot++) {
        if (call.values[slot]) release_value_at(&call, slot);
        Py_XDECREF(call.objects[slot]);
    }
    if (call.has_kept_values) return_kept_values(runner);
    if (block != on_stack) PyMem_Free(block);
    return results;
}

/* The arguments */

/* As in the official API, no names means every output. *wanted then stays NULL. */
static bool read_names(Runner *runner, PyObject *names, PyObject **wanted) {
    if (names == Py_None) return true;
    if (PyUnicode_Check(names) || !PySequence_Check(names))
        return reject(runner, "reject_output_names", names);
    *wanted = PySequence_Tuple(names);
    if (!*wanted) return false;
    if (PyTuple_Size(*wanted) == 0) Py_CLEAR(*wanted);
    return true;
}

/* `argument` is what an error calls the mapping. */
static bool read_mapping(Runner *runner, PyObject *mapping, const char *argument, PyObject **dict) {
    if (!PyDict_CheckExact(mapping)) {
        *dict = PyObject_CallMethod(runner->signature, "as_dict", "Os", mapping, argument);
        return *dict != NULL;
    }
#ifdef Py_GIL_DISABLED
    *dict = PyDict_Copy(mapping); /* Another thread could free an item while it is borrowed. */
#else
    *dict = Py_NewRef(mapping);
#endif
    return *dict != NULL;
}

PyObject *run_call(Runner *runner, PyObject *output_names, PyObject *feed, PyObject *out,
                   const OrtRunOptions *options) {
    PyObject *wanted = NULL, *feed_dict = NULL, *out_dict = NULL, *results = NULL;
    bool is_read = read_names(runner, output_names, &wanted) &&
                   read_mapping(runner, feed, "The inputs", &feed_dict);
    if (is_read && out != Py_None) is_read = read_mapping(runner, out, "out=", &out_dict);
    if (is_read) results = run_with(runner, wanted, feed_dict, out_dict, options);
    Py_XDECREF(out_dict);
    Py_XDECREF(feed_dict);
    Py_XDECREF(wanted);
    return results;
}
