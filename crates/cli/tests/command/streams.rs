//! Standard streams that are closed or in non-blocking mode.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use crate::support::command;

/// Runs `script` with both output streams closed by their reader, and returns its exit status.
fn run_without_reader(script: &str) -> Option<i32> {
    let mut child = command(".".as_ref()).arg("-").spawn().unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    child.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    child.wait().unwrap().code()
}

#[test]
fn a_closed_pipe_skips_no_work_and_keeps_the_exit_status() {
    assert_eq!(run_without_reader("console.log('a'); console.error('b'); process.exitCode = 9"), Some(9));
    assert_eq!(run_without_reader("process.stdout.write('a'); process.exit(8)"), Some(8));
    assert_eq!(run_without_reader("process.stdout.write('a')"), Some(1));
    let script =
        "try { require('fs').writeSync(1, 'a') } catch (error) { process.exit(error.code === 'EPIPE' ? 7 : 0) }";
    assert_eq!(run_without_reader(script), Some(7));
}

#[test]
fn a_nonblocking_stream_loses_no_data() {
    let (mut parent_end, child_end) = UnixStream::pair().unwrap();
    child_end.set_nonblocking(true).unwrap();
    let [input, output] = [child_end.try_clone().unwrap(), child_end].map(OwnedFd::from);
    let script = "console.log(); console.log(require('fs').readFileSync(0, 'utf8').repeat(1e6))";
    let mut child = command(".".as_ref()).args(["-e", script]).stdin(input).stdout(output).spawn().unwrap();
    parent_end.read_exact(&mut [0]).unwrap();
    parent_end.write_all(b"abc").unwrap();
    parent_end.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(std::io::read_to_string(parent_end).unwrap().len(), 3_000_001);
    assert_eq!(child.wait().unwrap().code(), Some(0));
}
