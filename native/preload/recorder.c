/* Sessions and calls, on their way to the journal. It mirrors ortcfg/recording/capture/recorder.py.
 */
#include "preload.h"

#include <sys/syscall.h>

/* After this many signatures, a call is filed under an earlier one of about its size. */
enum { MOST_SIGNATURES = 2048, INPUTS_ON_THE_STACK = 8 };

Moment now(void) {
    /* Each CPU clock takes a system call, which is as much as a tiny model's whole run. So their
     * readings last a moment, and what was used meanwhile goes to a later call. */
    static _Thread_local Moment reading;
    static _Thread_local unsigned read_in;
    int64_t at = nanoseconds(CLOCK_MONOTONIC);
    if (at - reading.at > BILLION / 2000 || read_in != fork_count) {
        reading = (Moment){at, nanoseconds(CLOCK_PROCESS_CPUTIME_ID),
                           nanoseconds(CLOCK_THREAD_CPUTIME_ID), pthread_self()};
        read_in = fork_count;
    }
    Moment moment = reading;
    moment.at = at;
    return moment;
}

static long long since_start(int64_t at) { return at > record.started ? at - record.started : 0; }

/* Each line with this tag becomes the list of its other fields. */
static void add_lines_as_json(Text *text, const char *name, const Text *facts, const char *tag) {
    add_format(text, ", \"%s\": [", name);
    const char *separator = "";
    for (Line line = {0}; next_line(facts, tag, &line); separator = ", ") {
        add_format(text, "%s[", separator);
        for (size_t index = 1; index < line.count; index++) {
            if (index > 1) add_format(text, ", ");
            add_json(text, line.field[index]);
        }
        add_format(text, "]");
    }
    add_format(text, "]");
}

static void describe_setup(Session *session, const Text *facts, ModelBytes bytes,
                           const char *described) {
    Text *setup = &session->setup;
    Line model;
    struct stat file = {.st_size = (off_t)bytes.size};
    bool has_path = first_line(facts, "model", &model);
    if (has_path) stat(model.field[1], &file);
    add_format(setup, "\"path\": ");
    add_json(setup, has_path ? model.field[1] : NULL);
    add_format(setup, ", \"size\": %lld, \"modified\": %lld", (long long)file.st_size,
               (long long)nanoseconds_of(file.st_mtim));
    session->model = has_path ? xxh64(text_of(setup), setup->size) : xxh64(bytes.data, bytes.size);
    add_format(setup, ", \"name\": \"%016llx\"", (unsigned long long)session->model);
    for (Line caller = {0}; next_line(facts, "caller", &caller);)
        session->is_from_node |= strstr(caller.field[1], ".node") != NULL;
    add_lines_as_json(setup, "calls", facts, "call");
    add_lines_as_json(setup, "callers", facts, "caller");
    add_lines_as_json(setup, "provider_libraries", facts, "provider_library");
    add_format(setup, ", \"described\": %s", described ? described : "null");
}

static void declare(Journal *journal, Session *session, Moment started, Moment ended,
                    const char *cause) {
    Text event = {0};
    Tally *setup =
        tally_of(journal, KEY(SETUP, xxh64(text_of(&session->setup), session->setup.size)), true);
    session->setup_number = setup && setup->count ? setup->number : journal->setups++;
    if (!setup || !setup->count++) {
        if (setup) setup->number = session->setup_number;
        add_format(&event, "{\"c_setup\": {%s, \"opened\": %lld}}", text_of(&session->setup),
                   (long long)session->opened);
        add_event(journal, &event);
    }
    add_format(&event,
               "{\"session\": {\"setup\": %u, \"at\": %llde-9, \"seconds\": %llde-9, \"cpu\": "
               "%llde-9, \"cause\": \"%s\"}}",
               session->setup_number, since_start(started.at), (long long)(ended.at - started.at),
               (long long)(ended.thread_cpu - started.thread_cpu), cause);
    add_event(journal, &event);
    session->number = journal->sessions++;
    session->declared_in = journal;
}

