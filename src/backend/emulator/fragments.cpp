// mma, dmma, ldmatrix and stmatrix: the instructions whose operands are spread over a warp's lanes.

#include "emulator/arithmetic.h"
#include "emulator/machine.h"
#include "library/tf32_fragments.cuh"

namespace emulator {
namespace {

struct Multiply {
    float* accumulators;
    const Pair *a, *b;
};

struct DoubleMultiply {
    double* accumulators;
    const double* a;
    double b;
};

// A lane's part in moving four 8x8 blocks: one row, and two elements of each block.
struct Move {
    uint16_t row[CHUNK];
    uint16_t pairs[4][2];
};

// What each lane has brought to the instruction at which the warp has gathered.
template <typename Operands>
std::array<Operands*, WARP_SIZE> operands_of_lanes() {
    return same_bits<std::array<Operands*, WARP_SIZE>>(current_warp().operands);
}

// Calls visit(in_row, in_pair) on the two places of every element.
template <typename Visit>
void for_each_element(bool transpose, Visit visit) {
    const auto lanes = operands_of_lanes<Move>();
    for (int lane = 0; lane < WARP_SIZE; ++lane) {
        for (int i = 0; i < 4 * 2; ++i) {
            int row = lane / 4, col = lane % 4 * 2 + i % 2;
            if (transpose) std::swap(row, col);
            visit(lanes[i / 2 * 8 + row]->row[col], lanes[lane]->pairs[i / 2][i % 2]);
        }
    }
}

uint8_t* checked_row(Use use, uint32_t address) {
    check_alignment("a row of an ldmatrix or stmatrix", address, sizeof(Move::row));
    use_shared(use, shared_offset(address), sizeof(Move::row));
    return current->block->shared + shared_offset(address);
}

// A word holds two neighbours along k, or in TF32 one element.
void multiply_words(Format format, Multiply operands) {
    if (!gather("mma", &operands)) return;
    if (counts()) ++counts()->tensor_products;

    const auto lanes = operands_of_lanes<Multiply>();
    const int per_word = format == Format::TF32 ? 1 : 2;
    Slab upper(format), lower(format), right(format);
    float tile[MMA_M * MMA_N];
    for (int lane = 0; lane < WARP_SIZE; ++lane) {
        const Multiply theirs = *lanes[lane];
        for (int i = 0; i < 2 * per_word; ++i) {
            const int block = i / per_word, k = (block * 4 + lane % 4) * per_word + i % per_word;
            const auto of = [&](Pair word) {
                return per_word == 1 ? word : uint16_t(word >> i % 2 * 16);
            };
            upper.bits[k][lane / 4] = of(theirs.a[2 * block]);
            lower.bits[k][lane / 4] = of(theirs.a[2 * block + 1]);
            right.bits[k][lane / 4] = of(theirs.b[block]);
        }
        for (int i = 0; i < 4; ++i) {
            tile[accumulator_index(lane, i, MMA_N)] = theirs.accumulators[i];
        }
    }
    upper.classify(), lower.classify(), right.classify();
    add_product(tile, MMA_N, upper, right);
    add_product(tile + 8 * MMA_N, MMA_N, lower, right);
    for (int lane = 0; lane < WARP_SIZE; ++lane) {
        for (int i = 0; i < 4; ++i) {
            lanes[lane]->accumulators[i] = tile[accumulator_index(lane, i, MMA_N)];
        }
    }
}

}  // namespace

void multiply_fragments(bool is_bf16, float* accumulators, const Pair* a, const Pair* b) {
    multiply_words(is_bf16 ? Format::BF16 : Format::F16, {accumulators, a, b});
}

void load_blocks(Pair* blocks, uint32_t address, bool transpose) {
    Move operands;
    memcpy(operands.row, checked_row(Read, address), sizeof(operands.row));
    if (counts()) trace(MatrixLoad, &current_warp(), shared_offset(address), sizeof(operands.row));
    if (gather("ldmatrix", &operands)) {
        for_each_element(transpose, [](uint16_t in_row, uint16_t& in_pair) { in_pair = in_row; });
    }
    memcpy(blocks, operands.pairs, sizeof(operands.pairs));
}

}  // namespace emulator

using namespace emulator;

float convert_to_tf32(float x) {
    emulator::round_to_tf32(reinterpret_cast<uint8_t*>(&x), sizeof(x));
    return x;
}

void mma_tf32(Fragment& accumulators, const float (&a)[4], const float (&b)[2]) {
    Pair of_a[4], of_b[2];
    memcpy(of_a, a, sizeof(a)), memcpy(of_b, b, sizeof(b));
    multiply_words(Format::TF32, {accumulators, of_a, of_b});
}

void dmma(double (&accumulators)[4], const double (&a)[2], double b) {
    DoubleMultiply operands = {accumulators, a, b};
    if (!gather("dmma", &operands)) return;
    const auto lanes = operands_of_lanes<DoubleMultiply>();
    for (int lane = 0; lane < WARP_SIZE; ++lane) {
        for (int i = 0; i < 4; ++i) {
            double& sum = lanes[lane]->accumulators[i];
            const int row = lane / 4, col = lane % 4 * 2 + i % 2;
            for (int k = 0; k < DMMA_K; ++k) {
                sum = fma(lanes[row * DMMA_K + k]->a[i / 2], lanes[col * DMMA_K + k]->b, sum);
            }
        }
    }
}

void stmatrix(uint32_t address, const Pair (&blocks)[4]) {
    Move operands;
    memcpy(operands.pairs, blocks, sizeof(operands.pairs));
    if (gather("stmatrix", &operands)) {
        for_each_element(false, [](uint16_t& in_row, uint16_t in_pair) { in_row = in_pair; });
    }
    memcpy(checked_row(Write, address), operands.row, sizeof(operands.row));
}
