/* A bounded sample of real calls, and the models that were given as bytes. It mirrors
 * ortcfg/recording/capture/samples.py. A sample is an .npz file: a zip archive of .npy files. */
#include "preload.h"

enum { FREE_SAMPLES = 32, ARCHIVE_OVERHEAD = 512 };
/* One sample may take one part in this many of the space that is left. */
enum { FOR_FIRST = 1, FOR_NEW_SIZE = 2, FOR_MORE = 20, FOR_OUTPUTS = 4 };

/* Inputs of at most this many elements are kept for every signature. */
enum { SMALL_INPUT = 4096 };

typedef enum { ALL_INPUTS, SMALL_INPUTS, OUTPUTS } Content;

void keep_model(Journal *journal, uint64_t hash, ModelBytes bytes) {
    Text path = {0}, draft = {0};
    add_format(&path, "%s/models/%016llx.onnx", record.folder, (unsigned long long)hash);
    if (access(text_of(&path), F_OK) && take_space(journal, DATA_SHARE, (int64_t)bytes.size, 1)) {
        int descriptor = open_draft(&draft, "models");
        publish_draft(descriptor, &draft, text_of(&path),
                      write_whole(descriptor, bytes.data, bytes.size));
    }
    clear(&path);
}

/* Calls whose inputs differ in size by less than about a fifth are in the same class. */
uint64_t size_class(const Tensor *inputs, size_t count) {
    uint64_t elements = 4;
    for (size_t index = 0; index < count; index++) elements += element_count(&inputs[index]);
    int doublings = 63 - __builtin_clzll(elements | 4);
    return 4 * (uint64_t)doublings + (elements >> (doublings - 2) & 3);
}

/* The table for each further byte lets the loop take four at a time. */
static uint32_t crc32_of(uint32_t crc, const void *data, size_t size) {
    static uint32_t tables[4][256];
    if (!tables[0][1]) {
        for (uint32_t byte = 0; byte < 256; byte++) {
            uint32_t value = byte;
            for (int bit = 1; bit <= 32; bit++) {
                value = value >> 1 ^ (value & 1 ? 0xedb88320 : 0);
                if (bit % 8 == 0) tables[bit / 8 - 1][byte] = value;
            }
        }
    }
    const uint8_t *at = data;
    for (crc = ~crc; size >= 4; at += 4, size -= 4) {
        uint32_t word;
        memcpy(&word, at, sizeof word);
        crc ^= word;
        crc = tables[3][crc & 255] ^ tables[2][crc >> 8 & 255] ^ tables[1][crc >> 16 & 255] ^
              tables[0][crc >> 24];
    }
    for (; size; at++, size--) crc = crc >> 8 ^ tables[0][(crc ^ *at) & 255];
    return ~crc;
}

static void add_npy_header(Text *text, const Tensor *tensor) {
    Text fields = {0};
    add_format(&fields, "{'descr': '%s', 'fortran_order': False, 'shape': (", tensor->layout);
    for (size_t axis = 0; axis < tensor->rank; axis++)
        add_format(&fields, "%lld,", (long long)tensor->shape[axis]);
    add_format(&fields, ")}\n");
    add_bytes(text, "\x93NUMPY\x01\x00", 8);
    add_bytes(text, &(uint16_t){(uint16_t)fields.size}, 2);
    add_bytes(text, fields.data, fields.size);
    clear(&fields);
}

/* What a zip archive says of a member, both before it and in its directory. */
typedef struct __attribute__((packed)) {
    uint16_t version, flags, compression, time, date;
    uint32_t crc, stored_size, size;
    uint16_t name_size, extra_size;
} Member;

typedef struct __attribute__((packed)) {
    uint16_t disk, directory_disk, members_here, members;
    uint32_t directory_size, directory_offset;
    uint16_t comment_size;
} DirectoryEnd;

static bool is_member(Runtime *runtime, const Tensor *tensor, Content content) {
    if (content == OUTPUTS) return tensor->name && data_of(runtime, tensor);
    return content == ALL_INPUTS || (element_count(tensor) && element_count(tensor) <= SMALL_INPUT);
}

