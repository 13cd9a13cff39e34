//! Whole-number arithmetic on a product's sides, such as `(M/32)*(N/32)`, in which `/` rounds up.

#![cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only a reader's kernel has one"))]

/// It also bounds how deep the parser recurses.
const MOST_BYTES: usize = 200;

/// The names of a product's sides, in the order of [`Formula::Side`].
pub const SIDES: [&str; 3] = ["M", "N", "K"];

/// Which of the [`SIDES`] it is, in either case.
pub fn side_named(name: &str) -> Option<usize> {
    SIDES.iter().position(|side| side.eq_ignore_ascii_case(name))
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(serde::Serialize, serde::Deserialize))]
pub enum Formula {
    Number(i64),
    /// 0 is M, 1 is N and 2 is K.
    Side(usize),
    Operation(Box<Self>, char, Box<Self>),
}

impl Formula {
    /// `value_of` knows every name but `M`, `N` and `K`.
    pub fn parse(text: &str, value_of: &dyn Fn(&str) -> Option<i64>) -> Result<Self, String> {
        if text.len() > MOST_BYTES {
            return Err(format!("a formula has at most {MOST_BYTES} characters"));
        }
        let mut parser = Parser { rest: text, value_of };
        let formula = parser.chain(&['+', '-']).filter(|_| parser.rest.trim().is_empty());
        let form = "whole numbers, M, N, K and the file's constants, with + - * / and brackets";
        formula.ok_or_else(|| format!("`{text}` is not a formula of {form}"))
    }

    /// None on an overflow or a division by zero.
    pub fn value(&self, sides: [usize; 3]) -> Option<i64> {
        match *self {
            Self::Number(number) => Some(number),
            Self::Side(index) => sides[index].try_into().ok(),
            Self::Operation(ref left, operator, ref right) => {
                let (left, right) = (left.value(sides)?, right.value(sides)?);
                match operator {
                    '+' => left.checked_add(right),
                    '-' => left.checked_sub(right),
                    '*' => left.checked_mul(right),
                    _ => left.checked_neg()?.checked_div_euclid(right)?.checked_neg(),
                }
            }
        }
    }

    /// Its value, if it names no side.
    pub fn constant(&self) -> Option<i64> {
        (0..3).all(|side| !self.names(side)).then(|| self.value([0; 3]))?
    }

    fn names(&self, side: usize) -> bool {
        match self {
            Self::Number(_) => false,
            Self::Side(index) => *index == side,
            Self::Operation(left, _, right) => left.names(side) || right.names(side),
        }
    }

    /// What it divides this side by, if by a constant and apart from the other sides: the tile.
    pub fn divisor_of(&self, side: usize) -> Option<i64> {
        let Self::Operation(left, operator, right) = self else { return None };
        let is_alone = (0..3).all(|other| left.names(other) == (other == side));
        match right.constant().filter(|_| *operator == '/' && is_alone) {
            Some(divisor) => left.divisor_of(side).unwrap_or(1).checked_mul(divisor),
            None => left.divisor_of(side).or_else(|| right.divisor_of(side)),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    value_of: &'a dyn Fn(&str) -> Option<i64>,
}

impl Parser<'_> {
    /// A sum of products, or a product of terms.
    fn chain(&mut self, operators: &[char]) -> Option<Formula> {
        let next = |parser: &mut Self| match operators {
            ['+', ..] => parser.chain(&['*', '/']),
            _ => parser.term(),
        };
        let mut formula = next(self)?;
        while let Some(operator) = self.take(operators) {
            formula = Formula::Operation(formula.into(), operator, next(self)?.into());
        }
        Some(formula)
    }

    fn term(&mut self) -> Option<Formula> {
        if self.take(&['(']).is_some() {
            let inner = self.chain(&['+', '-'])?;
            return self.take(&[')']).map(|_| inner);
        }
        let rest = self.rest.trim_start();
        let length = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let word;
        (word, self.rest) = rest.split_at(length.unwrap_or(rest.len()));
        let number = || word.parse().ok().or_else(|| (self.value_of)(word));
        side_named(word).map(Formula::Side).or_else(|| number().map(Formula::Number))
    }

    fn take(&mut self, any: &[char]) -> Option<char> {
        let rest = self.rest.trim_start();
        self.rest = rest.strip_prefix(any)?;
        rest.chars().next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Formula, String> {
        Formula::parse(text, &|name| (name == "BM").then_some(64))
    }

    #[test]
    fn a_division_rounds_up() {
        for (text, value) in [
            ("M/32", Some(4)),
            (" (m / BM) * (N/10) ", Some(4)),
            ("1+K*2-3", Some(12)),
            ("M*N/256", Some(8)),
            ("M/(K-7)", None),
            ("M*9223372036854775807", None),
        ] {
            assert_eq!(parse(text).unwrap().value([100, 20, 7]), value, "{text}");
        }
        for bad in ["", "M/", "(M", "M N", "BN", "1.5", "-1", "M%2", &"(".repeat(9999)] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn the_tile_is_what_a_side_is_divided_by() {
        for (text, tiles) in [
            ("(N/16)*(M/(2*BM))", [Some(128), Some(16)]),
            ("M/8/4", [Some(32), None]),
            ("M*N/256", [None, None]),
        ] {
            assert_eq!([0, 1].map(|side| parse(text).unwrap().divisor_of(side)), tiles, "{text}");
        }
    }
}
