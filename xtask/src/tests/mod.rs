//! Checks of the repository as a whole.

mod docs;
mod imports;
mod layers;
mod results;
