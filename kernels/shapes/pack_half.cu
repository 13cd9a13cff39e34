// Packing: copies 16-bit operands to where each of their lines starts on 16 bytes. The tensor cores
// take either order, so nothing is transposed, and a row here is a line.

#include "common/launch.cuh"
#include "common/pack_params.cuh"
#include "common/tensor.cuh"

// A batch, whose packed copies follow each other with no gaps. It may be empty.
struct PackJob {
    PackParams<uint16_t> each;
    int64_t stride;  // Elements to the next source.
    int64_t chunks;  // To copy, in the whole batch.
};

// One launch serves both operands. src/plan/params.rs holds the host's side of this struct.
struct PackHalfParams {
    PackJob jobs[2];
};
static_assert(sizeof(PackHalfParams) == 112, "the host's PackHalfParams must change with this one");

namespace {

constexpr int THREADS = 256;

struct alignas(sizeof(float4)) Chunk {
    uint16_t at[CHUNK];
};

// The quotient and the remainder. Most numbers fit in 32 bits, whose division is much the quicker.
DEVICE int64_t divide(int64_t number, unsigned divisor, int& remainder) {
    const int64_t quotient = number >> 32 == 0 ? unsigned(number) / divisor : number / divisor;
    remainder = int(number - quotient * divisor);
    return quotient;
}

}  // namespace

DECLARE_GEOMETRY(pack_half, /*tile_m=*/1, THREADS* CHUNK, /*tile_k=*/1, THREADS, /*shared_bytes=*/0,
                 /*blocks_per_sm=*/1, /*cluster=*/1, /*starts_early=*/HOPPER_BUILD)

// Each thread gathers one chunk. A warp's narrow loads all fall in the same few cache lines.
ENTRY_POINT pack_half(const __grid_constant__ PackHalfParams p) {
    const int64_t thread = int64_t{blockIdx.x} * THREADS + thread_id();
    const bool is_second = thread >= p.jobs[0].chunks;
    const auto& [each, stride, chunks] = p.jobs[is_second];
    const int64_t index = is_second ? thread - p.jobs[0].chunks : thread;
    if (index >= chunks) return;

    int col, row;
    const int64_t line = divide(index, ceil_div(each.cols, CHUNK), col);
    const int64_t member = divide(line, each.rows, row);
    const uint16_t* source = each.source + member * stride + row * each.source_ld + col * CHUNK;
    wait_for_earlier_launches();
    let_next_launch_start();

    Chunk chunk;
#pragma unroll
    for (int i = 0; i < CHUNK; ++i) chunk.at[i] = i < each.cols - col * CHUNK ? source[i] : 0;
    *reinterpret_cast<Chunk*>(each.packed + line * each.packed_ld + col * CHUNK) = chunk;
}
