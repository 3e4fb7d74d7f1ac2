/* Reproducible test data. */
#ifndef DOLE_TESTS_MIX_H
#define DOLE_TESTS_MIX_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The SplitMix64 step of Steele, Lea and Flood: a bijection whose output looks random. */
static inline uint64_t mix(uint64_t x) {
    x += 0x9e3779b97f4a7c15u;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return x ^ (x >> 31);
}

/* Fills bytes so that any that are lost, moved or swapped with another seed's show. */
static inline void fill_pattern(void *bytes, size_t size, uint64_t seed) {
    uint64_t start = mix(seed);
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = start + at * 0x9e3779b97f4a7c15u;
        memcpy((char *)bytes + at, &word, size - at < 8 ? size - at : 8);
    }
}

static inline bool has_pattern(const void *bytes, size_t size, uint64_t seed) {
    uint64_t start = mix(seed);
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = start + at * 0x9e3779b97f4a7c15u;
        if (memcmp((const char *)bytes + at, &word, size - at < 8 ? size - at : 8) != 0)
            return false;
    }
    return true;
}

#endif
