/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): four random words from a key and a counter,
 * so any element can be drawn without those before it. Valid in C and in CUDA. */
#ifndef LT_PHILOX_H
#define LT_PHILOX_H

LT_INLINE void lt_philox(uint64_t seed, uint64_t stream, uint64_t block, uint32_t *out) {
  uint32_t key0 = (uint32_t)seed, key1 = (uint32_t)(seed >> 32);
  uint32_t x0 = (uint32_t)block, x1 = (uint32_t)(block >> 32);
  uint32_t x2 = (uint32_t)stream, x3 = (uint32_t)(stream >> 32);
#pragma GCC unroll 10
  for (int round = 0; round < 10; round++) {
    uint64_t first = (uint64_t)x0 * 0xD2511F53, second = (uint64_t)x2 * 0xCD9E8D57;
    x0 = (uint32_t)(second >> 32) ^ x1 ^ key0;
    x1 = (uint32_t)second;
    x2 = (uint32_t)(first >> 32) ^ x3 ^ key1;
    x3 = (uint32_t)first;
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  out[0] = x0;
  out[1] = x1;
  out[2] = x2;
  out[3] = x3;
}

#endif
