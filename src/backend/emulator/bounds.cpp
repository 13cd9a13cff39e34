// Holds each access to the elements of the launch's matrices, and says where a stray one went.

#include <inttypes.h>

#include "emulator/machine.h"

namespace emulator {
namespace {

constexpr uint64_t FAR = 1 << 30;  // Bytes.

// Of a batch. Its lines lie on a grid, whose longer step is most often that between matrices, and
// between lines if the matrices interleave. Those of an input may overlap.
bool batch_holds(const RegionRecord& region, uint64_t offset, size_t bytes) {
    std::pair outer(region.stride, region.count), inner(region.pitch, region.lines);
    if (outer.first < inner.first) std::swap(outer, inner);
    const auto [step, count] = inner;
    const uint64_t span = (count - 1) * step + region.length;
    const bool has_gaps = count > 1 && step > region.length;
    if (offset >= (outer.second - 1) * outer.first + span) return false;
    if (!has_gaps && outer.first <= span) {
        return offset + bytes <= (outer.second - 1) * outer.first + span;
    }
    const uint64_t last = std::min(offset / outer.first, outer.second - 1);
    for (uint64_t at = offset - last * outer.first; at <= offset && at < span; at += outer.first) {
        if (has_gaps ? at % step + bytes <= region.length : at + bytes <= span) return true;
    }
    return false;
}

bool holds(const RegionRecord& region, uintptr_t address, size_t bytes) {
    const uint64_t offset = address - region.start, span = region.lines * region.pitch;
    if (region.stride > 0) return batch_holds(region, offset, bytes);
    if (offset >= span) return false;
    if (region.length == region.pitch) return offset + bytes <= span;
    return offset % region.pitch + bytes <= region.length;
}

// Of an access that the region holds.
void check_triangle(Use use, const RegionRecord& region, uintptr_t address, size_t bytes) {
    const uint64_t offset = address - region.start, size = region.element_bytes;
    const uint64_t line = offset / region.pitch, begin = offset % region.pitch, end = begin + bytes;
    const uint64_t diagonal = line * size, after = diagonal + size;
    if (region.part == BEFORE_DIAGONAL ? end > after : begin < diagonal) {
        fault(text("%s the other triangle of %s, in line %" PRIu64, verb(use), region.name, line));
    }
    if (region.has_real_diagonal && begin < after && end > diagonal + size / 2) {
        fault(text("reads the imaginary part of the diagonal of %s, in line %" PRIu64, region.name,
                   line));
    }
}

uint64_t distance(uintptr_t address, uint64_t start, uint64_t bytes) {
    return address < start ? start - address : address - std::min(address, start + bytes);
}

// Tells the place by whatever lies nearest, which is what the kernel will have meant.
[[noreturn, gnu::cold]] void out_of_bounds(Use use, uintptr_t address, size_t bytes) {
    const Block& block = *current->block;
    const LaunchRecord& launch = block.grid.launch;
    const auto gap = [&](const RegionRecord& region) {
        if (holds(region, address, 1)) return uint64_t{0};
        const uint64_t span = (region.count - 1) * region.stride + region.lines * region.pitch;
        return 1 + distance(address, region.start, span);
    };
    const RegionRecord& region = *std::min_element(
        launch.regions, launch.regions + launch.region_count,
        [&](const RegionRecord& x, const RegionRecord& y) { return gap(x) < gap(y); });
    if (holds(region, address, bytes)) fault(text("writes to %s, an input", region.name));

    const auto shared = reinterpret_cast<uintptr_t>(block.shared);
    if (block.shared_bytes > 0 && distance(address, shared, block.shared_bytes) < gap(region)) {
        outside_shared(use, address - shared, bytes);
    }
    if (gap(region) > FAR + region.pitch) {
        fault(text("%s %zu bytes at %#" PRIxPTR ", far from every matrix", verb(use), bytes,
                   address));
    }
    int64_t offset = address - region.start;
    const int64_t pitch = region.pitch, stride = region.stride, size = region.element_bytes;
    std::string name = region.name;
    if (stride > 0) {
        const int64_t along = stride < pitch ? offset % pitch : offset;
        const int64_t batch_index = std::clamp<int64_t>(along / stride, 0, region.count - 1);
        offset -= batch_index * stride;
        name = text("matrix %" PRId64 " of %s", batch_index, region.name);
    }
    std::pair<int64_t, int64_t> at(offset / pitch, offset % pitch / size);
    std::pair<int64_t, int64_t> shape(region.lines, region.length / size);
    if (region.col_major) std::swap(at.first, at.second), std::swap(shape.first, shape.second);
    fault(text("%s %zu bytes out of bounds, at (%" PRId64 ", %" PRId64 ") of %s, which is %" PRId64
               "x%" PRId64,
               verb(use), bytes, at.first, at.second, name.c_str(), shape.first, shape.second));
}

}  // namespace

void outside_shared(Use use, int64_t offset, size_t bytes) {
    fault(text("%s %zu bytes out of bounds, at byte %" PRId64 " of the %u of shared memory",
               verb(use), bytes, offset, current->block->shared_bytes));
}

void use_global(Use use, uintptr_t address, size_t bytes) {
    const LaunchRecord& launch = current->block->grid.launch;
    if (launch.uses_pdl && !current->waited_for_launches) {
        fault(text("%s global memory before its pdl_wait", verb(use)));
    }
    for (size_t i = 0; i < launch.region_count; ++i) {
        const RegionRecord& region = launch.regions[i];
        if (!holds(region, address, bytes) || (use == Write && !region.writable)) continue;
        if (region.part != WHOLE) check_triangle(use, region, address, bytes);
        return;
    }
    out_of_bounds(use, address, bytes);
}

void check_alignment(const char* what, uint64_t address, size_t alignment) {
    if (address % alignment == 0) return;
    fault(text("is misaligned: %s is %d bytes past a multiple of %zu", what,
               int(address % alignment), alignment));
}

}  // namespace emulator
