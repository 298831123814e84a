//! The JavaScript parser and scope analysis of propfan.
//!
//! [`parse_program`] reads a whole source once and reports every early error. It keeps the tree of the top level only:
//! each function is preparsed, and gets an entry in the [`PreparseData`]. [`parse_functions`] later builds the tree of
//! one function, skipping its inner functions.

#![forbid(unsafe_code)]

mod analysis;
mod ast;
mod atom;
mod kind;
mod lexer;
mod limits;
mod literal;
mod module_info;
mod parser;
mod preparse_data;
mod scope;
mod source;
mod text;
mod token;

pub use ast::{
    BinaryOperator, Case, Catch, Class, ClassElement, ClassId, DeclarationKind, Declarator, Expr, ExprId, ExprKind,
    ForEach, FunctionLiteral, IterationKind, Key, List, LogicalOperator, MethodKind, Property, Stmt, StmtId, StmtKind,
    Tree, UnaryOperator,
};
pub use atom::{Atom, Atoms};
pub use kind::{FunctionKind, SuspendKind};
pub use limits::{CompileError, Limits};
pub use literal::{decode_cooked_string, decode_raw_string};
pub use module_info::{CellIndex, Export, ImportedBinding, ModuleInfo, ModuleRequest, RequestIndex};
pub use parser::{Goal, Parsed, Program, parse_functions, parse_program};
pub use preparse_data::{FunctionIndex, ParseContext, PreparseData, PreparsedFunction};
pub use scope::{Disposal, Scope, ScopeId, ScopeKind, Scopes, Usage, Variable, VariableId, VariableKind};
pub use source::{LineColumn, Origin, Source, Span};
pub use text::Text;
