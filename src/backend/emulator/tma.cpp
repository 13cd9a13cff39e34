// TMA. A load poisons its destination when it starts, and lands only when waited for. A store's
// source is on loan until it is waited for.

#include <optional>

#include "emulator/arithmetic.h"
#include "emulator/machine.h"

namespace emulator {
namespace {

constexpr uint64_t TMA_ALIGNMENT = 16, BOX_ALIGNMENT = 128;

uint32_t row_bytes(const MapFields& map) {
    return map.box_cols * map.element_bytes;
}

uint32_t box_bytes(const MapFields& map) {
    return map.box_rows * row_bytes(map);
}

// The rule of cuTensorMapEncodeTiled that a map breaks, if any.
const char* broken_rule(const MapFields& map) {
    const auto within = [](uint64_t side, uint64_t most) { return 1 <= side && side <= most; };
    if (map.address % TMA_ALIGNMENT != 0) return "address must be a multiple of 16 bytes";
    if (map.pitch_bytes % TMA_ALIGNMENT != 0) return "pitch must be a multiple of 16 bytes";
    if (map.pitch_bytes >> 40 != 0) return "pitch must be less than 2^40 bytes";
    if (map.layer_bytes % TMA_ALIGNMENT != 0) return "layers must be a multiple of 16 bytes apart";
    if (map.layer_bytes >> 40 != 0) return "layers must be less than 2^40 bytes apart";
    if (!within(map.rows, 1ull << 32) || !within(map.cols, 1ull << 32)) {
        return "sides must be from 1 to 2^32";
    }
    if (!within(map.box_rows, 256) || !within(map.box_cols, 256)) {
        return "box must have sides from 1 to 256";
    }
    if (row_bytes(map) % TMA_ALIGNMENT != 0) return "box must have rows of a multiple of 16 bytes";
    if (map.swizzle_bytes != 0 && row_bytes(map) != map.swizzle_bytes) {
        return "box must have rows as long as its swizzle";
    }
    return nullptr;
}

MapFields checked_fields(const TensorMap& map) {
    MapFields fields;
    memcpy(&fields, &map, sizeof(fields));
    if (const char* rule = broken_rule(fields)) {
        fault(text("uses an illegal tensor map: its %s", rule));
    }
    return fields;
}

BoxCopy checked_copy(uint32_t shared, const TensorMap& map, int row, int col,
                     std::optional<int> layer = {}) {
    const BoxCopy copy = {shared_offset(shared), checked_fields(map), layer.value_or(0), row, col};
    if (layer ? uint64_t(*layer) >= copy.map.layers : copy.map.layers > 0) {
        fault(text("gives TMA %s layer of a map that has %d", layer ? "a wrong" : "no",
                   int(copy.map.layers)));
    }
    check_alignment("the shared address of a TMA box", shared, BOX_ALIGNMENT);
    check_alignment("the first column of a TMA box", int64_t{col} * copy.map.element_bytes,
                    TMA_ALIGNMENT);
    return copy;
}

// Calls visit(in_box, address, bytes) on what each row of the box has inside the matrix.
template <typename Visit>
void for_each_row(const BoxCopy& copy, Visit visit) {
    const MapFields& map = copy.map;
    const int64_t left = std::max(copy.col, 0), size = map.element_bytes;
    const int64_t right = std::min<int64_t>(int64_t{copy.col} + map.box_cols, map.cols);
    const int64_t bottom = std::min<int64_t>(int64_t{copy.row} + map.box_rows, map.rows);
    const uint64_t start = map.address + copy.layer * map.layer_bytes;
    for (int64_t row = std::max(copy.row, 0); row < bottom && left < right; ++row) {
        const uint32_t in_box = (row - copy.row) * row_bytes(map) + (left - copy.col) * size;
        visit(in_box, start + row * map.pitch_bytes + left * size, (right - left) * size);
    }
}

// Where a byte of the box lies in shared memory, counted from the box's start.
uint32_t place(const BoxCopy& copy, uint32_t in_box) {
    return copy.map.swizzle_bytes == 0 ? in_box : swizzled(copy.offset + in_box) - copy.offset;
}

void start_load(const BoxCopy& copy, Barrier& barrier, Block& block) {
    for_each_row(copy,
                 [](uint32_t, uintptr_t source, size_t bytes) { use_global(Read, source, bytes); });
    BarrierState& state = state_of(barrier, block);
    if (!state.fenced) fault("gives TMA a barrier with no fence_barrier_init after its init");
    check_proxy_fences(copy.offset, box_bytes(copy.map), block);
    take_off(copy.offset, box_bytes(copy.map), block);
    state.copies.push_back(copy);
    wake(state.waiters);
}

void start_multicast(const BoxCopy& copy, Barrier& barrier, uint16_t blocks) {
    for (int rank = 0; blocks >> rank != 0; ++rank) {
        if (blocks >> rank & 1) start_load(copy, barrier, peer(rank));
    }
}

// As on a card, a row that ends within a chunk has the whole chunk written.
void store(const BoxCopy& copy) {
    current->store_loans.push_back({{copy.offset}, 1, box_bytes(copy.map), current->store_groups});
    lend("a TMA store", current->store_loans.back());
    const uint8_t* box = current->block->shared + copy.offset;
    for_each_row(copy, [&](uint32_t in_box, uintptr_t destination, size_t bytes) {
        for (size_t at = 0; at < bytes; at += TMA_ALIGNMENT) {
            use_global(Write, destination + at, TMA_ALIGNMENT);
            memcpy(reinterpret_cast<void*>(destination + at), box + place(copy, in_box + at),
                   TMA_ALIGNMENT);
        }
    });
}

}  // namespace

int land_box(BarrierState& barrier, uint32_t actor) {
    std::vector<BoxCopy>& copies = barrier.copies;
    std::swap(copies[current->block->grid.random_below(copies.size())], copies.back());
    const BoxCopy copy = copies.back();
    copies.pop_back();

    std::vector<uint8_t> box(box_bytes(copy.map), 0);
    for_each_row(copy, [&](uint32_t in_box, uintptr_t source, size_t bytes) {
        for (size_t at = 0; at < bytes; at += TMA_ALIGNMENT) {
            memcpy(&box[place(copy, in_box + at)], reinterpret_cast<const void*>(source + at),
                   std::min(bytes - at, TMA_ALIGNMENT));
        }
    });
    if (copy.map.rounds_to_tf32) round_to_tf32(box.data(), box.size());
    land(copy.offset, box.data(), box.size(), actor);
    return box.size();
}

void wait_for_stores(int pending_groups) {
    end_loans("a TMA store", current->store_loans, current->store_groups - pending_groups);
}

}  // namespace emulator

