/* Finds a thread's elements in each operand of a plan. */
#pragma once

#include "cuda/kernels/elements.cuh"

template <int operand_count, int number_count, int lanes, bool is_wide> struct walk {
  enum : int { OPERANDS = operand_count, LANES = lanes };
  enum : int { DIMS = is_wide ? LT_WIDE_DIMS : LT_NARROW_DIMS };
  typedef typename element<is_wide ? LT_UINT64 : LT_UINT32>::stored index;
  typedef typename element<is_wide ? LT_INT64 : LT_INT32>::stored distance;

  lt_walk head;
  lt_walk_dim dims[DIMS];
  struct {
    uint64_t address;
    int64_t strides[DIMS];
  } operands[operand_count];
  uint64_t numbers[number_count + 1];

  __forceinline__ index divide(index value, int dim) const {
    if constexpr (is_wide) return value / dims[dim].size;
    else return (__umulhi(value, dims[dim].multiplier) + value) >> dims[dim].shift;
  }
};

template <class Walk> struct place {
  typedef typename Walk::index index;
  typedef typename Walk::distance distance;
  enum : int { LANES = Walk::LANES };

  const Walk &w;
  index offsets[Walk::OPERANDS] = {};
  index x = 0, y = 0; /* along the first two dimensions */

  /* Moves by a position that counts through the dimensions from `first` up to `end`. */
  template <int width = LANES, int height = 1>
  __forceinline__ void advance(index position, int first, int end) {
    ROLLED for (int d = first; d < end; d++) {
      index along = position;
      if (d + 1 < end) {
        position = w.divide(position, d);
        along -= position * (index)w.dims[d].size;
      }
      if (d == 0) x = along *= width;
      if (d == 1) y = along *= height;
      UNROLLED for (int k = 0; k < Walk::OPERANDS; k++) offsets[k] += along * (index)stride(k, d);
    }
  }

  __forceinline__ distance stride(int operand, int dim) const {
    return (distance)w.operands[operand].strides[dim];
  }

  __forceinline__ uint64_t address(int operand, index further = 0) const {
    return w.operands[operand].address + (distance)(offsets[operand] + further);
  }

  __forceinline__ int count() const {
    return lanes_within((distance)((index)w.head.width - x), LANES);
  }

  template <class Type> __forceinline__ pack<Type, LANES> load(int operand) const {
    return pack<Type, LANES>::load(address(operand), stride(operand, 0), count());
  }

  template <class Type>
  __forceinline__ void store(int operand, const pack<Type, LANES> &values) const {
    values.store(address(operand), stride(operand, 0), count());
  }
};

/* Gives false for the threads that fill up the last block. */
template <class Walk> LT_INLINE bool find_own_pack(place<Walk> &at) {
  if (thread_number() >= at.w.head.count) return false;
  at.advance(thread_number(), 0, at.w.head.ndim);
  return true;
}

/* The corner of a block's tile. An operand that runs down it is read that way, and turned in shared
 * memory. */
template <class Walk> struct tile : place<Walk> {
  typedef typename Walk::index index;
  typedef typename Walk::distance distance;
  enum : int { LANES = Walk::LANES, WIDTH = LT_TILE_PACKS * LANES };

  struct run {
    uint64_t address;
    int64_t step;
    int count;
  };

  /* A thread's pack along dimension 0 or 1. */
  template <int dim> __forceinline__ run locate(int operand, index column, index row) const {
    const lt_walk &head = this->w.head;
    distance left[] = {(distance)((index)head.width - this->x - column),
                       (distance)((index)head.height - this->y - row)};
    index further = column * this->stride(operand, 0) + row * this->stride(operand, 1);
    return {this->address(operand, further), this->stride(operand, dim),
            left[!dim] > 0 ? lanes_within(left[dim], LANES) : 0};
  }

  LT_INLINE unsigned own_column() { return threadIdx.x % LT_TILE_PACKS * LANES; }
  LT_INLINE unsigned own_row() { return threadIdx.x / LT_TILE_PACKS; }

  template <class Type> __forceinline__ pack<Type, LANES> load(int operand) const {
    bool crosses = this->w.head.crossing >> operand & 1;
    unsigned column = threadIdx.x / (LT_TILE_ROWS / LANES),
             row = threadIdx.x * LANES % LT_TILE_ROWS;
    run r = crosses ? locate<1>(operand, column, row) : locate<0>(operand, own_column(), own_row());
    auto values = pack<Type, LANES>::load(r.address, r.step, r.count);
    if (!crosses) return values;
    /* The odd width spreads a column over the banks. */
    __shared__ typename Type::stored turned[LT_TILE_ROWS][WIDTH + 1];
    __syncthreads();
    UNROLLED for (int i = 0; i < LANES; i++) turned[row + i][column] = values.at[i];
    __syncthreads();
    UNROLLED for (int i = 0; i < LANES; i++) values.at[i] = turned[own_row()][own_column() + i];
    return values;
  }

  template <class Type>
  __forceinline__ void store(int operand, const pack<Type, LANES> &values) const {
    run r = locate<0>(operand, own_column(), own_row());
    values.store(r.address, r.step, r.count);
  }
};
