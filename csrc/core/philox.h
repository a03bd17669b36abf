/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): four random words from a key and a counter,
 * so any element can be drawn without those before it. Valid in C and in CUDA.
 *
 * The includer defines lt_philox_word, which is uint64_t or a vector of them, and
 * lt_philox_multiply, the full product of a word's low half and a constant. */
#ifndef LT_PHILOX_H
#define LT_PHILOX_H

/* Gives the words in pairs, with the earlier one low. */
LT_INLINE void lt_philox(uint64_t seed, uint64_t stream, lt_philox_word block,
                         lt_philox_word *out) {
  uint64_t key0 = seed, key1 = seed >> 32;
  lt_philox_word zero = {0}, x0 = block, x1 = block >> 32, x2 = zero + stream, x3 = x2 >> 32;
#pragma GCC unroll 10
  for (int round = 0; round < 10; round++) {
    lt_philox_word first = lt_philox_multiply(x0, 0xD2511F53);
    lt_philox_word second = lt_philox_multiply(x2, 0xCD9E8D57);
    x0 = (second >> 32) ^ x1 ^ key0;
    x1 = second;
    x2 = (first >> 32) ^ x3 ^ key1;
    x3 = first;
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  out[0] = (x0 & 0xffffffff) | x1 << 32;
  out[1] = (x2 & 0xffffffff) | x3 << 32;
}

#endif
