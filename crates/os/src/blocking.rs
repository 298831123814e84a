//! Blocking reads and writes on a descriptor that may be in non-blocking mode.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, poll};

/// Waits for the stream where it would report [`io::ErrorKind::WouldBlock`]. Any process that shares a standard stream
/// can put it in non-blocking mode.
pub struct Blocking<T>(pub T);

impl<T: AsFd> Blocking<T> {
    fn retry_when_ready<R>(
        &mut self,
        event: PollFlags,
        mut operation: impl FnMut(&mut T) -> io::Result<R>,
    ) -> io::Result<R> {
        loop {
            match operation(&mut self.0) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&self.0, event)], None))?;
                }
                result => return result,
            }
        }
    }
}

impl<T: AsFd + Read> Read for Blocking<T> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.retry_when_ready(PollFlags::IN, |stream| stream.read(bytes))
    }
}

impl<T: AsFd + Write> Write for Blocking<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry_when_ready(PollFlags::OUT, |stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.retry_when_ready(PollFlags::OUT, T::flush)
    }
}
