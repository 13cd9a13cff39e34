// Stream-k: the tiles that make no whole wave are cut along k into pieces, so that every SM has
// work until the end. With fewer tiles than SMs that is all of them, which is split-k.
//
//                 k ------------------------------------->
//     tile 0     [   cluster 0   ][   cluster 3   ][ 6 ]      Three tiles on seven clusters. Those
//     tile 1     [   cluster 1   ][   cluster 4   ][ 6 ]      that start at the same k share their
//     tile 2     [   cluster 2   ][   cluster 5   ][ 6 ]      reads in the L2 cache.
//
// Each warp leaves its sums of a piece in the workspace and counts it. The one that counts the last
// piece adds them all up, in the order of k. So none waits for another, and the bits do not depend
// on which comes last.
#pragma once

#include "library/scheduler.cuh"
#include "library/wave_barrier.cuh"

struct HOST_TYPE StreamK {
    // The jobs are the whole tiles, then the first piece of each tile that is cut, and so on. Up to
    // `long_jobs` each piece has a cluster to itself. The other clusters share out the short ones.
    int whole_tiles, long_jobs, jobs;
    Divisor cut_tiles;
    int pieces;         // Of each tile that is cut.
    int piece_parts;    // In a row of each piece but the last: two for each of its k.
    float* sums;        // For each cut tile and warp, those of each piece.
    uint32_t* arrived;  // For each cut tile and warp, the pieces that are there. Zero at launch.
    int counts;         // Of those.
    uint32_t* waves;    // For a WaveBarrier.
};

struct Piece : WorkTile {
    int cut_tile;  // Of a block, and negative for a whole tile.
    int index;     // Among that tile's pieces.

    DEVICE bool is_cut() const { return cut_tile >= 0; }
};

template <int ROWS, int COLS, int DEPTH, int CLUSTER_SIZE>
struct StreamKScheduler
    : PersistentScheduler<ROWS, COLS, DEPTH, CLUSTER_SIZE, /*SERPENTINE=*/true> {
    // The blocks of a cluster keep in step anyway.
    struct Pace : WaveBarrier {
        template <typename Params>
        DEVICE explicit Pace(const Params& of)
            : WaveBarrier(of.stream_k.waves, gridDim.x / CLUSTER_SIZE) {}

        DEVICE void before_tile(const Piece& work) {
            work.is_cut() || blockIdx.x % CLUSTER_SIZE != 0 ? skip() : wait(work.steps);
        }
    };

    // `of.stream_k` is the host's plan.
    template <typename Visit, typename Params>
    static DEVICE void for_each_tile(const TileParams& p, Visit visit, const Params& of) {
        const StreamK& s = of.stream_k;
        const int cluster = blockIdx.x / CLUSTER_SIZE, clusters = gridDim.x / CLUSTER_SIZE;
        const int all_steps = ceil_div(p.k, DEPTH), piece_steps = unsigned(s.piece_parts) / DEPTH;
        bool backwards = false;
        for (int job = cluster < s.whole_tiles ? cluster : s.whole_tiles + cluster; job < s.jobs;) {
            const bool is_cut = job >= s.whole_tiles;
            const auto [piece, tile] = s.cut_tiles.divide(is_cut ? job - s.whole_tiles : 0);
            Piece work = {
                StreamKScheduler::work_tile(p, is_cut ? s.whole_tiles + tile : job, backwards),
                is_cut ? tile * CLUSTER_SIZE + int(blockIdx.x % CLUSTER_SIZE) : -1, piece};
            work.begin = piece * piece_steps;
            work.steps = is_cut ? min(piece_steps, all_steps - work.begin) : all_steps;
            visit(work);
            if (job < s.whole_tiles) {
                job = job + clusters < s.whole_tiles ? job + clusters : s.whole_tiles + cluster;
                backwards = !backwards;
            } else {
                job = job < s.long_jobs ? s.jobs : job + clusters - (s.long_jobs - s.whole_tiles);
            }
        }
    }
};

// Adds up a warp's N fragments over the pieces of a tile. A piece has room for three planes of
// them. The whole warp calls together.
template <int N, int WARPS>
class PieceSums {
  public:
    DEVICE PieceSums(const StreamK& s, const Piece& work, int warp)
        : s(s), work(work), warp(warp) {}

    DEVICE void leave(const Fragment (&sums)[N], int plane) const {
        float4* to = set(work.index, plane);
#pragma unroll
        for (int j = 0; j < N; ++j) {
            __stcg(to + j * WARP_SIZE, (float4{sums[j][0], sums[j][1], sums[j][2], sums[j][3]}));
        }
    }

    DEVICE void fetch(Fragment (&sums)[N], int piece, int plane) const {
        const float4* from = set(piece, plane);
#pragma unroll
        for (int j = 0; j < N; ++j) {
            const float4 quad = __ldcg(from + j * WARP_SIZE);
            sums[j][0] = quad.x, sums[j][1] = quad.y, sums[j][2] = quad.z, sums[j][3] = quad.w;
        }
    }

    // Counts the piece that this warp has left. The last sets the count back for the next launch.
    DEVICE bool is_last_to_arrive() const {
        __threadfence();
        sync_warp();
        uint32_t before = 0;
        if (lane_id() == 0) before = atomic_add(s.arrived + patch(), 1);
        const bool is_last = int(__shfl_sync(~0u, before, 0)) == s.pieces - 1;
        if (is_last && lane_id() == 0) atomic_add(s.arrived + patch(), -s.pieces);
        __threadfence();
        return is_last;
    }

    // Knuth's two-sum keeps all that each addition rounds away, so only the result is rounded.
    DEVICE void add_up(Fragment (&sums)[N], int first_plane, int planes) const {
        Fragment lost[N] = {};
#pragma unroll
        for (int i = 0; i < N * 4; ++i) sums[i / 4][i % 4] = 0.0f;
#pragma unroll 1
        for (int piece = 0; piece < planes * s.pieces; ++piece) {
            Fragment next[N];
            fetch(next, piece, first_plane);
#pragma unroll
            for (int i = 0; i < N * 4; ++i) {
                const float more = next[i / 4][i % 4];
                const float before = sums[i / 4][i % 4], sum = before + more, taken = sum - before;
                lost[i / 4][i % 4] += (before - (sum - taken)) + (more - taken);
                sums[i / 4][i % 4] = sum;
            }
        }
#pragma unroll
        for (int i = 0; i < N * 4; ++i) sums[i / 4][i % 4] += lost[i / 4][i % 4];
    }

  private:
    static constexpr int PLANES = 3;
    static constexpr int SET = N * WARP_SIZE;  // In quads.

    DEVICE int patch() const { return work.cut_tile * WARPS + warp; }

    DEVICE float4* set(int piece, int plane) const {
        return reinterpret_cast<float4*>(s.sums) + lane_id() +
               ((patch() * PLANES + plane) * s.pieces + piece) * SET;
    }

    const StreamK& s;
    const Piece& work;
    const int warp;
};
