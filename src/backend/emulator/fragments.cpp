// mma, dmma, ldmatrix and stmatrix: the instructions whose operands are spread over a warp's lanes.

#include "emulator/arithmetic.h"
#include "emulator/machine.h"

namespace emulator {
namespace {

struct Multiply {
    float* sums;
    const Pair *a, *b;
};

struct DoubleMultiply {
    double* sums;
    const double* a;
    double b;
};

// A lane's part in moving four 8x8 blocks: one row, and two elements of each block.
struct Move {
    uint16_t row[CHUNK];
    uint16_t pairs[4][2];
};

template <typename Operands>
Operands& of_lane(int lane) {
    return *static_cast<Operands*>(current_warp().operands[lane]);
}

// Calls visit(in_row, in_pair) on the two places of every element.
template <typename Visit>
void for_each_element(bool transpose, Visit visit) {
    for (int lane = 0; lane < WARP_SIZE; ++lane) {
        for (int i = 0; i < 4 * 2; ++i) {
            int row = lane / 4, col = lane % 4 * 2 + i % 2;
            if (transpose) std::swap(row, col);
            visit(of_lane<Move>(i / 2 * 8 + row).row[col], of_lane<Move>(lane).pairs[i / 2][i % 2]);
        }
    }
}

uint8_t* checked_row(Use use, uint32_t address) {
    check_alignment("a row of an ldmatrix or stmatrix", address, sizeof(Move::row));
    use_shared(use, shared_offset(address), sizeof(Move::row));
    return current->block->shared + shared_offset(address);
}

}  // namespace

void multiply_fragments(bool is_bf16, float* sums, const Pair* a, const Pair* b) {
    Multiply mine = {sums, a, b};
    if (!gather("mma", &mine)) return;

    Slab upper, lower, right;
    float tile[MMA_M * MMA_N];
    for (int lane = 0; lane < WARP_SIZE; ++lane) {
        const Multiply& its = of_lane<Multiply>(lane);
        for (int i = 0; i < 4; ++i) {
            const int block = i / 2, shift = i % 2 * 16, k = block * 8 + lane % 4 * 2 + i % 2;
            upper.set(k, lane / 4, its.a[2 * block] >> shift, is_bf16);
            lower.set(k, lane / 4, its.a[2 * block + 1] >> shift, is_bf16);
            right.set(k, lane / 4, its.b[block] >> shift, is_bf16);
            tile[place_of_sum(lane, i, MMA_N)] = its.sums[i];
        }
    }
    add_product(tile, MMA_N, upper, right);
    add_product(tile + 8 * MMA_N, MMA_N, lower, right);
    for (int lane = 0; lane < WARP_SIZE; ++lane) {
        for (int i = 0; i < 4; ++i) {
            of_lane<Multiply>(lane).sums[i] = tile[place_of_sum(lane, i, MMA_N)];
        }
    }
}

void load_blocks(Pair* blocks, uint32_t address, bool transpose) {
    Move mine;
    memcpy(mine.row, checked_row(Read, address), sizeof(mine.row));
    if (gather("ldmatrix", &mine)) {
        for_each_element(transpose, [](uint16_t in_row, uint16_t& in_pair) { in_pair = in_row; });
    }
    memcpy(blocks, mine.pairs, sizeof(mine.pairs));
}

}  // namespace emulator

using namespace emulator;

void dmma(double (&sums)[4], const double (&a)[2], double b) {
    DoubleMultiply mine = {sums, a, b};
    if (!gather("dmma", &mine)) return;
    for (int lane = 0; lane < WARP_SIZE; ++lane) {
        for (int i = 0; i < 4; ++i) {
            double& sum = of_lane<DoubleMultiply>(lane).sums[i];
            const int row = lane / 4, col = lane % 4 * 2 + i % 2;
            for (int k = 0; k < DMMA_K; ++k) {
                sum = fma(of_lane<DoubleMultiply>(row * DMMA_K + k).a[i / 2],
                          of_lane<DoubleMultiply>(col * DMMA_K + k).b, sum);
            }
        }
    }
}

void stmatrix(uint32_t address, const Pair (&blocks)[4]) {
    Move mine;
    memcpy(mine.pairs, blocks, sizeof(mine.pairs));
    if (gather("stmatrix", &mine)) {
        for_each_element(false, [](uint16_t& in_row, uint16_t in_pair) { in_row = in_pair; });
    }
    memcpy(checked_row(Write, address), mine.row, sizeof(mine.row));
}
