// The main loop for precision `split` on Hopper that needs no pass before it: the cp.async main
// loop, with a third kind of warpgroup. wgmma takes B from shared memory alone, so the cutters make
// its parts there, along k whichever way B lies. The consumers cut A in their registers.
//
//     producers  --- f32 tiles --->  cutters  --- parts of B --->  consumers
//                        '------------------- A ------------------^
#pragma once

#include "common/group_tile.cuh"
#include "common/hopper.cuh"
#include "common/tile.cuh"
#include "library/ping_pong.cuh"
#include "library/raised_parts.cuh"
#include "library/tile_epilogue.cuh"

// A warpgroup's 64 rows of accumulators. Each step leaves the tensor cores before they have cut
// much off its sums, for a total. What that rounds away stays behind to start the next step
// (Kahan's summation), so the error does not grow with k.
template <int ROWS, int COLS>
struct CuttingMultiply {
    using Stage = FloatStage<ROWS, COLS, /*PADS_B_ACROSS=*/false>;
    static constexpr int BM = ROWS, BN = COLS, BK = Stage::BK;
    static constexpr int THREADS = BM / WGMMA_M * WARPGROUP_SIZE;
    static constexpr int N = BN / MMA_N, WGMMAS = BK / TF32_MMA_K;
    static_assert(BK * sizeof(float) == LINE_BYTES, "a step is one swizzled line of each part");

    struct PartsOfB {
        SwizzledTile<BN> hi, lo;
    };

    Fragment acc[N] = {}, total[N] = {};
    float next_a[WGMMAS][4];
    RaisedParts<4> a[WGMMAS];

    // A cutter's share of a stage's B: chunks of four along k. Whichever way B lies, it is read and
    // written 16 bytes at a time, with no bank conflict.
    template <Order ORDER>
    struct ShareOfB {
        static constexpr int CHUNKS = BN * CHUNKS_PER_LINE / WARPGROUP_SIZE;

        float x[CHUNKS][QUAD];

        // Along k a thread has chunks of one row, and across k the same chunks of four.
        static DEVICE Coord place(unsigned thread, int i) {
            if (ORDER == RowMajor) return {int(thread % BN), int(thread / BN * CHUNKS + i)};
            const unsigned quad = thread % (BN / QUAD),
                           first = thread / (BN / QUAD) * CHUNKS / QUAD;
            return {int(quad * QUAD + i % QUAD), int((first + i / QUAD) ^ quad / 2 % 4)};
        }

        DEVICE void load(const Stage& stage, unsigned thread) {
#pragma unroll
            for (int i = 0; i < CHUNKS; ++i) {
                const bool is_across = ORDER == ColMajor;
                const auto [row, chunk] = place(thread, is_across ? i - i % QUAD : i);
                const int k = chunk * QUAD + (is_across ? i % QUAD : 0);
                load_quad(x[i], &stage.b.template element<ORDER>(row, k));
            }
        }

        DEVICE void cut(PartsOfB& parts, unsigned thread) const {
#pragma unroll
            for (int i = 0; i < CHUNKS; ++i) {
                RaisedParts<QUAD> b;
#pragma unroll
                for (int e = 0; e < QUAD; ++e)
                    b.cut(e, ORDER == RowMajor ? x[i][e] : x[i - i % QUAD + e][i % QUAD]);
                const auto [row, chunk] = place(thread, i);
                const uint32_t at = swizzle(row, chunk);
                *reinterpret_cast<float4*>(parts.hi.bytes + at) = {b.hi[0], b.hi[1], b.hi[2],
                                                                   b.hi[3]};
                *reinterpret_cast<float4*>(parts.lo.bytes + at) = {b.lo[0], b.lo[1], b.lo[2],
                                                                   b.lo[3]};
            }
        }
    };

    template <Order ORDER>
    DEVICE void load_a(const Stage& stage, int warp, unsigned lane) {
#pragma unroll
        for (int s = 0; s < WGMMAS; ++s) {
            load_floats<ORDER>(next_a[s], stage.a, warp * MMA_M, s * TF32_MMA_K, lane);
        }
    }

    DEVICE void cut_a() {
#pragma unroll
        for (int i = 0; i < WGMMAS * 4; ++i) a[i / 4].cut(i % 4, next_a[i / 4][i % 4]);
    }

    // The small products go first, while the sums and what is cut from them are small too.
    DEVICE void issue(const PartsOfB& b) {
        const uint64_t hi = describe<RowMajor>(b.hi.panel(0), 0);
        constexpr int TO_LO = sizeof(b.hi) / CHUNK_BYTES, PER_WGMMA = TF32_MMA_K / QUAD;
        wgmma_fence();
#pragma unroll
        for (int i = 0; i < 3 * WGMMAS; ++i) {
            const int product = i / WGMMAS, s = i % WGMMAS;
            wgmma_tf32(acc, product == 1 ? a[s].lo : a[s].hi,
                       moved(hi, s * PER_WGMMA + (product == 0 ? TO_LO : 0)));
        }
        wgmma_commit();
    }
};

