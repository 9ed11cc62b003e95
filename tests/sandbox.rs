//! Runs the built program in a folder of its own.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const WEIR: &str = env!("CARGO_BIN_EXE_weir");
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Waits until `check` gives something. The limit only keeps a broken test from hanging.
pub fn eventually<T>(mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        match check() {
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(10)),
            found => return found,
        }
    }
}

impl Ran {
    pub fn of(child: Child) -> Ran {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { status: output.status.code(), stdout, stderr }
    }

    /// The lines of standard output of a run that succeeded.
    #[track_caller]
    pub fn lines(&self) -> Vec<&str> {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout.split_terminator('\n').collect()
    }

    /// Checks that the run failed and said all of these things.
    #[track_caller]
    pub fn fails_with(&self, fragments: &[&str]) {
        assert_eq!(self.status, Some(1), "{self:?}");
        for fragment in fragments {
            assert!(self.stderr.contains(fragment), "no {fragment:?} in:\n{}", self.stderr);
        }
    }
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap_or_default()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(WEIR);
        command
            .args(args)
            .current_dir(self.path())
            .env("TZ", "UTC")
            .env("HOME", self.path())
            .env_remove("XDG_DATA_HOME");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.pipe(args, "")
    }

    pub fn pipe(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(args).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        std::thread::scope(|scope| {
            // The program may rightly stop reading.
            scope.spawn(move || stdin.write_all(input).ok());
            Ran::of(child)
        })
    }

    /// Runs statements with TSV output.
    pub fn sql(&self, statements: &str) -> Ran {
        self.pipe(&["--output", "tsv"], statements)
    }
}

/// The table that a TSV changelog leaves, sorted. It must never retract a row that is not there.
pub fn fold<'a>(changes: &[&'a str]) -> Result<Vec<&'a str>, String> {
    let mut counts = std::collections::BTreeMap::<&str, usize>::new();
    for change in changes {
        let (kind, row) = change.split_once('\t').unwrap_or((change, ""));
        let count = counts.entry(row).or_default();
        match kind {
            "+I" | "+U" => *count += 1,
            "-U" | "-D" if *count > 0 => *count -= 1,
            _ => return Err(format!("not a valid change here: {change:?}")),
        }
    }
    Ok(counts.into_iter().flat_map(|(row, count)| std::iter::repeat_n(row, count)).collect())
}

pub fn sorted<'a>(rows: &[&'a str]) -> Vec<&'a str> {
    let mut rows = rows.to_vec();
    rows.sort_unstable();
    rows
}

/// Sends Ctrl-C's signal to a process.
pub fn interrupt(process: u32) {
    signal(process, "INT");
}

pub fn signal(process: u32, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).status().unwrap().success());
}

/// The declaration of a table `t` over one file.
pub fn table(columns: &str, path: &str, options: &str) -> String {
    format!("CREATE TABLE t ({columns}) WITH ('connector' = 'filesystem', 'path' = '{path}', {options});\n")
}
