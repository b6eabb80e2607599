/* The files of one process in a recording. It mirrors journal.py and space.py in
 * ortcfg/recording/capture/. Whatever fails stops the recording of this process, with one line. */
#include "preload.h"

enum { BLOCK = 4096, ROOM_FOR_LATER = 128, CALLS_WRITTEN_SINGLY = 1000 };
static const int64_t BETWEEN_WRITES = BILLION / 500, BETWEEN_TOTALS = BILLION / 10;
static const struct {
    const char *ledger;
    int percent;
} SHARES[] = {{"data", 70}, {"calls", 14}, {"events", 10}};

static bool append(Journal *journal, const char *ending, const Text *content) {
    Text path = {0};
    add_format(&path, "%s%s", text_of(&journal->path), ending);
    bool is_written = append_to_file(text_of(&path), 0600, content->data, content->size) >= 0;
    int error = errno;
    clear(&path);
    errno = error;
    return is_written;
}

void stop_recording(Journal *journal, const char *reason) {
    if (journal->has_stopped) return;
    journal->has_stopped = true;
    say("Process %d goes on without being recorded: %s.", (int)getpid(), reason);
    Text event = {0};
    add_format(&event, "{\"stop\": {\"reason\": ");
    add_json(&event, reason);
    add_format(&event, "}}\n");
    if (journal->has_events) append(journal, ".jsonl", &event);
    clear(&event);
}

bool take_space(Journal *journal, Share share, int64_t size, int parts) {
    if (size > journal->unused[share]) {
        int64_t blocks = (size - journal->unused[share] + BLOCK - 1) / BLOCK;
        int64_t all = record.max_size / 100 * SHARES[share].percent / BLOCK;
        Text path = {0}, claim = {0};
        add_format(&path, "%s/space/%s", record.folder, SHARES[share].ledger);
        struct stat ledger;
        off_t end = -1;
        if (stat(text_of(&path), &ledger)) {
            stop_recording(journal, "the recording has ended");
        } else if (blocks <= (all - ledger.st_size) / parts) {
            /* A process that makes very many calls claims room for more of them at a time. */
            if (share == CALLS_SHARE && journal->calls > CALLS_WRITTEN_SINGLY &&
                ledger.st_size < all / 2)
                blocks += all / 512;
            add_format(&claim, "%*s", (int)blocks, "");
            end = append_to_file(text_of(&path), 0600, claim.data, claim.size);
        }
        clear(&path);
        clear(&claim);
        if (end < 0 || end > all) return false;
        journal->unused[share] += blocks * BLOCK;
    }
    journal->unused[share] -= size;
    return true;
}

void add_event(Journal *journal, Text *event) {
    add_format(event, "\n");
    if (event->is_incomplete) stop_recording(journal, "memory ran out");
    if (!journal->has_stopped && !take_space(journal, EVENTS_SHARE, (int64_t)event->size, 1))
        stop_recording(journal, "it has reached max_size");
    if (!journal->has_stopped && !append(journal, ".jsonl", event))
        stop_recording(journal, strerror(errno));
    journal->has_events |= !journal->has_stopped;
    clear(event);
}

Journal *journal_of(Runtime *runtime) {
    Journal *journal = runtime->journal;
    /* A forked child leaves its parent's journal as it is, since a call may still point into it. */
    if (!journal || journal->fork_count != fork_count) {
        if (!(journal = runtime->journal = calloc(1, sizeof *journal))) return NULL;
        journal->fork_count = fork_count;
        /* The system reuses process ids. */
        add_format(&journal->path, "%s/processes/%d-%08x", record.folder, (int)getpid(),
                   (unsigned)nanoseconds(CLOCK_MONOTONIC));
        Text event = {0};
        add_format(&event, "{\"process\": {\"pid\": %d, \"runtime\": ", (int)getpid());
        add_json(&event, runtime->version);
        add_format(&event, ", ");
        add_cpus_as_json(&event);
        add_format(&event, "}}");
        take_space(journal, EVENTS_SHARE, ROOM_FOR_LATER, 1);
        add_event(journal, &event);
    }
    return journal->has_stopped ? NULL : journal;
}

