//! Every integration test, in one binary because linking is slow.

mod catalog;
mod command_line;
mod conformance;
mod errors;
mod event_time;
mod examples;
mod files;
mod lateness;
mod parallelism;
mod patterns;
mod properties;
mod reference;
mod relational;
mod sandbox;
mod streams;
mod terminal;
mod windows;

use libtest_mimic::{Arguments, Trial};

/// Makes a module's `trials` function from its test functions.
#[macro_export]
macro_rules! trials {
    ($($test:ident),+ $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().trim_start_matches("weir::");
            vec![$(libtest_mimic::Trial::test(format!("{module}::{}", stringify!($test)), || {
                $test();
                Ok(())
            })),+]
        }
    };
}

fn main() {
    let modules: [fn() -> Vec<Trial>; _] = [
        catalog::trials,
        command_line::trials,
        conformance::trials,
        errors::trials,
        event_time::trials,
        examples::trials,
        files::trials,
        lateness::trials,
        parallelism::trials,
        patterns::trials,
        properties::trials,
        reference::trials,
        relational::trials,
        terminal::trials,
        windows::trials,
    ];
    libtest_mimic::run(&Arguments::from_args(), modules.iter().flat_map(|trials| trials()).collect()).exit();
}
