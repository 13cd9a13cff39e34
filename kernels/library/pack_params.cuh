// What the host and the kernels that pack an operand agree on.
#pragma once

#include "common/prelude.cuh"

// A batch of rows x cols sources, and their row-major copies. Those follow each other with no gaps,
// and their rows are padded to whole chunks of 16 bytes.
struct HOST_TYPE PackParams {
    const void* source;
    void* packed;
    int64_t source_ld, packed_ld;
    int64_t stride;  // Elements to the next source.
    int rows, cols;
};
