//! "Write this rung from the one below."

use super::definition::Goal::{self, AtLeast, AtMost, Needs};
use super::definition::{Edit, Exercise, Kind};
use crate::lab::counts::*;

pub const FROM_SHARED_MEMORY: Goal =
    AtMost(GLOBAL_LOADS, 0.1, "The inner loop must read shared memory, not global.");
pub const NO_CONFLICTS: Goal =
    AtMost(CONFLICTS, 0.05, "In one load or store, lanes want different words of the same bank.");
pub const COALESCED_LOADS: Goal = AtMost(
    SECTORS,
    4.0,
    "The loads are not coalesced: neighbouring threads of a warp read addresses that lie far apart.",
);
pub const OVERLAP: Goal = AtLeast(
    OVERLAPPED,
    0.8,
    "A step's copy must be on its way while the step before is multiplied.",
);
pub const BY_CP_ASYNC: Goal = AtLeast(ASYNC_COPIES, 0.9, "The tiles must be copied by cp.async.");
const ONE_BARRIER: Goal = AtMost(BARRIERS, 1.1, "With two stages, one barrier a step is enough.");

const fn write(
    rung: &'static str,
    goals: &'static [Goal],
    [task, hint, explanation]: [&'static str; 3],
    edits: &'static [Edit],
) -> Exercise {
    Exercise { name: rung, rung, kind: Kind::Write(goals), task, hint, explanation, edits }
}

#[rustfmt::skip]
pub const EXERCISES: &[Exercise] = &[
    write("naive",
        &[AtMost(STORES, 1.0, "Keep the sum in a register, and store it once.")],
        ["Give each thread its element of C, and write the loop over k.",
         "A block's first row is `blockIdx.y * TILE`, and its first column `blockIdx.x * TILE`. The grid \
          is rounded up, so some threads have no element.",
         "Any way of giving each element to one thread is right. This one is the slow way: \
          `threadIdx.x`, in which the threads of a warp differ, picks the row."],
        &[Edit("const int row = blockIdx", "row >= m", "    // TODO: pick this thread's row and column, and return if they lie outside C.\n    const int row = 0, col = 0;"),
          Edit("for (int i = 0; i < k;", "fmaf", "    // TODO: add up a row of A times a column of B.")]),
    write("coalesced",
        &[COALESCED_LOADS, AtMost(STORE_SECTORS, 4.0, "A warp must store 32 neighbouring floats.")],
        ["This is rung 1, which is right and slow. Have each warp read and write neighbouring addresses.",
         "The 32 threads of a warp have the same `threadIdx.y`. Which index of B and C must differ \
          among them for their addresses to be adjacent?",
         "A warp now has one row and 32 columns. Its load of A is one float, so one sector, and its load \
          of B is 128 adjacent bytes, so four. The mean is 2.5, where it was 16.5."],
        &[Edit("const int row = blockIdx", "const int col", "    // TODO: these two lines decide what a warp reads.\n    const int row = blockIdx.y * TILE + threadIdx.x;\n    const int col = blockIdx.x * TILE + threadIdx.y;")]),
    write("smem-blocking",
        &[FROM_SHARED_MEMORY, COALESCED_LOADS],
        ["Write a step of the main loop: copy both tiles into shared memory, and multiply them there.",
         "Each thread copies BK / TILE floats of each tile, and zeros where a tile reaches past an edge. \
          `a` and `b` point at its first ones. You need two barriers.",
         "Each float is fetched once for the block, and read by 32 threads. The first barrier keeps a \
          thread from reading what another has yet to write. The second keeps a fast thread from \
          overwriting what a slow one has yet to read."],
        &[Edit("// Zeros beyond the edges", "Nobody overwrites", "        // TODO: fill a_tile and b_tile, and add their product to sum.")]),
    write("tile-1d",
        &[FROM_SHARED_MEMORY, AtMost(SHARED_LOADS, 0.3, "One float of B must serve all TM sums.")],
        ["A thread now owns TM sums, one below the other. Write the inner loop.",
         "Make k the outer loop. The thread's sums are in rows `row` to `row + TM - 1` of the tile, all in \
          column `col`, and a tile's element is `a_tile.at[r][c]`.",
         "A float of B is loaded once for TM multiply-adds. The compiler loads A four steps of k at a \
          time, so a multiply-add takes 1/4 + 1/TM loads."],
        &[Edit("for (int k = 0; k < BK", "fmaf", "        for (int k = 0; k < BK; ++k) {\n            // TODO: add this k's terms to sums[0] to sums[TM - 1].\n        }")]),
    write("tile-2d",
        &[FROM_SHARED_MEMORY, AtMost(SHARED_LOADS, 0.07, "Each float of A must serve TN sums, and each of B must serve TM.")],
        ["A thread now owns TM x TN sums. Write the inner loop as an outer product.",
         "For each k, copy TM floats of A's column and TN floats of B's row into two small arrays. Then \
          multiply every pair.",
         "16 floats feed 64 multiply-adds, and the compiler loads them four at a time: one load for every 16."],
        &[Edit("float a_fragment[TM]", "fmaf", "            // TODO: add this k's outer product to sums.")]),
    write("vectorized",
        &[AtLeast(WIDE_LOADS, 0.9, "The tiles must be read from global memory 16 bytes at a time.")],
        ["Write the copy of one quad, four floats, into shared memory.",
         "Cast `from_first.address(row, col)` to `const float4*`. If the source is RowMajor, the quad \
          lies along a row of the tile. If not, it goes down a column.",
         "The load is one instruction either way. Only a quad that keeps its direction can also be stored in one."],
        &[Edit("const float4 quad", "to[0]", "        // TODO: copy the quad at (row, col) of from_first to\n        // tile.at[first.row + row][first.col + col].")]),
    write("warp-tiling",
        &[NO_CONFLICTS, FROM_SHARED_MEMORY],
        ["The threads own their sums as in rung 6, which is right and has bank conflicts. Lay them out \
          as the picture does.",
         "A warp's tile starts at row `warp / (BN / WN) * WM`. Within it a lane's first patch is QUAD \
          from its neighbour's, and its next patch lies past those of all the other lanes. Three places change.",
         "The lanes of one load now read adjacent quads, which lie in different banks. A thread's patches \
          are no longer neighbours, so the store must know their distance too."],
        &[Edit("const int warp =", "const int col", "    // TODO: where this thread's first patch lies.\n    const int row = thread / (BN / TN) * TM, col = thread % (BN / TN) * TN;"),
          Edit("for (int i = 0; i < TM; i += QUAD)", "&b_tile.at[k]", "            // TODO: where its other patches lie.\n            for (int i = 0; i < TM; i += QUAD) load_quad(&a_fragment[i], &a_tile.at[k][row + i]);\n            for (int j = 0; j < TN; j += QUAD) load_quad(&b_fragment[j], &b_tile.at[k][col + j]);"),
          Edit("store_patches", "store_patches", "    // TODO: the rows, and the columns, from one patch to the next.\n    c.from(corner.row + row, corner.col + col).store_patches<QUAD, QUAD>(sums);")]),
    write("double-buffered",
        &[OVERLAP, ONE_BARRIER],
        ["Write the start of a step, so that the next step's loads are on their way during the multiply. \
          Use one barrier.",
         "`prefetcher.load_next()` starts a step's loads, and `prefetcher.store(stage)` waits for them. \
          The first step's have been started already.",
         "A thread that stores into a stage has passed the barrier of the step before. Every other thread \
          has at least reached it, and each had by then finished reading this stage. That is why the second barrier can go."],
        &[Edit("Stage& stage =", "__syncthreads", "        // TODO: pick this step's stage, fill it, and start the next step's loads.\n        Stage& stage = stages[0];")]),
    write("register-prefetch",
        &[Needs("add_outer_product(sums, loaded.a, loaded.b);  // The last k.",
                "So the multiply-adds do not run a step behind the loads. Keep that line as it is.")],
        ["Write the inner loop, so that no multiply-add uses the fragments that have just been loaded.",
         "Load into a second `Fragments`, multiply `loaded`, and then make the new one `loaded`.",
         "The copy at the end costs nothing: the loop is unrolled, so the compiler only swaps the names of registers."],
        &[Edit("Fragments next;", "loaded = next", "            // TODO: load this k's fragments, as in rung 8, and multiply those of the k before.")]),
    write("large-tile",
        &[AtMost(SHARED_LOADS, 0.05, "Six loads must feed 128 multiply-adds.")],
        ["These are rung 9's sizes. Choose ones that take a quarter fewer shared loads, and check that nothing spills.",
         "A step of k takes (TM + TN) / 4 loads for TM x TN multiply-adds. An SM has 65536 registers, and a \
          thread at most 255.",
         "256 threads with 16x8 sums each cover 128x256. They need nearly all of an SM's registers, so \
          only one block fits."],
        &[Edit("constexpr int BM", "BLOCKS_PER_SM =", "// TODO: a larger tile for each thread.\nconstexpr int BM = 128, BN = 128, BK = 16;\nconstexpr int TM = 8, TN = 8;\nconstexpr int BLOCKS_PER_SM = 2;")]),
    write("cp-async",
        &[BY_CP_ASYNC, OVERLAP, ONE_BARRIER],
        ["Write the start of a step: wait for its stage, and start the copies for the next.",
         "`cp_async_wait<0>()` waits only for this thread's own copies. `copier.start_next(stage)` starts \
          a step's, and `cp_async_commit()` makes them a group that can be waited for.",
         "The barrier does two jobs. After it everybody's copies have landed, and nobody still reads the \
          stage that is about to be refilled."],
        &[Edit("cp_async_wait<0>", "cp_async_commit", "        // TODO: wait for stages[step % 2], and start filling the other.")]),
    write("warp-specialized",
        &[BY_CP_ASYNC, AtMost(BARRIERS, 0.2, "The two sides must meet on mbarriers, not at __syncthreads.")],
        ["Write a producer's step and a consumer's.",
         "common/pipeline.cuh has the `Cursor`. Each side waits on one barrier of the stage, does its work, \
          and calls `barrier_arrive` on the other.",
         "A producer arrives only when its copies have landed, and a consumer only when it has read the \
          stage. Neither ever waits for its own kind."],
        &[Edit("copier.start_next", "barrier_arrive", "        // TODO: wait for an empty stage, fill it, and say that it is full."),
          Edit("const Stage& stage = cursor", "barrier_arrive", "        // TODO: wait for a full stage, multiply it, and say that it is empty.")]),
    write("mma",
        &[AtLeast(ON_TENSOR_CORES, 1.0, "Every multiply-add must be part of an mma.")],
        ["Gather the fragments of A and B, and multiply them on the tensor cores.",
         "`a_tile.pair(row, k)` is this lane's part of the 8x8 block that starts there. A fragment of A is \
          four blocks, down and then across, and one of B is two. Then call `mma<T>(sums[i][j], of_a, of_b)`.",
         "`b_tile` holds B transposed, so its blocks are found by column and k, as A's are by row and k."],
        &[Edit("const Pair of_a[]", "mma<T>", "                // TODO: for each j, add 16x16 of A, from (row, k), times 16x8 of B,\n                // from (k, left + j * MMA_N), to sums[i][j].")]),
    write("mma-async",
        &[BY_CP_ASYNC],
        ["Start this thread's copies of a tile, with no branch.",
         "`cp_async_chunk(shared_address(to), from, bytes)` reads that many bytes, and fills the rest of 16 \
          with zeros. `lines.rows` and `lines.cols` say how much of the matrix is left from this thread's first chunk.",
         "A chunk past an edge is a copy of 0 bytes, so every thread runs the same instructions, and none waits."],
        &[Edit("const int bytes =", "i < lines.rows", "        // TODO: copy the chunk at (i, 0) of lines to at[line + i][along], for every\n        // LINES_AT_ONCE'th i.")]),
    write("mma-ldmatrix",
        &[AtMost(SHARED_LOADS, 0.5, "One ldmatrix must load four blocks."), NO_CONFLICTS],
        ["Load four 8x8 blocks with one ldmatrix.",
         "Lane 8b + i gives the address of line i of block b, and the caller has worked out b's corner. A \
          ColMajor tile's lines run across k, so it needs `ldmatrix<true>`, which transposes.",
         "The eight lines of a block are read together. The padding puts each in other banks."],
        &[Edit("const int i = lane_id() % 8", "ldmatrix<", "        // TODO: call ldmatrix<TRANSPOSE>(blocks, shared_address(...)) on this lane's line.")]),
    write("mma-swizzled",
        &[NO_CONFLICTS],
        ["This is rung 3 with its padding taken away, which is right and slow. End the bank conflicts, with no more shared memory.",
         "Eight chunks span the banks once. An ldmatrix reads the same chunk of eight lines in a row, and a \
          copy writes eight chunks of one line.",
         "Exclusive or with a fixed number only reorders a group of eight, so a line's chunks still span the banks \
          once. So does one chunk of eight lines, since each line has another number."],
        &[Edit("const unsigned chunk =", "chunk", "        // TODO: give each line its own order of chunks.\n        const unsigned chunk = along / CHUNK;")]),
    write("mma-large-tile",
        &[AtMost(SHARED_LOADS, 0.26, "Eight ldmatrix must feed 32 mma.")],
        ["This is rung 5's warp tile. Choose one that takes a third fewer shared loads, and check that nothing spills.",
         "For 16 of k, a warp makes (WM + WN) / 16 loads for WM x WN / 128 products. A thread holds WM x WN / 32 sums.",
         "Four warps with 64x64 each cover the tile. Three such blocks leave a thread 168 registers, of which 128 hold sums."],
        &[Edit("constexpr int WM", "WN", "// TODO: a larger tile for each warp.\nconstexpr int WM = 64, WN = 32;")]),
    write("mma-pipelined",
        &[OVERLAP, ONE_BARRIER],
        ["Write the start of a step. `start(step)` starts that step's copies as one group, and the first \
          STAGES - 1 have been started.",
         "`cp_async_wait<N>()` lets the newest N groups stay on their way. How many are newer than this step's?",
         "The stage that is refilled is the one that the last step read, so its copies must come after the barrier."],
        &[Edit("cp_async_wait<", "start(step + STAGES", "        // TODO: wait for this step's stage, and start filling the one that is free.")]),
    write("modular-int8",
        &[],
        ["Reduce each sum to one byte. The last pass wants the r from 0 to m - 1 for which r * 2^32 + x \
          is a multiple of m. Use no division.",
         "`m.inverse` times `m.value` is 1 modulo 2^32. So for any y of 32 bits, the low word of \
          `(y * m.inverse) * m.value` is y. What is its high word? Add 2^23 times m to x first, since x may be negative.",
         "With t = y * inverse, t * m = y + r * 2^32, so that is a multiple of m. Adding 2^23 * m to x adds \
          2^23 to t, which the multiply-add does for free. The same two lines serve m = 256, whose `inverse` only shifts x's last byte to the top."],
        &[Edit("// Montgomery's reduction", "return uint64_t", "__device__ __forceinline__ uint32_t residue(int32_t x, const Modulus& m) {\n    // TODO: two instructions. With m = 256, which has an `inverse` of 2^24, they must give x's last byte.\n    return x & 0xff;\n}")]),
];
