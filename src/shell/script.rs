//! Runs statements from a file, a pipe or the command line, each as soon as it is whole.

use std::io::{ErrorKind, Read};
use std::path::Path;

use encoding_rs::{DecoderResult, UTF_8};
use weir::{DataPlace, Error, Splitter};

use super::{Halt, Shell};

impl Shell {
    pub fn run_text(&mut self, name: &str, text: &str) -> Result<(), Halt> {
        self.run_stream(name, text.as_bytes())
    }

    pub fn run_file(&mut self, path: &Path) -> Result<(), Halt> {
        let name = path.to_string_lossy();
        if name == "-" {
            return self.run_stdin();
        }
        self.run_stream(&name, std::fs::File::open(path).map_err(|error| Error::io(format!("read {name}"), &error))?)
    }

    pub fn run_stdin(&mut self) -> Result<(), Halt> {
        self.session.reserve_stdin();
        self.run_stream("<stdin>", std::io::stdin())
    }

    /// The script is UTF-8, or what its byte-order mark says.
    fn run_stream(&mut self, name: &str, mut input: impl Read) -> Result<(), Halt> {
        let (mut splitter, mut decoder) = (Splitter::new(name), UTF_8.new_decoder());
        let (mut bytes, mut text, mut line) = (vec![0; 1 << 14], String::new(), 1);
        loop {
            let length = match input.read(&mut bytes) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                read => read.map_err(|error| Error::io(format!("read {name}"), &error))?,
            };
            let (is_last, known) = (length == 0, text.len());
            text.reserve(3 * length + 16);
            let (decoded, _) = decoder.decode_to_string_without_replacement(&bytes[..length], &mut text, is_last);
            line += text[known..].matches('\n').count() as u64;
            let is_valid = decoded == DecoderResult::InputEmpty;
            // A cut after one of these splits no token.
            let whole = if is_last && is_valid {
                text.len()
            } else {
                text[known..].rfind(['\n', ';']).map_or(0, |end| known + end + 1)
            };
            splitter.push(text.drain(..whole).as_str());
            if is_last && is_valid {
                splitter.finish();
            }
            std::iter::from_fn(|| splitter.pop()).try_for_each(|statement| self.run(statement))?;
            if !is_valid {
                let error = Error::invalid("the script is not valid UTF-8").hint("save it as UTF-8");
                return Err(error.in_data(DataPlace { file: name.into(), line, column: None }).into());
            }
            if is_last {
                return Ok(());
            }
        }
    }
}
