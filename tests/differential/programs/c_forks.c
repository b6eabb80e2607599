/* A C program that forks while other threads open, run and release sessions. */

static OrtSessionOptions *options;

static void *work(void *sum) {
    for (int round = 0; round < 10; round++) {
        OrtSession *session = open_path("dense.onnx", options);
        *(double *)sum = compute(session, NULL);
        ort.ReleaseSession(session);
    }
    return NULL;
}

int main(void) {
    options = start();
    check(ort.SetIntraOpNumThreads(options, 1));
    OrtSession *inherited = open_path("dense.onnx", options);
    pthread_t workers[3];
    double sums[3];
    for (int index = 0; index < 3; index++) pthread_create(&workers[index], NULL, work, &sums[index]);
    int status = 0, failures = 0;
    for (int round = 0; round < 10; round++) {
        /* The runtime's own locks may be held, so the child touches only options. */
        pid_t child = fork();
        if (!child) {
            alarm(60);
            _exit(ort.SetIntraOpNumThreads(options, 1) != NULL);
        }
        waitpid(child, &status, 0);
        failures += status != 0;
    }
    for (int index = 0; index < 3; index++) {
        pthread_join(workers[index], NULL);
        printf("%.2f\n", sums[index]);
    }
    printf("%d children failed\n", failures);
    fflush(stdout);
    if (!fork()) show(inherited);
    else wait(NULL);
}
