// What the host and the kernels of a split product agree on, and the guard that picks its path.
// docs/split.md gives the argument behind the numbers.
//
//     library/splitter.cuh    scales each row of A and column of B, and cuts each x into hi + lo
//     fp32/13_ or 14_         multiplies the parts on the tensor cores
//     library/split_plain.cu  computes with fused multiply-adds whatever that has left undone
//
// The host launches every path that a call may need, fastest first, and never learns which one ran:
// each kernel asks the guard, and returns at once if the work is not its own.
#pragma once

#include "common/launch.cuh"
#include "library/epilogue_params.cuh"

// From the fastest on. TF32 parts hold data of a wider range, and plain multiply-adds any.
enum HOST_TYPE SplitPath : uint32_t { Fp16Parts, Tf32Parts, Plain };

template <typename Part>
constexpr SplitPath PATH_OF = std::is_same_v<Part, F16> ? Fp16Parts : Tf32Parts;

// The parts are padded with zeros to a multiple of this much of k.
constexpr int SPLIT_K = 32;

// A warp's part of C. One in which a sum is not finite is left to fused multiply-adds.
constexpr int PATCH_M = MMA_M, PATCH_N = 128;

// TF32 parts hold an element down to 2^-DEEPEST, and no bit of a term that large underflows.
constexpr int DEEPEST = 114;

// The worst that the splitting has found in any row of an operand, once that is scaled. It starts
// as zeros, and each word only grows, so the order in which the blocks come does not matter.
struct HOST_TYPE OperandStats {
    // For FP16 parts, which blur the tiny elements of a row.
    uint32_t tiny;             // How many those are.
    uint32_t density_deficit;  // The places with no large element, and many for each tiny one.
    // For TF32 parts, whose products can underflow.
    uint32_t depth;           // No element but zero is under 2^-depth.
    uint32_t unraised_depth;  // The same, of the rows that were not scaled up.
};

struct HOST_TYPE Guard {
    OperandStats a, b;
    uint32_t patches;
    uint32_t taken;  // The SplitPath, for whoever asks afterwards.
};

// A, or B transposed, and what the splitting makes of it. Each array has an entry for each row.
struct HOST_TYPE SplitOperand {
    const float* data;
    int64_t ld;
    // Line after line: 64 bytes of hi, and then the same elements' lo.
    uint4* parts;
    // The square root of what undoes the row's scale, or NaN if the row is not all finite.
    float* roots;
    int rows;
    Order order;

    // For an operand of this ORDER.
    template <Order ORDER>
    DEVICE Matrix<ORDER> matrix(int k) const {
        return {data, ld, rows, k, quads_aligned(data, ld)};
    }
};

struct HOST_TYPE SplitParams {
    SplitOperand a, b;
    float* c;
    int64_t ldc;
    // In f32 already. Converted on the device they would take registers, which costs the plain
    // path's loop a third of its speed in bank conflicts.
    EpilogueOp<float> epilogue;
    Guard* guard;
    uint8_t* marks;  // For each patch of C, whether it was left undone.
    int m, n, k;
    SplitPath first;

    DEVICE Output output() const { return {epilogue, c, ldc, m, n}; }

    // The fastest path that is safe for all that has been found.
    DEVICE SplitPath path(const OperandStats& in_a, const OperandStats& in_b) const {
        // Large elements then meet in every sum, and often enough to outweigh what is blurred.
        const bool is_dense = in_a.density_deficit + in_b.density_deficit <= uint32_t(k);
        if (first == Fp16Parts && (is_dense || in_a.tiny + in_b.tiny == 0)) return Fp16Parts;
        // Underflow is harmless only in a sum that will be scaled down again.
        const int depth = max(in_a.unraised_depth + in_b.depth, in_a.depth + in_b.unraised_depth);
        return first != Plain && depth <= DEEPEST ? Tf32Parts : Plain;
    }

    // For the kernels that run between one splitting and the next.
    DEVICE SplitPath path() const { return path(guard->a, guard->b); }

    // Of the patch in which this element of C lies.
    DEVICE uint8_t& mark(int row, int col) const {
        return marks[row / PATCH_M * ceil_div(n, PATCH_N) + col / PATCH_N];
    }
};
