//! Sums up which elements of a result are wrong, since their pattern points to the cause.

/// One wrong element.
#[derive(Clone, Copy)]
pub struct Mismatch {
    pub row: usize,
    pub col: usize,
    pub got: f64,
    pub want: f64,
    /// It still has the bits that it had before the call.
    pub unwritten: bool,
}

pub struct MismatchPattern {
    first: Mismatch,
    count: usize,
    unwritten: usize,
    nan: usize,
    /// The least and the greatest.
    rows: [usize; 2],
    cols: [usize; 2],
}

impl MismatchPattern {
    /// None if there are none.
    pub fn of(mut all: impl Iterator<Item = Mismatch>) -> Option<Self> {
        let first @ Mismatch { row, col, .. } = all.next()?;
        let mut sum =
            Self { first, count: 0, unwritten: 0, nan: 0, rows: [row; 2], cols: [col; 2] };
        for Mismatch { row, col, got, unwritten, .. } in [first].into_iter().chain(all) {
            sum.rows = [row.min(sum.rows[0]), row.max(sum.rows[1])];
            sum.cols = [col.min(sum.cols[0]), col.max(sum.cols[1])];
            sum.count += 1;
            sum.unwritten += usize::from(unwritten);
            sum.nan += usize::from(got.is_nan() && !unwritten);
        }
        Some(sum)
    }

    /// For an m x n result that was computed in tiles of this many rows and columns, if known.
    pub fn describe(&self, [m, n]: [usize; 2], tile: Option<[usize; 2]>) -> String {
        let state = match (self.unwritten, self.nan) {
            (0, 0) => "wrong".into(),
            (unwritten, _) if unwritten == self.count => "unwritten".into(),
            (_, nan) if nan == self.count => "NaN".into(),
            (unwritten, nan) => format!("wrong ({unwritten} unwritten, {nan} NaN)"),
        };
        let Mismatch { row, col, got, want, .. } = self.first;
        // A value that f32 holds is shown without the digits that widening adds.
        let narrow = got as f32;
        let got = if f64::from(narrow) == got { narrow.to_string() } else { got.to_string() };
        let first = format!("({row}, {col}): {got} for {want}");
        match (self.count, m * n) {
            (1, all) => format!("1 of {all} elements is {state}, {first}"),
            (count, all) if count == all => {
                format!("all {all} elements are {state}; the first is {first}")
            }
            (count, all) => {
                let place = self.place([m, n], tile);
                format!("{count} of {all} elements are {state}, {place}; the first is {first}")
            }
        }
    }

    fn place(&self, [m, n]: [usize; 2], tile: Option<[usize; 2]>) -> String {
        let ([top, bottom], [left, right]) = (self.rows, self.cols);
        let [every_row, every_col] = [(top, bottom) == (0, m - 1), (left, right) == (0, n - 1)];
        let last = |count: usize, lines: &str| match count {
            1 => format!("in the last {lines}"),
            _ => format!("in the last {count} {lines}s"),
        };
        let span = format!("rows {top} to {bottom}, columns {left} to {right}");
        match tile {
            _ if every_row && every_col => "all over".into(),
            _ if every_col && bottom == m - 1 => last(m - top, "row"),
            _ if every_row && right == n - 1 => last(n - left, "column"),
            Some([height, width])
                if (m > height || n > width)
                    && (top / height, left / width) == (bottom / height, right / width) =>
            {
                format!("in one {height}x{width} tile, within {span}")
            }
            _ => format!("within {span}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a 10x12 result in 4x4 tiles.
    fn describe(got: f64, unwritten: bool, is_wrong: fn(usize, usize) -> bool) -> String {
        let wrong = (0..120).map(|i| (i / 12, i % 12)).filter(|at| is_wrong(at.0, at.1));
        let all = wrong.map(|(row, col)| Mismatch { row, col, got, want: 2.0, unwritten });
        MismatchPattern::of(all).unwrap().describe([10, 12], Some([4, 4]))
    }

    #[test]
    fn each_pattern_gets_its_name() {
        assert_eq!(
            describe(f64::NAN, true, |_, _| true),
            "all 120 elements are unwritten; the first is (0, 0): NaN for 2"
        );
        assert_eq!(
            describe(f64::NAN, false, |row, _| row >= 8),
            "24 of 120 elements are NaN, in the last 2 rows; the first is (8, 0): NaN for 2"
        );
        assert_eq!(
            describe(3.5, false, |row, col| (row, col) == (7, 1)),
            "1 of 120 elements is wrong, (7, 1): 3.5 for 2"
        );
        let wrong = |is_wrong| describe(0.0, false, is_wrong);
        assert!(wrong(|_, col| col == 11).contains(", in the last column;"));
        assert!(wrong(|row, col| (row / 4, col / 4) == (1, 2)).contains(", in one 4x4 tile,"));
        assert!(wrong(|row, _| row == 3).contains(", within rows 3 to 3, columns 0 to 11;"));
        assert!(wrong(|row, col| (row + col) % 2 == 0).contains(", all over;"));
    }
}