void record_open(Session *session, const Text *facts, ModelBytes bytes, const char *described,
                 Moment started, const Threads *before) {
    Moment ended = now();
    session->opened = nanoseconds(CLOCK_REALTIME) - (ended.at - started.at);
    describe_setup(session, facts, bytes, described);
    lock();
    Journal *journal = journal_of(session->runtime);
    if (journal && session->setup.is_incomplete) stop_recording(journal, "memory ran out");
    if (journal && !journal->has_stopped) {
        declare(journal, session, started, ended, "opened");
        if (bytes.data) keep_model(journal, session->model, bytes);
        add_pool_threads(journal, before);
        if (ended.at >= journal->snapshots.next_due) add_snapshot(journal);
        journal->last_end = now();
    }
    unlock();
}

void record_close(const Session *session) {
    lock();
    Journal *journal = session->declared_in;
    if (journal && journal->fork_count == fork_count) {
        Text event = {0};
        add_format(&event, "{\"closed\": {\"session\": %u, \"at\": %llde-9}}", session->number,
                   since_start(nanoseconds(CLOCK_MONOTONIC)));
        add_event(journal, &event);
    }
    unlock();
}

static uint64_t with_name(uint64_t hash, const char *name) {
    return KEY(hash, name ? xxh64(name, strlen(name)) : 0);
}

/* It is the same in any process, and starts the names of the files with such inputs. */
static uint64_t key_of_inputs(const Session *session, const Tensor *inputs, size_t count) {
    uint64_t hash = session->model;
    for (const Tensor *input = inputs; input < inputs + count; input++)
        hash = KEY(with_name(with_name(hash, input->name), input->type),
                   xxh64(input->shape, 8 * input->rank));
    return hash;
}

static unsigned add_signature(Journal *journal, const Session *session, uint64_t key,
                              const char *method, const Call *call, const Tensor *inputs,
                              size_t count) {
    Text event = {0};
    add_format(&event, "{\"signature\": {\"key\": \"%016llx\", \"method\": \"%s\", \"inputs\": [",
               (unsigned long long)key, method);
    for (size_t index = 0; index < count; index++) {
        add_format(&event, "%s{\"name\": ", index ? ", " : "");
        add_json(&event, inputs[index].name);
        add_format(&event, ", \"type\": \"%s\", \"shape\": [", inputs[index].type);
        for (size_t axis = 0; axis < inputs[index].rank; axis++)
            add_format(&event, "%s%lld", axis ? ", " : "", (long long)inputs[index].shape[axis]);
        add_format(&event, "]}");
    }
    add_format(&event, "], \"outputs\": [");
    for (size_t index = 0; index < call->output_count; index++) {
        if (index) add_format(&event, ", ");
        add_json(&event, call->output_names[index] ? call->output_names[index] : "");
    }
    /* The first thread of Node runs its event loop. */
    bool in_event_loop =
        session->is_from_node && strcmp(method, "run_async") && syscall(SYS_gettid) == getpid();
    add_format(&event, "], \"run_options\": %s, \"in_event_loop\": %s}}",
               call->options ? "{}" : "null", in_event_loop ? "true" : "false");
    add_event(journal, &event);
    return journal->signatures++;
}

/* A signature's first call often has an empty state or is a warm-up, so later ones are kept too. */
static bool is_sampled(unsigned call) {
    return call == 1 || call == 8 || call == 64 || call == 512;
}

