//! Runs compiled functions with a context that records their deopt exits.

use propfan_codegen::machine::{DeoptExitId, Function};
use propfan_codegen::*;

pub(crate) const MEMORY_BYTES: usize = 512;

/// The result of a function that deoptimized.
pub(crate) const DEOPTIMIZED: u64 = 0xdead_0000_beef;

/// What the pinned register points at.
#[repr(C)]
pub(crate) struct Context {
    pub(crate) memory: [u8; MEMORY_BYTES],
    pub(crate) recorded_stack_pointer: usize,
    pub(crate) code: *const Code,
    pub(crate) deopt: Option<(DeoptExitId, Vec<u64>)>,
    /// The sites that [`Context::walk_stack`] found.
    pub(crate) sites: Vec<Site>,
}

pub(crate) const EXIT_FRAME_OFFSET: i32 = std::mem::offset_of!(Context, recorded_stack_pointer) as i32;
const TOKEN: u64 = 0x1234_5678_9abc_def0;

impl Context {
    pub(crate) fn new(memory: [u8; MEMORY_BYTES]) -> Self {
        Self { memory, recorded_stack_pointer: 0, code: std::ptr::null(), deopt: None, sites: Vec::new() }
    }

    pub(crate) fn run(&mut self, code: &Code, arguments: [u64; 6]) -> u64 {
        self.code = code;
        // SAFETY: `code` is borrowed for the whole call, and test functions access only `self`, which is pinned, and
        // their own frames.
        unsafe { enter(code.address(), std::ptr::from_mut(self).cast(), arguments) }
    }

    /// Walks the frames of the running code from the recorded exit frame, and appends their sites to `self.sites`.
    ///
    /// # Safety
    /// `self.code` must be running, and must be in a call or deopt exit that recorded an exit frame at
    /// `EXIT_FRAME_OFFSET`.
    pub(crate) unsafe fn walk_stack(&mut self) {
        // SAFETY: by the contract above, `self.code` is alive and `self.recorded_stack_pointer` is in a live frame.
        // Each frame holds its caller's frame pointer and the return address.
        unsafe {
            let code = &*self.code;
            let mut return_address = *(self.recorded_stack_pointer as *const usize).sub(1);
            let mut frame = (self.recorded_stack_pointer + code.metadata().frame_size()) as *const usize;
            while let Some(site) = code.site_at(return_address) {
                self.sites.push(site);
                (frame, return_address) = (*frame as *const usize, *frame.add(1));
            }
        }
    }
}

unsafe extern "C" fn record_deopt(pinned: *mut (), token: u64, exit: u32, state: &SavedState) -> u64 {
    assert_eq!(token, TOKEN);
    // SAFETY: `pinned` is the `Context` that `Context::run` passed, `state` belongs to the deopt exit `exit`, and the
    // trampoline recorded an exit frame.
    unsafe {
        let context = &mut *pinned.cast::<Context>();
        let exit = (*context.code).metadata().deopt_exit(exit);
        context.deopt = Some((exit.id, exit.values(state).collect()));
        context.walk_stack();
    }
    DEOPTIMIZED
}

pub(crate) fn options() -> Options {
    let deoptimization =
        Deoptimization { handler: record_deopt, token: TOKEN, exit_frame_offset: Some(EXIT_FRAME_OFFSET) };
    Options { deoptimization: Some(deoptimization), verify: true, ..Options::default() }
}

pub(crate) fn install(function: Function, options: &Options) -> Code {
    CodeSpace::new().install(compile(function, options).unwrap()).unwrap()
}

/// An integer or float bit pattern that is an arithmetic edge case, or sometimes a random one.
pub(crate) fn interesting_bits(rng: &mut fastrand::Rng) -> u64 {
    let floats = [0.0, -0.0, 0.5, -1.5, 2.5, 1e10, -2147483648.5, 2147483648.0, 4294967296.0, f64::NAN, f64::INFINITY];
    let float = floats[rng.usize(..floats.len())];
    match rng.u8(..8) {
        0 | 1 => rng.i64(-3..12) as u64,
        2 => (1u64 << rng.u32(..64)).wrapping_sub(rng.u64(..2)),
        3 => [0xff, 0xffff, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff, 1 << 63, 16, 24][rng.usize(..8)],
        4 => float.to_bits(),
        5 => u64::from((float as f32).to_bits()) * 0x1_0000_0001,
        _ => rng.u64(..) >> rng.u32(..40),
    }
}

pub(crate) fn pick<T: Copy>(rng: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
