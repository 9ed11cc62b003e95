//! Ctrl-C, and the signals that end the process.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::terminal;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static ENDING: AtomicBool = AtomicBool::new(false);
static SURVIVES: AtomicBool = AtomicBool::new(false);
static LISTENERS: AtomicUsize = AtomicUsize::new(0);

/// While one exists, a signal gives the job that is being waited for time to stop and clean up.
pub struct Listening;

pub fn listen() -> Listening {
    LISTENERS.fetch_add(1, SeqCst);
    Listening
}

impl Drop for Listening {
    fn drop(&mut self) {
        LISTENERS.fetch_sub(1, SeqCst);
        // The watching thread is about to end the process with the signal's own status.
        while ENDING.load(SeqCst) {
            std::thread::park();
        }
    }
}

/// Whether Ctrl-C was pressed since this was last asked.
pub fn take_interrupt() -> bool {
    INTERRUPTED.swap(false, SeqCst)
}

/// Makes Ctrl-C never end the process.
pub fn survive_interrupts() {
    SURVIVES.store(true, SeqCst);
}

pub fn watch() {
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT]) else { return };
    std::thread::spawn(move || {
        for signal in &mut signals {
            let is_handled = signal == SIGINT && (SURVIVES.load(SeqCst) || LISTENERS.load(SeqCst) > 0);
            ENDING.store(!is_handled, SeqCst);
            INTERRUPTED.store(true, SeqCst);
            if is_handled {
                continue;
            }
            let deadline = Instant::now() + Duration::from_secs(2);
            while LISTENERS.load(SeqCst) > 0 && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(5));
            }
            terminal::restore();
            signal_hook::low_level::exit(128 + signal);
        }
    });
}
