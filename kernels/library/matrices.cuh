// Where the matrices of a batch lie: a stride apart, or each where an array of pointers says.
#pragma once

#include "common/ptx.cuh"

struct HOST_TYPE Matrices {
    void* data;      // The first matrix, or its pointer.
    int64_t stride;  // Bytes to the next matrix, or from each pointer to its matrix.
    bool has_pointers;

    // As an offset from `data`, which the compiler knows to be global memory. Every access through
    // a pointer that was loaded would have to find out which memory it is in.
    template <typename T>
    DEVICE T* at(int batch_index) const {
        int64_t offset = batch_index * stride;
        if (has_pointers) {
            pdl_wait();  // The launch before may have written the array.
            const int64_t pointer = static_cast<const int64_t*>(data)[batch_index];
            offset = pointer + stride - reinterpret_cast<int64_t>(data);
        }
        return reinterpret_cast<T*>(static_cast<char*>(data) + offset);
    }
};
