// The launches of the splitting: which block takes which strip, and for which kind of parts.
#pragma once

#include "library/splitter.cuh"

template <int KEPT, bool STASHES>
struct SplittingKernel {
    using Strip = Splitter<KEPT, STASHES>;
    static constexpr int THREADS = Strip::THREADS, ELEMENTS = Strip::ELEMENTS;

    struct Shared {
        typename Strip::template Shared<F16> of_strip;  // As large for every kind of parts.
        int turn;                                       // Negative once the block is done.
        int taken;  // The strips of wide parts that it answers for.
    };

    static DEVICE Shared& shared() { return shared_memory<Shared>(); }

    // Other blocks are still adding to the guard, so one thread asks it for all. Once some parts
    // have failed, the blocks that follow waste no time on them.
    static DEVICE SplitPath path_so_far(const SplitParams& p) {
        const auto now = [](const OperandStats& found) {
            return OperandStats{atomic_load(&found.tiny),    atomic_load(&found.density_deficit),
                                atomic_load(&found.blurred), atomic_load(&found.holes),
                                atomic_load(&found.depth),   atomic_load(&found.unraised_depth)};
        };
        return p.path(now(*p.a.found), now(*p.b.found));
    }

    // Splits the strips whose turns next_turn() gives to the first thread, until one is negative.
    // A and B alternate while both have strips left, so that the guard soon hears of either.
    template <typename Part, typename NextTurn>
    static DEVICE void take_turns(const SplitParams& p, NextTurn next_turn) {
        int& next = shared().turn;
        for (;;) {
            if (thread_id() == 0) next = next_turn();
            sync_block();
            const int turn = next;
            if (turn < 0) return;
            const bool is_a = turn < 2 * p.pairs ? turn % 2 == 0 : p.a_has_more;
            const int strip = turn < 2 * p.pairs ? turn / 2 : turn - p.pairs;
            const SplitOperand& operand = is_a ? p.a : p.b;
            operand.source.order == RowMajor
                ? Strip::template split<Part, RowMajor>(operand, p.k, p.strip_rows, strip)
                : Strip::template split<Part, ColMajor>(operand, p.k, p.strip_rows, strip);
        }
    }

    // From the last strips to the first: the product then starts on what is in the cache. The first
    // `unasked` blocks need not wait for the guard's word.
    template <typename Part>
    static DEVICE void split_all(const SplitParams& p, unsigned unasked) {
        int& last = shared().turn;
        if (thread_id() == 0) {
            last = p.strips - 1 - blockIdx.x + gridDim.x;
            if (p.starts_slab && blockIdx.x == 0)
                p.guard->listed = p.guard->strips_taken = p.guard->strips_done = 0;
        }
        take_turns<Part>(p, [&] {
            const int turn = last - gridDim.x;
            const bool goes_on =
                turn >= 0 && (blockIdx.x < unasked || path_so_far(p) == PATH_OF<Part>);
            return goes_on ? turn : -1;
        });
    }

    // Returns once all the strips are done or given up, in whichever block. They go to the blocks
    // that ask for them, so none waits for a block that has not started.
    static DEVICE void split_all_wide(const SplitParams& p) {
        const uint32_t strips = p.strips;
        int& taken = shared().taken;
        if (thread_id() == 0) taken = 0;
        take_turns<WideF16>(p, [&] {
            const uint32_t before = atomic_add(&p.guard->strips_taken, 1);
            const bool has_failed = path_so_far(p) != WideParts;
            if (before >= strips) return -1;
            taken += 1;
            if (!has_failed) return int(strips - 1 - before);
            taken += strips - min(strips, atomic_max(&p.guard->strips_taken, strips));
            return -1;
        });
        if (thread_id() == 0) {
            if (taken > 0)
                atomic_add(&p.guard->strips_done, taken - 1), flag_raise(&p.guard->strips_done);
            flag_wait(&p.guard->strips_done, strips);
        }
        sync_block();
    }

    // A memset takes longer. An early trigger would leave the next launch with the small L1 cache
    // of the one before.
    static DEVICE void zero_guard(const SplitParams& p) {
        pdl_wait();
        if (thread_id() == 0) *p.guard = {};
        for (int i = thread_id(); i < p.stream_k.counts; i += THREADS) p.stream_k.arrived[i] = 0;
    }

    static DEVICE void into_fp16(const SplitParams& p) {
        pdl_wait();
        // The next launch has long code, which would delay the product if it came just before it.
        pdl_launch_dependents();
        split_all<F16>(p, p.first_wave);
    }

    static DEVICE void into_safer(const SplitParams& p) {
        pdl_wait();
        if (blockIdx.x == 0 && thread_id() == 0) p.guard->waves = 0;
        if (p.least == WideParts) {
            if (p.fp16_parts_hold(*p.a.found, *p.b.found)) return;
            split_all_wide(p);
        }
        if (p.most == Tf32Parts) split_all<TF32>(p, /*unasked=*/0);
    }
};

#define SPLITTING_ENTRY(name, work)                                    \
    ENTRY_POINT name##_##work(const __grid_constant__ SplitParams p) { \
        Kernel::work(p);                                               \
    }

// Makes a kernel of a Splitter. Its tile is its flattest strip, whose rows fill a sector if they
// lie side by side.
#define SPLITTING_KERNEL(name, KEPT, STASHES, BLOCKS_PER_SM)                                 \
    using Kernel = SplittingKernel<KEPT, STASHES>;                                           \
    DECLARE_GEOMETRY(name, SECTOR, /*tile_n=*/1, Kernel::ELEMENTS / SECTOR, Kernel::THREADS, \
                     sizeof(Kernel::Shared), BLOCKS_PER_SM, /*cluster=*/1, /*uses_pdl=*/1)   \
    SPLITTING_ENTRY(name, zero_guard)                                                        \
    SPLITTING_ENTRY(name, into_fp16)                                                         \
    SPLITTING_ENTRY(name, into_safer)
