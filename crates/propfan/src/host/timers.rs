//! `setTimeout`, `setInterval` and `setImmediate`. Each round of the event loop runs the timers that had expired when
//! the round began, and then the immediates that are queued by that point, so neither kind can starve the other.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use propfan_vm::{self as vm, Args, Completion, ExternalMemoryReservation, Member, Slots};
use rustc_hash::FxHashMap;

use crate::Value;
use crate::context::ContextScope;
use crate::watchdog::Timestamp;

pub(super) static GLOBALS: &[Member] = &[
    Member::method("setTimeout", 1, |cx, args| start_timer(ContextScope::from_vm(cx), args, false)),
    Member::method("setInterval", 1, |cx, args| start_timer(ContextScope::from_vm(cx), args, true)),
    Member::method("clearTimeout", 0, clear_timer),
    Member::method("clearInterval", 0, clear_timer),
];

pub(super) static IMMEDIATES: &[Member] =
    &[Member::method("setImmediate", 1, start_immediate), Member::method("clearImmediate", 0, clear_timer)];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
struct TimerId(u64);

struct Timer {
    /// [`Slots`] with the callback and its arguments.
    callback_and_arguments: Value,
    interval: Option<Duration>,
    _reservation: ExternalMemoryReservation,
}

/// The phase of the current round. A timer or immediate with an id greater than `newest` waits for the next round.
#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Idle,
    Timers {
        start_time: Timestamp,
        newest: TimerId,
    },
    Immediates {
        newest: TimerId,
    },
}

#[derive(Default)]
pub(crate) struct Timers {
    phase: Cell<Phase>,
    immediates: RefCell<BTreeMap<TimerId, Timer>>,
    last_id: Cell<TimerId>,
    queue: RefCell<BTreeMap<(Timestamp, TimerId), Timer>>,
    deadlines: RefCell<FxHashMap<TimerId, Timestamp>>,
}

impl Timers {
    pub fn next_deadline(&self) -> Option<Timestamp> {
        if !self.immediates.borrow().is_empty() {
            return Some(Timestamp::now());
        }
        self.queue.borrow().first_key_value().map(|(&(deadline, _), _)| deadline)
    }

    pub fn cancel_all(&self) {
        drop((self.queue.take(), self.deadlines.take(), self.immediates.take()));
    }

    fn insert(&self, id: TimerId, delay: Duration, timer: Timer) {
        let deadline = Timestamp::now().after(delay);
        self.deadlines.borrow_mut().insert(id, deadline);
        self.queue.borrow_mut().insert((deadline, id), timer);
    }

    fn remove(&self, id: TimerId) -> Option<Timer> {
        let immediate = self.immediates.borrow_mut().remove(&id);
        immediate.or_else(|| self.queue.borrow_mut().remove(&(self.deadlines.borrow_mut().remove(&id)?, id)))
    }

    fn new_id(&self) -> TimerId {
        self.last_id.update(|TimerId(last)| TimerId(last + 1));
        self.last_id.get()
    }

    fn next_in_round(&self) -> Option<TimerId> {
        match self.phase.get() {
            Phase::Idle => None,
            Phase::Timers { start_time: began, newest } => {
                let first = self.queue.borrow().keys().next().copied();
                first.filter(|&key| key <= (began, newest)).map(|(_, id)| id).or_else(|| {
                    self.phase.set(Phase::Immediates { newest: self.last_id.get() });
                    self.next_in_round()
                })
            }
            Phase::Immediates { newest } => self.immediates.borrow().keys().next().copied().filter(|&id| id <= newest),
        }
    }

    /// Runs the next expired timer or immediate, and returns whether there was one.
    pub fn run_next_expired(&self, cx: &ContextScope) -> Completion<bool> {
        let first = self.next_in_round().or_else(|| {
            self.phase.set(Phase::Timers { start_time: Timestamp::now(), newest: self.last_id.get() });
            self.next_in_round()
        });
        let Some((id, timer)) = first.and_then(|id| Some((id, self.remove(id)?))) else { return Ok(false) };
        let call = cx.raw(&timer.callback_and_arguments)?.downcast::<Slots>().expect("a timer keeps its arguments");
        let call = call.values();
        // An interval is requeued before its callback runs, so that the callback can clear it.
        if let Some(interval) = timer.interval {
            self.insert(id, interval, timer);
        }
        call[0].call(cx, vm::Value::UNDEFINED, &call[1..]).map(|_| true)
    }
}

impl Timer {
    fn new(cx: &ContextScope, call: &[vm::Value], interval: Option<Duration>) -> Completion<Timer> {
        const OVERHEAD_BYTES: usize = 256;
        Ok(Timer {
            callback_and_arguments: cx.root(Slots::from_slice(cx, call).into()),
            interval,
            _reservation: cx.allocator().reserve_external(OVERHEAD_BYTES)?,
        })
    }
}

fn start_immediate(cx: &vm::Context, args: &Args) -> Completion {
    let (cx, timers) = (ContextScope::from_vm(cx), &ContextScope::from_vm(cx).context().host.timers);
    args.get(0).require_callable(cx)?;
    let (timer, id) = (Timer::new(cx, args.as_slice(), None)?, timers.new_id());
    timers.immediates.borrow_mut().insert(id, timer);
    Ok(vm::Value::number(id.0 as f64))
}

fn start_timer(cx: &ContextScope, args: &Args, repeats: bool) -> Completion {
    args.get(0).require_callable(cx)?;
    let milliseconds = args.get(1).to_number(cx)?.trunc();
    // As in browsers and node, a delay that is negative, NaN or above `i32::MAX` milliseconds counts as zero.
    let valid = Some(milliseconds).filter(|delay| (0.0..=f64::from(i32::MAX)).contains(delay));
    let delay = Duration::from_secs_f64(valid.unwrap_or(0.0).max(if repeats { 1.0 } else { 0.0 }) / 1000.0);
    // The caller's frame keeps the arguments alive while they are in this `Vec`.
    let call = [&[args.get(0)], args.as_slice().get(2..).unwrap_or_default()].concat();
    let timers = &cx.context().host.timers;
    let id = timers.new_id();
    timers.insert(id, delay, Timer::new(cx, &call, repeats.then_some(delay))?);
    Ok(vm::Value::number(id.0 as f64))
}

fn clear_timer(cx: &vm::Context, args: &Args) -> Completion {
    ContextScope::from_vm(cx).context().host.timers.remove(TimerId(args.get(0).to_number(cx)? as u64));
    Ok(vm::Value::UNDEFINED)
}
