//! NumPy's rule for one dimension of a batch: a single matrix serves every product.

/// The length of the product's dimension, if those of its two inputs go together.
pub fn broadcast_len(a: usize, b: usize) -> Option<usize> {
    match (a, b) {
        (1, len) | (len, 1) => Some(len),
        _ => (a == b).then_some(a),
    }
}

/// The stride with which an input's dimension gives a matrix to each of `wanted` products, if it can.
pub fn broadcast_stride(len: usize, stride: usize, wanted: usize) -> Option<usize> {
    (broadcast_len(len, wanted)? == wanted).then_some(if len == 1 { 0 } else { stride })
}
