//! Regenerates the tables, plots and excerpts in the docs.
