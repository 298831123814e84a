//! The WASI functions for arguments, environment variables, clocks, random bytes, polling and exit.

use std::time::Duration;

use propfan_os::Clock;
use propfan_os::files::{Direction, FileHandle, PollSet};

use super::abi::{Call, Errno, Failure, MAX_TRANSFER_BYTES, nanoseconds, read_field};
use crate::context::ContextScope;

/// The interval at which a blocking wait polls for interrupts.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) fn write_string_sizes(call: &Call, strings: &[Vec<u8>]) -> Result<(), Failure> {
    call.write_size(0, strings.len())?;
    call.write_size(1, strings.iter().map(|string| string.len() + 1).sum())
}

pub(super) fn write_strings(call: &Call, strings: &[Vec<u8>]) -> Result<(), Failure> {
    let (mut pointers, mut bytes) = (Vec::new(), Vec::new());
    for string in strings {
        pointers.extend(((call.arguments[1] + bytes.len() as u64) as u32).to_le_bytes());
        bytes.extend(string.iter().chain(&[0]));
    }
    call.write_bytes(0, &pointers)?;
    call.write_bytes(1, &bytes)
}

fn clock_from_id(id: u64) -> Result<Clock, Errno> {
    [Clock::Realtime, Clock::Monotonic, Clock::ProcessCpuTime, Clock::ThreadCpuTime]
        .get(id as usize)
        .copied()
        .ok_or(Errno::Invalid)
}

pub(super) fn clock_res_get(call: &Call) -> Result<(), Failure> {
    call.write_words(1, &[nanoseconds(clock_from_id(call.arguments[0])?.resolution())])
}

pub(super) fn clock_time_get(call: &Call) -> Result<(), Failure> {
    call.write_words(2, &[nanoseconds(clock_from_id(call.arguments[0])?.now())])
}

pub(super) fn random_get(call: &Call) -> Result<(), Failure> {
    let [start, length, ..] = call.arguments;
    for done in (0..length).step_by(MAX_TRANSFER_BYTES as usize) {
        let mut bytes = vec![0; (length - done).min(MAX_TRANSFER_BYTES) as usize];
        propfan_os::fill_random(&mut bytes)?;
        call.memory()?.write(start + done, &bytes)?;
        call.cx.poll()?;
    }
    Ok(())
}

pub(super) fn exit_with(call: &Call, status: i32) -> Result<(), Failure> {
    Ok(ContextScope::from_vm(call.cx).rethrow(Err(crate::Error::exit(status)))?)
}

/// Polls for interrupts, and then waits on `watch` for at most `timeout` or [`POLL_INTERVAL`], whichever is shorter.
fn wait_one_interval(call: &Call, watch: &mut PollSet, timeout: Duration) -> Result<(), Failure> {
    call.cx.poll()?;
    Ok(watch.wait(timeout.min(POLL_INTERVAL))?)
}

pub(super) fn sleep_one_interval(call: &Call) -> Result<(), Failure> {
    wait_one_interval(call, &mut PollSet::default(), POLL_INTERVAL)
}

/// Waits until `stream` is ready. With `may_wait` false, it fails with `Again` instead.
pub(super) fn wait_until_ready(
    call: &Call,
    stream: FileHandle,
    direction: Direction,
    may_wait: bool,
) -> Result<(), Failure> {
    let mut watch = PollSet::default();
    let index = watch.add(stream, direction);
    loop {
        wait_one_interval(call, &mut watch, if may_wait { POLL_INTERVAL } else { Duration::ZERO })?;
        if watch.is_ready(index) {
            return Ok(());
        } else if !may_wait {
            return Err(Errno::Again.into());
        }
    }
}

enum Subscription<'a> {
    Clock {
        clock: Clock,
        deadline: Duration,
    },
    /// `index` is that of `stream` in the `PollSet`.
    Stream {
        stream: FileHandle<'a>,
        direction: Direction,
        index: usize,
    },
    /// A reader or a writer of the host, which cannot be polled.
    AlwaysReady,
    Failed(Errno),
}

impl Subscription<'_> {
    fn get_time_left(&self, watch: &PollSet) -> Duration {
        match *self {
            Subscription::Clock { clock, deadline } => deadline.saturating_sub(clock.now()),
            Subscription::Stream { index, .. } if !watch.is_ready(index) => Duration::MAX,
            _ => Duration::ZERO,
        }
    }

    /// The event for this subscription, which is ready and was read from `record`.
    fn encode_event(&self, record: &[u8], watch: &PollSet) -> [u64; 4] {
        let (error, byte_count, has_hung_up) = match *self {
            Subscription::Clock { .. } => (0, 0, false),
            Subscription::Stream { stream, direction: Direction::Read, index } => {
                (0, stream.get_readable_bytes().unwrap_or(1), watch.has_hung_up(index))
            }
            Subscription::Stream { .. } | Subscription::AlwaysReady => (0, 1, false),
            Subscription::Failed(errno) => (errno as u64, 0, false),
        };
        [read_field(record, 0..8), error | u64::from(record[8]) << 16, byte_count, has_hung_up.into()]
    }
}

pub(super) fn poll_oneoff(call: &Call) -> Result<(), Failure> {
    const RECORD_BYTES: usize = 48;
    let descriptors = call.process.descriptors.borrow();
    let (records, mut watch) = (call.read_records(0, 2, RECORD_BYTES as u64)?, PollSet::default());
    let subscribe = |record: &[u8]| match (record[8], read_field(record, 16..20)) {
        (0, id) => clock_from_id(id).map(|clock| {
            let start = if read_field(record, 40..42) & 1 == 0 { clock.now() } else { Duration::ZERO };
            Subscription::Clock { clock, deadline: start + Duration::from_nanos(read_field(record, 24..32)) }
        }),
        (kind @ (1 | 2), number) => {
            let direction = if kind == 1 { Direction::Read } else { Direction::Write };
            let descriptor = descriptors.get(number as usize).and_then(Option::as_ref).ok_or(Errno::BadDescriptor);
            Ok(
                match descriptor
                    .and_then(|descriptor| descriptor.require_access(direction).map(|()| descriptor.handle()))
                {
                    Ok(Some(stream)) => Subscription::Stream { stream, direction, index: watch.add(stream, direction) },
                    Ok(None) => Subscription::AlwaysReady,
                    Err(errno) => Subscription::Failed(errno),
                },
            )
        }
        _ => Err(Errno::Invalid),
    };
    let subscriptions: Vec<Subscription> = records.chunks(RECORD_BYTES).map(subscribe).collect::<Result<_, _>>()?;
    let mut events = Vec::new();
    while events.is_empty() {
        let timeout =
            subscriptions.iter().map(|subscription| subscription.get_time_left(&watch)).min().ok_or(Errno::Invalid)?;
        wait_one_interval(call, &mut watch, timeout)?;
        for (subscription, record) in subscriptions.iter().zip(records.chunks(RECORD_BYTES)) {
            if subscription.get_time_left(&watch).is_zero() {
                events.push(subscription.encode_event(record, &watch));
            }
        }
    }
    call.write_words(1, events.as_flattened())?;
    call.write_size(3, events.len())
}
