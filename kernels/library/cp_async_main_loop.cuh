// The main loop of every library kernel that takes its operands at any alignment: that of the rung
// `warp-specialized`, for blocks that stay on their SMs. Half of the producers copy A and half B.
// They never wait for a copy, so every stage can be on its way. A kernel that gets the maps of A
// and B leaves to TMA those that it can take.
#pragma once

#include "common/pipeline.cuh"
#include "library/line_copy.cuh"
#include "library/scheduler.cuh"

// Multiply is that of fma_multiply.cuh, mma_multiply.cuh or dmma_multiply.cuh. If it needs more
// registers than a thread starts with, the consumers claim REGISTERS, on Hopper alone.
template <typename Multiply, int STAGES, int BLOCKS, int REGISTERS = 0,
          int PRODUCERS = WARPGROUP_SIZE>
struct CpAsyncMainLoop {
    static constexpr int BM = Multiply::BM, BN = Multiply::BN, BK = Multiply::BK,
                         BLOCKS_PER_SM = BLOCKS, CLUSTER = 1;
    static constexpr int CONSUMERS = Multiply::THREADS, THREADS = CONSUMERS + PRODUCERS;

    using Stage = typename Multiply::Stage;
    using Epilogue = typename Multiply::Epilogue;

    struct Shared {
        Ring<Stage, STAGES> ring;
        Epilogue epilogues[CONSUMERS / WARP_SIZE];
    };

    // `inputs` is nothing, or TensorMaps.
    template <typename... Maps>
    static DEVICE void run(const TileParams& p, const TensorMap& c, const Maps&... inputs) {
        constexpr bool HAS_MAPS = sizeof...(Maps) > 0;
        if (std::is_same_v<T, double> && p.is_done != nullptr) {
            pdl_wait();
            if (*p.is_done) return;
        }
        Shared& shared = shared_memory<Shared>();
        if (thread_id() == 0) {
            const auto copiers = [](const TileInput& of) {
                return HAS_MAPS && of.has_map ? 1 : TEAM;
            };
            shared.ring.init(copiers(p.a) + copiers(p.b), CONSUMERS);
            if constexpr (HAS_MAPS) fence_barrier_init();
        }
        sync_block();

        if (warp_id() >= CONSUMERS / WARP_SIZE) {
            if constexpr (MOVE_REGISTERS) give_up_registers<PRODUCER_REGISTERS>();
            if (warp_id() < (CONSUMERS + TEAM) / WARP_SIZE) {
                produce<&Stage::a, &Coord::row>(shared, p, p.a, p.m, inputs.a...);
            } else {
                produce<&Stage::b, &Coord::col>(shared, p, p.b, p.n, inputs.b...);
            }
        } else {
            if constexpr (MOVE_REGISTERS) claim_registers<REGISTERS>();
            consume<HAS_MAPS>(shared, p, c);
        }
    }

  private:
    using Scheduler = PersistentScheduler<BM, BN, BK>;
    using T = typename Multiply::Element;
    static constexpr int TEAM = PRODUCERS / 2;

    static constexpr bool MOVE_REGISTERS = REGISTERS > 0;
    static constexpr int PRODUCER_REGISTERS = 40;
    static_assert(registers_suffice(BLOCKS * THREADS, BLOCKS* CONSUMERS, PRODUCER_REGISTERS,
                                    REGISTERS) ||
                      !MOVE_REGISTERS,
                  "the consumers claim more registers than the block has");

    // The compiler would keep a thread's place in every kind of copy, if it had the registers.
    static DEVICE unsigned team_thread() {
        const int producer = thread_id() - CONSUMERS;
        return unsigned(MOVE_REGISTERS || sizeof(T) == 2 ? opaque(producer) : producer) % TEAM;
    }

    // TILE is this team's part of a stage, and TOP its side of a tile's corner.
    template <auto TILE, auto TOP>
    static DEVICE void produce(Shared& shared, const TileParams& p, const TileInput& input,
                               int rows) {
        Cursor cursor(shared.ring);
        Scheduler::for_each_tile(p, [&](const WorkTile& work) {
            const T* data = input.matrix<T>(work.batch_index);
            for (int step = 0; step < work.steps; ++step, cursor.advance()) {
                const Coord corner = {work.corner.*TOP, work.k<BK>(step)};
                const unsigned thread = team_thread();
                start_tile<TEAM>(cursor.wait_until_empty().*TILE, input, data, {rows, p.k}, corner,
                                 thread, cursor.full());
            }
        });
        cp_async_commit();
        cp_async_wait<0>();
    }

    template <auto TILE, auto TOP>
    static DEVICE void produce(Shared& shared, const TileParams& p, const TileInput& input,
                               int rows, const TensorMap& map) {
        if (!input.has_map) return produce<TILE, TOP>(shared, p, input, rows);
        if (thread_id() % TEAM != 0) return;
        Cursor cursor(shared.ring);
        pdl_wait();
        Scheduler::for_each_tile(p, [&](const WorkTile& work) {
            for (int step = 0; step < work.steps; ++step, cursor.advance()) {
                load_box(cursor.wait_until_empty().*TILE, input, map, work.batch_index,
                         {work.corner.*TOP, work.k<BK>(step)}, cursor.full());
            }
        });
    }

    template <bool HAS_MAPS>
    static DEVICE void consume(Shared& shared, const TileParams& p, const TensorMap& c) {
        Cursor cursor(shared.ring);
        Scheduler::for_each_tile(p, [&](const WorkTile& work) {
            Multiply multiply;
            pdl_wait();
            if (p.pdl_trigger) pdl_launch_dependents();
            // A warp whose accumulators all lie outside C leaves the SM to the others. The shuffle
            // keeps the compiler from working that out again in every step.
            const bool has_work = multiply.corner.row < p.m - work.corner.row &&
                                  multiply.corner.col < p.n - work.corner.col;
            const int end = __shfl_sync(~0u, has_work ? p.k : 0, 0);
            multiply.with_orders(p, [&](auto orders) {
                for (int step = 0; step < work.steps; ++step, cursor.advance()) {
                    multiply.add_stage(cursor.wait_until_full(), end - work.k<BK>(step), orders);
                    if constexpr (HAS_MAPS) fence_shared_reads();
                    barrier_arrive(cursor.empty());
                }
            });
            multiply.store(p, work, shared.epilogues[warp_id()], c);
        });
        Epilogue::wait_until_free(p, lane_id());
    }
};

// Where this warp's WM x WN accumulators start in a block's tile that is BN wide.
template <int BN, int WM, int WN>
DEVICE Coord warp_corner() {
    const unsigned warp = warp_id();
    return {int(warp / (BN / WN) * WM), int(warp % (BN / WN) * WN)};
}

// For a multiply on the tensor cores, which takes tiles in any order and stores from its registers.
struct FragmentMultiply : AnyOrders {
    struct Epilogue {
        static DEVICE void wait_until_free(const TileParams&, unsigned) {}
    };
};

#define COPY_ENTRY(entry, Kernel)                                                                  \
    ENTRY_POINT entry(const __grid_constant__ TileParams p, const __grid_constant__ TensorMap c) { \
        Kernel::run(p, c);                                                                         \
    }
