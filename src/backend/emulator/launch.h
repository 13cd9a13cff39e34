// What the host gives the emulator for one launch. The build generates the Rust side of
// each HOST_TYPE.
#pragma once

#include "common/prelude.cuh"

namespace emulator {

// The positions of each line that may be read. A triangle has its diagonal.
enum LinePart : uint8_t { WHOLE, BEFORE_DIAGONAL, AFTER_DIAGONAL };

// Global memory that the launch may use: `lines` runs of `length` bytes, `pitch` bytes apart, and
// all that `count` times, `stride` bytes apart.
struct HOST_TYPE RegionRecord {
    const char* name;
    uint64_t start, lines, length, pitch;
    uint32_t element_bytes;
    bool col_major, writable;
    uint8_t part;  // A LinePart.
    bool has_real_diagonal;
    uint64_t count, stride;
};

// What a TensorMap holds here.
struct HOST_TYPE MapFields {
    uint64_t address, rows, cols, pitch_bytes;
    uint64_t layers, layer_bytes;  // No layers for a map of two dimensions.
    uint32_t box_rows, box_cols;
    uint16_t element_bytes, swizzle_bytes;
    uint32_t rounds_to_tf32;
};

struct Reports;

// Fails the launch, with what the calling thread did or is stuck on.
using AddReport = void (*)(Reports*, uint32_t block, uint32_t thread, bool stuck, const char* text);

struct HOST_TYPE LaunchRecord {
    const void** arguments;
    const RegionRecord* regions;
    uint64_t region_count, seed;
    uint32_t blocks, resident_blocks, threads, shared_bytes, registers, cluster;
    bool uses_pdl;  // Programmatic dependent launch: it may start before the last one has ended.
    AddReport report;
    Reports* reports;
};

}  // namespace emulator
