// The main loop of every library kernel that TMA feeds: that of the rung `wgmma-cluster`, with
// batches, split-k and programmatic dependent launch. Its tensor maps have a layer for each matrix
// of the batch, or one for an operand that the whole batch shares.
//
//     Scheduler   which work tile comes next       scheduler.cuh, stream_k.cuh
//     Multiply    the arithmetic of one stage      wgmma_multiply.cuh, and rungs 15 to 17
//     Epilogue    how the accumulators reach C     tile_epilogue.cuh
#pragma once

#include "common/group_tile.cuh"
#include "common/hopper.cuh"
#include "common/pipeline.cuh"
#include "library/elect.cuh"
#include "library/ping_pong.cuh"
#include "library/scheduler.cuh"
#include "library/tile_epilogue.cuh"

// A step is one swizzled line of k, which holds this many of T.
template <typename T>
constexpr int PER_LINE = LINE_BYTES / sizeof(T);

// What the main loop asks of a multiply besides with_orders() and
//
//     issue(stage, warp, is_first, orders), which starts a stage's wgmmas as one group.
//
// These are the answers of one whose accumulators stay on the tensor cores through all of k.
template <int BN, typename Accumulator = Fragment>
struct TensorCoreAccumulators {
    // The groups of wgmmas that may still be at work when a step ends: 1 or 0.
    static constexpr int IN_FLIGHT = 1;

    // The warpgroups play ping-pong with this lead (ping_pong.cuh), or not at all. If a turn has
    // several steps, it is taken in the first of them, and only within the cycles.
    static constexpr int LEAD = NO_PING_PONG, STEPS_PER_TURN = 1;

    // Steps are unrolled so many at a time, and told their phase. Those that make no whole cycle
    // come first, and have the phase UNROLL.
    static constexpr int UNROLL = 1;

    // A multiply that reads so many of the next stages too has issue(stage, phase, next) instead,
    // where `next` is a cursor at the first of them. It does so in every phase that is a multiple
    // of LOOK_AHEAD + 1.
    static constexpr int LOOK_AHEAD = 0;

    Accumulator acc[BN / MMA_N];

    // Before a work tile's first step.
    template <typename... Extra>
    DEVICE void begin(const void* /*stages*/, int /*warp*/, const WorkTile&, const Extra&...) {}

    // While a step's wgmmas are at work, and after the wait for them.
    DEVICE void during_step(int /*phase*/) {}
    DEVICE void after_step(int /*phase*/) {}

    // After each of the steps that make no whole cycle.
    DEVICE void before_cycles(unsigned /*steps_left*/) {}

    // Calls store(accumulators) if they are to go to C.
    template <typename Store>
    DEVICE void finish(const WorkTile&, int /*warp*/, Store store) {
        store(acc);
    }
};

// If the consumers need more registers than they start with, they claim REGISTERS.
template <typename Scheduler, typename Multiply, typename Epilogue, int STAGES, int BLOCKS = 1,
          int REGISTERS = (Scheduler::BM > 128   ? 160
                           : Scheduler::BN > 192 ? 240
                                                 : 232)>
struct WgmmaMainLoop {
    static constexpr int BM = Scheduler::BM, BN = Scheduler::BN, BK = Scheduler::BK;
    static constexpr int CLUSTER = Scheduler::CLUSTER, BLOCKS_PER_SM = BLOCKS;
    static constexpr int CONSUMERS = BM / WGMMA_M * WARPGROUP_SIZE;

    // Only the largest multiplies need the registers of a whole warpgroup of producers.
    static constexpr bool MOVE_REGISTERS = sizeof(Multiply) * CONSUMERS > sizeof(float[128][128]);
    static constexpr int PRODUCER_REGISTERS = REGISTERS > 232 ? 24
                                              : BM > 128      ? 32
                                                              : 40,
                         CONSUMER_REGISTERS = REGISTERS;
    static constexpr int THREADS = CONSUMERS + (MOVE_REGISTERS ? WARPGROUP_SIZE : WARP_SIZE);
    static_assert(registers_suffice(THREADS, CONSUMERS, PRODUCER_REGISTERS, CONSUMER_REGISTERS) ||
                      !MOVE_REGISTERS,
                  "the consumers claim more registers than the block has");
    static_assert(STAGES >= 2, "a consumer holds two stages at once");
    static_assert(Multiply::LOOK_AHEAD == 0 ||
                      (Multiply::LOOK_AHEAD < STAGES && Multiply::IN_FLIGHT == 0),
                  "the stages that a multiply looks ahead to must be free to come");
    static_assert(Multiply::UNROLL % (Multiply::LOOK_AHEAD + 1) == 0,
                  "a multiply must not look past the end of a cycle");
    static_assert(BN % (CLUSTER * PANEL) == 0, "the blocks must share the panels of B evenly");

