//! What is copied between a matrix and the host.

/// Runs of bytes in the program's memory, a pitch apart.
#[derive(Clone, Copy)]
pub struct Lines {
    pub address: u64,
    pub count: usize,
    pub length: usize,
    pub pitch: usize,
}

/// On the host the lines have no gaps.
pub enum Transfer<'a> {
    Into(&'a mut [u8]),
    From(&'a [u8]),
}
