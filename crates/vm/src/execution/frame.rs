//! The chain of running calls. Interpreted frames, built-in calls and entries into generated code each push a
//! [`FrameHeader`]; the compiler walks the generated frames themselves.
//!
//! A header is the first field of its frame, and its kind gives the frame's type. It is popped before the frame's
//! memory is reused, so the chain never dangles.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::{Ordering, compiler_fence};

use propfan_bytecode::{Pc, Reg, Regs};

use crate::{Args, Code, Completion, Context, Function, Object, Op, Realm, Trace, Value};

/// The type of the frame that a [`FrameHeader`] starts.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(usize)]
pub(crate) enum FrameKind {
    /// The header starts a [`Frame`].
    Interpreted,
    /// The header starts a [`Frame`] whose call continues in generated code.
    ReplacedByOsr,
    /// The header starts an [`Args`].
    Builtin,
    /// The header starts an [`EntryFrame`].
    Generated,
    /// The header starts an [`EntryFrame`] for frames that the compiler cannot walk, such as WebAssembly's.
    Foreign,
}

/// The first field of every frame in the chain. `caller` is the next outer header, or null.
#[repr(C)]
pub(crate) struct FrameHeader {
    pub caller: *const FrameHeader,
    pub kind: Cell<FrameKind>,
}

/// Marks a transition from Rust into generated code.
#[repr(C)]
pub(crate) struct EntryFrame {
    header: FrameHeader,
    /// The exit stack pointer of the next outer sequence of generated frames.
    pub outer_exit: usize,
}

/// An interpreted call. Its registers follow it.
#[repr(C)]
pub struct Frame {
    pub(crate) header: FrameHeader,
    pub(crate) code: Code,
    /// The current instruction. It is stored before anything that may throw, call or allocate an error.
    pub(crate) op: Cell<*const Op>,
    pub(crate) arguments: *const Value,
    pub(crate) argument_count: u32,
    /// The caller's register for the result, if `returns_to_loop`.
    pub(crate) result: Reg,
    /// The caller is an interpreted frame in the same dispatch loop.
    pub(crate) returns_to_loop: bool,
    /// A result that is not an object is replaced by `this`.
    pub(crate) is_construct_call: bool,
}

impl Frame {
    pub const REGISTERS_OFFSET: usize = size_of::<Frame>();

    #[inline(always)]
    pub fn code(&self) -> Code {
        self.code
    }

    #[inline(always)]
    pub(crate) fn registers(&self) -> *mut Value {
        (self as *const Frame as usize + Self::REGISTERS_OFFSET) as *mut Value
    }

    #[inline(always)]
    pub fn get(&self, register: Reg) -> Value {
        debug_assert!(register.0 < self.code.register_count());
        // SAFETY: the bytecode compiler names only registers of the frame, which debug builds verify.
        unsafe { *self.registers().add(register.index()) }
    }

    #[inline(always)]
    pub fn set(&self, register: Reg, value: Value) {
        debug_assert!(register.0 < self.code.register_count());
        // SAFETY: the bytecode compiler emits only registers below the frame's register count, which debug builds
        // verify.
        unsafe { *self.registers().add(register.index()) = value }
    }

    #[inline(always)]
    pub(crate) fn get_registers(&self, registers: Regs) -> &[Value] {
        // SAFETY: the bytecode compiler emits only lists within the frame's registers. Only this frame's own
        // instructions write them, so they do not change while an instruction borrows them.
        unsafe { std::slice::from_raw_parts(self.registers().add(registers.first.index()), registers.count.into()) }
    }

    /// The arguments as they were passed.
    #[inline(always)]
    pub(crate) fn arguments(&self) -> &[Value] {
        // SAFETY: `self.arguments` is the caller's array of `argument_count` values, which stays valid until the call
        // returns.
        unsafe { std::slice::from_raw_parts(self.arguments, self.argument_count as usize) }
    }

    pub fn function(&self) -> Function {
        // SAFETY: the call stored the `Function` in `Reg::CALLEE`, and no instruction writes that register.
        unsafe { self.get(Reg::CALLEE).downcast_unchecked() }
    }

    pub fn pc(&self) -> Pc {
        Pc(((self.op.get() as usize - self.code.first_op() as usize) / size_of::<Op>()) as u32)
    }

    pub fn set_pc(&self, pc: Pc) {
        self.op.set(&self.code.code_block().ops[pc.index()]);
    }

    /// Runs `work` with this frame omitted from stack traces, because an OSR frame has replaced it.
    pub fn with_osr_replacement<R>(&self, work: impl FnOnce() -> R) -> R {
        self.header.kind.set(FrameKind::ReplacedByOsr);
        let result = work();
        self.header.kind.set(FrameKind::Interpreted);
        result
    }
}

/// One running call.
#[derive(Clone, Copy, Trace)]
pub enum Activation {
    Script { code: Code, pc: Pc, is_construct_call: bool },
    Builtin { function: Object, is_construct_call: bool },
}

impl Activation {
    pub(crate) fn realm(self) -> Option<Realm> {
        match self {
            Activation::Script { code, .. } => Some(code.realm()),
            Activation::Builtin { function, .. } => function.own_realm(),
        }
    }
}

/// The chain of running calls, and the stack of interpreted frames. Generated code reads and writes all four fields.
#[derive(Default)]
#[repr(C)]
pub struct CallStack {
    /// The stack pointer of generated code at its latest call.
    pub(crate) exit_stack_pointer: Cell<usize>,
    /// The end of the innermost interpreted frame.
    pub(crate) registers_top: Cell<usize>,
    /// The end of the stack of interpreted frames.
    pub(crate) registers_end: Cell<usize>,
    /// The innermost call, or null.
    pub(crate) top_frame: Cell<*const FrameHeader>,
}

