//! The bytes that a matrix or a batch occupies, and whether two of them share one.

/// Steps of the search for a shared byte. Only batches that are woven into each other at four
/// unrelated strides take more than a few.
const MOST_STEPS: u32 = 1 << 12;

/// The bytes that a matrix occupies: `count` runs of `length`, each `pitch` after the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lines {
    pub start: u64,
    pub count: u64,
    pub length: u64,
    pub pitch: u64,
}

/// The bytes of `count` matrices, each `stride` after the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// Of the first.
    pub lines: Lines,
    pub count: u64,
    pub stride: u64,
}

impl Footprint {
    /// One run of bytes.
    pub fn run(start: u64, length: u64) -> Self {
        Self { lines: Lines { start, count: 1, length, pitch: length }, count: 1, stride: 0 }
    }

    /// Whether they share a byte. Blocks of one larger matrix interleave, and do not. Batches that
    /// [`MOST_STEPS`] cannot tell apart count as overlapping, which single matrices never need to.
    pub fn overlaps(&self, other: &Self) -> bool {
        if self.is_empty() || other.is_empty() {
            return false;
        }
        // Counting the other's lines back from its last makes every term positive.
        let ([a, b], [c, d]) = (self.terms(), other.terms());
        let gap =
            i128::from(other.lines.start) + c.most() + d.most() - i128::from(self.lines.start);
        let [length, other_length] = [self, other].map(|x| i128::from(x.lines.length));
        reaches([a, b, c, d], gap - length + 1, gap + other_length - 1, &mut { MOST_STEPS })
    }

    /// Whether two of its matrices share a byte.
    pub fn overlaps_itself(&self) -> bool {
        if self.is_empty() || self.count == 1 {
            return false;
        }
        let later = Lines { start: self.lines.start + self.stride, ..self.lines };
        let rest = Self { lines: later, count: self.count - 1, ..*self };
        Self { count: 1, ..*self }.overlaps(&rest)
    }

    fn is_empty(&self) -> bool {
        self.count == 0 || self.lines.count == 0 || self.lines.length == 0
    }

    /// From the first line's start to any line's.
    fn terms(&self) -> [Term; 2] {
        [(self.stride, self.count), (self.lines.pitch, self.lines.count)]
            .map(|(step, count)| Term { step: step.into(), times: i128::from(count) - 1 })
    }
}

/// A step that is taken from 0 to `times` times.
#[derive(Clone, Copy, Default)]
struct Term {
    step: i128,
    times: i128,
}

impl Term {
    fn most(self) -> i128 {
        self.step * self.times
    }
}

/// Whether the terms can add up to something from `low` to `high`, or the search runs out of steps.
fn reaches(mut terms: [Term; 4], mut low: i128, high: i128, steps_left: &mut u32) -> bool {
    let most = |terms: &[Term]| terms.iter().map(|term| term.most()).sum::<i128>();
    if high < 0 || most(&terms) < low {
        return false;
    }
    terms.sort_unstable_by_key(|term| term.step);
    let mut kept = 0;
    for index in 0..terms.len() {
        let term = terms[index];
        let is_filled_by = |smaller: &&mut Term| {
            term.step % smaller.step == 0 && term.step / smaller.step <= smaller.times + 1
        };
        if term.most() == 0 || term.step <= high - low + 1 {
            // It cannot step over the target, so it only widens it.
            low -= term.most();
        } else if let Some(smaller) = terms[..kept].iter_mut().find(is_filled_by) {
            smaller.times += term.most() / smaller.step;
        } else {
            terms[kept] = term;
            kept += 1;
        }
    }
    terms[kept..].fill(Term::default());

    // How often a term may be taken, if the others are to make up the rest.
    let choices = |term: Term| {
        let least = low - (most(&terms) - term.most());
        ((least + term.step - 1).div_euclid(term.step).max(0), term.times.min(high / term.step))
    };
    let all = (0..kept).map(|index| (index, choices(terms[index])));
    let Some((index, (first, last))) = all.min_by_key(|(_, (first, last))| last - first) else {
        return true;
    };
    if first > last || kept == 1 {
        return first <= last;
    }
    let step = std::mem::take(&mut terms[index]).step;
    if kept == 2 {
        // The multiples of the other step that lie in what is left of the target, over all choices.
        let up_to =
            |end| floor_sum(last - first + 1, step, end - last * step, terms[1 - index].step);
        return up_to(high) > up_to(low - 1);
    }
    (first..=last).any(|times| {
        *steps_left = steps_left.saturating_sub(1);
        *steps_left == 0 || reaches(terms, low - times * step, high - times * step, steps_left)
    })
}

/// The sum of ⌊(slope · i + start) / divisor⌋ for i below `count`, in the steps of Euclid's
/// algorithm: it counts the points under a line, which is the same with the axes swapped.
fn floor_sum(count: i128, slope: i128, start: i128, divisor: i128) -> i128 {
    let whole = count * (count - 1) / 2 * (slope / divisor) + count * start.div_euclid(divisor);
    let slope = slope % divisor;
    match slope * count + start.rem_euclid(divisor) {
        top if top < divisor => whole,
        top => whole + floor_sum(top / divisor, divisor, top % divisor, slope),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes of each matrix, as bits.
    fn bits(&Footprint { lines, count, stride }: &Footprint) -> impl Iterator<Item = u128> {
        let line = ((1 << lines.length) - 1) << lines.start;
        let first = (0..lines.count).fold(0, |set, i| set | line << (i * lines.pitch));
        (0..count).map(move |member| first << (member * stride))
    }

    #[test]
    fn overlap_agrees_with_counting_bytes() {
        let mut state = 1u64;
        let mut below = |limit: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % limit
        };
        let mut draw = || {
            let length = below(4);
            let lines =
                Lines { start: below(20), count: below(5), length, pitch: length + below(12) };
            Footprint { lines, count: below(5), stride: below(20) }
        };
        let all = |smaller: &Footprint| bits(smaller).fold(0, |set, matrix| set | matrix);
        for _ in 0..300_000 {
            let (x, y) = (draw(), draw());
            assert_eq!(x.overlaps(&y), all(&x) & all(&y) != 0, "{x:?} {y:?}");
            let apart = bits(&x).map(u128::count_ones).sum::<u32>() == all(&x).count_ones();
            assert_eq!(x.overlaps_itself(), !apart, "{x:?}");
        }
    }

    #[test]
    fn the_longest_batches_are_told_apart() {
        let count = i32::MAX as u64;
        let heads = |start, stride| Footprint {
            lines: Lines { start, count: 1000, length: 8, pitch: 16 * count },
            count,
            stride,
        };
        assert!(!heads(0, 16).overlaps(&heads(8, 16)) && heads(0, 16).overlaps(&heads(9, 16)));
        assert!(!heads(0, 16).overlaps_itself() && heads(0, 19).overlaps_itself());

        // Even and odd bytes, at strides that have nothing else in common.
        let sparse = |start, pitch, count, stride| Footprint {
            lines: Lines { start, count: 1 << 24, length: 1, pitch },
            count,
            stride,
        };
        assert!(!sparse(0, 2018, 1, 0).overlaps(&sparse(1, 2026, 1, 0)));
        assert!(sparse(0, 2018, count, 2038).overlaps(&sparse(1, 2026, count, 2042)));
    }
}