template <int ROWS, int COLS, int STAGES, int PART_STAGES>
struct CuttingMainLoop {
    using Multiply = CuttingMultiply<ROWS, COLS>;
    using Stage = typename Multiply::Stage;
    using PartsOfB = typename Multiply::PartsOfB;

    static constexpr int BM = ROWS, BN = COLS, BK = Multiply::BK, BLOCKS_PER_SM = 1, CLUSTER = 1;
    static constexpr int CONSUMERS = Multiply::THREADS, THREADS = CONSUMERS + 2 * WARPGROUP_SIZE;

    struct Shared {
        StoreBoxes boxes[CONSUMERS / WARP_SIZE];
        Ring<PartsOfB, PART_STAGES> parts;
        Ring<Stage, STAGES> floats;
    };

    static DEVICE void run(const TileParams& p, const TensorMaps& maps) {
        Shared& shared = shared_memory<Shared>();
        if (thread_id() == 0) {
            shared.floats.init(copiers(p.a) + copiers(p.b), CONSUMERS / WARP_SIZE + WARPS);
            shared.parts.init(WARPS, CONSUMERS / WARP_SIZE);
            fence_barrier_init();
        }
        sync_block();

        if (warp_id() >= CONSUMERS / WARP_SIZE + WARPS) {
            give_up_registers<CUTTER_REGISTERS>();
            p.b.order == RowMajor ? cut<RowMajor>(shared, p) : cut<ColMajor>(shared, p);
        } else if (warp_id() >= CONSUMERS / WARP_SIZE) {
            give_up_registers<PRODUCER_REGISTERS>();
            if (!p.a.has_map || !p.b.has_map) {
                produce(shared, p, maps);
            } else if (thread_id() == CONSUMERS) {
                produce_by_tma(shared, p, maps);
            }
        } else {
            claim_registers<CONSUMER_REGISTERS>();
            consume(shared, p, maps);
        }
    }

  private:
    using Scheduler = PersistentScheduler<BM, BN, BK>;

    static constexpr int WARPS = WARPGROUP_SIZE / WARP_SIZE;

    static constexpr int PRODUCER_REGISTERS = 24, CUTTER_REGISTERS = 72, CONSUMER_REGISTERS = 208;
    static_assert(registers_suffice(THREADS, CONSUMERS, (PRODUCER_REGISTERS + CUTTER_REGISTERS) / 2,
                                    CONSUMER_REGISTERS),
                  "the consumers claim more registers than the block has");

    static DEVICE int copiers(const TileInput& input) { return input.has_map ? 1 : WARPGROUP_SIZE; }

    // The consumers' additions leave few issue slots, so TMA copies whatever it can.
    static DEVICE void produce_by_tma(Shared& shared, const TileParams& p, const TensorMaps& maps) {
        Cursor floats(shared.floats);
        tma_prefetch_map(maps.a), tma_prefetch_map(maps.b);
        pdl_wait();
        Scheduler::for_each_tile(p, [&](const WorkTile& work) {
            for (int step = 0; step < work.steps; ++step, floats.advance()) {
                const int k = work.k<BK>(step), index = work.batch_index;
                Stage& stage = floats.wait_until_empty();
                load_box(stage.b, p.b, maps.b, index, {work.corner.col, k}, floats.full());
                load_box(stage.a, p.a, maps.a, index, {work.corner.row, k}, floats.full());
            }
        });
    }

    static DEVICE void produce(Shared& shared, const TileParams& p, const TensorMaps& maps) {
        const bool is_first = thread_id() == CONSUMERS;
        Cursor floats(shared.floats);
        Scheduler::for_each_tile(p, [&](const WorkTile& work) {
            const float* a = p.a.matrix<float>(work.batch_index);
            const float* b = p.b.matrix<float>(work.batch_index);
            pdl_wait();
            for (int step = 0; step < work.steps; ++step, floats.advance()) {
                // The compiler would keep a thread's place in every kind of copy.
                const unsigned thread = unsigned(opaque(thread_id())) % WARPGROUP_SIZE;
                const Coord in_a = {work.corner.row, work.k<BK>(step)},
                            in_b = {work.corner.col, in_a.col};
                Stage& stage = floats.wait_until_empty();
                Barrier& full = floats.full();
                if (!p.b.has_map) {
                    start_tile<WARPGROUP_SIZE>(stage.b, p.b, b, {p.n, p.k}, in_b, thread, full);
                } else if (is_first) {
                    load_box(stage.b, p.b, maps.b, work.batch_index, in_b, full);
                }
                if (!p.a.has_map) {
                    start_tile<WARPGROUP_SIZE>(stage.a, p.a, a, {p.m, p.k}, in_a, thread, full);
                } else if (is_first) {
                    load_box(stage.a, p.a, maps.a, work.batch_index, in_a, full);
                }
                sync_warp();
            }
        });
        cp_async_commit();
        cp_async_wait<0>();
    }

