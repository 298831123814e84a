//! Translates TypeScript with oxc in a worker process.
//!
//! oxc has no limit on depth, time or memory, so a file could otherwise crash or hang the command. The worker is this
//! same executable. It reads one frame (a length, then that many bytes) with the source. It responds with a frame of
//! JavaScript followed by the source map, or with a frame that holds an error message followed by the error's offset.

mod enums;
mod namespaces;
mod translate;

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::process::{Command, Stdio};

use propfan::{Error, Mapping, Result, SourceText};

use self::translate::translate;
use crate::output::ExitStatus;

const WORKER_FLAG: &str = "--typescript-worker";
const STACK_SIZE: usize = 128 << 20;
const MAX_MEMORY: u64 = 2 << 30;

pub fn to_javascript(file: &str, text: String) -> Result<SourceText> {
    let mut command = Command::new(std::env::current_exe()?);
    let mut worker =
        command.arg(WORKER_FLAG).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    // The worker exits when this pipe closes, so it never outlives the command.
    let mut input = worker.stdin.take().expect("the standard input of `worker` is piped");
    input.write_all(&encode_frame(&text))?;
    let output = worker.wait_with_output()?;
    let limit_error = || {
        Error::named("RangeError", format!("{file} is nested too deeply or is too large to translate from TypeScript"))
    };
    let mut response = output.stdout.as_slice();
    let body = read_frame(&mut response).map_err(|_| limit_error())?;
    let numbers: Vec<u32> = response.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect();
    match (output.status.code().map(ExitStatus), numbers.as_slice()) {
        (Some(ExitStatus::SUCCESS), numbers) => {
            let mappings =
                numbers.as_chunks().0.iter().map(|&[a, b, c, d]| Mapping { generated: (a, b), original: (c, d) });
            Ok(SourceText::generated(body, text, mappings))
        }
        (Some(ExitStatus::UNCAUGHT_ERROR), &[offset]) => {
            let before = &text[..text.floor_char_boundary(offset as usize)];
            let (line, start) = (before.matches('\n').count() + 1, before.rfind('\n').map_or(0, |index| index + 1));
            let column = before[start..].encode_utf16().count() + 1;
            let excerpt = crate::diagnostics::format_excerpt(
                file,
                line,
                column,
                text[start..].lines().next().unwrap_or_default(),
            );
            Err(Error::named("SyntaxError", body + &excerpt))
        }
        _ => Err(limit_error()),
    }
}

fn encode_frame(text: &str) -> Vec<u8> {
    [&text.len().to_le_bytes(), text.as_bytes()].concat()
}

fn read_frame(input: &mut impl Read) -> io::Result<String> {
    let mut length = [0; size_of::<usize>()];
    input.read_exact(&mut length)?;
    io::read_to_string(input.take(usize::from_le_bytes(length) as u64))
}

/// If the first argument is [`WORKER_FLAG`], translates one file and exits. Otherwise returns.
pub fn serve_if_worker() -> io::Result<()> {
    if std::env::args_os().nth(1).as_deref() != Some(OsStr::new(WORKER_FLAG)) {
        return Ok(());
    }
    propfan::os::limit_process_memory(MAX_MEMORY)?;
    std::panic::set_hook(Box::new(|_| ExitStatus::LIMIT_REACHED.exit()));
    let text = read_frame(&mut io::stdin())?;
    std::thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
        let (status, (body, numbers)) =
            translate(&text).map_or_else(|it| (ExitStatus::UNCAUGHT_ERROR, it), |it| (ExitStatus::SUCCESS, it));
        let response: Vec<u8> =
            encode_frame(&body).into_iter().chain(numbers.into_iter().flat_map(u32::to_le_bytes)).collect();
        crate::output::write(propfan::Stream::Output, &response).map_or(ExitStatus::LIMIT_REACHED, |()| status).exit()
    })?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    ExitStatus::LIMIT_REACHED.exit()
}
