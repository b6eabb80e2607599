/* What a user gets to see: warnings, errors, the line of verbose=true, and that of log=. */
#include "preload.h"

void give_warnings(const Text *plan) {
    for (Line line = {0}; next_line(plan, "warning", &line);)
        if (!*line.field[2] || is_first_time(line.field[2])) say("%s", line.field[1]);
}

OrtStatus *error_of_ours(const Runtime *runtime, const char *reason) {
    Text message = {0};
    add_format(&message, "ortcfg: %s", reason);
    OrtStatus *status = runtime->api.CreateStatus(ORT_FAIL, text_of(&message));
    clear(&message);
    return status;
}

static void log_session(const char *fields, long long microseconds) {
    if (!run.log) return;
    Text line = {0};
    add_format(&line, "{%s, \"load_ms\": %lld.%03lld, \"pid\": %d, \"api\": \"c\"}\n", fields,
               microseconds / 1000, microseconds % 1000, (int)getpid());
    if (append_to_file(run.log, 0666, line.data, line.size) < 0) {
        int error = errno;
        if (is_first_time("log"))
            say("Cannot write to the log '%s': %s.", run.log, strerror(error));
    }
    clear(&line);
}

/* The line has what goes before and after the load's time in a message, the fields for a log, and
 * the object for a recording. */
void announce(const Line *report, int64_t started) {
    long long microseconds = (nanoseconds(CLOCK_MONOTONIC) - started) / 1000;
    if (run.is_verbose)
        say("%s%lld%s", report->field[1], (microseconds + 500) / 1000, report->field[2]);
    log_session(report->field[3], microseconds);
}

void announce_without_profile(const char *path, const char *reason, int64_t started) {
    Text name = {0}, fields = {0};
    if (path) add_absolute_path(&name, path);
    else add_format(&name, "(bytes)");
    if (is_first_time(reason) || run.is_verbose)
        say("Opened the model %s without the profile: %s.", text_of(&name), reason);
    add_format(&fields, "\"model\": ");
    add_json(&fields, text_of(&name));
    /* The reason is left out, because a message of the runtime may quote a secret. */
    add_format(&fields,
               ", \"profile\": null, \"rules\": [], \"settings\": {}, \"sources\": {}, "
               "\"skipped\": {}, \"replaced_by\": null, \"providers\": [], \"cache\": \"off\"");
    log_session(text_of(&fields), (nanoseconds(CLOCK_MONOTONIC) - started) / 1000);
    clear(&name);
    clear(&fields);
}
