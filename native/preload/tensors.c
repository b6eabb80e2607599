/* The types, shapes and values of a call's inputs, and those that an I/O binding holds. */
#include "preload.h"

/* By ONNX's number for the element type. */
static const struct {
    const char *type, *layout;
    size_t size;
} ELEMENTS[] = {
    [1] = {"float32", "<f4", 4},  [2] = {"uint8", "|u1", 1},    [3] = {"int8", "|i1", 1},
    [4] = {"uint16", "<u2", 2},   [5] = {"int16", "<i2", 2},    [6] = {"int32", "<i4", 4},
    [7] = {"int64", "<i8", 8},    [8] = {"str", NULL, 0},       [9] = {"bool", "|b1", 1},
    [10] = {"float16", "<f2", 2}, [11] = {"float64", "<f8", 8}, [12] = {"uint32", "<u4", 4},
    [13] = {"uint64", "<u8", 8},
};

static void set_type(Tensor *tensor, ONNXTensorElementDataType element, size_t rank) {
    if (element <= 0 || (size_t)element >= COUNT_OF(ELEMENTS) || rank > MOST_AXES) return;
    tensor->type = ELEMENTS[element].type;
    tensor->layout = ELEMENTS[element].layout;
    tensor->element_size = ELEMENTS[element].size;
    tensor->rank = rank;
}

Tensor describe_tensor(Runtime *runtime, const char *name, const OrtValue *value) {
    const OrtcfgApi *api = &runtime->api;
    Tensor tensor = {.name = name ? name : "", .type = "other", .value = value};
    ONNXType kind;
    if (!value || !succeeded(runtime, api->GetValueType(value, &kind)) || kind != ONNX_TYPE_TENSOR)
        return tensor;
    ONNXTensorElementDataType element;
    size_t rank;
    const int64_t *shape;
    OrtTensorTypeAndShapeInfo *info;
    /* Newer runtimes can tell this without allocating. */
    if (api->GetTensorElementTypeAndShapeDataReference) {
        if (succeeded(runtime, api->GetTensorElementTypeAndShapeDataReference(value, &element,
                                                                              &shape, &rank)))
            set_type(&tensor, element, rank);
        for (size_t axis = 0; axis < tensor.rank; axis++) tensor.shape[axis] = shape[axis];
    } else if (succeeded(runtime, api->GetTensorTypeAndShape(value, &info))) {
        if (succeeded(runtime, api->GetTensorElementType(info, &element)) &&
            succeeded(runtime, api->GetDimensionsCount(info, &rank)))
            set_type(&tensor, element, rank);
        succeeded(runtime, api->GetDimensions(info, tensor.shape, tensor.rank));
        api->ReleaseTensorTypeAndShapeInfo(info);
    }
    return tensor;
}

uint64_t element_count(const Tensor *tensor) {
    uint64_t count = 1;
    for (size_t axis = 0; axis < tensor->rank; axis++) count *= (uint64_t)tensor->shape[axis];
    return count;
}

const void *data_of(Runtime *runtime, const Tensor *tensor) {
    if (!tensor->layout) return NULL;
    if (!element_count(tensor)) return "";
    if (!tensor->value) return tensor->data;
    const OrtMemoryInfo *memory;
    OrtMemoryInfoDeviceType device, cpu = 0;
    void *data;
    if (!succeeded(runtime, runtime->api.GetTensorMemoryInfo(tensor->value, &memory))) return NULL;
    runtime->api.MemoryInfoGetDeviceType(memory, &device);
    if (device != cpu) return NULL;
    return succeeded(runtime, runtime->api.GetTensorMutableData((OrtValue *)tensor->value, &data))
               ? data
               : NULL;
}

typedef struct Binding {
    struct Binding *next;
    const OrtIoBinding *handle;
    Tensor *inputs;
    size_t count;
} Binding;

static Binding *bindings;

static Binding **link_to(const OrtIoBinding *handle) {
    Binding **link = &bindings;
    while (*link && (*link)->handle != handle) link = &(*link)->next;
    return link;
}

const Tensor *bound_inputs(const OrtIoBinding *handle, size_t *count) {
    const Binding *binding = *link_to(handle);
    *count = binding ? binding->count : 0;
    return binding ? binding->inputs : NULL;
}

static void bind(const OrtIoBinding *handle, Tensor tensor) {
    Binding **link = link_to(handle);
    if (!*link && !(*link = calloc(1, sizeof **link))) return;
    Binding *binding = *link;
    binding->handle = handle;
    for (size_t index = 0; index < binding->count; index++) {
        if (strcmp(binding->inputs[index].name, tensor.name)) continue;
        tensor.name = binding->inputs[index].name;
        binding->inputs[index] = tensor;
        return;
    }
    Tensor *inputs = realloc(binding->inputs, (binding->count + 1) * sizeof *inputs);
    if (inputs) binding->inputs = inputs;
    if (inputs && (tensor.name = strdup(tensor.name))) inputs[binding->count++] = tensor;
}

OrtStatus *on_BindInput(Runtime *runtime, OrtIoBinding *handle, const char *name,
                        const OrtValue *value) {
    OrtStatus *status = runtime->api.BindInput(handle, name, value);
    if (status) return status;
    /* The binding keeps the memory, and the program may release the value. With a provider that
     * has memory of its own, the binding keeps a copy there instead. */
    Text providers = {0};
    add_provider_libraries(&providers);
    Tensor tensor = describe_tensor(runtime, name, value);
    tensor.data = providers.size ? NULL : data_of(runtime, &tensor);
    tensor.value = NULL;
    clear(&providers);
    lock();
    bind(handle, tensor);
    unlock();
    return NULL;
}

static void forget(const OrtIoBinding *handle) {
    lock();
    Binding **link = link_to(handle), *binding = *link;
    if (binding) *link = binding->next;
    unlock();
    if (!binding) return;
    for (size_t index = 0; index < binding->count; index++)
        free((char *)binding->inputs[index].name);
    free(binding->inputs);
    free(binding);
}

void on_ClearBoundInputs(Runtime *runtime, OrtIoBinding *handle) {
    forget(handle);
    runtime->api.ClearBoundInputs(handle);
}

void on_ReleaseIoBinding(Runtime *runtime, OrtIoBinding *handle) {
    forget(handle);
    runtime->api.ReleaseIoBinding(handle);
}