    // A lead keeps as many stages from the producer.
    static constexpr int LEAD = std::min(Multiply::LEAD, std::max(STAGES - 3, 0));

    using Stage = SwizzledStage<BM, BN, PANEL>;

    struct Shared {
        typename Epilogue::Boxes boxes[CONSUMERS / WARP_SIZE];
        Ring<Stage, STAGES> ring;
    };

    // `extra` goes to the scheduler, and to the multiply's begin() and finish().
    template <typename... Extra>
    static DEVICE void run(const TileParams& p, const TensorMaps& maps, const Extra&... extra) {
        set_up(p, maps);
        work(p, maps, extra...);
    }

    // The two halves of that. The first touches no global memory.
    static DEVICE void set_up(const TileParams& p, const TensorMaps& maps) {
        Shared& shared = shared_memory<Shared>();
        if (thread_id() == 0) {
            shared.ring.init(/*producers=*/1, /*consumers=*/CLUSTER * CONSUMERS / WARP_SIZE);
            fence_barrier_init();
        } else if (thread_id() == CONSUMERS) {
            tma_prefetch_map(maps.a), tma_prefetch_map(maps.b);
            if (p.c_has_map) tma_prefetch_map(maps.c);
        }
        CLUSTER > 1 ? sync_cluster() : sync_block();
    }

    template <typename... Extra>
    static DEVICE void work(const TileParams& p, const TensorMaps& maps, const Extra&... extra) {
        Shared& shared = shared_memory<Shared>();
        if (warp_id() >= CONSUMERS / WARP_SIZE) {
            if constexpr (MOVE_REGISTERS) give_up_registers<PRODUCER_REGISTERS>();
            if (warp_id() != CONSUMERS / WARP_SIZE || !is_elected()) return;
            Multiply::with_orders(p,
                                  [&](auto orders) { produce(shared, p, maps, orders, extra...); });
        } else {
            if constexpr (MOVE_REGISTERS) claim_registers<CONSUMER_REGISTERS>();
            consume(shared, p, maps, extra...);
        }
    }

  private:
    // The blocks of a cluster have the same tile of B. Each fetches a share of it for them all.
    template <Order ORDER>
    static DEVICE void load_b(SwizzledTile<BN>& tile, const TensorMap& map, int row, int k,
                              Barrier& full, int layer) {
        if constexpr (CLUSTER == 1) {
            load_tile<ORDER>(tile, map, row, k, full, layer);
        } else {
            constexpr int SHARE = BN / PANEL / CLUSTER, EVERY_BLOCK = (1 << CLUSTER) - 1;
#pragma unroll
            for (int i = 0; i < SHARE; ++i) {
                const int panel = cluster_rank() * SHARE + i;
                const Coord box = box_of<ORDER>(row + panel * PANEL, k);
                tma_multicast(tile.panel(panel), map, layer, box.row, box.col, full, EVERY_BLOCK);
            }
        }
    }

    template <Order A, Order B, typename... Extra>
    static DEVICE void produce(Shared& shared, const TileParams& p, const TensorMaps& maps,
                               Orders<A, B>, const Extra&... extra) {
        Cursor cursor(shared.ring);
        typename Scheduler::Pace pace(extra...);
        bool is_first = true;
        const auto load = [&](const auto& work) {
            const int row = work.corner.row, col = work.corner.col;
            const int layer_a = p.a.matrices.stride == 0 ? 0 : work.batch_index;
            const int layer_b = p.b.matrices.stride == 0 ? 0 : work.batch_index;
            for (int step = 0; is_first && p.prefetches && step < min(2, work.steps); ++step) {
                prefetch_tile<A, BM>(maps.a, row, work.template k<BK>(step), layer_a);
                prefetch_tile<B, BN>(maps.b, col, work.template k<BK>(step), layer_b);
            }
            is_first = false;
            pdl_wait();
            if (p.pdl_trigger) pdl_launch_dependents();
            pace.before_tile(work);
            for (int step = 0; step < work.steps; ++step, cursor.advance()) {
                Stage& stage = cursor.wait_until_empty();
                barrier_arrive_expecting(cursor.full(), sizeof(stage));
                const int k = work.template k<BK>(step);
                load_tile<A>(stage.a, maps.a, row, k, cursor.full(), layer_a);
                load_b<B>(stage.b, maps.b, col, k, cursor.full(), layer_b);
                pace.after_step(step);
            }
        };
        Scheduler::for_each_tile(p, load, extra...);
        // This block must stay until the others' consumers have made their last arrival on it.
        for (int s = 0; CLUSTER > 1 && s < STAGES; ++s, cursor.advance()) cursor.wait_until_empty();
    }

