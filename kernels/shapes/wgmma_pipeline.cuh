// The pipeline of the rung `wgmma-persistent`, at any size of tile and over pieces. Its tensor maps
// have a layer for each member of the batch, or one for an operand that all members share.
#pragma once

#include "common/group_tile.cuh"
#include "common/hopper.cuh"
#include "common/outbox.cuh"
#include "common/pipeline.cuh"
#include "shapes/pieces.cuh"

// C's comes first, as for the other tile kernels.
struct Maps {
    const TensorMap &c, &a, &b;
};

template <int ROWS, int COLS, int STAGES, int BLOCKS>
struct WgmmaPipeline {
    static constexpr int BM = ROWS, BN = COLS, BK = PANEL, BLOCKS_PER_SM = BLOCKS;
    static constexpr int CONSUMERS = BM / WGMMA_M * WARPGROUP_SIZE;

    // Only the largest tiles need the registers of a whole warpgroup of producers.
    static constexpr bool MOVE_REGISTERS = BM * BN > 128 * 128;
    static constexpr int PRODUCER_REGISTERS = 32, CONSUMER_REGISTERS = BM > 128 ? 160 : 232;

    // Whether there are registers to keep a tile's results in while the next tile begins.
    static constexpr bool KEEPS = BM <= 128;
    static constexpr int THREADS = CONSUMERS + (MOVE_REGISTERS ? WARPGROUP_SIZE : WARP_SIZE);
    static_assert(registers_suffice(THREADS, CONSUMERS, PRODUCER_REGISTERS, CONSUMER_REGISTERS) ||
                      !MOVE_REGISTERS,
                  "the consumers claim more registers than the block has");
    static_assert(STAGES >= 2, "a consumer holds two stages at once");

    using Stage = SwizzledStage<BM, BN, BK>;

    struct Shared {
        Boxes boxes[CONSUMERS / WARP_SIZE];
        Ring<Stage, STAGES> ring;
    };

    template <typename T>
    static DEVICE void run(const PieceParams& p, const Maps& maps) {
        Shared& shared = shared_memory<Shared>();
        if (thread_id() == 0) {
            shared.ring.init(/*producers=*/1, /*consumers=*/CONSUMERS / WARP_SIZE);
            fence_barrier_init();
        } else if (thread_id() == CONSUMERS) {
            tma_prefetch_map(maps.a), tma_prefetch_map(maps.b);
            if (p.c_has_map) tma_prefetch_map(maps.c);
        }
        sync_block();

        if (warp_id() >= CONSUMERS / WARP_SIZE) {
            if constexpr (MOVE_REGISTERS) give_up_registers<PRODUCER_REGISTERS>();
            if (thread_id() != CONSUMERS) return;
            p.with_orders([&](auto orders) { produce(shared, p, maps, orders); });
        } else {
            if constexpr (MOVE_REGISTERS) claim_registers<CONSUMER_REGISTERS>();
            consume<T>(shared, p, maps);
        }
    }

  private:
    template <Order A, Order B>
    static DEVICE void produce(Shared& shared, const PieceParams& p, const Maps& maps,
                               Orders<A, B>) {
        Cursor cursor(shared.ring);
        bool is_first = true;
        for_each_piece<BM, BN, BK>(p, [&](const Piece& piece) {
            const int row = piece.corner.row, col = piece.corner.col;
            const int of_a = p.a.stride == 0 ? 0 : piece.member;
            const int of_b = p.b.stride == 0 ? 0 : piece.member;
            for (int step = 0; is_first && p.prefetches && step < min(2, piece.steps); ++step) {
                prefetch_tile<A, BM>(maps.a, row, piece.k<BK>(step), of_a);
                prefetch_tile<B, BN>(maps.b, col, piece.k<BK>(step), of_b);
            }
            is_first = false;
            wait_for_earlier_launches();
            if (p.hurries) let_next_launch_start();
            for (int step = 0; step < piece.steps; ++step, cursor.advance()) {
                Stage& stage = cursor.wait_until_empty();
                barrier_arrive_expecting(cursor.full(), sizeof(stage));
                const int k = piece.k<BK>(step);
                load_tile<A>(stage.a, maps.a, row, k, cursor.full(), of_a);
                load_tile<B>(stage.b, maps.b, col, k, cursor.full(), of_b);
            }
        });
    }

    template <typename T>
    static DEVICE void consume(Shared& shared, const PieceParams& p, const Maps& maps) {
        Fragment sums[BN / MMA_N];
        const int warp = warp_id();
        Outbox<T, BN, PieceParams, KEEPS> outbox(shared.boxes[warp], p, maps.c);
        Cursor cursor(shared.ring);
        wait_for_earlier_launches();
        const auto release = [&] {
            if (lane_id() == 0) barrier_arrive(cursor.last_empty());
        };
        for_each_piece<BM, BN, BK>(p, [&](const Piece& piece) {
            p.with_orders([&](auto orders) {
                constexpr Order A = decltype(orders)::A, B = transpose(decltype(orders)::B);
                // If the loop could be skipped, ptxas would run its wgmmas one at a time.
                int step = 0;
                do {
                    start_product<T, A, B>(sums, cursor.wait_until_full(), warp,
                                           /*is_first=*/step == 0);
                    wgmma_wait<1>(sums);
                    if (step > 0) release();
                    if constexpr (KEEPS) outbox.send_next();
                    cursor.advance();
                } while (++step < piece.steps);
                wgmma_wait<0>(sums);
            });
            release();
            outbox.take(sums, {piece.corner.row + warp * MMA_M, piece.corner.col}, piece.layer);
        });
        outbox.finish();
    }
};

#define WGMMA_ENTRY(entry, T)                                                                     \
    ENTRY_POINT entry(const __grid_constant__ PieceParams p, const __grid_constant__ TensorMap c, \
                      const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b) { \
        Kernel::run<T>(p, {c, a, b});                                                             \
    }

// Makes a tile kernel of the file's Kernel, with an entry point for each type.
#define WGMMA_KERNEL(name)                                        \
    DECLARE_TILE_GEOMETRY(name, Kernel, /*box_m=*/0, /*box_n=*/0) \
    WGMMA_ENTRY(name##_f16, F16)                                  \
    WGMMA_ENTRY(name##_bf16, BF16)
