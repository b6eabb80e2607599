/* The errors of loads from C, and what a program can see of its options and its descriptors. */

static void try_to_open(const char *path, const OrtSessionOptions *options) {
    OrtSession *session;
    OrtStatus *status = ort.CreateSession(environment, path, options, &session);
    printf("%s: %d %s\n", path, status ? ort.GetErrorCode(status) : 0, status ? ort.GetErrorMessage(status) : "");
}

int main(void) {
    signal(SIGCHLD, SIG_IGN);
    OrtSessionOptions *options = start();
    try_to_open("absent.onnx", options);
    try_to_open("x.npy", options);
    try_to_open("dense.onnx", options);
    char value[8];
    OrtStatus *unset = ort.GetSessionConfigEntry(options, "session.force_spinning_stop", value, &(size_t){8});
    printf("its options are unchanged: %d\n", unset != NULL);
    printf("the first free descriptor: %d\n", dup(0));
    printf("a child is left: %d\n", wait(NULL) > 0);
}
