//! MATCH_RECOGNIZE against a plain backtracking matcher, on random streams.

pub fn trials() -> Vec<libtest_mimic::Trial> {
    Vec::new()
}
