// What a lane of the SYMV rungs that read each element once has besides its axpys: its part of x,
// and a place in shared memory for the dots of its warp.
#pragma once

#include "level2/strip.cuh"

// Holds a dot for each of a tile's lines and each warp of a team, and afterwards the axpys.
constexpr int SCRATCH_BYTES = 4 * FACTOR_BYTES,
              TRIANGLE_SHARED_BYTES = SCRATCH_BYTES + FACTOR_BYTES;

// Its team is whole warps.
template <typename T, int THREADS, int CHUNKS>
class TriangleLane : public Lane<T, THREADS, CHUNKS> {
    using Base = Lane<T, THREADS, CHUNKS>;
    static_assert(sizeof(T[THREADS][Base::IN_CHUNKS]) <= SCRATCH_BYTES,
                  "the axpys must fit shared memory");

  public:
    using Line = typename Base::Share;

    const int teams;

    // The tile's lines that have all of the strip, and those that the diagonal crosses in it. The
    // first of each is this team's.
    Span whole, crossed;

    DEVICE TriangleLane(const MatVecParams& p, const MatrixTile& tile)
        : Base(p, tile, Team(p.team, warp_id())), teams(THREADS / p.team), p(p), tile(tile) {
        const auto before = [&](int global) {
            return min(max(p.distribution.before(global) - tile.first_line, 0), tile.lines);
        };
        const auto first_from = [&](int line) {
            return line + ((this->team.index - line) & (teams - 1));
        };
        const int begin = before(tile.start), end = before(tile.start + tile.width);
        whole = p.part == LinePart::BeforeDiagonal ? Span{first_from(end), tile.lines}
                                                   : Span{first_from(0), begin};
        crossed = {first_from(begin), end};
        source = tile.line<T>(p, whole.begin);
    }

    // The whole block calls together.
    DEVICE void load_x() {
#pragma unroll
        for (int i = 0; i < Base::ELEMENTS; ++i) {
            if (this->has(i)) x[i] = p.x.at<T>(tile.start + this->position(i));
        }
#pragma unroll
        for (T& element : x) element = p.for_dot(element);
        load_factors<T, THREADS>(p, tile, 1, factors());
        sync_block();
    }

    // Of the team's next whole line. Only starts the loads: the lane waits where it first uses what
    // they bring.
    DEVICE Line load(int index) {
        const Line line = Base::load(source, index < whole.end);
        source += teams * p.ld;
        sync_warp();  // Keeps the compiler from moving them down to there.
        return line;
    }

    // One that does not exist is zeros, and so is its factor.
    DEVICE void use(const Line& line, int index, bool exists = true) {
        const T factor = exists ? factors()[index] : T{};
        T dot = {};
#pragma unroll
        for (int i = 0; i < Base::ELEMENTS; ++i) {
            dot = multiply_add(line[i], x[i], dot);
            this->axpys[i] = multiply_add(line[i], factor, this->axpys[i]);
        }
        keep_dot(index, dot, exists);
    }

    // Zeros cannot stand in for what is beyond the diagonal: an infinite x would make them NaN.
    DEVICE void use_crossed_lines() {
        constexpr int AT_ONCE = 2;
        for (int index = crossed.begin; index < crossed.end; index += AT_ONCE * teams) {
            Line lines[AT_ONCE];
            Span spans[AT_ONCE];
#pragma unroll
            for (int r = 0; r < AT_ONCE; ++r) {
                const int at = index + r * teams;
                spans[r] = at < crossed.end ? tile.span(p, at) : Span{0, 0};
                lines[r] = this->load_within(tile.line<T>(p, at), spans[r]);
            }
            sync_warp();  // As in load().
#pragma unroll
            for (int r = 0; r < AT_ONCE; ++r) {
                // Keeps the compiler from holding each element's predicate since the loads.
                if (Base::SIZE > 1) spans[r] = {opaque(spans[r].begin), opaque(spans[r].end)};
                const T factor = factors()[min(index + r * teams, tile.lines - 1)];
                T dot = {};
#pragma unroll
                for (int i = 0; i < Base::ELEMENTS; ++i) {
                    if (!this->has(i, spans[r])) continue;
                    dot = multiply_add(lines[r][i], x[i], dot);
                    this->axpys[i] = multiply_add(lines[r][i], factor, this->axpys[i]);
                }
                keep_dot(index + r * teams, dot, index + r * teams < crossed.end);
            }
        }
    }

    // The whole block calls together.
    DEVICE void put_sums() const {
        sync_block();
        for (int index = thread_id(); index < tile.lines; index += THREADS) {
            if (tile.span(p, index).is_empty()) continue;
            T dot = scratch()[index * warps()];
#pragma unroll 1
            for (int warp = 1; warp < warps(); ++warp)
                dot = dot + scratch()[index * warps() + warp];
            tile.put_dot<T>(p, index, dot);
        }
        this->put_axpys(p, tile, scratch());
    }

  private:
    DEVICE static T* factors() { return scratch() + SCRATCH_BYTES / sizeof(T); }

    // Takes the lane's share of a line's dot. The whole warp calls together.
    DEVICE void keep_dot(int index, T dot, bool exists) const {
        dot = sum_over_lanes(dot);
        if (lane_id() == 0 && exists)
            scratch()[index * warps() + this->team.rank / WARP_SIZE] = dot;
    }

    DEVICE int warps() const { return this->team.size / WARP_SIZE; }
    DEVICE static T* scratch() { return static_cast<T*>(shared_base()); }

    const MatVecParams& p;
    const MatrixTile tile;
    const T* source;
    T x[Base::ELEMENTS] = {};
};
