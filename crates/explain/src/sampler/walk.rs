//! Walks a stack that was interrupted at an arbitrary instruction.
//!
//! The runtime's chain of call records is always consistent, and has every frame except those of optimized code and
//! WebAssembly. A segment of such frames is walked by frame pointers. The walk starts from the registers if the thread
//! is executing in the segment, and otherwise from the stack pointer that the segment saved when it called Rust. Both
//! can be stale for a few instructions, so the walk reads only the part of the stack that is in use, and accepts a
//! frame only if its return address is in known code.

use std::ops::Range;

use propfan_codegen::{Site, caller_of_frame};
use propfan_os::ticks::RegisterState;
use propfan_vm::{CallRecord, Context};

use super::Frame;
use crate::recorder::{CodeOwner, CompilationId, Recording};
use crate::report::Tier;

const WORD_BYTES: usize = size_of::<usize>();

/// A return address, and the frame pointer of the code at that address.
type Caller = (usize, usize);

struct Walker<'a> {
    recording: &'a Recording,
    stack: &'a mut Vec<Frame>,
    /// Invariant: these stack addresses are in use, and so are readable.
    used: Range<usize>,
    /// The lowest address of the current segment, which ends at `used.end`.
    segment_start: usize,
    /// The next frame pointer in the chain that starts from the registers, or `None` once the chain is broken.
    next_frame_pointer: Option<usize>,
}

/// Appends the frames of the interrupted runtime to `stack`, innermost first, without exceeding its capacity.
///
/// # Safety
/// The caller is a signal handler that has interrupted `cx` on the runtime's own stack, and `registers` are those of
/// the interrupted code.
pub unsafe fn walk_stack(cx: &Context, recording: &Recording, registers: RegisterState, stack: &mut Vec<Frame>) {
    let mut walker = Walker {
        recording,
        stack,
        used: registers.stack_pointer..registers.stack_pointer,
        segment_start: registers.stack_pointer,
        next_frame_pointer: Some(registers.frame_pointer),
    };
    // SAFETY: the caller guarantees that `cx` is interrupted on this thread, so its call records do not change during
    // the walk.
    let (mut records, mut exit_stack_pointer) =
        (unsafe { cx.call_stack.call_records() }, cx.call_stack.exit_stack_pointer().get());
    let mut running = recording.compilation_at(registers.program_counter);
    if let Some(state) = cx.observer.vm_state() {
        walker.push(Frame::VmState(state));
    }
    if let Some(id) = running {
        let compilation = &recording.compilations[id];
        walker.push(Frame::GeneratedCode(id, (registers.program_counter - compilation.addresses.start) as u32));
        if !walker.uses_frame_pointers(id) {
            running = None;
        }
        // Baseline code has its own call records, except in its prologue and epilogue.
        let mut rest = records.clone();
        if let (Tier::Baseline, CodeOwner::Script(frames)) = (compilation.tier, &compilation.owner)
            && let (Some(CallRecord::Generated { outer_exit, .. }), Some(CallRecord::Script(code, _))) =
                (rest.next(), rest.next())
            && code == frames[0]
        {
            (records, exit_stack_pointer) = (rest, outer_exit);
        }
    }
    let mut tier = Tier::Interpreter;
    for record in records {
        if walker.stack.len() == walker.stack.capacity() {
            break;
        }
        tier = match record {
            CallRecord::Script(code, pc) => {
                walker.push(Frame::Bytecode(code, pc, tier));
                Tier::Interpreter
            }
            CallRecord::Builtin(function) => {
                walker.push(Frame::Builtin(function));
                Tier::Interpreter
            }
            CallRecord::Generated { address, outer_exit } => {
                walker.used.end = address;
                let caller = match running.take() {
                    Some(id) => walker.caller_of_running(id, registers),
                    None if RegisterState::HAS_FRAME_POINTER_CHAIN => {
                        walker.caller_of_frameless(registers).or_else(|| walker.caller_on_chain())
                    }
                    // Rust code may use the frame pointer register for other values. It seldom does in the rare calls
                    // that save no stack pointer.
                    None => walker.caller_at_exit(exit_stack_pointer).or_else(|| walker.caller_on_chain()),
                };
                walker.walk_segment(caller);
                (walker.segment_start, exit_stack_pointer) = (address, outer_exit);
                // Baseline code also pushes a `Generated` record. The tier matters only for the innermost frame, which
                // cannot be an interpreted frame that has called generated code.
                Tier::Baseline
            }
        };
    }
}

