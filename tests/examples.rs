//! Runs every script in `queries/`. One that ends is compared with its file in `testdata/expected`.

use std::io::{BufRead, BufReader};
use std::path::Path;

use libtest_mimic::Trial;

use crate::reference::assert_current;
use crate::sandbox::{PROJECT, Ran, Sandbox};

fn check(name: &str) {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(&[&format!("queries/{name}.sql")]).current_dir(PROJECT).spawn().unwrap();
    if !name.starts_with("live_") {
        let ran = Ran::of(child);
        assert_eq!(ran.status, Some(0), "{}", ran.stderr);
        return assert_current(&format!("testdata/expected/{name}.txt"), &(ran.stdout + &ran.stderr));
    }
    // Its rows are random and never end, so the test reads a few and goes away, as `head` does.
    let lines: Vec<String> = BufReader::new(child.stdout.take().unwrap()).lines().take(5).map(Result::unwrap).collect();
    assert_eq!(lines.len(), 5, "{}", Ran::of(child).stderr);
    assert!(
        lines[3..].iter().all(|row| row.starts_with('│') && row.contains(|ch: char| ch.is_ascii_digit())),
        "{lines:?}"
    );
    assert_eq!(Ran::of(child).status, Some(0));
}

pub fn trials() -> Vec<Trial> {
    let scripts = Path::new(PROJECT).join("queries").read_dir().unwrap();
    let names = scripts.map(|entry| entry.unwrap().path().file_stem().unwrap().to_string_lossy().into_owned());
    let trial = |name: String| {
        Trial::test(format!("examples::{name}"), move || {
            check(&name);
            Ok(())
        })
    };
    names.map(trial).collect()
}