    template <Order ORDER>
    static DEVICE void cut(Shared& shared, const TileParams& p) {
        const unsigned thread = thread_id() % unsigned{WARPGROUP_SIZE};
        Cursor floats(shared.floats);
        Cursor parts(shared.parts);
        Scheduler::for_each_tile(p, [&](const WorkTile& work) {
#pragma unroll 1
            for (int step = 0; step < work.steps; ++step, floats.advance(), parts.advance()) {
                typename Multiply::template ShareOfB<ORDER> share;
                share.load(floats.wait_until_full(), thread);
                share.cut(parts.wait_until_empty(), thread);
                fence_shared_writes();
                sync_warp();
                if (lane_id() == 0) barrier_arrive(parts.full()), barrier_arrive(floats.empty());
            }
        });
    }

    static DEVICE void consume(Shared& shared, const TileParams& p, const TensorMaps& maps) {
        const int warp = warp_id(), lane = opaque(lane_id());
        TileEpilogue<float, BM, BN> epilogue(shared.boxes[warp], p, maps.c);
        Cursor floats(shared.floats);
        Cursor parts(shared.parts);
        const PingPong<ROWS / WGMMA_M> ping_pong(warp);
        pdl_wait();
        if (p.pdl_trigger) pdl_launch_dependents();
        Scheduler::for_each_tile(p, [&](const WorkTile& work) {
            const Coord place = {work.corner.row + warp * MMA_M, work.corner.col};
            Multiply multiply;
            epilogue.begin(place, work.layer);
            const auto load_a = [&] {
                const Stage& stage = floats.wait_until_full();
                p.a.order == RowMajor ? multiply.template load_a<RowMajor>(stage, warp, lane)
                                      : multiply.template load_a<ColMajor>(stage, warp, lane);
            };
            const auto start_step = [&] {
                multiply.cut_a();
                const PartsOfB& b = parts.wait_until_full();
                ping_pong.wait();
                multiply.issue(b);
                ping_pong.pass();
                // The fence waits for the loads of A, which by now costs nothing.
                fence_shared_reads();
                sync_warp();
                if (lane == 0) barrier_arrive(floats.empty());
                floats.advance();
            };
            const auto end_step = [&] {
                wgmma_wait<0>(multiply.acc);
                if (lane == 0) barrier_arrive(parts.empty());
                parts.advance();
            };
            // Loads would queue behind the warp's own wgmmas. The additions hide them better.
            const auto take_step = [&] { start_step(), end_step(), load_a(); };
            // In a form that can live in a uniform register.
            const int steps = __shfl_sync(~0u, work.steps, 0);
            load_a();
            if (steps % 2 == 0) {
                // A first step has no additions to hide the loads behind.
                start_step(), load_a(), end_step();
#pragma unroll
                for (int i = 0; i < Multiply::N * 4; ++i) {
                    float& first = multiply.acc[i / 4][i % 4];
                    multiply.total[i / 4][i % 4] = first, first = 0.0f;
                }
            }
#pragma unroll 1
            for (int pairs = (steps - 1) / 2; pairs > 0; --pairs) {
                take_step();
                add_compensated(multiply.total, multiply.acc, /*is_backwards=*/false);
                take_step();
                add_compensated(multiply.total, multiply.acc, /*is_backwards=*/true);
            }
            start_step();
            epilogue.during_last_step(place, work.layer);
            end_step();
#pragma unroll
            for (int i = 0; i < Multiply::N * 4; ++i) {
                multiply.total[i / 4][i % 4] += multiply.acc[i / 4][i % 4];
            }
            lower<Multiply::BK>(multiply.total, p, work, place);
            epilogue.store(multiply.total, place, work.layer);
        });
        ping_pong.finish();
        epilogue.finish();
    }
};

// Makes a tile kernel. After the name come CuttingMainLoop's arguments.
#define CUTTING_KERNEL(name, ...)                                     \
    using Kernel = CuttingMainLoop<__VA_ARGS__>;                      \
    DECLARE_TILE_GEOMETRY(name, Kernel, /*box_m=*/0, /*box_n=*/0)     \
    ENTRY_POINT name##_f32(const __grid_constant__ TileParams p,      \
                           const __grid_constant__ TensorMaps maps) { \
        Kernel::run(p, maps);                                         \
    }
