//! The standard streams of this process, and polling for the readiness of streams.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

use super::{ErrorCode, FileHandle};

#[derive(Clone, Copy)]
pub struct StandardStream(BorrowedFd<'static>);

impl StandardStream {
    /// Standard input, standard output and standard error, in that order.
    pub const ALL: [Self; 3] =
        [Self(rustix::stdio::stdin()), Self(rustix::stdio::stdout()), Self(rustix::stdio::stderr())];

    pub fn handle(self) -> FileHandle<'static> {
        FileHandle(self.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Direction {
    Read,
    Write,
}

/// A set of streams to poll.
#[derive(Default)]
pub struct PollSet<'a>(Vec<PollFd<'a>>);

impl<'a> PollSet<'a> {
    /// Adds `stream` to the set, and returns its index for [`Self::is_ready`].
    pub fn add(&mut self, stream: FileHandle<'a>, direction: Direction) -> usize {
        let events = if direction == Direction::Read { PollFlags::IN } else { PollFlags::OUT };
        self.0.push(PollFd::from_borrowed_fd(stream.0, events));
        self.0.len() - 1
    }

    /// Blocks until a stream is ready, `timeout` expires, or a signal arrives.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        match rustix::event::poll(&mut self.0, Timespec::try_from(timeout).ok().as_ref()) {
            Ok(_) | Err(ErrorCode::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Whether the last [`Self::wait`] reported an event for the stream at `index`.
    pub fn is_ready(&self, index: usize) -> bool {
        !self.0[index].revents().is_empty()
    }

    /// Whether the last [`Self::wait`] found the other end of the stream at `index` closed.
    pub fn has_hung_up(&self, index: usize) -> bool {
        self.0[index].revents().contains(PollFlags::HUP)
    }
}
