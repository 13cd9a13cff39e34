// wgmma, of which each warp does its 16 rows by itself. Until it has been waited for, its operands
// are on loan and its accumulators hold poison.

#include "emulator/arithmetic.h"
#include "emulator/machine.h"

namespace emulator {
namespace {

constexpr uint32_t CHUNK_BYTES = 16, LINE_BYTES = 128, LINE = LINE_BYTES / sizeof(uint16_t);

// Of operands along k, the first 16 bytes of each of 8 lines, and then the next 16.
union Chunks {
    int8_t bytes[MMA_K][CHUNK_BYTES];
    uint16_t halves[MMA_K][CHUNK];
    uint32_t words[MMA_K][QUAD];
};

// Reads 32 bytes of k by 8 rows of A, or columns of B, from `first` on.
Chunks read_chunks(uint64_t descriptor, bool across, int first) {
    if (descriptor >> 62 != 1) {
        fault("gives wgmma a swizzle other than 128 bytes, which the emulator lacks");
    }
    const auto field = [&](int bit) { return uint32_t(descriptor >> bit & 0x3fff) * CHUNK_BYTES; };
    const uint32_t start = shared_offset(field(0)), leading = field(16), stride = field(32);
    Loan loan = {{}, MMA_K, CHUNK_BYTES, current->wgmma_groups};
    for (int chunk = 0; chunk < MMA_K; ++chunk) {
        // Either way, eight lines in a row make one pattern of the swizzle.
        const int pattern = across ? chunk / 8 : first / 8, line = chunk % 8;
        const uint32_t along = across ? first / LINE * leading + first % LINE * sizeof(uint16_t)
                                      : chunk / 8 * CHUNK_BYTES;
        loan.offsets[chunk] = swizzled(start + pattern * stride + line * LINE_BYTES + along);
    }
    lend("a wgmma", current_warp().wgmma_loans.emplace_back(loan));

    Chunks chunks;
    for (int i = 0; i < MMA_K; ++i) {
        memcpy(chunks.words[i], current->block->shared + loan.offsets[i], CHUNK_BYTES);
    }
    return chunks;
}

void read_slab(Slab& slab, uint64_t descriptor, bool across, int first) {
    const Chunks chunks = read_chunks(descriptor, across, first);
    const auto fill = [&](int depth, auto element) {
#pragma GCC unroll 128
        for (int i = 0; i < depth * MMA_N; ++i)
            slab.bits[i / MMA_N][i % MMA_N] = element(i / MMA_N, i % MMA_N);
    };
    if (slab.format == Format::TF32) {
        fill(MMA_K / 2, [&](int k, int i) { return chunks.words[k / QUAD * 8 + i][k % QUAD]; });
    } else if (across) {
        fill(MMA_K, [&](int k, int i) { return chunks.halves[k][i]; });
    } else {
        fill(MMA_K, [&](int k, int i) { return chunks.halves[k / CHUNK * 8 + i][k % CHUNK]; });
    }
    slab.classify();
}

// Reads the 16 rows of A that the lanes hold in their registers.
void read_fragments(Slab& upper, Slab& lower) {
    for (int lane = 0; lane < WARP_SIZE; ++lane) {
        const float* a = static_cast<Wgmma*>(current_warp().operands[lane])->fragment_of_a;
        for (int i = 0; i < 4; ++i) {
            (i % 2 == 0 ? upper : lower).bits[i / 2 * 4 + lane % 4][lane / 4] =
                same_bits<uint32_t>(a[i]);
        }
    }
    upper.classify(), lower.classify();
}

// The floats hold the bits of ints, which wrap around.
void add_int8_product(float* sums, const Wgmma& wgmma, int top) {
    const Chunks a[2] = {read_chunks(wgmma.a, false, top), read_chunks(wgmma.a, false, top + 8)};
    for (int left = 0; left < wgmma.cols; left += MMA_N) {
        const Chunks b = read_chunks(wgmma.b, false, left);
        for (int i = 0; i < MMA_M * MMA_N; ++i) {
            const int row = i / MMA_N, col = i % MMA_N;
            float& sum = sums[row * wgmma.cols + left + col];
            int32_t more = 0;
            for (int half = 0; half < MMA_K; half += 8) {
                const int8_t *x = a[row / 8].bytes[half + row % 8], *y = b.bytes[half + col];
                for (uint32_t k = 0; k < CHUNK_BYTES; ++k) more += x[k] * y[k];
            }
            sum = same_bits<float>(same_bits<uint32_t>(sum) + more);
        }
    }
}

// Calls visit(in_lane, held) on the two places of every sum.
template <typename Visit>
void for_each_accumulator(HeldAccumulators& held, Visit visit) {
    const int cols = held.values.size() / MMA_M;
    for (int lane = 0; lane < WARP_SIZE; ++lane) {
        for (int i = 0; i < cols * MMA_M / WARP_SIZE; ++i) {
            visit(held.registers[lane][i], held.values[accumulator_index(lane, i, cols)]);
        }
    }
}

// Takes the accumulators from the lanes, unless an earlier wgmma still has them.
HeldAccumulators& hold(const Wgmma& wgmma) {
    Warp& warp = current_warp();
    for (HeldAccumulators& held : warp.held) {
        if (held.registers[lane_id()] == wgmma.accumulators) return held;
    }
    if (!current->wgmma_fenced) {
        fault("starts a wgmma with no wgmma_fence since its sums were last free");
    }
    HeldAccumulators& held = warp.held.emplace_back();
    for (int lane = 0; lane < WARP_SIZE; ++lane) {
        held.registers[lane] =
            static_cast<float*>(static_cast<Wgmma*>(warp.operands[lane])->accumulators);
    }
    held.values.resize(MMA_M * wgmma.cols);
    for_each_accumulator(held, [](float& in_lane, float& value) {
        value = in_lane;
        memset(&in_lane, POISON, sizeof(in_lane));
    });
    return held;
}

void release(HeldAccumulators& held) {
    for_each_accumulator(held, [](float& in_lane, float value) {
        if (!isnan(in_lane)) fault("has written to the sums of a wgmma before waiting for it");
        in_lane = value;
    });
    Thread* lanes = current - lane_id();
    for (int lane = 0; lane < WARP_SIZE; ++lane) lanes[lane].wgmma_fenced = false;
}

}  // namespace

void start_wgmma(Wgmma wgmma) {
    if (!gather("wgmma", &wgmma)) return;
    HeldAccumulators& held = hold(wgmma);
    held.group = current->wgmma_groups;
    if (!wgmma.accumulate) std::fill(held.values.begin(), held.values.end(), 0.0f);

    const int top = current->index % WARPGROUP_SIZE / WARP_SIZE * MMA_M;
    if (wgmma.is_int8) return add_int8_product(held.values.data(), wgmma, top);
    const Format format = wgmma.is_tf32 ? Format::TF32 : wgmma.is_bf16 ? Format::BF16 : Format::F16;
    Slab upper(format), lower(format);
    if (wgmma.fragment_of_a != nullptr) {
        read_fragments(upper, lower);
    } else {
        read_slab(upper, wgmma.a, wgmma.a_across, top);
        read_slab(lower, wgmma.a, wgmma.a_across, top + 8);
    }
    for (int left = 0; left < wgmma.cols; left += MMA_N) {
        Slab right(format);
        read_slab(right, wgmma.b, wgmma.b_across, left);
        add_product(&held.values[left], wgmma.cols, upper, right);
        add_product(&held.values[8 * wgmma.cols + left], wgmma.cols, lower, right);
    }
}

void wait_for_wgmmas(int pending_groups) {
    if (gather("wgmma_wait", nullptr)) {
        Warp& warp = current_warp();
        const int first_pending = current->wgmma_groups - pending_groups;
        end_loans("a wgmma", warp.wgmma_loans, first_pending);
        const auto is_pending = [&](const HeldAccumulators& held) {
            return held.group >= first_pending;
        };
        const auto done = std::partition(warp.held.begin(), warp.held.end(), is_pending);
        std::for_each(done, warp.held.end(), release);
        warp.held.erase(done, warp.held.end());
    }
    sync_warp(~0u);  // So that any one lane can hand the operands on.
}

}  // namespace emulator

void wgmma_fence() {
    emulator::current->wgmma_fenced = true;
}

void wgmma_commit() {
    ++emulator::current->wgmma_groups;
}