    // The cursor's stage, once it is full. One that the multiply has looked ahead to is not waited
    // for again: the compiler would keep all that both waits have in common, and spill registers.
    static DEVICE const Stage& full_stage(Shared& shared, const Cursor<Stage, STAGES>& cursor,
                                          int phase) {
        if (phase % (Multiply::LOOK_AHEAD + 1) == 0) return cursor.wait_until_full();
        return shared.ring.stages[&cursor.full() - shared.ring.full];
    }

    static DEVICE bool starts_turn(int phase) {
        constexpr int STEPS = Multiply::STEPS_PER_TURN;
        static_assert(STEPS == 1 || LEAD == 0,
                      "with a lead, the warpgroups would not take as many turns");
        return STEPS == 1 || (phase != Multiply::UNROLL && phase % STEPS == 0);
    }

    // Hands back a stage, to every producer that writes into it. With one lane for all of them, the
    // addresses stay in uniform registers.
    static DEVICE void release(Barrier& empty) {
        if constexpr (CLUSTER == 1) {
            if (lane_id() == 0) barrier_arrive(empty);
        } else if (is_elected()) {
#pragma unroll
            for (int rank = 0; rank < CLUSTER; ++rank) barrier_arrive_at(empty, rank);
        }
    }

    template <typename... Extra>
    static DEVICE void consume(Shared& shared, const TileParams& p, const TensorMaps& maps,
                               const Extra&... extra) {
        constexpr int IN_FLIGHT = Multiply::IN_FLIGHT, UNROLL = Multiply::UNROLL;
        Multiply multiply;
        const int warp = warp_id();
        Epilogue epilogue(shared.boxes[warp], p, maps.c);
        Cursor cursor(shared.ring);
        const PingPong<LEAD == NO_PING_PONG ? 1 : BM / WGMMA_M, LEAD> ping_pong(warp);
        pdl_wait();
        const auto take_tile = [&](const auto& work) {
            const Coord place = {work.corner.row + warp * MMA_M, work.corner.col};
            multiply.begin(shared.ring.stages, warp, work, extra...);
            epilogue.begin(place, work.layer);
            Multiply::with_orders(p, [&](auto orders) {
                int step = 0;
                const auto issue = [&](const Stage& stage, [[maybe_unused]] int phase) {
                    if constexpr (Multiply::LOOK_AHEAD > 0) {
                        multiply.issue(stage, phase, /*next=*/cursor);
                    } else {
                        multiply.issue(stage, warp, /*is_first=*/step == 0, orders);
                    }
                };
                const auto take_step = [&](int phase) {
                    const Stage& stage = full_stage(shared, cursor, phase);
                    Barrier& empty = IN_FLIGHT == 0 ? cursor.empty() : cursor.last_empty();
                    if constexpr (IN_FLIGHT == 0) cursor.advance();
                    const bool takes_turn =
                        starts_turn(phase) && ping_pong.takes_turn(step, work.steps);
                    if (takes_turn) ping_pong.wait();
                    issue(stage, phase);
                    if (takes_turn) ping_pong.pass();
                    multiply.during_step(phase);
                    wgmma_wait<IN_FLIGHT>(multiply.acc);
                    if (IN_FLIGHT == 0 || step > 0) release(empty);
                    multiply.after_step(phase);
                    if constexpr (Epilogue::OVERLAPS) epilogue.store_next_box();
                    if constexpr (IN_FLIGHT > 0) cursor.advance();
                    ++step;
                };
                const unsigned steps = work.steps;
#pragma unroll 1
                while (unsigned(step) < steps % UNROLL)
                    take_step(UNROLL), multiply.before_cycles(steps - step);
                // If the loop could be skipped with wgmmas in flight, ptxas would run them one at
                // a time.
                if (UNROLL > 1 && steps < UNROLL) return;
                unsigned cycle = 0;
                do {
#pragma unroll
                    for (int phase = 0; phase < UNROLL; ++phase) take_step(phase);
                } while (++cycle < steps / UNROLL);
            });
            epilogue.during_last_step(place, work.layer);
            if constexpr (IN_FLIGHT > 0) wgmma_wait<0>(multiply.acc), release(cursor.last_empty());
            const auto store = [&](auto& acc) { epilogue.store(acc, place, work.layer); };
            multiply.finish(work, warp, store, extra...);
        };
        Scheduler::for_each_tile(p, take_tile, extra...);
        ping_pong.finish();
        epilogue.finish();
    }
};

// Makes a rung of the file's sgemm(p, maps), for f32 operands whose lines run along k. The host
// packs an operand that does not lie that way, and has TMA round both to TF32.
#define SGEMM_TF32_RUNG(name, ...)                                      \
    DECLARE_GEOMETRY(sgemm_##name, __VA_ARGS__)                         \
    MARK_AS(tf32, name)                                                 \
    ENTRY_POINT sgemm_##name(const __grid_constant__ TileParams p,      \
                             const __grid_constant__ TensorMaps maps) { \
        sgemm(p, maps);                                                 \
    }
