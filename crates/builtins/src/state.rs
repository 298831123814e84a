//! The state that the standard library keeps for each runtime.

use std::cell::{Cell, OnceCell};

use propfan_regexp::native::NativeCompiler;
use propfan_vm::{Context, Managed, Trace};

use crate::{array::JoinStack, atomics::wait::Agent, date::LocalTimeCache, global::OriginalGlobals};
use crate::{json::JsonLayouts, math::Random, regexp::RegExpState, symbol::SymbolRegistry};

/// A field that is large, or costly to create, is initialized on first use.
#[derive(Default, Trace)]
pub(crate) struct LibraryState {
    pub regexp: OnceCell<Box<RegExpState>>,
    pub create_regexp_compiler: Cell<Option<RegExpCompilerFactory>>,
    pub random: OnceCell<Random>,
    pub local_time: LocalTimeCache,
    pub json_layouts: OnceCell<Box<JsonLayouts>>,
    pub join_stack: JoinStack,
    pub symbol_registry: SymbolRegistry,
    pub original_globals: OriginalGlobals,
    pub agent: OnceCell<Agent>,
}

impl Managed for LibraryState {}

impl LibraryState {
    #[inline(always)]
    pub fn of(cx: &Context) -> &LibraryState {
        cx.layers.library.get_or_default()
    }
}

type RegExpCompilerFactory = fn() -> Box<dyn NativeCompiler>;

/// Lets the runtime compile its hot regular expressions. `create_compiler` is called when the first one is used.
pub fn enable_regexp_compiler(cx: &Context, create_compiler: RegExpCompilerFactory) {
    LibraryState::of(cx).create_regexp_compiler.set(Some(create_compiler));
}
