//! Questions that a GPU answers, each with what an H100 said.

use super::definition::{Edit, Exercise, Kind};

macro_rules! sweep {
    ($rung:literal, $options:literal, [$task:literal, $hint:literal, $why:literal] $(, $edit:expr)*) => {
        Exercise {
            name: concat!("sweep-", $rung),
            rung: $rung,
            kind: Kind::Sweep {
                options: concat!("--quick ", $options),
                recorded: include_str!(concat!("../../../results/h100-80gb-hbm3/sweeps/", $rung, ".json")),
            },
            task: $task,
            hint: $hint,
            explanation: $why,
            edits: &[$($edit),*],
        }
    };
}

#[rustfmt::skip]
pub const EXERCISES: &[Exercise] = &[
    sweep!("naive", "-D TILE=8,16,32 --shape 2048 --rung coalesced",
        ["How many rows does a warp span with each TILE? Predict the sectors per load, and the order of the times.",
         "A warp is 32 threads in the order of `threadIdx.x`, and then of `threadIdx.y`.",
         "A warp spans TILE rows, so a load of A takes TILE sectors, and one of B takes one. L1 is the limit, so half the sectors take about half the time."]),
    sweep!("smem-blocking", "-D BK=32,64,128 --rung coalesced",
        ["The loads for each multiply-add are the same for every BK. Why does the speed change?",
         "Count what happens once a step.",
         "Each step has two barriers, and a wait for global memory during which the block multiplies nothing. A longer step has fewer of them."]),
    sweep!("tile-1d", "-D TM=8,16,32,64 --rung tile-2d",
        ["Predict the shared loads for each multiply-add at each TM. Which is fastest?",
         "A multiply-add takes 1/4 + 1/TM loads. `ladder try` also prints each variant's spills, with or without a GPU.",
         "The loads fall from 0.375 to 0.281 and then hardly further, while 64 sums leave an SM very few warps. The two short columns also spill: their blocks have more threads, and BLOCKS_PER_SM leaves each fewer registers."]),
    sweep!("tile-2d", "-D TM=8,16 -D TN=4,8 --rung tile-1d",
        ["By the count of loads, a square beats a thinner tile of the same area. Does 8x8 beat 16x4?",
         "With `--device emulator`, compare their wavefronts as well as their loads.",
         "No. With TN=4 the lanes read adjacent groups of four floats of B, so 16x4 has more loads and no bank conflicts, and makes fewer wavefronts. Rung 7 gets the same with a square."]),
    sweep!("vectorized", "-D TRANSPOSE=0,1 --rung tile-2d",
        ["This rung widens the copies and transposes A. With TRANSPOSE=0 it only widens them. Which part earns the gain?",
         "How wide were the shared loads of rung 5? `ladder profile tile-2d --inner-loop` shows them.",
         "The wide copies gain nothing alone: shared memory is the limit, and the shared loads are as many and as wide as in rung 5. The gain comes with the transposition, after which a thread needs only one k of A in registers at a time. Most likely the compiler then places the operands better: the dispatch stall falls."],
        Edit("constexpr int BLOCKS_PER_SM", "BLOCKS_PER_SM", "constexpr int BLOCKS_PER_SM = 2;\nconstexpr bool TRANSPOSE = true;"),
        Edit("__shared__ Tile<BK, BM>", "a_tile", "    __shared__ Tile<TRANSPOSE ? BK : BM, TRANSPOSE ? BM : BK> a_tile;"),
        Edit("const auto a_rest", "copy_whole(b_tile",
"        const auto a_rest = [&] {
            if constexpr (TRANSPOSE) return a.transposed().from(step * BK, corner.row);
            else return a.from(corner.row, step * BK);
        }();
        const auto b_rest = b.from(step * BK, corner.col);
        if (a_rest.covers_in_quads(TRANSPOSE ? BK : BM, TRANSPOSE ? BM : BK) && b_rest.covers_in_quads(BK, BN)) {
            copy_whole(a_tile, a_rest);
            copy_whole(b_tile, b_rest);
        } else {
            copy_ragged<THREADS>(a_tile, a_rest);
            copy_ragged<THREADS>(b_tile, b_rest);
        }"),
        Edit("load_quad(&a_fragment", "load_quad", "            for (int i = 0; i < TM; ++i) a_fragment[i] = TRANSPOSE ? a_tile.at[k][row + i] : a_tile.at[row + i][k];")),
    sweep!("warp-tiling", "-D TM=8,16 -D LANES_M=4,8 --rung vectorized",
        ["Which matters more: the thread's tile, or how the lanes are laid out?",
         "Both layouts are free of conflicts. A larger tile halves the warps.",
         "The layout makes no difference. The larger tile is slower here, since this rung still waits for every step, and needs the other warps to fill the gaps. Rung 10 comes back to it."]),
    sweep!("large-tile", "-D TM=8,16 --rung register-prefetch",
        ["WarpTile also lays its lanes out diagonally. With TM=8 it differs from rung 9 only in that, \
          the block's size and a longer step. Which part earns the gain?",
         "Count the shared loads for each multiply-add, and the registers that a thread may have.",
         "The larger tile does. With TM=8 the block has 512 threads with 128 registers each, which spill, and all 16 warps of the SM stop at the same barrier."]),
    sweep!("cp-async", "-D BK=16,32,64 --rung large-tile",
        ["At BK=16 this rung differs from the one below in cp.async alone. What does that earn? Does a longer step help?",
         "cp.async cannot transpose a quad, so A goes float by float.",
         "Nothing is gained on an H100. The stores that cp.async saves are paid back by copying A float by float, and the longest step is the slowest. What it does bring is a copy that needs no registers, on which the next rung builds."]),
    sweep!("warp-specialized", "-D BK=16 -D STAGES=2,4 --rung warp-specialized",
        ["Halve the step, so that more stages fit. Do they win back what the shorter step costs?",
         "Read the spread before you believe a difference.",
         "Four stages win back most of it, and no more. Two long ones were already enough to hide the copies."]),
    sweep!("tma-persistent", "-D PERSISTENT=0,1 -D BAND=1,16 --layout TN --rung warp-specialized",
        ["This rung has TMA, blocks that stay, and tiles in bands. Turn the last two off. Which part earns the gain?",
         "A tile takes hundreds of microseconds here, and DRAM is nearly idle.",
         "TMA does, with the step of 64 that comes with it. The other two are within the spread of each other. They are there for rung 14, which needs blocks that stay."],
        Edit("SGEMM_TMA_RUNG(", "SGEMM_TMA_RUNG", "SGEMM_TMA_RUNG(tma_persistent, BM, BN, BK, THREADS, sizeof(Shared), /*blocks_per_sm=*/1)\n#if !PERSISTENT\nONE_BLOCK_PER_TILE()\n#endif")),
    sweep!("mma-bands", "-D BAND=1,4,16,64 --shape 8192 --rung mma-swizzled",
        ["C has 64x64 tiles, and an H100 runs 264 blocks at once. With each BAND, how many rows of A's tiles and columns of B's does a wave read? Predict the order of the times.",
         "A wave covers BAND rows and 264 / BAND columns, or if C has fewer columns, more rows.",
         "With 16 a wave reads 16 rows and 17 columns. With each of the others it reads 64 of one and 4 or 5 of the other, which is twice as much, and those three take the same time."]),
    sweep!("mma-pipelined", "-D STAGES=2,3,4 --shape 8192 --rung mma-large-tile",
        ["More stages hide a longer wait. Do four beat three?",
         "A stage takes 32 KiB, and an SM of an H100 has 228.",
         "No. Four leave room for one block on an SM, and then nothing covers its barriers and its epilogue. On an H100 two are as fast as three."]),
    sweep!("wgmma", "-D TMA=0,1 -D BN=128,256 --shape 8192 --rung mma-pipelined",
        ["With TMA=0 the threads copy the tiles, and with BN=128 the tile is that of the rung below. What do wgmma, TMA and the wider tile each earn?",
         "A step fetches 48 KiB for 128x256x64 multiply-adds, or 32 KiB for half as many.",
         "wgmma alone gains hardly anything: the threads' copies and two barriers a step hold it back. TMA then adds three tenths, and the wider tile, which fetches a quarter less for each multiply-add, another fifth."],
        Edit("#include \"common/tile_order", "tile_order", "#include \"common/mma_tile.cuh\"\n#include \"common/tile_order.cuh\""),
        Edit("constexpr int STAGES", "STAGES", "constexpr int STAGES = 4;\nconstexpr bool TMA = true;"),
        Edit("if (threadIdx.x != 0 ||", "Stage& stage",
"        Stage& stage = shared.stages[step % STAGES];
        if (!TMA && step < steps) {
            // A panel is laid out as an MmaTile of 64x64.
            auto* a = reinterpret_cast<MmaTile<A, PANEL, BK, THREADS>*>(&stage.a);
            auto* b = reinterpret_cast<MmaTile<transpose(B), PANEL, BK, THREADS>*>(&stage.b);
#pragma unroll
            for (int i = 0; i < BM; i += PANEL) {
                a[i / PANEL].start_fill(p.matrix_a<A, T>().from(corner.row + i, step * BK));
            }
#pragma unroll
            for (int j = 0; j < BN; j += PANEL) {
                b[j / PANEL].start_fill(p.matrix_b<B, T>().transposed().from(corner.col + j, step * BK));
            }
        }
        if (!TMA) return cp_async_commit();
        if (threadIdx.x != 0 || step >= steps) return;"),
        Edit("barrier_wait(", "barrier_wait(",
"        if (TMA) {
            barrier_wait(shared.full[step % STAGES], /*parity=*/step / STAGES % 2);
        } else {
            cp_async_wait<STAGES - 1>();
            fence_shared_writes();
            __syncthreads();
        }")),
    sweep!("wgmma-persistent", "-D DEFER=0,1 -D REVERSE=0,1 --shape 8192 --rung wgmma-tma-store",
        ["With DEFER=0 a tile is stored at once, and with REVERSE=0 every wave and band goes the same way. The blocks still stay. Which part earns the gain?",
         "A tile takes about 100 microseconds here. What does a new block have to wait for?",
         "Neither does: all four are within the spread of each other, and over a percent ahead of the rung below. So keeping the blocks earns the gain: none has to start, and the ring fills for the next tile while the consumers finish this one."],
        Edit("constexpr int BAND", "BAND", "constexpr int BAND = 16;\nconstexpr bool DEFER = true;\nconstexpr bool REVERSE = true;"),
        Edit("using TileOrder", "TileOrder", "using TileOrder = std::conditional_t<REVERSE, SnakeOrder<BM, BN, BAND>, BandOrder<BM, BN, BAND>>;"),
        Edit("backwards = !backwards", "backwards", "        backwards = REVERSE && !backwards;"),
        Edit("TmaStoreEpilogue<T, BN>", "epilogue", "    TmaStoreEpilogue<T, BN, HalfParams, DEFER> epilogue(shared.boxes[group.warp], p, maps.c);")),
    sweep!("wgmma-cluster", "-D CLUSTER=2,4 --shape 8192 --rung wgmma-persistent",
        ["A cluster of four reads less still. Does it win?",
         "A card's SMs come in groups (GPCs), and a cluster must fit in one. Not every group's count divides by four.",
         "No. Only 120 of an H100's 132 SMs can be grouped in fours, which is fewer than this grid asks for. The last clusters then have to wait for the first to finish all their tiles."]),
];
