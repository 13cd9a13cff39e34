// Division by a number that the host knows, as a multiplication (Granlund and Montgomery, 1994). A
// GPU has no instruction that divides, and a few divisions in a row are a tenth of a small product.
#pragma once

#include "common/prelude.cuh"

// The host works out the multiplier and the shift.
struct HOST_TYPE Divisor {
    int value;
    uint32_t multiplier, shift;

    struct Division {
        int quotient, remainder;
    };

    // Of a number from 0 up.
    DEVICE Division divide(int number) const {
        const int quotient = int(uint64_t{multiplier} * uint32_t(number) >> shift);
        return {quotient, number - quotient * value};
    }
};
