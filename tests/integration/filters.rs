//! How `cargo bench` reads criterion's command line. A misread filter costs minutes of GPU time.

#[path = "../../benches/suites/filter.rs"]
mod filter;

use filter::Filter;

crate::tests! {
    Nothing => [the_filter_is_the_word_that_criterion_takes, only_an_option_is_an_option],
}

fn read(line: &str) -> Filter {
    Filter::new(line.split_whitespace().map(String::from)).unwrap()
}

fn the_filter_is_the_word_that_criterion_takes() {
    let ids = ["fp32/64-NN/naive", "fp32/64-NN/stream-k", "fp32/64-NT/stream-k"];
    for (line, wanted) in [
        ("--bench", [true, true, true]),
        ("--save-baseline naive --bench", [true, true, true]),
        ("--baseline=before naive", [true, false, false]),
        ("naive|NT -s stream", [true, false, true]),
        ("-sbefore stream", [false, true, true]),
        ("stream -vs naive", [false, true, true]),
        ("-vn naive", [true, false, false]),
        ("--bench -- -NT", [false, false, true]),
        ("--exact stream-k", [false, false, false]),
        ("fp32/64-NT/stream-k --exact", [false, false, true]),
        ("--ignored", [false, false, false]),
    ] {
        assert_eq!(ids.map(|id| read(line).matches(id)), wanted, "{line}");
    }
}

fn only_an_option_is_an_option() {
    assert!(read("--measurement-time=2").has("--measurement-time"));
    assert!(!read("-- --list").has("--list"));
}
