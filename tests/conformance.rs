//! One test for each case in `testdata/conformance`, whose README gives the format.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use libtest_mimic::Trial;

use crate::sandbox::{PROJECT, Sandbox, fold, sorted};

/// Many small chunks on several workers must give the same final table as one chunk on one.
const IN_PIECES: [&str; 4] = ["-D", "weir.source.chunk-bytes=23", "-D", "parallelism.default=3"];

const UNCHAINED: [&str; 2] = ["-D", "pipeline.operator-chaining.enabled=false"];

#[derive(Clone, Default)]
struct Case {
    name: String,
    /// Each section's heading and lines.
    sections: Vec<(String, Vec<String>)>,
}

fn load(path: &Path) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    for line in fs::read_to_string(path).unwrap().split_terminator('\n') {
        let section = cases.last_mut().and_then(|case| case.sections.last_mut());
        if let Some(name) = line.strip_prefix("=== ") {
            // One blank line before a heading is only spacing.
            section.map(|(_, lines)| lines.pop_if(|line| line.is_empty()));
            cases.push(Case { name: name.trim().into(), sections: Vec::new() });
        } else if let Some(heading) = line.strip_prefix("--- ") {
            cases.last_mut().unwrap().sections.push((heading.trim().into(), Vec::new()));
        } else {
            section.unwrap().1.push(line.into());
        }
    }
    let setup = if cases[0].name == "setup" { cases.remove(0) } else { Case::default() };
    cases.into_iter().map(|case| Case { sections: [setup.sections.clone(), case.sections].concat(), ..case }).collect()
}

fn same(what: &str, expected: &[&str], actual: &[&str]) -> Result<(), String> {
    if expected == actual {
        Ok(())
    } else {
        Err(format!("{what}\nexpected:\n{}\ngot:\n{}", expected.join("\n"), actual.join("\n")))
    }
}

impl Case {
    fn run(&self, flags: &[&str]) -> crate::sandbox::Ran {
        let (sandbox, mut script) = (Sandbox::new(), String::new());
        for (heading, lines) in &self.sections {
            let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
            if let Some(file) = heading.strip_prefix("file ") {
                sandbox.write(file, text);
            } else if heading == "sql" {
                script += &text;
            }
        }
        sandbox.write("case.sql", script);
        sandbox.run(&[&["--output", "tsv", "-f", "case.sql"], flags].concat())
    }

    fn output(&self, flags: &[&str]) -> Result<String, String> {
        let ran = self.run(flags);
        if ran.status == Some(0) && !ran.stdout.is_empty() { Ok(ran.stdout) } else { Err(ran.stderr) }
    }

    fn check(&self) -> Result<(), String> {
        let (kind, expected) = self.sections.last().unwrap();
        let expected: Vec<&str> = expected.iter().map(String::as_str).collect();
        if kind == "error" {
            // To refuse a statement as unsupported is not to find what is wrong with it.
            let ran = self.run(&[]);
            let found = ran.status == Some(1)
                && !["weir does not support", "internal error"].iter().any(|other| ran.stderr.contains(other));
            return if found { Ok(()) } else { Err(format!("expected an error like {expected:?}, got {ran:?}")) };
        }
        let (table, pieces) = (self.output(&[])?, self.output(&IN_PIECES)?);
        if self.output(&[&IN_PIECES[..], &UNCHAINED].concat())? != pieces {
            return Err("the output in pieces is another without chaining".into());
        }
        let [table, pieces]: [Vec<&str>; 2] = [&table, &pieces].map(|text| text.split_terminator('\n').collect());
        if kind == "ordered" {
            return same("final table", &expected, &table).and(same("final table, in pieces", &expected, &pieces));
        }
        let changelog = self.output(&["--changelog"])?;
        let changelog: Vec<&str> = changelog.split_terminator('\n').collect();
        let (header, rows) = if kind == "changelog" {
            same("changelog", &expected, &changelog)?;
            (expected[0].trim_start_matches("op\t"), fold(&expected[1..])?)
        } else {
            (expected[0], sorted(&expected[1..]))
        };
        same("header", &[header], &table[..1])?;
        same("final table", &rows, &sorted(&table[1..]))?;
        same("final table, in pieces", &rows, &sorted(&pieces[1..]))?;
        same("folded changelog", &rows, &fold(&changelog[1..])?)
    }
}

pub fn trials() -> Vec<Trial> {
    let folder = Path::new(PROJECT).join("testdata/conformance");
    let list = fs::read_to_string(folder.join("pending.txt")).unwrap();
    let mut pending: HashSet<&str> = list.lines().filter(|line| !line.starts_with('#')).collect();
    let mut files: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "cases"));
    files.sort();
    let mut trials = Vec::new();
    for file in files {
        for case in load(&file) {
            let name = format!("{}/{}", file.file_stem().unwrap().display(), case.name);
            let is_pending = pending.remove(name.as_str());
            let trial = Trial::test(format!("conformance::{name}"), move || match case.check() {
                Ok(()) if is_pending => Err("this case passes now: take it out of pending.txt".into()),
                Err(fault) if !is_pending => Err(fault.into()),
                _ => Ok(()),
            });
            trials.push(trial.with_kind(if is_pending { "pending" } else { "" }));
        }
    }
    assert!(pending.is_empty(), "pending.txt lists cases that do not exist: {pending:?}");
    trials
}
