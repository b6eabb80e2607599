/* Every kind of call from C: plain, with run options, bound, asynchronous and failing. */

static sem_t answered;

static void on_answer(void *name, OrtValue **outputs, size_t count, OrtStatus *status) {
    printf("%s: %zu output, %s\n", (char *)name, count, status ? "failed" : "succeeded");
    if (status) ort.ReleaseStatus(status);
    else printf("%.2f\n", sum_of(outputs[0]));
    sem_post(&answered);
}

static void run_asynchronously(OrtSession *session, const char *input_name) {
    const OrtValue *input = new_input(2);
    OrtValue *output = NULL;
    check(ort.RunAsync(session, NULL, &input_name, &input, 1, OUTPUTS, 1, &output, on_answer, (void *)input_name));
    sem_wait(&answered);
    ort.ReleaseValue((OrtValue *)input);
}

static void run_bound(OrtSession *session) {
    enum { CREATE_IO_BINDING = 134, BIND_OUTPUT = 137 };
    OrtIoBinding *binding;
    OrtValue *input = new_input(1), *output;
    OrtAllocator *allocator;
    check(ort.GetAllocatorWithDefaultOptions(&allocator));
    check(ort.CreateTensorAsOrtValue(allocator, (int64_t[]){1, 64}, 2, 1, &output));
    check(((OrtStatus * (*)(void *, void *)) table[CREATE_IO_BINDING])(session, &binding));
    check(((OrtStatus * (*)(void *, char *, void *)) table[BIND_OUTPUT])(binding, "y", output));
    check(ort.BindInput(binding, "x", input));
    ort.ReleaseValue(input);
    check(ort.RunWithBinding(session, NULL, binding));
    ort.ReleaseIoBinding(binding);
    printf("bound: %.2f\n", sum_of(output));
}

int main(void) {
    OrtSessionOptions *options = start();
    sem_init(&answered, 0, 0);
    check(ort.SetIntraOpNumThreads(options, 2));
    OrtSession *session = open_path("dense.onnx", options);
    show(session);
    show(open_bytes("dense.onnx", NULL));

    OrtRunOptions *shrinking;
    check(ort.CreateRunOptions(&shrinking));
    check(ort.AddRunConfigEntry(shrinking, "memory.enable_memory_arena_shrinkage", "cpu:0"));
    printf("shrinking: %.2f\n", compute(session, shrinking));
    run_bound(session);
    run_asynchronously(session, "x");
    run_asynchronously(session, "unknown");
    check(ort.RunOptionsSetTerminate(shrinking));
    compute(session, shrinking);
}