impl Walker<'_> {
    fn push(&mut self, frame: Frame) {
        if self.stack.len() < self.stack.capacity() {
            self.stack.push(frame);
        }
    }

    /// Whether the frames of compilation `id` have no call records, and are found only by frame pointers.
    fn uses_frame_pointers(&self, id: CompilationId) -> bool {
        matches!(self.recording.compilations[id].tier, Tier::Optimized | Tier::Wasm | Tier::WasmOptimized)
    }

    fn frame_pointer_code_at(&self, address: usize) -> Option<CompilationId> {
        self.recording.compilation_at(address).filter(|&id| self.uses_frame_pointers(id))
    }

    fn holds_two_words(&self, address: usize) -> bool {
        address.is_multiple_of(WORD_BYTES)
            && address >= self.used.start
            && address.saturating_add(2 * WORD_BYTES) <= self.used.end
    }

    fn caller_of(&self, frame: usize) -> Option<Caller> {
        // SAFETY: `holds_two_words` has checked that the two words at `frame` are aligned and inside `self.used`.
        let (frame, address) = self.holds_two_words(frame).then(|| unsafe { caller_of_frame(frame) })?;
        Some((address, frame))
    }

    /// Finds the segment's innermost frame from `stack_pointer`, which the segment saved when it called Rust.
    fn caller_at_exit(&self, stack_pointer: usize) -> Option<Caller> {
        let slot = stack_pointer
            .checked_sub(WORD_BYTES)
            .filter(|&slot| slot >= self.segment_start && self.holds_two_words(slot))?;
        // SAFETY: `holds_two_words` has checked that `slot` is aligned and inside `self.used`.
        let address = unsafe { (slot as *const usize).read_volatile() };
        let compilation = &self.recording.compilations[self.frame_pointer_code_at(address)?];
        Some((address, stack_pointer + compilation.metadata.frame_size()))
    }

    /// Finds the innermost frame of the innermost segment, if the thread is in a callee that has not pushed a frame.
    fn caller_of_frameless(&self, registers: RegisterState) -> Option<Caller> {
        let [link, _] = registers.return_addresses;
        let has_frame = self.caller_of(registers.frame_pointer).is_some_and(|(address, _)| address == link);
        if self.segment_start != registers.stack_pointer || has_frame {
            return None;
        }
        self.frame_pointer_code_at(link)?;
        Some((link, registers.frame_pointer))
    }

    /// Finds the segment's innermost frame by following the frame pointers of Rust frames.
    fn caller_on_chain(&mut self) -> Option<Caller> {
        loop {
            let frame = self.next_frame_pointer?;
            let (address, outer) = self.caller_of(frame)?;
            self.next_frame_pointer = (outer > frame).then_some(outer);
            if frame >= self.segment_start && self.frame_pointer_code_at(address).is_some() {
                return Some((address, outer));
            }
        }
    }

    /// Finds the caller of compilation `id`, which the thread is executing.
    fn caller_of_running(&self, id: CompilationId, registers: RegisterState) -> Option<Caller> {
        let size = registers.frame_pointer.wrapping_sub(registers.stack_pointer);
        if size == 0 || size == self.recording.compilations[id].metadata.stack_bytes as usize {
            return self.caller_of(registers.frame_pointer);
        }
        // The thread is in the prologue or the epilogue, so the frame pointer is the caller's.
        let address =
            registers.return_addresses.into_iter().find(|&address| self.recording.compilation_at(address).is_some())?;
        Some((address, registers.frame_pointer))
    }

    /// Pushes the frames of one segment, from `caller` outward.
    fn walk_segment(&mut self, mut caller: Option<Caller>) {
        while let Some((address, frame)) = caller
            && let Some(id) = self.frame_pointer_code_at(address)
            && self.stack.len() < self.stack.capacity()
        {
            let compilation = &self.recording.compilations[id];
            let offset = address - compilation.addresses.start;
            // After a deoptimization, interpreter frames replace this frame.
            if !matches!(compilation.metadata.site_at(offset), Some(Site::Deopt(_))) {
                self.push(Frame::GeneratedCode(id, offset.saturating_sub(1) as u32));
            }
            caller = self.caller_of(frame).filter(|&(_, outer)| outer > frame);
        }
    }
}
