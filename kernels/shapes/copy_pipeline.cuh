// The pipeline of the rung `warp-specialized`, for blocks that stay and take piece after piece.
// Half of the producers copy A and half B. They never wait for a copy, so every stage can be on its
// way.
#pragma once

#include "common/pipeline.cuh"
#include "shapes/line_copy.cuh"

// Or the emulator would link one build's lambdas into both the Hopper build and the portable one.
namespace {

// Sums says what the consumers make of a stage: see fma_tile.cuh, mma_tile.cuh and dmma_tile.cuh.
// If it needs more registers than a thread starts with, they claim REGISTERS, on Hopper alone.
template <typename Sums, int STAGES, int BLOCKS, int REGISTERS = 0, int PRODUCERS = WARPGROUP_SIZE>
struct CopyPipeline {
    static constexpr int BM = Sums::BM, BN = Sums::BN, BK = Sums::BK, BLOCKS_PER_SM = BLOCKS;
    static constexpr int CONSUMERS = Sums::THREADS, THREADS = CONSUMERS + PRODUCERS;

    using Stage = typename Sums::Stage;
    using Scratch = typename Sums::Scratch;

    struct Shared {
        Ring<Stage, STAGES> ring;
        Scratch scratches[CONSUMERS / WARP_SIZE];
    };

    static DEVICE void run(const PieceParams& p, const TensorMap& c) {
        Shared& shared = shared_memory<Shared>();
        if (thread_id() == 0) shared.ring.init(PRODUCERS, CONSUMERS);
        sync_block();

        if (warp_id() >= CONSUMERS / WARP_SIZE) {
            if constexpr (MOVE_REGISTERS) give_up_registers<PRODUCER_REGISTERS>();
            if (warp_id() < (CONSUMERS + TEAM) / WARP_SIZE) {
                produce<&Stage::a, &Coord::row>(shared, p, p.a, p.m);
            } else {
                produce<&Stage::b, &Coord::col>(shared, p, p.b, p.n);
            }
        } else {
            if constexpr (MOVE_REGISTERS) claim_registers<REGISTERS>();
            consume(shared, p, c);
        }
    }

  private:
    using T = typename Sums::Element;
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
    static DEVICE void produce(Shared& shared, const PieceParams& p, const Input& input, int rows) {
        Cursor cursor(shared.ring);
        for_each_piece<BM, BN, BK>(p, [&](const Piece& piece) {
            const T* data = static_cast<const T*>(input.data) + piece.member * input.stride;
            for (int step = 0; step < piece.steps; ++step, cursor.advance()) {
                const int top = piece.corner.*TOP, k = piece.k<BK>(step);
                const unsigned thread = team_thread();
                auto& tile = cursor.wait_until_empty().*TILE;
                using Tile = std::remove_reference_t<decltype(tile)>;
                if (input.order == RowMajor) {
                    const Matrix<RowMajor, T> lines = {data, input.ld, rows, p.k,
                                                       /*aligned=*/false};
                    Tile::template AlongK<TEAM>::start(tile.first(), lines.from(top, k),
                                                       input.alignment, thread, cursor.full());
                } else {
                    const Matrix<RowMajor, T> lines = {data, input.ld, p.k, rows,
                                                       /*aligned=*/false};
                    Tile::template AcrossK<TEAM>::start(tile.first(), lines.from(k, top),
                                                        input.alignment, thread, cursor.full());
                }
            }
        });
        cp_async_commit();
        cp_async_wait<0>();
    }

    static DEVICE void consume(Shared& shared, const PieceParams& p, const TensorMap& c) {
        Cursor cursor(shared.ring);
        for_each_piece<BM, BN, BK>(p, [&](const Piece& piece) {
            Sums sums;
            wait_for_earlier_launches();
            if (p.hurries) let_next_launch_start();
            // A warp whose sums all lie outside C leaves the SM to the others. The shuffle keeps
            // the compiler from working that out again in every step.
            const bool has_work = sums.corner.row < p.m - piece.corner.row &&
                                  sums.corner.col < p.n - piece.corner.col;
            const int end = __shfl_sync(~0u, has_work ? p.k : 0, 0);
            Sums::with_orders(p, [&](auto orders) {
                for (int step = 0; step < piece.steps; ++step, cursor.advance()) {
                    sums.multiply(cursor.wait_until_full(), end - piece.k<BK>(step), orders);
                    barrier_arrive(cursor.empty());
                }
            });
            sums.store(p, piece, shared.scratches[warp_id()], c);
        });
        Scratch::wait_until_vacant(p, lane_id());
    }
};

}  // namespace

// Where this warp's WM x WN sums start in a block's tile that is BN wide.
template <int BN, int WM, int WN>
DEVICE Coord warp_corner() {
    const unsigned warp = warp_id();
    return {int(warp / (BN / WN) * WM), int(warp % (BN / WN) * WN)};
}

// For sums on the tensor cores, which take tiles as the operands lie and store from their
// registers.
struct InAnyOrder {
    struct Scratch {
        static DEVICE void wait_until_vacant(const PieceParams&, unsigned) {}
    };

    template <typename Work>
    static DEVICE void with_orders(const PieceParams& p, Work work) {
        p.with_orders(work);
    }
};

#define COPY_ENTRY(entry, Kernel)                            \
    ENTRY_POINT entry(const __grid_constant__ PieceParams p, \
                      const __grid_constant__ TensorMap c) { \
        Kernel::run(p, c);                                   \
    }
