// What the host and the kernels of a split product agree on, and the guard that picks its path.
// docs/split.md gives the argument behind the numbers.
//
//     splitter.cuh             scales each row of A and column of B, and cuts each x into hi + lo
//     split_parts_128x128.cu   multiplies the parts on the tensor cores, as rungs 16 and 17 do
//     split_plain.cu           computes with fused multiply-adds whatever that has left undone
//
// The host launches every path that a call may need, and never learns which one ran: each kernel
// asks the guard, and returns at once if the work is not its own. Even that takes microseconds, so
// one launch sees to several paths where it can.
#pragma once

#include "library/stream_k.cuh"

// From the fastest on. Each holds data of a wider range than the one before.
enum HOST_TYPE SplitPath : uint32_t { Fp16Parts, WideParts, Tf32Parts, Plain };

// FP16 parts whose lo is stored larger, so that it underflows no sooner than hi does.
struct WideF16 : F16 {};

template <typename Part>
constexpr SplitPath PATH_OF = std::is_same_v<Part, F16>       ? Fp16Parts
                              : std::is_same_v<Part, WideF16> ? WideParts
                                                              : Tf32Parts;

template <typename Part>
constexpr float LO_SCALE = std::is_same_v<Part, WideF16> ? 0x1p11f : 1.0f;

// The parts are padded with zeros to a multiple of this much of k.
constexpr int SPLIT_K = 32;

// TF32 parts hold an element down to 2^-DEEPEST, and no bit of a term that large underflows.
constexpr int DEEPEST = 114;

// Wide parts send each run's compensation through the tensor cores, which cut it.
constexpr int LONGEST_WIDE_K = 1 << 22;

// A warp's part of C. One whose sums cannot be trusted is left to fused multiply-adds.
constexpr int PATCH_M = MMA_M, PATCH_N = 128;

// On its sums. Those of wide parts count as blurred unless they can be proven not to be.
enum HOST_TYPE Verdict : uint32_t { Sound, Blurred, NotFinite };

struct HOST_TYPE Patch {
    int batch_index, row, col;
    Verdict verdict;
};

// Of a scaled row of wide parts. Its tiny elements put a sum off by at most 2^-36 of its weight,
// times the largest of the other row.
struct HOST_TYPE Blur {
    float weight, largest;
};

// What the splitting has found in the rows of an operand, once those are scaled. It starts as
// zeros, and each word only grows, so the order in which the blocks come does not matter.
struct HOST_TYPE OperandStats {
    // For FP16 parts, which blur the tiny elements of a row. Of the worst row:
    uint32_t tiny;             // How many those are.
    uint32_t density_deficit;  // The places with no large element, and many for each tiny one.
    // For wide parts, to which far fewer are tiny. Of all rows:
    uint32_t blurred;  // Those that have any.
    uint32_t holes;    // The elements, zeros too, that are far under their row's largest.
    // For TF32 parts, whose products can underflow.
    uint32_t depth;           // No element but zero is under 2^-depth.
    uint32_t unraised_depth;  // The same, of the rows that were not scaled up.
};

// Counts stop near here, and count as this from here on.
constexpr uint32_t MOST_COUNTED = 1u << 31;

struct HOST_TYPE Guard {
    OperandStats a, b;
    // Of this slab: its patches, and the strips of wide parts that are taken and that are done.
    uint32_t listed, strips_taken, strips_done;
    uint32_t waves;  // StreamK's. The launch before each multiply sets it back.
    // For whoever asks afterwards: the patches of all slabs, and the SplitPath.
    uint32_t patches, taken;
};

// A, or B transposed, and what the splitting makes of it.
struct HOST_TYPE SplitOperand {
    TileInput source;
    // Line after line: 64 bytes of hi, and then the same elements' lo. The two kinds overlap.
    uint4* fp16_parts;
    uint4* tf32_parts;
    // For each row: the square root of what undoes its scale, or NaN if it is not all finite.
    float* roots;
    Blur* blurs;
    OperandStats* found;  // In the guard. If B is A transposed, it has all of these from A.
    int pitch;            // Of the roots and the blurs, from one matrix to the next.
    int rows, strips;
    int matrices;  // Of the batch, or 1 if they all share it.
    // For the guard, of the whole product: the patches that a row lies in, and how many of them
    // may fail for each hole in the other operand.
    float patches_per_row, per_hole;
};

struct HOST_TYPE SplitParams {
    SplitOperand a, b;
    StreamK stream_k;
    Guard* guard;
    Patch* patches;  // Room to list all those of the slab.
    float most_patches;
    int k;
    int strip_rows;         // That the splitting takes at a time: a power of two.
    int top;                // The row of the slab at which this launch's rows start.
    int strips, pairs;      // Those to split, and of them the pairs of one of A and one of B.
    int first_wave;         // The blocks of the splitting that start together.
    SplitPath first;        // Of the product.
    SplitPath least, most;  // The paths that this launch sees to.
    bool a_has_more, starts_slab, ends_slab;

    // Whether large elements meet in every sum, and often enough to outweigh what is blurred.
    DEVICE bool fp16_parts_hold(const OperandStats& in_a, const OperandStats& in_b) const {
        return in_a.density_deficit + in_b.density_deficit <= uint32_t(k) ||
               in_a.tiny + in_b.tiny == 0;
    }

    // The fastest path for all that has been found.
    DEVICE SplitPath path(const OperandStats& in_a, const OperandStats& in_b) const {
        if (first == Fp16Parts && fp16_parts_hold(in_a, in_b)) return Fp16Parts;
        // Wide parts are safe on any data, since each sum is checked, but slow if many fail. A row
        // with tiny elements may rest on one large one, and fails with each column that has a hole
        // there.
        const auto failing = [](const SplitOperand& operand, uint32_t blurred, uint32_t holes) {
            const float each = float(min(holes, MOST_COUNTED)) * operand.per_hole;
            return float(min(blurred, MOST_COUNTED)) * fminf(each, operand.patches_per_row);
        };
        const float feared =
            fmaxf(failing(a, in_a.blurred, in_b.holes), failing(b, in_b.blurred, in_a.holes));
        if (first == Fp16Parts && k <= LONGEST_WIDE_K && feared <= most_patches) return WideParts;
        // Underflow is harmless only in a sum that will be scaled down again.
        const int depth = max(in_a.unraised_depth + in_b.depth, in_a.depth + in_b.unraised_depth);
        return first != Plain && depth <= DEEPEST ? Tf32Parts : Plain;
    }

    // For the kernels that run between one splitting and the next.
    DEVICE SplitPath path() const { return path(*a.found, *b.found); }
};
