//! The prompt and the live view, through a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZero;
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use crate::sandbox::{Sandbox, WEIR, eventually, signal, table};

crate::trials![
    the_prompt_takes_several_lines_and_outlives_errors,
    an_updated_row_stays_in_its_place_and_in_the_scrollback,
    a_live_table_stays_sorted,
    the_status_line_says_what_a_window_waits_for,
    a_long_result_scrolls_and_fits_a_resized_terminal,
    data_cannot_control_the_terminal,
    a_script_gets_the_live_view_and_ctrl_c_ends_it,
    a_signal_gives_the_terminal_back,
    history_lasts_and_holds_no_secret,
    a_failed_create_table_as_can_be_run_again,
];

const CTRL_C: &str = "\x03";
const NUMBERS: &str =
    "CREATE TABLE g (n INT) WITH ('connector' = 'datagen', 'fields.n.min' = '7', 'fields.n.max' = '7');";

struct Terminal {
    sandbox: Sandbox,
    pty: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    screen: Arc<Mutex<vt100::Parser>>,
}

fn size(rows: u16, cols: u16) -> PtySize {
    PtySize { rows, cols, pixel_width: 0, pixel_height: 0 }
}

fn cells(count: u16) -> NonZero<u16> {
    NonZero::new(count).unwrap()
}

impl Terminal {
    fn run(program: &[&str]) -> Terminal {
        let (sandbox, pair) = (Sandbox::new(), portable_pty::native_pty_system().openpty(size(40, 110)).unwrap());
        let mut command = CommandBuilder::from_argv(program.iter().map(Into::into).collect());
        command.cwd(sandbox.path());
        command.env_clear();
        command.env("HOME", sandbox.path());
        [("TERM", "xterm"), ("TZ", "UTC"), ("PATH", "/usr/bin:/bin")]
            .iter()
            .for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let screen = Arc::new(Mutex::new(vt100::Parser::new(cells(40), cells(110), 0)));
        let (mut output, parser) = (pair.master.try_clone_reader().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                parser.lock().unwrap().process(&bytes[..length]);
            }
        });
        Terminal { sandbox, keys: pair.master.take_writer().unwrap(), pty: pair.master, child, screen }
    }

    fn prompt() -> Terminal {
        let terminal = Terminal::run(&[WEIR]);
        terminal.wait_for_prompt();
        terminal
    }

    fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// Enters statements, and waits for some text and the next prompt.
    #[track_caller]
    fn enter(&mut self, statements: &str, expected: &str) {
        self.press(&format!("{}\r", statements.trim()));
        self.wait_for(expected);
        self.wait_for_prompt();
    }

    fn resize(&self, rows: u16, columns: u16) {
        self.screen.lock().unwrap().screen_mut().set_size(cells(rows), cells(columns));
        self.pty.resize(size(rows, columns)).unwrap();
    }

    fn is_live(&self) -> bool {
        self.screen.lock().unwrap().screen().alternate_screen()
    }

    #[track_caller]
    fn wait_until(&self, check: impl Fn(&str) -> bool) -> String {
        let contents = || self.screen.lock().unwrap().screen().contents();
        let found = eventually(|| Some(contents()).filter(|contents| check(contents)));
        found.ok_or_else(contents).unwrap_or_else(|contents| panic!("the screen stayed:\n{contents}"))
    }

    /// Runs of spaces count as one.
    #[track_caller]
    fn wait_for(&self, text: &str) -> String {
        self.wait_until(|screen| {
            screen.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").contains(text)
        })
    }

    #[track_caller]
    fn wait_for_prompt(&self) -> String {
        self.wait_until(|screen| screen.trim_end().ends_with("weir>"))
    }

    /// Starts a query over a named pipe `t`, and gives the pipe's other end.
    fn query_pipe(&mut self, columns: &str, query: &str) -> File {
        let pipe = self.sandbox.path().join("feed");
        assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        self.enter(&table(columns, "feed", "'format' = 'csv'"), "Created table");
        self.press(&format!("{query}\r"));
        self.wait_for("no input yet");
        File::create(pipe).unwrap()
    }

    fn exit_status(&mut self) -> u32 {
        eventually(|| self.child.try_wait().unwrap()).unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.child.kill().ok();
        }
    }
}

