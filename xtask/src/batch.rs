//! The client of `propfan --batch`, in which one engine process serves many runs. crates/cli/src/batch.rs describes the
//! protocol.

use std::io::{self, BufRead, BufReader, PipeReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result};

use crate::engine::Outcome;

const END: u8 = 0xff;

pub struct Batch {
    child: Child,
    output: BufReader<PipeReader>,
}

impl Batch {
    pub fn start(mut engine: Command) -> Result<Batch> {
        let (reader, writer) = io::pipe()?;
        engine.arg("--batch").stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        Ok(Batch { child: engine.spawn().context("cannot start the engine")?, output: BufReader::new(reader) })
    }

    /// Runs one request: `words` are the working directory and then the arguments. Also returns the batch for reuse,
    /// unless its process has exited.
    pub fn run(mut self, words: &[&str]) -> Result<(Outcome, Option<Batch>)> {
        let lengths: String = words.iter().map(|word| format!("{} ", word.len())).collect();
        // If the engine has already died, its exit status is more informative than the write error.
        _ = self.child.stdin.as_mut().map(|input| input.write_all((lengths + "\n" + &words.concat()).as_bytes()));
        let (mut output, mut code) = (Vec::new(), String::new());
        self.output.read_until(END, &mut output)?;
        let is_alive = output.pop_if(|last| *last == END).is_some();
        let status = if is_alive {
            self.output.read_line(&mut code)?;
            // Encodes the exit code as a `wait` status.
            ExitStatus::from_raw(i32::from(code.trim_end().parse::<i32>()? as u8) << 8)
        } else {
            self.child.wait()?
        };
        Ok((Outcome { status, output: String::from_utf8_lossy(&output).into_owned() }, is_alive.then_some(self)))
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // `wait` closes the child's standard input, which makes it exit.
        _ = self.child.wait();
    }
}