static bool write_archive(int descriptor, Runtime *runtime, const Tensor *tensors, size_t count,
                          Content content) {
    Text directory = {0};
    uint32_t offset = 0;
    uint16_t members = 0;
    bool is_whole = true;
    for (size_t position = 0; position < count && is_whole; position++) {
        const Tensor *tensor = &tensors[position];
        if (!is_member(runtime, tensor, content)) continue;
        members++;
        const void *data = data_of(runtime, tensor);
        size_t size = element_count(tensor) * tensor->element_size;
        Text header = {0}, start = {0}, name = {0};
        add_npy_header(&header, tensor);
        if (content == OUTPUTS) add_format(&name, "%s.npy", tensor->name);
        else add_format(&name, "%zu.0.npy", position);
        uint32_t crc = crc32_of(crc32_of(0, header.data, header.size), data, size);
        uint32_t member_size = (uint32_t)(header.size + size);
        Member member = {.version = 20,
                         .flags = 0x800, /* The name is in UTF-8. */

                         .date = 0x21,
                         .crc = crc,
                         .stored_size = member_size,
                         .size = member_size,
                         .name_size = (uint16_t)name.size};
        add_bytes(&start, "PK\3\4", 4);
        add_bytes(&start, &member, sizeof member);
        add_bytes(&start, name.data, name.size);
        add_bytes(&start, header.data, header.size);
        add_bytes(&directory, "PK\1\2\x14\0", 6);
        add_bytes(&directory, &member, sizeof member);
        add_bytes(&directory, (char[10]){0}, 10); /* It has no comment and no attributes. */
        add_bytes(&directory, &offset, sizeof offset);
        add_bytes(&directory, name.data, name.size);
        is_whole = !header.is_incomplete && !name.is_incomplete && !start.is_incomplete &&
                   write_whole(descriptor, start.data, start.size) &&
                   write_whole(descriptor, data, size);
        offset += (uint32_t)(start.size + size);
        clear(&header);
        clear(&start);
        clear(&name);
    }
    DirectoryEnd end = {0, 0, members, members, (uint32_t)directory.size, offset, 0};
    add_bytes(&directory, "PK\5\6", 4);
    add_bytes(&directory, &end, sizeof end);
    is_whole = is_whole && !directory.is_incomplete &&
               write_whole(descriptor, directory.data, directory.size);
    clear(&directory);
    return is_whole;
}

/* It is -1 if the values of one cannot be had, or if they are too many for a plain zip archive. */
static int64_t stored_size(Runtime *runtime, const Tensor *tensors, size_t count, Content content) {
    uint64_t size = 0;
    for (const Tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        if (!is_member(runtime, tensor, content)) continue;
        if (!data_of(runtime, tensor)) return -1;
        size += element_count(tensor) * tensor->element_size + ARCHIVE_OVERHEAD;
    }
    if (!size && content != ALL_INPUTS) return -1; /* There is nothing to keep. */
    return size < UINT32_MAX && count < UINT16_MAX ? (int64_t)size : -1;
}

static bool write_sample(Runtime *runtime, const Text *path, const Tensor *tensors, size_t count,
                         Content content, int parts) {
    int64_t size = stored_size(runtime, tensors, count, content);
    if (size < 0 || !take_space(runtime->journal, DATA_SHARE, size, parts)) return false;
    Text draft = {0};
    int descriptor = open_draft(&draft, "inputs");
    return publish_draft(descriptor, &draft, text_of(path),
                         write_archive(descriptor, runtime, tensors, count, content));
}

KeptCall offer_sample(Runtime *runtime, const Session *session, uint64_t key, unsigned call_number,
                      const Tensor *inputs, size_t count) {
    Journal *journal = runtime->journal;
    KeptCall kept = {0};
    Tally *of_model = tally_of(journal, KEY(SAMPLES_OF_MODEL, session->model), true);
    Tally *of_size =
        tally_of(journal, KEY(SAMPLES_OF_SIZE, session->model, size_class(inputs, count)), true);
    if (!record.keeps_inputs || !of_model || !of_size) return kept;

    Text path = {0};
    add_format(&kept.stem, "%s/inputs/%016llx-%u", record.folder, (unsigned long long)key,
               call_number);
    add_format(&path, "%s.npz", text_of(&kept.stem));
    bool exists = !access(text_of(&path), F_OK);
    bool is_wanted = !exists && (!of_size->count || of_model->count < FREE_SAMPLES);
    int parts = of_size->count ? FOR_MORE : of_model->count ? FOR_NEW_SIZE : FOR_FIRST;
    bool is_whole = is_wanted && write_sample(runtime, &path, inputs, count, ALL_INPUTS, parts);
    if (is_whole) kept.parts_for_outputs = parts > FOR_OUTPUTS ? parts : FOR_OUTPUTS;
    else if (exists || call_number > 1 ||
             !write_sample(runtime, &path, inputs, count, SMALL_INPUTS, FOR_MORE))
        clear(&kept.stem);
    of_model->count += exists || is_whole;
    of_size->count += exists || is_whole;
    clear(&path);
    return kept;
}

void keep_outputs(Runtime *runtime, const KeptCall *kept, const Call *call) {
    Tensor *outputs = call->outputs ? calloc(call->output_count, sizeof *outputs) : NULL;
    if (!outputs) return;
    for (size_t index = 0; index < call->output_count; index++)
        outputs[index] = describe_tensor(runtime, call->output_names[index], call->outputs[index]);
    Text path = {0};
    add_format(&path, "%s.outputs.npz", text_of(&kept->stem));
    write_sample(runtime, &path, outputs, call->output_count, OUTPUTS, kept->parts_for_outputs);
    clear(&path);
    free(outputs);
}
