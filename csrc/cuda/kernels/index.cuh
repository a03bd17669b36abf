/* Gathering and scattering. */
#pragma once

#include "cuda/kernels/ops.cuh"
#include "cuda/kernels/walk.cuh"

LT_INLINE void check_indices(const check_indices_arguments &a) {
  int64_t i = thread_number();
  bool offends = i < a.count && lt_position_of(a.indices[i], a.axis) >= (uint64_t)a.axis.size;
  if (offends) atomicMin(a.offender, (uint64_t)i);
}

/* An index that has changed since it was checked picks the first element. */
LT_INLINE int64_t offset_of(int64_t index, const uint64_t *numbers) {
  lt_axis axis = {(int64_t)numbers[LT_AXIS_SIZE], (int64_t)numbers[LT_AXIS_STRIDE],
                  numbers[LT_AXIS_COUNTS_FROM_END] != 0};
  uint64_t position = lt_position_of(index, axis);
  return position < (uint64_t)axis.size ? (int64_t)position * axis.byte_stride : 0;
}

template <class Type, class Walk> LT_INLINE void gather(const Walk &w) {
  place<Walk> at{w};
  if (!find_own_pack(at)) return;
  auto indices = at.template load<int64>(LT_POSITIONS);
  pack<Type, Walk::LANES> values;
  if (at.stride(LT_POSITIONS, 0) == 0) {
    values = values.load(at.address(LT_TABLE) + offset_of(indices.at[0], w.numbers),
                         at.stride(LT_TABLE, 0), at.count());
  } else {
    UNROLLED for (int i = 0; i < Walk::LANES; i++) {
      uint64_t entry =
          at.address(LT_TABLE, i * at.stride(LT_TABLE, 0)) + offset_of(indices.at[i], w.numbers);
      values.at[i] = pack<Type, 1>::load(entry, 0, i < at.count()).at[0];
    }
  }
  at.store(LT_DENSE, values);
}

/* Lists where each index writes, and where its values lie. */
template <class Type, class Walk> LT_INLINE void list_writes(const Walk &w) {
  place<Walk> at{w};
  if (!find_own_pack(at)) return;
  int64_t offset = at.address(LT_TABLE) - w.operands[LT_TABLE].address +
                   offset_of(at.template load<int64>(LT_SCATTER_POSITIONS).at[0], w.numbers);
  at.store(LT_SCATTER_KEYS,
           pack<uint64, 1>{(offset + w.numbers[LT_KEY_BIAS]) / w.numbers[LT_KEY_UNIT]});
  at.store(LT_SCATTER_PAYLOADS,
           pack<uint64, 1>{at.address(LT_DENSE) - w.operands[LT_DENSE].address});
}

/* The list is sorted by key, so the writes to one place follow one another in their own order. One
 * thread makes them all, which gives the very bits that the CPU does. */
template <class Type, bool adds, class Walk> LT_INLINE void write_listed(const Walk &w) {
  typedef pack<Type, Walk::LANES> values;
  typedef element<Type::id == LT_FLOAT16 || Type::id == LT_BFLOAT16 ? LT_FLOAT32 : Type::id>
      Working;
  place<Walk> at{w};
  if (!find_own_pack(at)) return;
  const uint64_t *first = (const uint64_t *)w.operands[LT_SCATTER_KEYS].address;
  const uint64_t *end = first + w.numbers[LT_ENTRIES];
  const uint64_t *key = (const uint64_t *)at.address(LT_SCATTER_KEYS), own = *key;
  const uint64_t *payload = (const uint64_t *)at.address(LT_SCATTER_PAYLOADS);
  if (adds ? key > first && key[-1] == own : key + 1 < end && key[1] == own) return;

  uint64_t entry = at.address(LT_TABLE) + own * w.numbers[LT_KEY_UNIT] - w.numbers[LT_KEY_BIAS];
  values sums = values::load(entry, at.stride(LT_TABLE, 0), adds ? at.count() : 0);
  ROLLED do {
    values terms =
        values::load(at.address(LT_DENSE) + *payload++, at.stride(LT_DENSE, 0), at.count());
    UNROLLED for (int i = 0; i < Walk::LANES; i++) {
      auto sum = op_add::apply<Working, Working>(cast<Working, Type>(sums.at[i]),
                                                 cast<Working, Type>(terms.at[i]));
      sums.at[i] = adds ? cast<Type, Working>(sum) : terms.at[i];
    }
  }
  while (adds && ++key < end && *key == own)
    ;
  sums.store(entry, at.stride(LT_TABLE, 0), at.count());
}

template <class Type, class Walk> LT_INLINE void scatter(const Walk &w) {
  write_listed<Type, false>(w);
}

template <class Type, class Walk> LT_INLINE void scatter_add(const Walk &w) {
  write_listed<Type, true>(w);
}
