//! Static descriptions of the scopes that enclose a function, saved for its lazy compilation. They list only the
//! variables that are stored in scope slots.

use std::sync::Arc;

use propfan_syntax::VariableKind;
use rustc_hash::FxHashMap;

use crate::ScopeSlot;

/// The scopes that are visible at some source position.
#[derive(Clone, Default)]
pub(crate) struct ScopeChain {
    pub scope: Option<Arc<ScopeInfo>>,
    /// The source offset at which the inner closure is created. `None` between two scopes of one function.
    pub closure_offset: Option<u32>,
}

pub(crate) struct ScopeInfo {
    pub parent: ScopeChain,
    pub variables: FxHashMap<Box<[u8]>, VariableInfo>,
    /// False if the scope only shadows a name, and is not allocated at run time.
    pub allocated: bool,
    pub dynamic: Option<DynamicObject>,
    /// The scope holds a non-simple parameter list, separately from the variables of the function's body.
    pub only_parameters: bool,
}

/// An object whose properties act as variables.
#[derive(Clone, Copy)]
pub(crate) struct DynamicObject {
    pub slot: ScopeSlot,
    /// True for the object of a `with`; false for the object that holds the variables that `eval` declares.
    pub is_with: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct VariableInfo {
    pub kind: VariableKind,
    pub slot: ScopeSlot,
    /// See the `fixed` operand of `LoadScope`.
    pub fixed: bool,
    /// The slot holds a module cell, which holds the value.
    pub in_cell: bool,
    /// A closure created at or after this source offset sees the variable initialized.
    pub initialized_at: u32,
}

pub(crate) struct ScopeChainEntry<'a> {
    pub scope: &'a ScopeInfo,
    /// The number of parent links from the closure's scope to this one at run time.
    pub depth: usize,
    pub closure_offset: u32,
}

impl ScopeChain {
    /// Iterates from the innermost scope outward.
    pub fn entries(&self) -> impl Iterator<Item = ScopeChainEntry<'_>> {
        let first = self.scope.as_deref().map(|scope| ScopeChainEntry {
            scope,
            depth: 0,
            closure_offset: self.closure_offset.unwrap_or(0),
        });
        std::iter::successors(first, |inner| {
            let parent = &inner.scope.parent;
            let depth = inner.depth + usize::from(inner.scope.allocated);
            Some(ScopeChainEntry {
                scope: parent.scope.as_deref()?,
                depth,
                closure_offset: parent.closure_offset.unwrap_or(inner.closure_offset),
            })
        })
    }
}

impl Drop for ScopeInfo {
    // Repeated `eval` can make a chain too long to drop by recursion.
    fn drop(&mut self) {
        let mut next = self.parent.scope.take();
        while let Some(mut scope) = next.and_then(Arc::into_inner) {
            next = scope.parent.scope.take();
        }
    }
}