static void write_totals(Journal *journal) {
    Text totals = {0}, path = {0};
    add_format(&totals, "{");
    for (unsigned setup = 0; setup < journal->unlisted_size; setup++)
        add_format(&totals, "%s\"%u\": [%llu, %llde-9]", setup ? ", " : "", setup,
                   (unsigned long long)journal->unlisted[setup].count,
                   (long long)journal->unlisted[setup].time);
    add_format(&totals, "}");
    add_format(&path, "%s.unlisted.json", text_of(&journal->path));
    Text draft = {0};
    int descriptor = open_draft(&draft, "processes");
    publish_draft(descriptor, &draft, text_of(&path),
                  write_whole(descriptor, totals.data, totals.size));
    clear(&totals);
    clear(&path);
}

static void flush(Journal *journal, int64_t time) {
    if (journal->waiting.size && !append(journal, ".calls", &journal->waiting))
        stop_recording(journal, strerror(errno));
    journal->waiting.size = 0;
    if (journal->unlisted) write_totals(journal);
    journal->next_write = time + (journal->unlisted ? BETWEEN_TOTALS : BETWEEN_WRITES);
}

/* Once the calls have filled their share, each setup gets only a count and a sum. */
static void add_to_total(Journal *journal, unsigned setup, int64_t duration) {
    if (setup >= journal->unlisted_size) {
        void *grown = realloc(journal->unlisted, journal->setups * sizeof *journal->unlisted);
        if (!grown) return;
        journal->unlisted = grown;
        memset(journal->unlisted + journal->unlisted_size, 0,
               (journal->setups - journal->unlisted_size) * sizeof *journal->unlisted);
        journal->unlisted_size = journal->setups;
    }
    journal->unlisted[setup].count++;
    journal->unlisted[setup].time += duration;
}

void add_call_row(Journal *journal, unsigned setup, int64_t duration, const CallRow *row) {
    if (!journal->unlisted && take_space(journal, CALLS_SHARE, sizeof *row, 1))
        add_bytes(&journal->waiting, row, sizeof *row);
    else if (!journal->has_stopped) add_to_total(journal, setup, duration);
    int64_t time = journal->last_end.at;
    if (++journal->calls <= CALLS_WRITTEN_SINGLY || time >= journal->next_write)
        flush(journal, time);
}

void end_journal(Runtime *runtime) {
    if (!record.folder || !runtime->table) return;
    /* The process may be ending in a signal handler, on a thread that holds the lock. */
    if (!lock_soon()) return;
    Journal *journal = runtime->journal;
    if (journal && journal->fork_count == fork_count && !journal->has_stopped) {
        flush(journal, 0);
        add_snapshot(journal);
        Text event = {0};
        add_format(&event, "{\"exit\": {\"at\": %llde-9}}",
                   (long long)(nanoseconds(CLOCK_MONOTONIC) - record.started));
        add_event(journal, &event);
    }
    unlock();
}

Tally *tally_of(Journal *journal, uint64_t key, bool may_add) {
    key |= 1; /* Zero marks an empty place. */
    size_t place = (key >> 1) % TALLY_ROOM;
    while (journal->tallies[place].key && journal->tallies[place].key != key)
        place = (place + 1) % TALLY_ROOM;
    Tally *tally = &journal->tallies[place];
    if (tally->key) return tally;
    if (!may_add || journal->tally_count >= TALLY_ROOM * 3 / 4) return NULL;
    journal->tally_count++;
    tally->key = key;
    return tally;
}

int open_draft(Text *draft, const char *subfolder) {
    add_format(draft, "%s/%s/.ortcfg-%x%llx.partial", record.folder, subfolder, (unsigned)getpid(),
               (unsigned long long)nanoseconds(CLOCK_MONOTONIC));
    return open(text_of(draft), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

bool publish_draft(int descriptor, Text *draft, const char *path, bool is_whole) {
    bool is_published =
        descriptor >= 0 && !close(descriptor) && is_whole && !rename(text_of(draft), path);
    if (!is_published && descriptor >= 0) unlink(text_of(draft));
    clear(draft);
    return is_published;
}
