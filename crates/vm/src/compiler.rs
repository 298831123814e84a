//! The interface between the VM and a compiler: tier-up callbacks, and the dependencies of optimized code.
//!
//! Optimized code omits a check if it has a [`CompilationDependency`]. That is sound because the VM reports every
//! change to a watched cell before any more script runs.

use std::ops::ControlFlow;
use std::rc::Rc;

use propfan_bytecode::Pc;

use crate::{
    Activation, Code, Completion, Context, Entry, Frame, Function, Handle, Managed, Object, PropertyCell,
    Representation, Shape, Trace, Value,
};

/// The result of an attempt at on-stack replacement.
pub enum OsrOutcome {
    /// No compiled code ran, and the frame is unchanged.
    NotEntered,
    /// Compiled code finished the call with this completion.
    Finished(Completion),
    /// Compiled code ran and has updated the frame. The interpreter resumes at the frame's instruction, or with `Err`
    /// throws there.
    Resumed(Completion<()>),
}

/// The callbacks that the VM makes into a JIT compiler.
pub trait Compiler {
    /// The tier-up budget of new code. A call consumes [`Code::CALL_COST`] of it, and a loop iteration consumes one.
    fn initial_budget(&self) -> i32;

    /// Called when a call exhausts the budget of `function`. It sets a new budget, and may set a new entry.
    fn on_hot_function(&self, cx: &Context, function: Function);

    /// Called when the loop header at `pc` exhausts the budget of `frame`'s code. It may continue the call in compiled
    /// code.
    fn on_hot_loop(&self, cx: &Context, frame: &Frame, pc: Pc) -> OsrOutcome;

    /// Called when the cell at `address`, which [`CompilationDependency::watch`] returned, has changed. It must not
    /// allocate a cell.
    fn on_watched_cell_changed(&self, address: usize);

    /// Runs at a poll after an [`Interrupt::Poll`](crate::Interrupt::Poll).
    fn poll(&self, cx: &Context);

    /// The function through which Rust enters generated code. It calls an entry with the six argument words.
    fn trampoline(&self) -> unsafe fn(Entry, [u64; 6]) -> u64;

    /// Visits the calls in the contiguous generated frames from `stack_pointer` outwards, until `visit` breaks.
    fn walk_frames(
        &self,
        stack_pointer: usize,
        visit: &mut dyn FnMut(Activation) -> ControlFlow<()>,
    ) -> ControlFlow<()>;
}

/// A fact that compiled code may rely on without a check, because the compiler is notified when it changes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Trace)]
pub enum CompilationDependency {
    /// No object leaves this shape.
    StableShape(Shape),
    FieldRepresentation(Shape, Representation),
    ConstantField(Shape),
    /// The watched object with this shape keeps its prototype.
    Prototype(Shape, Option<Object>),
    CellValue(PropertyCell, Value),
    /// The cell stays valid, and holds only such values.
    CellRepresentation(PropertyCell, Representation),
    /// Values of this representation can be stored in the cell with only a write barrier.
    CellFastStores(PropertyCell, Representation),
    /// No second closure of this code is made.
    SingleClosure(Code),
    /// The function keeps its `prototype`, so the objects that it constructs start with this shape.
    InstanceShape(Function, Shape),
}

impl CompilationDependency {
    /// Whether the fact is still true.
    pub fn is_valid(self) -> bool {
        let is_subset = |inner: Representation, outer: Representation| inner.0 & !outer.0 == 0;
        match self {
            Self::StableShape(shape) => shape.is_stable(),
            Self::FieldRepresentation(field, representation) => is_subset(field.representation(), representation),
            Self::ConstantField(field) => field.is_constant(),
            Self::Prototype(shape, prototype) => shape.prototype() == prototype,
            Self::CellValue(cell, value) => cell.get() == value && cell.reports_stores(),
            Self::CellRepresentation(cell, representation) => {
                cell.is_valid() && is_subset(cell.representation(), representation)
            }
            Self::CellFastStores(cell, representation) => is_subset(representation, cell.fast_stores()),
            Self::InstanceShape(function, shape) => function.cached_instance_shape() == Some(shape),
            Self::SingleClosure(code) => code.has_single_closure(),
        }
    }

    /// Subscribes to changes, and returns the address that [`Compiler::on_watched_cell_changed`] will receive for them.
    pub fn watch(self) -> usize {
        match self {
            Self::StableShape(shape)
            | Self::FieldRepresentation(shape, _)
            | Self::ConstantField(shape)
            | Self::Prototype(shape, _) => {
                shape.0.watched.set(true);
                shape.address()
            }
            Self::CellValue(cell, _) | Self::CellRepresentation(cell, _) | Self::CellFastStores(cell, _) => {
                cell.0.watched.set(true);
                cell.address()
            }
            Self::SingleClosure(code) => code.address(),
            Self::InstanceShape(function, _) => function.address(),
        }
    }
}

impl Context {
    /// Makes `compiler` this runtime's compiler, and the state in `layers.compiler`. Call it before any code runs.
    pub fn set_compiler<T: Compiler + Managed>(&self, compiler: T) {
        let compiler = Rc::new(compiler);
        self.layers.compiler.insert(compiler.clone());
        self.compiler.get_or_init(|| compiler);
    }

    #[inline]
    pub(crate) fn compiler(&self) -> Option<&dyn Compiler> {
        self.compiler.get().map(Rc::as_ref)
    }

    /// Notifies the protectors and the compiler that the watched cell at `address` has changed.
    pub(crate) fn fire_watchpoint(&self, address: usize) {
        self.protectors.require_recheck();
        if let Some(compiler) = self.compiler() {
            compiler.on_watched_cell_changed(address);
        }
    }
}
