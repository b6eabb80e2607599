/* BLAKE2b (RFC 7693), which seals plans, and XXH64, which tells models apart quickly.
 * The library may depend on nothing but libc. Both assume a little-endian processor. */
#include "preload.h"

static uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static uint64_t rotate_left(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }

enum { BLOCK = 128 };

static const uint64_t INITIAL[8] = {
    0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
    0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179,
};
/* For each round, the order in which it takes the block's words, one in each hexadecimal digit. */
static const uint64_t SCHEDULE[10] = {
    0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8,
    0x905724afe1bc683d, 0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a,
    0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0,
};

static void compress(uint64_t state[8], const uint8_t *block, uint64_t total, bool is_last) {
    uint64_t work[16];
    memcpy(work, state, 64);
    memcpy(work + 8, INITIAL, 64);
    work[12] ^= total;
    if (is_last) work[14] = ~work[14];
    for (int round = 0; round < 12; round++) {
        uint64_t order = SCHEDULE[round % 10];
        /* The first four steps mix the columns of a 4x4 matrix, and the others its diagonals. */
        for (int step = 0; step < 8; step++) {
            int column = step % 4, slant = step / 4;
            uint64_t *a = &work[column], *b = &work[4 + (column + slant) % 4];
            uint64_t *c = &work[8 + (column + 2 * slant) % 4];
            uint64_t *d = &work[12 + (column + 3 * slant) % 4];
            for (int half = 0; half < 2; half++, order <<= 4) {
                *a += *b + word_at(block + 8 * (order >> 60));
                *d = rotate_left(*d ^ *a, half ? 48 : 32);
                *c += *d;
                *b = rotate_left(*b ^ *c, half ? 1 : 40);
            }
        }
    }
    for (int index = 0; index < 8; index++) state[index] ^= work[index] ^ work[index + 8];
}

void blake2b(uint8_t *digest, size_t digest_size, const uint8_t *key, const void *data,
             size_t size) {
    uint64_t state[8], total = 0;
    memcpy(state, INITIAL, sizeof state);
    state[0] ^= 0x01010000 | (key ? SECRET_SIZE << 8 : 0) | digest_size;
    if (key) {
        uint8_t block[BLOCK] = {0};
        memcpy(block, key, SECRET_SIZE);
        compress(state, block, total += BLOCK, size == 0);
    }
    const uint8_t *at = data;
    for (; size > BLOCK; at += BLOCK, size -= BLOCK) compress(state, at, total += BLOCK, false);
    if (size || !key) {
        uint8_t block[BLOCK] = {0};
        if (size) memcpy(block, at, size);
        compress(state, block, total + size, true);
    }
    memcpy(digest, state, digest_size);
}

static const uint64_t P1 = 0x9e3779b185ebca87, P2 = 0xc2b2ae3d27d4eb4f, P3 = 0x165667b19e3779f9,
                      P4 = 0x85ebca77c2b2ae63, P5 = 0x27d4eb2f165667c5;

static uint64_t stir(uint64_t lane, uint64_t word) {
    return rotate_left(lane + word * P2, 31) * P1;
}

Xxh64 xxh64_begin(void) { return (Xxh64){.lanes = {P1 + P2, P2, 0, 0 - P1}}; }

void xxh64_add(Xxh64 *state, const void *data, size_t size) {
    uint64_t a = state->lanes[0], b = state->lanes[1], c = state->lanes[2], d = state->lanes[3];
    for (size_t at = 0; at < size; at += 32) {
        const uint8_t *stripe = (const uint8_t *)data + at;
        a = stir(a, word_at(stripe));
        b = stir(b, word_at(stripe + 8));
        c = stir(c, word_at(stripe + 16));
        d = stir(d, word_at(stripe + 24));
    }
    *state = (Xxh64){{a, b, c, d}, state->size + size};
}

uint64_t xxh64_end(Xxh64 *state, const void *data, size_t size) {
    size_t rest = size % 32;
    xxh64_add(state, data, size - rest);
    uint64_t hash = P5, *lanes = state->lanes;
    if (state->size) {
        hash = rotate_left(lanes[0], 1) + rotate_left(lanes[1], 7) + rotate_left(lanes[2], 12) +
               rotate_left(lanes[3], 18);
        for (int lane = 0; lane < 4; lane++) hash = (hash ^ stir(0, lanes[lane])) * P1 + P4;
    }
    hash += state->size + rest;
    const uint8_t *at = (const uint8_t *)data + size - rest;
    for (; rest >= 8; at += 8, rest -= 8)
        hash = rotate_left(hash ^ stir(0, word_at(at)), 27) * P1 + P4;
    if (rest >= 4) {
        uint32_t half;
        memcpy(&half, at, sizeof half);
        hash = rotate_left(hash ^ half * P1, 23) * P2 + P3;
        at += 4;
        rest -= 4;
    }
    for (; rest; at++, rest--) hash = rotate_left(hash ^ *at * P5, 11) * P1;
    hash = (hash ^ hash >> 33) * P2;
    hash = (hash ^ hash >> 29) * P3;
    return hash ^ hash >> 32;
}

uint64_t xxh64(const void *data, size_t size) {
    Xxh64 state = xxh64_begin();
    return xxh64_end(&state, data, size);
}