fn the_prompt_takes_several_lines_and_outlives_errors() {
    let mut terminal = Terminal::prompt();
    terminal.enter("SELECT nope;", "column `nope` does not exist");
    terminal.press(&format!("SELECT 'never run{CTRL_C}"));
    terminal.wait_until(|screen| screen.contains("never run") && screen.trim_end().ends_with("weir>"));
    terminal.enter("SELECT 6 * 7\rAS answer;", "│ 42 │");
    terminal.wait_for("│ answer │\n│ INT │");
    terminal.press("quit\r");
    assert_eq!(terminal.exit_status(), 0);
}

fn an_updated_row_stays_in_its_place_and_in_the_scrollback() {
    let mut terminal = Terminal::prompt();
    let mut feed = terminal.query_pipe("k STRING", "SELECT k, COUNT(*) AS n FROM t GROUP BY k;");
    feed.write_all("민지\nThảo\n".as_bytes()).unwrap();
    terminal.wait_for("│ 민지 │ 1 │\n│ Thảo │ 1 │");
    feed.write_all("민지\n".as_bytes()).unwrap();
    terminal.wait_for("│ 민지 │ 2 │\n│ Thảo │ 1 │");
    terminal.wait_for("3 rows in");
    assert!(terminal.is_live());

    terminal.press("c");
    terminal.wait_for("│ +I │ Thảo │ 1 │\n│ -U │ 민지 │ 1 │\n│ +U │ 민지 │ 2 │");
    terminal.press("q");
    let screen = terminal.wait_for_prompt();
    assert!(!terminal.is_live());
    assert!(screen.contains("│ 민지   │      2 │\n│ Thảo   │      1 │"), "{screen}");
    terminal.enter("SELECT 'still' || ' here';", "still here");
}

fn a_live_table_stays_sorted() {
    for limit in ["", "LIMIT 2"] {
        let mut terminal = Terminal::prompt();
        let mut feed =
            terminal.query_pipe("k STRING", &format!("SELECT k FROM t GROUP BY k ORDER BY COUNT(*) DESC, k {limit};"));
        feed.write_all(b"b\na\n").unwrap();
        terminal.wait_for("│ a │\n│ b │");
        feed.write_all(b"c\nc\n").unwrap();
        terminal.wait_for(if limit.is_empty() {
            "│ c │\n│ a │\n│ b │"
        } else {
            "│ c │\n│ a │\n└"
        });
    }
}

fn the_status_line_says_what_a_window_waits_for() {
    let mut terminal = Terminal::prompt();
    let query = "SELECT window_end, COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY window_start, window_end;";
    let mut feed = terminal.query_pipe("ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND", query);
    feed.write_all(b"2026-03-02 09:00:04\n").unwrap();
    terminal.wait_for("watermark 09:00:03.000");
    terminal.wait_for("next window closes when the watermark reaches 2026-03-02 09:00:09.999");
    feed.write_all(b"2026-03-02 09:00:12\n2026-03-02 09:00:05\n").unwrap();
    terminal.wait_for("│ 2026-03-02 09:00:10.000 │ 1 │");
    terminal.wait_for("1 late");
    terminal.press(CTRL_C);
    let screen = terminal.wait_for_prompt();
    assert!(screen.contains("09:00:10.000") && screen.contains("INTERVAL '3' SECOND would have kept"), "{screen}");
}

