//! Compiled code, and the metadata with which the runtime walks its frames and deoptimizes them.

mod space;

use std::time::Duration;

pub use self::space::{Code, CodeSpace};
use crate::lir::{Reg, Span};
use crate::machine::{CallSiteId, DeoptExitId};
use crate::target::{FRAME_POINTER, REGISTER_COUNT, STACK_POINTER};

/// Completes a call whose code took a deopt exit. The generated function returns the handler's result to its own
/// caller.
///
/// `pinned` is the pinned register, `token` is [`Deoptimization::token`](crate::Deoptimization::token), and `exit` is
/// the index for [`Metadata::deopt_exit`]. The optimized frame stays on the stack while the handler runs.
pub type DeoptHandler = unsafe extern "C" fn(pinned: *mut (), token: u64, exit: u32, state: &SavedState) -> u64;

/// The registers at a deopt exit. Only the deopt trampoline creates a `SavedState`, and the handler borrows it, so its
/// frame pointer and stack pointer refer to a live frame.
#[repr(C)]
pub struct SavedState {
    ints: [u64; REGISTER_COUNT],
    floats: [u64; REGISTER_COUNT],
}

impl SavedState {
    /// The frame pointer of the deoptimizing function.
    pub fn frame_pointer(&self) -> usize {
        self.ints[usize::from(FRAME_POINTER.number())] as usize
    }

    /// The return address of the deopt exit's call, which lies in the deoptimizing code.
    pub fn deopt_address(&self) -> usize {
        // SAFETY: the saved stack pointer is that of the deoptimizing function, whose frame is live while `self` is
        // borrowed. The deopt exit and its trampoline stored the return address in the word below that stack pointer.
        unsafe { *(self.ints[usize::from(STACK_POINTER.number())] as *const usize).sub(1) }
    }
}

/// Position-independent code that is not yet executable.
pub struct CompiledCode {
    pub(crate) bytes: Vec<u8>,
    /// The offset at which the instructions end and the constant pool begins.
    pub(crate) instruction_bytes: usize,
    pub metadata: Metadata,
    pub statistics: Statistics,
    pub passes: Vec<PassReport>,
    /// The vectorizer's result for each innermost loop.
    pub loops: Vec<crate::VectorizationResult>,
    /// Empty without [`Options::inspect`](crate::Options::inspect).
    pub views: Vec<crate::inspect::PassView>,
    /// Empty unless the graph tracks origins. The offset of each instruction, then the end offset with `None`.
    pub(crate) instruction_starts: Vec<(Option<crate::lir::Inst>, u32)>,
}

impl CompiledCode {
    pub(crate) fn new(bytes: Vec<u8>, instruction_bytes: usize, metadata: Metadata) -> Self {
        Self {
            bytes,
            instruction_bytes,
            metadata,
            statistics: Statistics::default(),
            passes: Vec::new(),
            loops: Vec::new(),
            views: Vec::new(),
            instruction_starts: Vec::new(),
        }
    }

    /// The instructions as text; without the `disassembler` feature, only their size.
    pub fn disassemble(&self) -> String {
        cfg_select! {
            feature = "disassembler" => crate::target::disassemble(&self.bytes[..self.instruction_bytes]),
            _ => format!("{} bytes of instructions\n", self.instruction_bytes),
        }
    }
}

/// The time and the output of one pass.
#[derive(Clone, Debug)]
pub struct PassReport {
    pub name: &'static str,
    pub time: Duration,
    /// Empty without [`Options::dump`](crate::Options::dump).
    pub dump: String,
}

/// The numbers of moves that the register allocator inserted outside deferred blocks.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Statistics {
    pub hot_spills: u32,
    pub hot_reloads: u32,
    pub hot_moves: u32,
}

/// The call or deopt exit that a return address belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Site {
    Call(CallSiteId),
    /// The function has taken this deopt exit, and the deopt handler is running.
    Deopt(DeoptExitId),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum ValueSource {
    Register(Reg),
    Stack,
    FrameAddress,
    Constant,
}

/// Where a deopt exit finds one value of its frame state.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct ValueLocation {
    pub(crate) source: ValueSource,
    pub(crate) is_32_bits: bool,
    /// By `source`: an offset from the frame pointer, or an index into `Metadata::constants`.
    pub(crate) operand: i32,
}

/// The frame layout, call sites and deopt exits of one function.
#[derive(Clone, Default, Debug)]
pub struct Metadata {
    pub(crate) frame_size: u32,
    pub(crate) code_word: Option<u32>,
    /// Sorted by the offset of the return address.
    pub(crate) sites: Vec<(u32, Site)>,
    pub(crate) deopt_exits: Vec<(DeoptExitId, Span)>,
    pub(crate) locations: Vec<ValueLocation>,
    pub(crate) constants: Vec<u64>,
    /// The distance from the stack pointer up to the frame pointer, while the function runs. Zero for assembled code.
    pub stack_bytes: u32,
    /// Set if the graph tracked origins.
    pub source_map: Option<std::sync::Arc<crate::inspect::SourceMap>>,
}

impl Metadata {
    /// The distance from the exit frame address that a call records up to the frame pointer.
    pub fn frame_size(&self) -> usize {
        self.frame_size as usize
    }

    /// The call or deopt exit whose return address is `return_offset` bytes into the code.
    pub fn site_at(&self, return_offset: usize) -> Option<Site> {
        let index = self.sites.binary_search_by_key(&return_offset, |&(offset, _)| offset as usize).ok()?;
        Some(self.sites[index].1)
    }

    /// The deopt exit with the index `number`, as passed to a [`DeoptHandler`].
    pub fn deopt_exit(&self, number: u32) -> DeoptExit<'_> {
        let (id, locations) = self.deopt_exits[number as usize];
        DeoptExit { id, locations: &self.locations[locations.range()], constants: &self.constants }
    }

    /// The heap bytes of the site and deopt tables.
    pub fn size_in_bytes(&self) -> usize {
        size_of_val(&*self.sites)
            + size_of_val(&*self.deopt_exits)
            + size_of_val(&*self.locations)
            + size_of_val(&*self.constants)
    }
}

/// One deopt exit, with the locations of its frame state's values.
#[derive(Clone, Copy)]
pub struct DeoptExit<'a> {
    pub id: DeoptExitId,
    locations: &'a [ValueLocation],
    constants: &'a [u64],
}

impl<'a> DeoptExit<'a> {
    /// The bits of the frame state's values, with nested states flattened depth first. 32-bit values are zero-extended.
    ///
    /// # Safety
    /// `state` must be the [`SavedState`] that the running [`DeoptHandler`] received for this deopt exit, since spilled
    /// values are read relative to its frame pointer.
    pub unsafe fn values(self, state: &'a SavedState) -> impl ExactSizeIterator<Item = u64> + 'a {
        self.locations.iter().map(move |location| {
            let in_frame = state.frame_pointer().wrapping_add_signed(location.operand as isize);
            let bits = match location.source {
                ValueSource::Register(reg) if reg.is_int() => state.ints[usize::from(reg.number())],
                ValueSource::Register(reg) => state.floats[usize::from(reg.number())],
                // SAFETY: `location.operand` is the offset of a spill slot of at least 8 bytes. By the caller's
                // contract, `state` has the frame pointer of the live frame that contains that slot.
                ValueSource::Stack => unsafe { (in_frame as *const u64).read() },
                ValueSource::FrameAddress => in_frame as u64,
                ValueSource::Constant => self.constants[location.operand as usize],
            };
            if location.is_32_bits { bits as u32 as u64 } else { bits }
        })
    }
}
