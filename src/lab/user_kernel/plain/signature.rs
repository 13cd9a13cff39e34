//! Tells what each parameter of a plain kernel is for.

use crate::catalog::formula::side_named;
use crate::catalog::scalar_call::Parameter::{self, *};
use crate::lab::case::{Dtype, Layout, Limits};

/// `letters` are those of `kernels/lab/plain.h`, and `names` what the source calls the parameters.
///
/// Each kind goes by its order. Only sides that are called M, N and K go by their names.
pub fn parameters(letters: &str, names: &[String]) -> Option<Vec<Parameter>> {
    let only = |kinds: &str| letters.chars().filter(|&c| kinds.contains(c)).collect::<String>();
    let pointers = match &*only("rw") {
        "rrw" | "www" | "rww" => [A, B, C],
        "wrr" => [C, A, B],
        _ => return None,
    };
    let floats: &[_] = match only("f").len() {
        0 => &[],
        2 => &[Alpha, Beta],
        _ => return None,
    };
    let mut integers = match only("i").len() {
        1 => vec![N],
        3 => vec![M, N, K],
        6 => vec![M, N, K, ADown, BDown, CDown],
        8 => vec![M, N, K, ADown, AAcross, BDown, BAcross, CDown],
        _ => return None,
    };
    let integer_names = names.iter().zip(letters.chars()).filter(|pair| pair.1 == 'i');
    let sides: Vec<_> = integer_names.take(3).map(|(name, _)| side_named(name)).collect();
    let places = [0, 1, 2].map(|side| sides.iter().position(|&named| named == Some(side)));
    if let [Some(m), Some(n), Some(k)] = places {
        (integers[m], integers[n], integers[k]) = (M, N, K);
    }

    let (mut pointers, mut floats, mut integers) =
        (pointers.iter(), floats.iter(), integers.iter());
    let next = |letter| match letter {
        'r' | 'w' => pointers.next().copied(),
        'f' => floats.next().copied(),
        'i' => integers.next().copied(),
        _ => None,
    };
    letters.chars().map(next).collect()
}

/// What it cannot be told, it cannot be given.
pub fn limits(parameters: &[Parameter]) -> Limits {
    let lacks = |parameter| !parameters.contains(&parameter);
    Limits {
        layouts: if lacks(AAcross) { vec![Layout::NN] } else { Layout::ALL.into() },
        dense: lacks(CDown),
        square: lacks(M),
        unscaled: lacks(Alpha),
        ..Limits::none(&[Dtype::F32])
    }
}

pub fn refusal(kernel: &str) -> String {
    format!(
        "the parameters of {kernel} are not those of a product. It must take three pointers to float \
         and the sides M, N and K, or one N for squares. It may take alpha and beta as floats, and \
         after the sides lda, ldb and ldc. For example:\n  \
         (int M, int N, int K, float alpha, const float* A, const float* B, float beta, float* C)"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(letters: &str, names: &str) -> Option<Vec<Parameter>> {
        parameters(letters, &names.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn the_usual_signatures_are_known() {
        assert_eq!(of("iiifrrfw", "a b c d e f g h").unwrap(), [M, N, K, Alpha, A, B, Beta, C]);
        assert_eq!(of("wwwiii", "a b c m k n").unwrap(), [A, B, C, M, K, N]);
        assert_eq!(of("wrri", "c a b n").unwrap(), [C, A, B, N]);
        assert_eq!(of("iiiririwi", "").unwrap(), [M, N, K, A, ADown, B, BDown, C, CDown]);
        for letters in ["", "rrwii", "rwiii", "rrwiiif", "rrriii", "rrwiii?"] {
            assert_eq!(of(letters, ""), None, "{letters}");
        }
    }
}
