//! `--batch`: runs many command lines in one process, each in its own runtime. It serves test runners under an
//! emulator, which would otherwise spend most of its time translating the engine again for each process.
//!
//! A request on standard input is a line with the byte length of each word, followed by the words: the working
//! directory and then the arguments. The output of each run is followed by [`END`] and a line with its exit status.

use std::ffi::OsString;
use std::io::{self, Read};

use propfan::Stream;

use crate::output::{self, ExitStatus};

const FLAG: &str = "--batch";
/// Terminates the output of a run. This byte never occurs in UTF-8.
const END: u8 = 0xff;

/// If the first argument is `--batch`, serves requests until the end of the input and exits. Otherwise returns.
pub fn serve_if_requested() -> io::Result<()> {
    if std::env::args_os().nth(1).is_none_or(|first| first != FLAG) {
        return Ok(());
    }
    while let [directory, arguments @ ..] = &read_request()?[..] {
        std::env::set_current_dir(directory)?;
        let (ExitStatus(status), runtime) = crate::execute_command_line(arguments.iter().cloned());
        // Dropped before the status is written, so that a crash in the destructor is attributed to this run.
        drop(runtime);
        output::write(Stream::Output, &[&[END], format!("{status}\n").as_bytes()].concat())?;
    }
    ExitStatus::SUCCESS.exit()
}

/// Reads the words of one request. The result is empty at the end of the input.
fn read_request() -> io::Result<Vec<OsString>> {
    let mut lengths = String::new();
    io::stdin().read_line(&mut lengths)?;
    let read_word = |length: &str| io::read_to_string(io::stdin().take(length.parse().map_err(io::Error::other)?));
    lengths.split_whitespace().map(|length| read_word(length).map(OsString::from)).collect()
}
