//! GEMV, SYMV and HEMV, on one device and on several.

mod known;
mod library;
mod suite;

pub fn tests() -> Vec<crate::harness::Test> {
    [suite::tests(), known::tests(), library::tests()].into_iter().flatten().collect()
}
