// Checks every access that a kernel makes: its bounds, its alignment, and in shared memory whether
// a barrier stands between it and the last access of another thread.

#include <inttypes.h>

#include <utility>

#include "emulator/machine.h"

namespace emulator {
namespace {

// A block's shared addresses start here, as on a card, so a bare offset is not one.
constexpr uint32_t SHARED_WINDOW = 1024;

constexpr size_t WORD = 4;
constexpr uint8_t WHOLE_WORD = 0b1111;
constexpr Stamp IN_FLIGHT = {UINT32_MAX, UINT16_MAX, WHOLE_WORD};

const char* verb(Use use) {
    return use == Read ? "reads" : "writes";
}

// ---- Bounds ----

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

// Of a read that the region holds.
void check_triangle(const RegionRecord& region, uintptr_t address, size_t bytes) {
    const uint64_t offset = address - region.start, size = region.element_bytes;
    const uint64_t line = offset / region.pitch, begin = offset % region.pitch, end = begin + bytes;
    const uint64_t diagonal = line * size, after = diagonal + size;
    if (region.part == BEFORE_DIAGONAL ? end > after : begin < diagonal) {
        fault(text("reads the other triangle of %s, in line %" PRIu64, region.name, line));
    }
    if (region.has_real_diagonal && begin < after && end > diagonal + size / 2) {
        fault(text("reads the imaginary part of the diagonal of %s, in line %" PRIu64, region.name,
                   line));
    }
}

uint64_t distance(uintptr_t address, uint64_t start, uint64_t bytes) {
    return address < start ? start - address : address - std::min(address, start + bytes);
}

[[noreturn, gnu::cold]] void outside_shared(Use use, int64_t offset, size_t bytes) {
    fault(text("%s %zu bytes out of bounds, at byte %" PRId64 " of the %u of shared memory",
               verb(use), bytes, offset, current->block->shared_bytes));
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

// ---- Races ----

DEVICE uint64_t bits_of(const Stamp& stamp) {
    uint64_t bits;
    memcpy(&bits, &stamp, sizeof(bits));
    return bits;
}

// Neighbouring words mostly have equal stamps, and then one check serves for them all. So this is
// std::all_of, but for asking once about each run of equal stamps.
template <typename Test>
DEVICE bool all_runs(const std::vector<Stamp>& stamps, size_t offset, size_t bytes, Test test) {
    const Stamp* first = &stamps[offset / WORD];
    uint64_t differences = 0;
    for (size_t i = 1; i < bytes / WORD; ++i) differences |= bits_of(first[i]) ^ bits_of(*first);
    if (differences == 0) return test(*first);
    for (size_t i = 0; i < bytes / WORD; ++i) {
        if ((i == 0 || bits_of(first[i]) != bits_of(first[i - 1])) && !test(first[i])) return false;
    }
    return true;
}

// It stores whole stamps, where an assignment would store their fields one by one.
DEVICE void set_stamps(std::vector<Stamp>& stamps, size_t offset, size_t bytes, Stamp stamp) {
    const uint64_t bits = bits_of(stamp);
    void* first = &stamps[offset / WORD];
    std::fill_n(static_cast<uint64_t*>(first), bytes / WORD, bits);
}

// Of an access to the shared memory of `block`.
DEVICE bool is_before(Stamp earlier, const Thread& thread, const Block& block) {
    const bool by_sync =
        &block == thread.block
            ? earlier.time <= block.last_sync
            : earlier.time == 0 || thread.clock.has_seen(block.actor(), earlier.time);
    return by_sync || earlier.actor == thread.actor ||
           thread.clock.has_seen(earlier.actor, earlier.time);
}

void check_order(const Block& block, Use use, size_t offset, uint8_t bits, Use earlier_use,
                 Stamp earlier) {
    if (is_before(earlier, *current, block)) return;
    if ((earlier.bytes & bits) == 0) return;

    std::string access = text("%s byte %zu of shared memory", verb(use), offset);
    if (&block != current->block) access += text(" in block %u", block.index);
    if (earlier.actor == IN_FLIGHT.actor) {
        fault(access + ", where an asynchronous copy has not been waited for");
    }
    const bool by_thread = earlier.actor < block.first_block_actor();
    const std::string who =
        by_thread ? text("thread %zu", earlier.actor % block.threads.size()) : "TMA";
    const char* done = earlier_use == Read ? " read" : " wrote";
    fault(access + ", which " + who + done + " with no barrier in between");
}

// Nearly every access is to whole words whose history a barrier has settled. For those this does
// all that use_shared would, and returns true.
DEVICE bool use_settled_words(Use use, size_t offset, size_t bytes, Block& block,
                              bool is_async = false) {
    if ((offset | bytes) % WORD != 0 || offset + bytes > block.shared_bytes) return false;
    const Thread& thread = *current;
    auto& [writes, reads] = block.history;
    const auto is_settled = [&](Stamp earlier) { return is_before(earlier, thread, block); };
    if (!all_runs(writes, offset, bytes, is_settled)) return false;
    if (use == Write && !all_runs(reads, offset, bytes, is_settled)) return false;
    const Stamp stamp = {block.cluster->now, uint16_t(thread.actor), WHOLE_WORD, is_async};
    set_stamps(use == Read ? reads : writes, offset, bytes, stamp);
    return true;
}

DEVICE void stamp_as_written(Block& block, size_t offset, size_t bytes, Stamp stamp) {
    set_stamps(block.history.writes, offset, bytes, stamp);
    set_stamps(block.history.reads, offset, bytes, {});
}

void read_async(uint32_t offset, uint32_t bytes) {
    if (use_settled_words(Read, offset, bytes, *current->block, /*is_async=*/true)) return;
    use_shared(Read, offset, bytes);
    for (uint32_t at = offset; at < offset + bytes; at += WORD) {
        current->block->history.reads[at / WORD].is_async = true;
    }
}

// Calls read(offset) on each run of a loan. If they are chunks that one access has written, as a
// TMA copy most often has, the first stands for them all.
template <typename Visit>
DEVICE void read_runs(const Loan& loan, Visit read) {
    constexpr size_t CHUNK = sizeof(uint4), COUNT = std::tuple_size_v<decltype(loan.offsets)>;
    auto& [writes, reads] = current->block->history;
    const uint32_t first = loan.offsets[0];
    const uint32_t last = *std::max_element(loan.offsets.begin(), loan.offsets.end());
    uint64_t differences = loan.count != COUNT || loan.bytes != CHUNK ||
                           uint64_t{last} + CHUNK > current->block->shared_bytes;
    for (size_t word = 0; word < CHUNK / WORD && differences == 0; ++word) {
        for (const uint32_t offset : loan.offsets) {
            differences |= bits_of(writes[offset / WORD + word]) ^ bits_of(writes[first / WORD]);
        }
    }
    std::for_each_n(loan.offsets.begin(), differences == 0 ? 1 : loan.count, read);
    if (differences != 0) return;
    const Stamp stamp = reads[first / WORD];
    for (const uint32_t offset : loan.offsets) set_stamps(reads, offset, CHUNK, stamp);
}

// Whether its thread has fenced after it, and before the arrival that this thread has seen. As in
// NVIDIA's own examples, a sync_block needs no fence.
bool is_fenced(Stamp access, const Block& block) {
    if (access.is_async || access.actor >= block.first_block_actor()) return true;
    if (access.time <= block.last_sync) return true;
    const std::vector<uint32_t>& fences =
        block.threads[access.actor % block.threads.size()].proxy_fences;
    const auto next = std::lower_bound(fences.begin(), fences.end(), access.time);
    if (next == fences.end()) return false;
    return access.actor == current->actor || current->clock.has_seen(access.actor, *next);
}

template <Use USE, size_t KNOWN_BYTES>
[[gnu::noinline]] void use_nonlocal(uintptr_t address, size_t other_bytes) {
    Block& block = *current->block;
    const size_t bytes = KNOWN_BYTES ? KNOWN_BYTES : other_bytes;
    const uintptr_t offset = address - reinterpret_cast<uintptr_t>(block.shared);
    if (offset >= block.shared_bytes) return use_global(USE, address, bytes);
    if (!use_settled_words(USE, offset, bytes, block)) use_shared(USE, offset, bytes);
}

// Most accesses are to the thread's own stack.
template <Use USE, size_t KNOWN_BYTES = 0>
DEVICE void use_memory(const void* pointer, size_t other_bytes = 0) {
    if (pointer >= __builtin_dwarf_cfa() && pointer < current->stack_top) return;
    use_nonlocal<USE, KNOWN_BYTES>(reinterpret_cast<uintptr_t>(pointer), other_bytes);
}

}  // namespace

void use_global(Use use, uintptr_t address, size_t bytes) {
    const LaunchRecord& launch = current->block->grid.launch;
    if (launch.uses_pdl && !current->waited_for_launches) {
        fault(text("%s global memory before its pdl_wait", verb(use)));
    }
    for (size_t i = 0; i < launch.region_count; ++i) {
        const RegionRecord& region = launch.regions[i];
        if (!holds(region, address, bytes) || (use == Write && !region.writable)) continue;
        if (region.part != WHOLE) check_triangle(region, address, bytes);
        return;
    }
    out_of_bounds(use, address, bytes);
}

// Only a word's last reader and writer are kept. That can overlook a race, but not invent one.
void use_shared(Use use, uint32_t offset, size_t bytes, Block& block) {
    if (use_settled_words(use, offset, bytes, block)) return;
    if (offset + bytes > block.shared_bytes) outside_shared(use, int32_t(offset), bytes);
    auto& [writes, reads] = block.history;
    for (size_t at = offset, end = offset + bytes; at < end; at += WORD - at % WORD) {
        const uint8_t bits = ((1 << std::min(end - at, WORD)) - 1) << at % WORD & WHOLE_WORD;
        check_order(block, use, at, bits, Write, writes[at / WORD]);
        if (use == Write) check_order(block, use, at, bits, Read, reads[at / WORD]);
        const Stamp stamp = {block.cluster->now, uint16_t(current->actor), bits};
        (use == Read ? reads : writes)[at / WORD] = stamp;
    }
}

void check_alignment(const char* what, uint64_t address, size_t alignment) {
    if (address % alignment == 0) return;
    fault(text("is misaligned: %s is %d bytes past a multiple of %zu", what,
               int(address % alignment), alignment));
}

uint32_t shared_offset(uint32_t address) {
    return address - SHARED_WINDOW;
}

void take_off(uint32_t offset, size_t bytes, Block& block) {
    use_shared(Write, offset, bytes, block);
    memset(block.shared + offset, POISON, bytes);
    stamp_as_written(block, offset, bytes, IN_FLIGHT);
}

void land(uint32_t offset, const void* data, size_t bytes, uint32_t actor) {
    memcpy(current->block->shared + offset, data, bytes);
    const Stamp stamp = {current->block->cluster->now, uint16_t(actor), WHOLE_WORD};
    stamp_as_written(*current->block, offset, bytes, stamp);
}

// An access that no barrier has ordered at all is left to take_off, which names that fault.
void check_proxy_fences(uint32_t offset, size_t bytes, const Block& block) {
    const size_t end = std::min<size_t>(offset + bytes, block.shared_bytes);
    const auto& [writes, reads] = block.history;
    const auto is_safe = [&](Stamp access) { return is_fenced(access, block); };
    if (offset >= end) return;
    if (all_runs(reads, offset, end - offset, is_safe) &&
        all_runs(writes, offset, end - offset, is_safe))
        return;
    for (size_t at = offset; at < end; at += WORD) {
        for (const Use use : {Read, Write}) {
            const Stamp access = (use == Read ? reads : writes)[at / WORD];
            if (is_fenced(access, block)) continue;
            if (!is_before(access, *current, block)) return;
            fault(
                text("has TMA overwrite byte %zu of shared memory, which thread %zu %s between "
                     "that and its arrival",
                     at, access.actor % block.threads.size(),
                     use == Read ? "read with no fence_shared_reads"
                                 : "wrote with no fence_shared_writes"));
        }
    }
}

// The fence may be the writer's, before a barrier, or this thread's after it.
void lend(const char* reader, Loan& loan) {
    const Block& block = *current->block;
    const auto writer = [&](Stamp write) -> auto& {
        return block.threads[write.actor % block.threads.size()];
    };
    const auto is_visible = [&](Stamp write) {
        return write.actor >= block.first_block_actor() ||
               write.time <=
                   std::max(writer(write).last_proxy_fence(), current->last_proxy_fence());
    };
    read_runs(loan, [&](uint32_t offset) {
        read_async(offset, loan.bytes);
        if (all_runs(block.history.writes, offset, loan.bytes, is_visible)) return;
        const Stamp* write = &block.history.writes[offset / WORD];
        for (; is_visible(*write); ++write) offset += WORD;
        fault(
            text("gives %s byte %u of shared memory, which thread %u wrote with no "
                 "fence_shared_writes after it",
                 reader, offset, writer(*write).index));
    });
    loan.since = block.cluster->now++;
}

void end_loans(const char* reader, std::vector<Loan>& loans, int first_pending) {
    const std::vector<Stamp>& writes = current->block->history.writes;
    auto loan = loans.begin();
    for (; loan != loans.end() && loan->group < first_pending; ++loan) {
        const auto is_older = [&](Stamp write) { return write.time <= loan->since; };
        read_runs(*loan, [&](uint32_t at) {
            if (all_runs(writes, at, loan->bytes, is_older)) return read_async(at, loan->bytes);
            while (is_older(writes[at / WORD])) at += WORD;
            fault(
                text("waits for %s too late: byte %u of shared memory, which it reads, has "
                     "been overwritten",
                     reader, at));
        });
    }
    loans.erase(loans.begin(), loan);
}

}  // namespace emulator

using namespace emulator;

// One thread runs at a time, so every access is atomic.
uint32_t atomic_add(uint32_t* word, uint32_t value) {
    use_global(Write, reinterpret_cast<uintptr_t>(word), sizeof(*word));
    return std::exchange(*word, *word + value);
}

uint32_t atomic_max(uint32_t* word, uint32_t value) {
    use_global(Write, reinterpret_cast<uintptr_t>(word), sizeof(*word));
    return std::exchange(*word, std::max(*word, value));
}

uint32_t atomic_load(const uint32_t* word) {
    use_global(Read, reinterpret_cast<uintptr_t>(word), sizeof(*word));
    return *word;
}

void prefetch_line(const void*) {}

uint4 load_once(const void* source, bool is_wanted) {
    if (!is_wanted) return {};
    check_alignment("the address of a load", reinterpret_cast<uintptr_t>(source), sizeof(uint4));
    use_global(Read, reinterpret_cast<uintptr_t>(source), sizeof(uint4));
    return *static_cast<const uint4*>(source);
}

void* shared_base() {
    if (current->block->shared_bytes == 0) fault("uses shared memory, but its shared_bytes is 0");
    return current->block->shared;
}

void fence_shared_writes() {
    current->proxy_fences.push_back(current->block->cluster->now++);
}

uint32_t shared_address(const void* pointer) {
    const Block& block = *current->block;
    const auto offset = size_t(static_cast<const uint8_t*>(pointer) - block.shared);
    if (offset > block.shared_bytes) fault("takes the shared address of what is not shared memory");
    return SHARED_WINDOW + offset;
}

// The sanitizers' calls, under the names that entry.h gives them.
extern "C" {

#define SIZED_HOOKS(bytes)                          \
    void gemm_ladder_read##bytes(const void* at) {  \
        use_memory<Read, bytes>(at);                \
    }                                               \
    void gemm_ladder_write##bytes(const void* at) { \
        use_memory<Write, bytes>(at);               \
    }