fn a_long_result_scrolls_and_fits_a_resized_terminal() {
    let mut terminal = Terminal::prompt();
    let mut feed = terminal.query_pipe("n INT", "SELECT n, REPEAT('wide ', 60) AS s, n + 1000 AS last FROM t;");
    feed.write_all((1..=500).map(|n| format!("{n}\n")).collect::<String>().as_bytes()).unwrap();
    terminal.wait_for("469–500 of 500 rows");
    terminal.press("\x1b[H");
    terminal.wait_for("1–32 of 500 rows");

    terminal.resize(12, 36);
    terminal.wait_until(|screen| screen.contains("…") && screen.lines().nth(8).is_some_and(|line| line.ends_with('┘')));
    terminal.press("\x1b[C\x1b[C");
    terminal.wait_for("1004 │");

    terminal.resize(40, 110);
    drop(feed);
    terminal.wait_for("500 rows (the first and last 20 shown)");
}

fn data_cannot_control_the_terminal() {
    let hostile = r"U&'\001B[?1049h\009B2J'";
    let print = format!("CREATE TABLE p WITH ('connector' = 'print') AS SELECT {hostile};");
    let (select, cast) = (format!("SELECT {hostile}"), format!("SELECT CAST({hostile} AS INT)"));
    for args in [&["-c", &select][..], &["-o", "csv", "-c", &select], &["-c", &print], &["-c", &cast]] {
        let terminal = Terminal::run(&[&[WEIR], args].concat());
        terminal.wait_for(r"\u{1b}[?1049h\u{9b}2J");
        assert!(!terminal.is_live());
    }
}

fn a_script_gets_the_live_view_and_ctrl_c_ends_it() {
    let script = format!("{NUMBERS} SELECT MAX(n) AS first FROM g; SELECT MIN(n) AS second FROM g; SELECT 1 AS third;");
    let mut terminal = Terminal::run(&["sh", "-c", r#"echo "$1" | "$0""#, WEIR, &script]);
    terminal.wait_for("│ first │");
    terminal.press("q");
    terminal.wait_for("│ second │");
    terminal.press(CTRL_C);
    assert_eq!(terminal.exit_status(), 130);
    let screen = terminal.wait_until(|screen| screen.matches("stopped after").count() == 2);
    assert!(!screen.contains("third"), "{screen}");
}

fn a_signal_gives_the_terminal_back() {
    let mut terminal = Terminal::run(&[WEIR, "-c", &format!("{NUMBERS} SELECT MAX(n) FROM g")]);
    terminal.wait_for("running");
    let raw = terminal.pty.get_termios().unwrap().local_flags;
    signal(terminal.child.process_id().unwrap(), "TERM");
    assert_eq!(terminal.exit_status(), 143);
    eventually(|| (!terminal.is_live()).then_some(())).unwrap();
    assert!(!terminal.screen.lock().unwrap().screen().hide_cursor());
    assert_ne!(terminal.pty.get_termios().unwrap().local_flags, raw);
}

fn history_lasts_and_holds_no_secret() {
    let mut terminal = Terminal::run(&["sh", "-c", r#""$0"; echo again; "$0""#, WEIR]);
    terminal.wait_for_prompt();
    terminal.enter("CREATE TABLE t (a INT) WITH ('password' = 'hunter2');", "Created");
    terminal.press("\x04");
    terminal.wait_for("again");
    terminal.wait_for_prompt();
    terminal.press("\x1b[A");
    terminal.wait_until(|screen| {
        screen.trim_end().ends_with("weir> CREATE TABLE t (a INT) WITH ('password' = '*******');")
    });
    assert!(!terminal.sandbox.read(".local/share/weir/history").contains("hunter2"));
}

fn a_failed_create_table_as_can_be_run_again() {
    let (mut terminal, create) = (Terminal::prompt(), "CREATE TABLE o WITH ('connector' = 'blackhole') AS SELECT");
    terminal.enter(&format!("{create} 1 / 0;"), "division by zero");
    terminal.enter(&format!("{create} 1 / 1;"), "Wrote 1 row to `o`");
}