impl CallStack {
    /// Runs `work`, which enters generated code.
    #[inline(always)]
    pub fn enter_generated<R>(&self, work: impl FnOnce() -> R) -> R {
        self.with_entry_frame(FrameKind::Generated, work)
    }

    /// Runs `work`, which enters WebAssembly. Only a profiler needs the entry frame.
    pub fn enter_foreign<R>(&self, work: impl FnOnce() -> R) -> R {
        self.with_entry_frame(FrameKind::Foreign, work)
    }

    #[inline(always)]
    fn with_entry_frame<R>(&self, kind: FrameKind, work: impl FnOnce() -> R) -> R {
        let header = FrameHeader { caller: self.top_frame.get(), kind: Cell::new(kind) };
        let entry_frame = EntryFrame { header, outer_exit: self.exit_stack_pointer.replace(0) };
        self.push_header((&raw const entry_frame).cast());
        let result = work();
        self.top_frame.set(entry_frame.header.caller);
        self.exit_stack_pointer.set(entry_frame.outer_exit);
        result
    }

    /// Pops `frame`, which must be the innermost one.
    #[inline(always)]
    pub fn pop_frame(&self, frame: &Frame) {
        self.top_frame.set(frame.header.caller);
        self.registers_top.set(frame as *const Frame as usize);
    }

    /// Makes `header` the innermost. The fence completes the frame's stores first, since a signal handler may read it
    /// at once.
    #[inline(always)]
    pub(crate) fn push_header(&self, header: *const FrameHeader) {
        compiler_fence(Ordering::Release);
        self.top_frame.set(header);
    }

    /// The stack pointer of generated code at its latest call.
    pub fn exit_stack_pointer(&self) -> &Cell<usize> {
        &self.exit_stack_pointer
    }
}

impl Context {
    /// Visits the running calls from the innermost out, and returns the first `Some` that `visit` returns.
    pub fn find_activation<T>(&self, mut visit: impl FnMut(Activation) -> Option<T>) -> Option<T> {
        let mut result = None;
        let mut step = |activation| {
            result = visit(activation);
            if result.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let (mut next, mut exit) = (self.call_stack.top_frame.get(), self.call_stack.exit_stack_pointer.get());
        // SAFETY: each header in the chain starts a live frame, because it is popped before that frame ends, and its
        // `kind` gives the frame's type.
        unsafe {
            while let Some(header) = next.as_ref() {
                let flow = match header.kind.get() {
                    FrameKind::Interpreted => {
                        let frame = &*next.cast::<Frame>();
                        let constructs = frame.code.is_constructor() && !frame.get(Reg::NEW_TARGET).is_undefined();
                        step(Activation::Script { code: frame.code, pc: frame.pc(), is_construct_call: constructs })
                    }
                    FrameKind::ReplacedByOsr => ControlFlow::Continue(()),
                    FrameKind::Builtin => {
                        // A generated entry writes only these two fields.
                        let (function, new_target) = ((*next.cast::<Args>()).callee, (*next.cast::<Args>()).new_target);
                        step(Activation::Builtin { function, is_construct_call: !new_target.is_undefined() })
                    }
                    kind @ (FrameKind::Generated | FrameKind::Foreign) => {
                        let inner = std::mem::replace(&mut exit, (*next.cast::<EntryFrame>()).outer_exit);
                        match self.compiler() {
                            Some(compiler) if inner != 0 && kind == FrameKind::Generated => {
                                compiler.walk_frames(inner, &mut step)
                            }
                            _ => ControlFlow::Continue(()),
                        }
                    }
                };
                if flow.is_break() {
                    break;
                }
                next = header.caller;
            }
        }
        result
    }

    /// Pushes a frame for linked code, with its fixed registers and parameters set and the others undefined.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the frame is new, so no other reference to it exists")]
    pub fn push_frame(
        &self,
        function: Function,
        this: Value,
        arguments: &[Value],
        new_target: Value,
    ) -> Completion<&mut Frame> {
        let code = function.code();
        let end =
            self.call_stack.registers_top.get() + Frame::REGISTERS_OFFSET + usize::from(code.register_count()) * 8;
        if end > self.call_stack.registers_end.get() {
            return self.throw_stack_overflow();
        }
        let frame = self.call_stack.registers_top.replace(end) as *mut Frame;
        // SAFETY: the bytes from `frame` to `end` are unused stack below `registers_end`, and `register_count` covers
        // the four fixed registers and the parameters.
        unsafe {
            frame.write(Frame {
                header: FrameHeader {
                    caller: self.call_stack.top_frame.get(),
                    kind: Cell::new(FrameKind::Interpreted),
                },
                code,
                op: Cell::new(code.first_op()),
                arguments: arguments.as_ptr(),
                argument_count: arguments.len() as u32,
                result: Reg::CALLEE,
                returns_to_loop: false,
                is_construct_call: false,
            });
            self.call_stack.push_header(frame.cast());
            let registers = (*frame).registers();
            registers.cast::<[Value; 4]>().write([function.into(), this, new_target, function.scope()]);
            // Volatile, so that these short loops do not become calls to `memcpy` and `memset`.
            let mut next = registers.add(Reg::FIRST_PARAMETER.index());
            for &argument in arguments.iter().take(code.parameter_count().into()) {
                next.write_volatile(argument);
                next = next.add(1);
            }
            while (next as usize) < end {
                next.write_volatile(Value::UNDEFINED);
                next = next.add(1);
            }
            Ok(&mut *frame)
        }
    }
}