using namespace emulator;

void tma_load(uint32_t destination, const TensorMap& map, int row, int col, Barrier& barrier) {
    start_load(checked_copy(destination, map, row, col), barrier, *current->block);
}

void tma_multicast(uint32_t destination, const TensorMap& map, int row, int col, Barrier& barrier,
                   uint16_t blocks) {
    start_multicast(checked_copy(destination, map, row, col), barrier, blocks);
}

void tma_multicast(uint32_t destination, const TensorMap& map, int layer, int row, int col,
                   Barrier& barrier, uint16_t blocks) {
    start_multicast(checked_copy(destination, map, row, col, layer), barrier, blocks);
}

void tma_load(uint32_t destination, const TensorMap& map, int layer, int row, int col,
              Barrier& barrier) {
    start_load(checked_copy(destination, map, row, col, layer), barrier, *current->block);
}

void tma_prefetch(const TensorMap& map, int, int, int) {
    checked_fields(map);
}

void tma_prefetch_map(const TensorMap& map) {
    checked_fields(map);
}

void tma_store(const TensorMap& map, int row, int col, uint32_t source) {
    store(checked_copy(source, map, row, col));
}

void tma_store(const TensorMap& map, int layer, int row, int col, uint32_t source) {
    store(checked_copy(source, map, row, col, layer));
}

void tma_store_commit() {
    ++current->store_groups;
}
