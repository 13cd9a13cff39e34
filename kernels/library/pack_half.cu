// Packing: copies 16-bit operands to where each of their lines starts on 16 bytes. The tensor cores
// take either order, so nothing is transposed, and a row here is a line.

#include "common/launch.cuh"
#include "library/numbers.cuh"
#include "library/pack_params.cuh"

// One launch serves both operands.
struct HOST_TYPE PackHalfParams {
    PackParams operands[2];
    int64_t chunks[2];  // To copy of each, in the whole batch. It may be none.
};

namespace {

constexpr int THREADS = 256;

// The quotient and the remainder. Most numbers fit in 32 bits, whose division is much the quicker.
DEVICE int64_t divide(int64_t number, unsigned divisor, int& remainder) {
    const int64_t quotient = number >> 32 == 0 ? unsigned(number) / divisor : number / divisor;
    remainder = int(number - quotient * divisor);
    return quotient;
}

}  // namespace

DECLARE_GEOMETRY(pack_half, /*tile_m=*/1, THREADS* CHUNK, /*tile_k=*/1, THREADS, /*shared_bytes=*/0,
                 /*blocks_per_sm=*/1, /*cluster=*/1, /*uses_pdl=*/HOPPER_BUILD)

// Each thread gathers one chunk. A warp's narrow loads all fall in the same few cache lines.
ENTRY_POINT pack_half(const __grid_constant__ PackHalfParams p) {
    const int64_t thread = int64_t{blockIdx.x} * THREADS + thread_id();
    const bool is_second = thread >= p.chunks[0];
    const PackParams& each = p.operands[is_second];
    const int64_t index = is_second ? thread - p.chunks[0] : thread;
    if (index >= p.chunks[is_second]) return;

    int col, row;
    const int64_t line = divide(index, ceil_div(each.cols, CHUNK), col);
    const int64_t batch_index = divide(line, each.rows, row);
    const uint16_t* source =
        each.sources.at<const uint16_t>(batch_index) + row * each.source_ld + col * CHUNK;
    pdl_wait();
    pdl_launch_dependents();

    Chunk<uint16_t> chunk;
#pragma unroll
    for (int i = 0; i < CHUNK; ++i) chunk.at[i] = i < each.cols - col * CHUNK ? source[i] : 0;
    uint16_t* packed = static_cast<uint16_t*>(each.packed) + line * each.packed_ld;
    *reinterpret_cast<Chunk<uint16_t>*>(packed + col * CHUNK) = chunk;
}