SIZED_HOOKS(1);
SIZED_HOOKS(2);
SIZED_HOOKS(4);
SIZED_HOOKS(8);
SIZED_HOOKS(16);

void gemm_ladder_read(const void* at, size_t bytes) {
    use_memory<Read>(at, bytes);
}

void gemm_ladder_write(const void* at, size_t bytes) {
    use_memory<Write>(at, bytes);
}

void* gemm_ladder_copy(void* to, const void* from, size_t bytes) {
    use_memory<Read>(from, bytes);
    use_memory<Write>(to, bytes);
    return memmove(to, from, bytes);
}

void* gemm_ladder_fill(void* to, int value, size_t bytes) {
    use_memory<Write>(to, bytes);
    return memset(to, value, bytes);
}

void gemm_ladder_ignore() {}

// How g++ describes the access that failed.
struct Mismatch {
    const char* file;
    uint32_t line, column;
    const void* type;
    uint8_t log_alignment;
};

void gemm_ladder_misaligned(const Mismatch* access, uintptr_t address) {
    check_alignment("the address of a load or store", address, size_t{1} << access->log_alignment);
}

void gemm_ladder_bad_index(const void*, uintptr_t index) {
    fault(text("indexes an array out of bounds, with %d", int(index)));
}

void gemm_ladder_bad_division() {
    fault("divides an integer by zero");
}

}  // extern "C"
