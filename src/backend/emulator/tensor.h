// The wrappers of common/tensor.cuh that are templates. The work is done in the .cpp files.
#pragma once

namespace emulator {

struct Wgmma {
    void* accumulators;  // Floats, or if it `is_int8` ints.
    uint64_t a, b;
    int cols;
    bool is_bf16, is_tf32, a_across, b_across, accumulate;
    const float* fragment_of_a = nullptr;  // Takes the place of `a`, in TF32.
    bool is_int8 = false;
};

uint16_t round_to_half(bool is_bf16, float value);
void multiply_fragments(bool is_bf16, float* accumulators, const Pair* a, const Pair* b);
void load_blocks(Pair* blocks, uint32_t address, bool transpose);
void start_wgmma(Wgmma wgmma);
void wait_for_wgmmas(int pending_groups);

}  // namespace emulator

template <typename T>
DEVICE Pair to_pair(float first, float second) {
    return emulator::round_to_half(IS_BF16<T>, first) |
           Pair{emulator::round_to_half(IS_BF16<T>, second)} << 16;
}

template <typename T>
DEVICE void mma(Fragment& accumulators, const Pair (&a)[4], const Pair (&b)[2]) {
    emulator::multiply_fragments(IS_BF16<T>, accumulators, a, b);
}

template <bool TRANSPOSE>
DEVICE void ldmatrix(Pair (&blocks)[4], uint32_t address) {
    emulator::load_blocks(blocks, address, TRANSPOSE);
}

template <typename T, bool A_ACROSS, bool B_ACROSS, int N>
DEVICE void wgmma(Fragment (&accumulators)[N], uint64_t a, uint64_t b, bool accumulate) {
    emulator::start_wgmma({accumulators[0], a, b, N * MMA_N, IS_BF16<T>, std::is_same_v<T, TF32>,
                           A_ACROSS, B_ACROSS, accumulate});
}

template <int PENDING, int N>
DEVICE void wgmma_wait(Fragment (&)[N]) {
    emulator::wait_for_wgmmas(PENDING);
}