static void file_call(Begun *begun, Session *session, const char *method, const Call *call,
                      const Tensor *inputs, size_t count) {
    Journal *journal = begun->journal;
    uint64_t inputs_key = key_of_inputs(session, inputs, count);
    uint64_t key = KEY(SIGNATURE, with_name(inputs_key, method), call->options != NULL);
    for (size_t index = 0; index < call->output_count; index++)
        key = with_name(key, call->output_names[index]);
    Tally *known = tally_of(journal, key, false);
    if (!known) {
        uint64_t size_key =
            KEY(SIGNATURE_OF_SIZE, with_name(session->model, method), size_class(inputs, count));
        Tally *of_size = tally_of(journal, size_key, true);
        if (of_size && of_size->count && journal->signatures >= MOST_SIGNATURES) {
            begun->signature = of_size->number;
            return;
        }
        begun->signature = add_signature(journal, session, inputs_key, method, call, inputs, count);
        /* A call of a new size may make the arena grow. */
        if (of_size && !of_size->count) journal->snapshots.next_due = 0;
        if (of_size) *of_size = (Tally){of_size->key, begun->signature, 1};
        if (!(known = tally_of(journal, key, true))) return;
        known->number = begun->signature;
    }
    begun->signature = known->number;
    begun->counted = known;
    if (is_sampled(++known->count))
        begun->sample =
            offer_sample(session->runtime, session, inputs_key, known->count, inputs, count);
}

Begun begin_call(Session *session, const char *method, const Call *call) {
    Begun begun = {0};
    size_t count = call->input_count;
    if (!session || !session->setup.size || (count && (!call->inputs || !call->input_names)) ||
        (call->output_count && !call->output_names))
        return begun;
    Tensor few[INPUTS_ON_THE_STACK],
        *given = count <= COUNT_OF(few) ? few : calloc(count, sizeof *given);
    if (!given) return begun;
    for (size_t index = 0; index < count; index++)
        given[index] =
            describe_tensor(session->runtime, call->input_names[index], call->inputs[index]);
    lock();
    if ((begun.journal = journal_of(session->runtime))) {
        if (session->declared_in != begun.journal) {
            Moment moment = now();
            declare(begun.journal, session, moment, moment, "inherited");
        }
        const Tensor *inputs = call->binding ? bound_inputs(call->binding, &count) : given;
        file_call(&begun, session, method, call, inputs, count);
        begun.runtime = session->runtime;
        begun.session = session->number;
        begun.setup = session->setup_number;
    }
    unlock();
    if (given != few) free(given);
    begun.started = now();
    return begun;
}

/* The CPU time that other threads than the caller used in a pause, such as idle workers. */
static int64_t cpu_of_others(Moment earlier, Moment later) {
    if (!earlier.at || later.at <= earlier.at) return 0;
    int64_t own =
        pthread_equal(earlier.thread, later.thread) ? later.thread_cpu - earlier.thread_cpu : 0;
    int64_t others = later.process_cpu - earlier.process_cpu - (own > 0 ? own : 0);
    return others > 0 ? others : 0;
}

void end_call(Begun *begun, const Call *call, bool has_failed) {
    Journal *journal = begun->journal;
    if (!journal) return;
    Moment started = begun->started, ended = now();
    lock();
    if (journal->fork_count == fork_count && !journal->has_stopped) {
        /* A replay of these inputs would fail too. */
        if (has_failed && begun->counted) begun->counted->count--;
        if (has_failed && begun->sample.stem.size) {
            add_format(&begun->sample.stem, ".npz");
            unlink(text_of(&begun->sample.stem));
        }
        if (!has_failed && begun->sample.parts_for_outputs)
            keep_outputs(begun->runtime, &begun->sample, call);
        Tally *thread =
            tally_of(journal, KEY(THREAD, (uint64_t)started.thread), journal->threads < 1024);
        if (thread && !thread->count++) thread->number = journal->threads++;
        int64_t cpu = ended.process_cpu - started.process_cpu;
        CallRow row = {
            .start = (double)since_start(started.at) / BILLION,
            .seconds = (float)(ended.at - started.at) / BILLION,
            .cpu = (float)(cpu > 0 ? cpu : 0) / BILLION,
            .pause_cpu = (float)cpu_of_others(journal->last_end, started) / BILLION,
            .session = begun->session,
            .signature = begun->signature,
            .thread = (uint16_t)(thread ? thread->number : journal->threads),
            .failed = has_failed,
        };
        journal->last_end = ended;
        add_call_row(journal, begun->setup, ended.at - started.at, &row);
        if (ended.at >= journal->snapshots.next_due) add_snapshot(journal);
    }
    unlock();
    clear(&begun->sample.stem);
}
