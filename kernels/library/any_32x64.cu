// Every type and structure in one launch, with fused multiply-adds. It takes the complex and
// triangular products that are too small for a real kernel and its passes, or have no room for
// them.

#include "library/cp_async_main_loop.cuh"
#include "library/totals.cuh"

template <typename T>
struct AnyMultiply : FragmentMultiply {
    using Element = T;
    using Acc = AccumulatorOf<T>;
    static constexpr int BM = 32, BN = 64, BK = 16;

    // A warp has 16x32 accumulators. A lane's lie as far apart as the warp has lanes on that side.
    static constexpr int WM = 16, WN = 32, LANES_M = 4, LANES_N = WARP_SIZE / LANES_M;
    static constexpr int TM = WM / LANES_M, TN = WN / LANES_N;
    static constexpr int THREADS = BM / WM * (BN / WN) * WARP_SIZE;

    struct Stage {
        NativeLayoutTile<T, BM, BK, Chunk<T>::SIZE> a;
        NativeLayoutTile<T, BN, BK, Chunk<T>::SIZE> b;
    };

    const Coord corner = warp_corner<BN, WM, WN>();

    // conj(a) * conj(b) is conj(a * b), so B's conjugation moves to A and to the sum.
    template <typename Work>
    DEVICE void with_orders(const TileParams& p, Work work) {
        conjugates_one = p.structure.conjugates_a != p.structure.conjugates_b;
        AnyOrders::with_orders(p, work);
    }

    template <Order A, Order B>
    DEVICE void add_stage(const Stage& stage, int depth, Orders<A, B>) {
#pragma unroll 2
        for (int k = 0; k < min(BK, depth); ++k) {
            Acc a[TM], b[TN];
#pragma unroll
            for (int i = 0; i < TM; ++i) a[i] = widen(stage.a.template element<A>(row(i), k));
#pragma unroll
            for (int j = 0; j < TN; ++j) b[j] = widen(stage.b.template element<B>(col(j), k));
#pragma unroll
            for (int i = 0; i < TM * TN; ++i) {
                acc[i] = multiply_add(conjugate_if(conjugates_one, a[i / TN]), b[i % TN], acc[i]);
            }
        }
        if constexpr (HAS_TOTALS) totals.after_step(acc);
    }

    DEVICE void store(const TileParams& p, const WorkTile& work, Epilogue&, const TensorMap&) {
        if constexpr (HAS_TOTALS) totals.finish(acc);
        // One copy of the epilogue serves all the sums, which take turns in the first place.
#pragma unroll 1
        for (int i = 0; i < TM * TN; ++i) {
            const Acc sum = conjugate_if(p.structure.conjugates_b, acc[0]);
#pragma unroll
            for (int j = 1; j < TM * TN; ++j) acc[j - 1] = acc[j];
            if (row(i / TN) >= p.m - work.corner.row || col(i % TN) >= p.n - work.corner.col)
                continue;
            const Coord at = {work.corner.row + row(i / TN), work.corner.col + col(i % TN)};
#pragma unroll 1
            for (int image = !p.structure.writes_sums(); image <= p.structure.writes_images();
                 ++image) {
                const auto into = [&](auto* d) {
                    p.structure.store(p.epilogue, d, p.ldc, work.layer, at, sum, image);
                };
                IS_HALF<T>&& p.c_is_f32 ? into(p.layer<Acc>(work.layer))
                                        : into(p.layer<T>(work.layer));
            }
        }
    }

  private:
    static constexpr bool HAS_TOTALS =
        std::is_same_v<Acc, float> || std::is_same_v<Acc, Complex<float>>;

    DEVICE int row(int i) const { return corner.row + lane_id() / LANES_N + i * LANES_M; }
    DEVICE int col(int j) const { return corner.col + lane_id() % LANES_N + j * LANES_N; }

    bool conjugates_one;
    Acc acc[TM * TN] = {};
    Totals<Acc[TM * TN], BK> totals;
};

template <typename T>
using Kernel = CpAsyncMainLoop<AnyMultiply<T>, /*STAGES=*/3, /*BLOCKS=*/1>;

DECLARE_TILE_GEOMETRY(any_32x64, Kernel<Complex<double>>, /*box_m=*/0, /*box_n=*/0)

#define ANY_ENTRY(entry, T) COPY_ENTRY(entry, Kernel<T>)
EVERY_TYPE(ANY_ENTRY, any_32x64)
