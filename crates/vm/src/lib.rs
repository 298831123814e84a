//! The JavaScript VM: values, objects, inline caches and the interpreter. It does not know how code is optimized: it
//! only tells a [`Compiler`] when code is hot, and when a [`CompilationDependency`] may have been invalidated.
//!
//! All state belongs to one [`Context`], which is passed as `cx` and changes through shared references.

// Lets `#[derive(Trace)]` name this crate from inside it.
extern crate self as propfan_vm;

mod bigint;
mod binary;
pub mod cache;
mod code;
mod compiler;
mod context;
mod convert;
mod error;
mod execution;
pub mod for_in;
pub mod interpreter;
mod intrinsic;
mod iterators;
pub mod language;
mod layers;
pub mod layout;
mod library;
pub mod math;
mod memory;
pub mod number;
mod object;
pub mod operators;
mod protector;
mod realm;
mod script;
mod string;
pub mod table;
mod value;

pub use bigint::{BigInt, IBig, UBig};
pub(crate) use binary::TypedView;
pub use binary::{
    ArrayBuffer, DataView, ElementType, ExternalBytes, Lane, Lanes, SharedBytes, SharedCell, Signal,
    THREADS_SHARE_BYTES, TypedArray, Waiter, f16_from_bits, f16_to_bits,
};
pub use code::{Code, CodeBlock, Op, TypeFeedback};
pub use compiler::{CompilationDependency, Compiler, OsrOutcome};
pub use context::{Context, Options};
pub use convert::Hint;
pub use error::{ErrorData, StackFrame};
pub use execution::call::{Args, Entry};
pub use execution::frame::{Activation, CallStack, Frame};
pub use execution::observer::{CallRecord, Observer, VmState};
pub use execution::stack::Stacks;
pub use execution::stack_guard::{Interrupt, InterruptHandle, StackGuard, StackLimitCopy, Termination};
pub use intrinsic::Intrinsic;
pub use iterators::{IterableKind, IterationKind};
pub use layers::{LayerSlot, Layers};
pub use library::{Behavior, Builtin, BuiltinId, Class, DateField, Member};
pub use memory::{
    Allocator, Boxed, CellKind, CellPointer, Collector, ExternalMemoryReservation, Field, Gc, Handle, Header,
    HeapLimit, List, MIN_HEAP_LIMIT, Managed, Marker, Slots, Trace, Word, derive_support, keep_alive,
};
pub(crate) use memory::{ManagedClass, RawWords, SlotsCell};
pub use object::{
    Accessor, Array, Attributes, BoundFunction, BuiltinFunction, Descriptor, ElementsKind, Exotic, Function, Native,
    NativeData, Object, Property, PropertyCell, PropertyKey, Shape, ShapeFlags, ShapeId, Slot, Wrapper,
};
pub(crate) use object::{
    AccessorCell, ArrayCell, BuiltinFunctionCell, FunctionCell, ObjectCell, PropertyCellData, ShapeCell,
};
pub use operators::{BinaryOperator, UnaryOperator};
pub use propfan_bytecode as bytecode;
pub use propfan_macros::self_hosted;
pub use protector::Protector;
pub use realm::Realm;
pub use script::{compile_with_limits, evaluate_script, run_script};
pub use string::{JsString, StringBuilder, Symbol, Units, names, symbols};
pub use value::{Completion, Representation, Throw, Unpacked, Value};
