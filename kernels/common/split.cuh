// What the host and the kernels of a split product agree on, and the guard that picks its path.
// docs/split.md gives the argument behind the numbers.
//
//     shapes/split.cu        scales each row of A and column of B, and cuts each x into hi + lo
//     fp32/13_ or 14_        multiplies the parts on the tensor cores
//     shapes/split_patch.cu  adds the terms of the few elements that the parts left out
//     shapes/split_plain.cu  or else computes the product with fused multiply-adds
//
// The host launches every path that a call may need, fastest first, and never learns which one ran:
// each kernel asks the guard, and returns at once if the work is not its own.
#pragma once

#include "common/launch.cuh"
#include "common/tensor.cuh"

enum Path { Fp16Parts, Tf32Parts, Plain };

template <typename Part>
constexpr Path PATH_OF = std::is_same_v<Part, F16> ? Fp16Parts : Tf32Parts;

// lo is stored this much larger, so that it has the range of hi.
constexpr float LO_SCALE = 0x1p11f;

// The parts are padded with zeros to a multiple of this much of k.
constexpr int SPLIT_K = 32;

// The elements of one row that may be left out of the parts.
constexpr int MOST_LEFT_OUT = 8;

// How far a term may stand above the mean, in a long sum. Normal data reaches half of this.
constexpr float HIGHEST_FLAT_PEAK = 128.0f;

// What the splitting has found in an operand so far. It starts as zeros, and each word only grows,
// so the order in which the blocks come does not matter.
struct Findings {
    uint32_t largest;  // The bits of the largest finite magnitude.
    // By each kind of parts:
    uint32_t left_out[Plain];  // the elements that they could not hold,
    uint32_t peak[Plain];      // and the bits of the most that a row's largest is of its mean.
};

struct Guard {
    Findings a, b;
    // For whoever asks afterwards.
    Path taken;
    uint32_t was_peaked;
};

// A, or B transposed, and what the splitting makes of it. Each array has an entry for each row.
struct SplitOperand {
    const float* data;
    int64_t ld;
    // Line after line: 64 bytes of hi, and then the same elements' lo.
    uint4* parts;
    // The square root of what undoes the row's scale. There is room for whole tiles.
    float* roots;
    // 1 + the k of each element that was left out, in falling order, and then zeros.
    uint32_t (*lists)[MOST_LEFT_OUT];
    int rows;
    Order order;
    uint32_t budget;  // To patch more elements than this would cost more than the next path.

    DEVICE float operator()(int row, int k) const {
        return order == RowMajor ? data[row * ld + k] : data[k * ld + row];
    }

    // For an operand of this ORDER.
    template <Order ORDER>
    DEVICE Matrix<ORDER> matrix(int k) const {
        return {data, ld, rows, k, quads_aligned(data, ld)};
    }
};

// src/plan/params.rs holds the host's side of these structs.
struct SplitParams {
    SplitOperand a, b;
    Output c;
    Guard* guard;
    int k;
    Path first;

    // The fastest path that is safe for all that has been found.
    DEVICE Path path(const Findings& in_a, const Findings& in_b) const {
        // Where a sum may come near the largest float, its last bit can decide on an infinity.
        const float term = __uint_as_float(in_a.largest) * __uint_as_float(in_b.largest);
        if (first == Plain || !(term * k * fmaxf(fabsf(c.alpha), 1.0f) < 0x1p127f)) return Plain;
        const auto holds = [&](Path parts) {
            return in_a.left_out[parts] <= a.budget && in_b.left_out[parts] <= b.budget;
        };
        return first == Fp16Parts && holds(Fp16Parts) ? Fp16Parts
               : holds(Tf32Parts)                     ? Tf32Parts
                                                      : Plain;
    }

    // For the kernels that run between one splitting and the next.
    DEVICE Path path() const { return path(guard->a, guard->b); }

    // Whether one term may outweigh all the others of a run. Those are then each rounded at its
    // last place, and if they are alike, all the same way.
    DEVICE bool is_peaked(Path parts) const {
        const float of_a = __uint_as_float(guard->a.peak[parts]);
        return of_a * __uint_as_float(guard->b.peak[parts]) > fminf(HIGHEST_FLAT_PEAK, k / 8);
    }
};
static_assert(sizeof(SplitParams) == 160 && sizeof(Guard) == 48,
              "the host's SplitParams and Guard must change with these");
