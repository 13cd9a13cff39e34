// cp.async and TMA. A copy poisons its destination when it starts, and lands only when waited for.

#include "emulator/machine.h"

namespace emulator {
namespace {

constexpr uint64_t TMA_ALIGNMENT = 16, BOX_ALIGNMENT = 128;

// Unless `inside`, it writes zeros.
void start_copy(uint32_t destination, const float* source, uint32_t bytes, bool inside) {
    AsyncCopy copy = {shared_offset(destination), bytes, current->committed_groups, {}};
    check_alignment("the destination of a cp.async", destination, bytes);
    if (inside) {
        check_alignment("the source of a cp.async", reinterpret_cast<uintptr_t>(source), bytes);
        use_global(Read, reinterpret_cast<uintptr_t>(source), bytes);
        memcpy(copy.data, source, bytes);
    }
    take_off(copy.offset, bytes);
    current->copies.push_back(copy);
}

// The rule of cuTensorMapEncodeTiled that a map breaks, if any.
const char* broken_rule(const MapFields& map) {
    const auto within = [](uint64_t side, uint64_t most) { return 1 <= side && side <= most; };
    if (map.address % TMA_ALIGNMENT != 0) return "address must be a multiple of 16 bytes";
    if (map.pitch_bytes % TMA_ALIGNMENT != 0) return "pitch must be a multiple of 16 bytes";
    if (map.pitch_bytes >> 40 != 0) return "pitch must be less than 2^40 bytes";
    if (!within(map.rows, 1ull << 32) || !within(map.cols, 1ull << 32)) {
        return "sides must be from 1 to 2^32";
    }
    if (!within(map.box_rows, 256) || !within(map.box_cols, 256)) {
        return "box must have sides from 1 to 256";
    }
    if (map.box_cols * sizeof(float) % TMA_ALIGNMENT != 0) {
        return "box must have rows of a multiple of 16 bytes";
    }
    return nullptr;
}

// Calls visit(row, col, source, bytes) on what each row of the box has inside the matrix.
template <typename Visit>
void for_each_row(const BoxCopy& copy, Visit visit) {
    const MapFields& map = copy.map;
    const int64_t left = std::max(copy.col, 0);
    const int64_t right = std::min<int64_t>(int64_t{copy.col} + map.box_cols, map.cols);
    const int64_t bottom = std::min<int64_t>(int64_t{copy.row} + map.box_rows, map.rows);
    for (int64_t row = std::max(copy.row, 0); row < bottom && left < right; ++row) {
        const uintptr_t source = map.address + row * map.pitch_bytes + left * sizeof(float);
        visit(row - copy.row, left - copy.col, source, (right - left) * sizeof(float));
    }
}

}  // namespace

void wait_for_copies(int pending_groups) {
    std::vector<AsyncCopy>& copies = current->copies;
    const int first_pending = current->committed_groups - pending_groups;
    auto copy = copies.begin();
    for (; copy != copies.end() && copy->group < first_pending; ++copy) {
        land(copy->offset, copy->data, copy->bytes, current->index);
    }
    copies.erase(copies.begin(), copy);
}

int land_box(BarrierState& barrier, uint32_t actor) {
    std::vector<BoxCopy>& copies = barrier.copies;
    std::swap(copies[current->block->grid.random_below(copies.size())], copies.back());
    const BoxCopy copy = copies.back();
    copies.pop_back();

    std::vector<float> box(copy.map.box_rows * copy.map.box_cols, 0.0f);
    for_each_row(copy, [&](size_t row, size_t col, uintptr_t source, size_t bytes) {
        memcpy(&box[row * copy.map.box_cols + col], reinterpret_cast<const void*>(source), bytes);
    });
    land(copy.offset, box.data(), box.size() * sizeof(float), actor);
    return box.size() * sizeof(float);
}

}  // namespace emulator

using namespace emulator;

void cp_async_quad(uint32_t destination, const float* source) {
    start_copy(destination, source, sizeof(float4), true);
}

void cp_async_float(uint32_t destination, const float* source, bool inside) {
    start_copy(destination, source, sizeof(float), inside);
}

void cp_async_commit() {
    ++current->committed_groups;
}

void tma_load(uint32_t destination, const TensorMap& map, int row, int col, Barrier& barrier) {
    BoxCopy copy = {shared_offset(destination), {}, row, col};
    memcpy(&copy.map, &map, sizeof(copy.map));
    if (const char* rule = broken_rule(copy.map)) {
        fault(text("uses an illegal tensor map: its %s", rule));
    }
    check_alignment("the destination of a TMA copy", destination, BOX_ALIGNMENT);
    check_alignment("the first column of a TMA box", col * sizeof(float), TMA_ALIGNMENT);
    for_each_row(copy, [](size_t, size_t, uintptr_t source, size_t bytes) {
        use_global(Read, source, bytes);
    });

    BarrierState& state = state_of(barrier);
    if (!state.fenced) fault("gives TMA a barrier with no fence_barrier_init after its init");
    take_off(copy.offset, copy.map.box_rows * copy.map.box_cols * sizeof(float));
    state.copies.push_back(copy);
    wake(state.waiters);
}
