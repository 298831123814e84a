//! Data for runtime functions, and the layout of a suspended function's frame.

use propfan_syntax::ParseContext;

use crate::scope_info::ScopeChain;
use crate::{Literal, ScopeSlot, Text};

/// The static data of one `Runtime` instruction.
pub enum Site {
    /// An array literal that holds only primitive literals.
    Array(Box<[ArrayElement]>),
    Template(Box<[TemplatePiece]>),
    Globals(Globals),
    Eval(EvalSite),
    Parameters {
        /// The scope slot of each parameter, or `None` if a later parameter of the same name shadows it.
        slots: Box<[Option<ScopeSlot>]>,
        any_assigned: bool,
    },
}

pub enum ArrayElement {
    Number(f64),
    String(Text),
    Literal(Literal),
}

pub struct TemplatePiece {
    /// `None` if the text has an invalid escape.
    pub cooked: Option<Text>,
    pub raw: Text,
}

/// What a script or an `eval` declares in the global scope.
pub struct Globals {
    pub names: Box<[(Text, GlobalKind)]>,
    /// The variables of an `eval` can be deleted.
    pub deletable: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum GlobalKind {
    Let,
    Const,
    Var,
    Function,
    /// The Annex B `var` of a function in a block, which is skipped where declaring it would be an error.
    HoistedVar,
}

/// The scopes and parse context at a direct `eval`. The default is the global scope, for an indirect `eval`.
#[derive(Clone, Default)]
pub struct EvalSite {
    pub(crate) chain: ScopeChain,
    pub(crate) context: ParseContext,
}

/// A generator, an async function and a module keep their registers in a scope while they are suspended. To resume
/// one, call its function again with a hole as `this`, and the frame, a value and a [`ResumeMode`] as arguments.
pub mod frame {
    use crate::ScopeSlot;

    /// An int32 that identifies the resume point. Only a synchronous generator sets it to `FINISHED`.
    pub const STATE: ScopeSlot = ScopeSlot(0);
    pub const FUNCTION: ScopeSlot = ScopeSlot(1);
    pub(crate) const FIRST_REGISTER: ScopeSlot = ScopeSlot(2);

    pub const RUNNING: i32 = 0;
    pub const FINISHED: i32 = -1;
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ResumeMode {
    Next = 0,
    Throw = 1,
    Return = 2,
}
