//! The kernels' parameter structs. Each is declared once, in `kernels/`, where `HOST_TYPE` marks it.

#![allow(missing_docs, reason = "the declarations have the comments")]
#![allow(dead_code, reason = "some serve only the checker, and some only the kernels")]

use std::ops::Range;

include!(concat!(env!("OUT_DIR"), "/params.rs"));

impl Divisor {
    /// From 1 to 2^31.
    pub fn new(value: u32) -> Self {
        let shift = 31 + value.next_power_of_two().ilog2();
        let multiplier = (1u64 << shift).div_ceil(value.into()) as u32;
        Self { value: value as i32, multiplier, shift }
    }
}

impl BlockCyclic {
    /// `block` is at least 1.
    pub fn new(block: usize, devices: u32, device: u32) -> Self {
        let block = Divisor::new(block.min(i32::MAX as usize) as u32);
        Self { block, devices: devices as i32, device: device as i32 }
    }

    /// One device has all the lines.
    pub fn whole() -> Self {
        Self::new(1, 1, 0)
    }

    /// This device's runs, by their numbers among this many lines.
    pub fn runs(self, lines: usize) -> impl Iterator<Item = Range<usize>> {
        let [block, devices, device] =
            [self.block.value, self.devices, self.device].map(|x| x as usize);
        let firsts = (device * block..lines).step_by(devices * block);
        firsts.map(move |first| first..lines.min(first + block))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_divisor_divides_every_int() {
        let most = i32::MAX as u32;
        for value in (1..300).chain([641, 65_537, (1 << 30) - 1, 1 << 30, most]) {
            let Divisor { multiplier, shift, .. } = Divisor::new(value);
            let last = most / value * value;
            for number in [0, 1, value - 1, value, last - 1, last, most] {
                let quotient = (u64::from(multiplier) * u64::from(number)) >> shift;
                assert_eq!(quotient, u64::from(number / value), "{number} / {value}");
            }
        }
    }
}
