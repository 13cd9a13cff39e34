//! Has the driver encode a tensor map.

use std::ffi::c_void;

use cudarc::driver::sys::CUtensorMapDataType::*;
use cudarc::driver::sys::CUtensorMapL2promotion::*;
use cudarc::driver::sys::CUtensorMapSwizzle::*;
use cudarc::driver::sys::{self, CUtensorMap};

use crate::backend::{EncodedMap, TensorMap};
use crate::matrix::Dtype;
use crate::{Error, Result};

pub fn encode(map: &TensorMap) -> Result<EncodedMap> {
    // Unless it rounds, a copy needs to know only the size of an element.
    let element = match map.dtype {
        Dtype::F32 if map.rounds_to_tf32 => CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        Dtype::F32 => CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        Dtype::F16 | Dtype::Bf16 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        Dtype::F64 | Dtype::C32 => CU_TENSOR_MAP_DATA_TYPE_UINT64,
        Dtype::C64 => return Err(Error::invalid("a", "TMA has no element of 16 bytes")),
    };
    let swizzle =
        if map.is_swizzled { CU_TENSOR_MAP_SWIZZLE_128B } else { CU_TENSOR_MAP_SWIZZLE_NONE };
    let promotion = match map.reads_ahead {
        true => CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
        false => CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
    };
    // The driver lists dimensions from the contiguous one outwards.
    let (sides, box_sides) = ([map.cols, map.rows, map.layers], [map.box_cols, map.box_rows, 1]);
    let (strides, every_element) = ([map.pitch_bytes, map.layer_bytes], [1; 3]);
    let mut encoded = CUtensorMap { opaque: [0; 16] };
    // SAFETY: each array has the length that a map of rank 3 calls for. The address is not read.
    unsafe {
        sys::cuTensorMapEncodeTiled(
            &mut encoded,
            element,
            if map.layers == 0 { 2 } else { 3 },
            map.address as *mut c_void,
            sides.as_ptr(),
            strides.as_ptr(),
            box_sides.as_ptr(),
            every_element.as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            promotion,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    }
    .result()?;
    Ok(EncodedMap(encoded.opaque))
}
