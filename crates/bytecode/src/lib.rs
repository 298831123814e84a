//! The register bytecode of propfan and its compiler.
//!
//! [`compile_script`] and its siblings turn a [`Source`] into a [`FunctionTemplate`], which compiles its [`Body`] on
//! first use. [`Instruction`] and [`RuntimeFunction`] define the operations that every tier implements.

#![forbid(unsafe_code)]

mod body;
mod compiler;
mod instruction;
mod liveness;
mod print;
mod runtime;
mod scope_info;
mod site;
mod template;
mod verify;

pub use body::{Body, Constant, Handler, SwitchTable, WellKnownSymbol};
pub use instruction::{
    Comparison, ConstantId, FunctionId, HoleError, Instruction, Literal, Pc, Reg, Regs, ScopeSlot, StoreMode, TableId,
    TypeTest,
};
pub use liveness::{LiveSet, Liveness};
pub use propfan_syntax::{CellIndex, Export, ImportedBinding, ModuleInfo, ModuleRequest, RequestIndex};
pub use propfan_syntax::{CompileError, FunctionKind, Limits, LineColumn, Origin, Source, Span, SuspendKind, Text};
pub use runtime::RuntimeFunction;
pub use site::{ArrayElement, EvalSite, GlobalKind, Globals, ResumeMode, Site, TemplatePiece, frame};
pub use template::{
    FunctionTemplate, compile_builtin, compile_dynamic_function, compile_eval, compile_module, compile_script,
    defer_builtin,
};
