//! Writes to the standard streams, and defines the exit statuses.

use std::io::{self, Write};

use propfan::Stream;
use propfan::os::Blocking;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ExitStatus(pub i32);

impl ExitStatus {
    pub const SUCCESS: ExitStatus = ExitStatus(0);
    pub const UNCAUGHT_ERROR: ExitStatus = ExitStatus(1);
    pub const BAD_USAGE: ExitStatus = ExitStatus(2);
    pub const LIMIT_REACHED: ExitStatus = ExitStatus(3);

    /// Exits without running destructors: the system frees the heap faster than the runtime would.
    pub fn exit(self) -> ! {
        std::process::exit(self.0)
    }
}

pub fn write(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    match stream {
        Stream::Output => {
            let mut output = Blocking(io::stdout().lock());
            output.write_all(bytes).and_then(|()| output.flush())
        }
        Stream::Error => Blocking(io::stderr().lock()).write_all(bytes),
    }
}

pub fn write_to_console(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    write(stream, bytes).or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn print(text: &str) -> propfan::Result<()> {
    Ok(write_to_console(Stream::Output, text.as_bytes())?)
}

pub fn print_error(text: impl std::fmt::Display) {
    // A failure to write to standard error cannot be reported, and must not change the exit status.
    let _ = write(Stream::Error, format!("{text}\n").as_bytes());
}

pub fn fail_usage(message: impl std::fmt::Display) -> ! {
    print_error(format_args!("propfan: {message}"));
    ExitStatus::BAD_USAGE.exit()
}
