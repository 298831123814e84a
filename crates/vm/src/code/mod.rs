//! A function's code in one runtime: its bytecode with feedback and inline caches, and its current entry.
//!
//! [`Code`] is allocated when the first closure is, and is linked at the first call, which gives it a [`CodeBlock`].

mod code_block;
mod feedback;

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

pub use code_block::CodeBlock;
pub use feedback::{Op, TypeFeedback};
use propfan_bytecode::{Constant, ConstantId, FunctionId, FunctionKind, FunctionTemplate};

use crate::memory::handle;
use crate::{
    CellKind, Completion, Context, Entry, ExternalMemoryReservation, Field, Handle, Header, JsString, PropertyKey,
    Realm, Shape, Trace, Units, Value,
};

/// An estimate of the fixed size in bytes of a source's many small tables.
const SOURCE_OVERHEAD: usize = 1200;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unlinked,
    Interpreted,
    Compiled,
}

#[derive(Trace)]
#[repr(C)]
pub struct CodeCell {
    header: Header,
    pub(crate) entry: Cell<Entry>,
    pub(crate) budget: Cell<i32>,
    register_count: Cell<u16>,
    parameter_count: Cell<u16>,
    state: Cell<State>,
    /// The number of closures created, saturating at two.
    closure_count: Cell<u8>,
    call_count: Cell<u8>,
    is_constructor: bool,
    kind: FunctionKind,
    is_builtin: bool,
    #[unsafe_untraced("points into `code_block`")]
    first_op: Cell<*const Op>,
    code_block: OnceCell<Box<CodeBlock>>,
    template: Arc<FunctionTemplate>,
    realm: Realm,
    closure_shape: Shape,
    compiler_data: Field<Value>,
    /// Set for the top level of a source that a script created. Inner functions keep that code alive through
    /// `outermost`.
    source_reservation: OnceCell<ExternalMemoryReservation>,
    outermost: Field<Option<Code>>,
    name: Field<Option<JsString>>,
}

handle! {
    /// The code that all closures of one function literal share.
    Code(CodeCell) if Code
}

impl Code {
    /// The budget that a call consumes. A loop iteration consumes one.
    pub const CALL_COST: i32 = 8;

    /// Creates unlinked code for `template` in `realm`.
    pub(crate) fn new(cx: &Context, realm: Realm, template: Arc<FunctionTemplate>) -> Code {
        let closure_shape = realm.function_shape(cx, template.suspend_kind);
        let code = Code(cx.allocator().allocate(CodeCell {
            header: CellKind::Code.header(0, 0, 0),
            entry: Cell::new(crate::interpreter::interpret),
            budget: Cell::new(cx.compiler().map_or(i32::MAX, |compiler| compiler.initial_budget())),
            register_count: Cell::new(0),
            parameter_count: Cell::new(0),
            state: Cell::new(State::Unlinked),
            closure_count: Cell::new(0),
            call_count: Cell::new(0),
            is_constructor: template.is_constructor(),
            kind: template.kind,
            is_builtin: template.is_builtin,
            first_op: Cell::new(std::ptr::null()),
            code_block: OnceCell::new(),
            template,
            realm,
            closure_shape,
            compiler_data: Field::default(),
            source_reservation: OnceCell::new(),
            outermost: Field::new(None),
            name: Field::new(None),
        }));
        cx.gc.register_finalizer(code.cell());
        code
    }

    /// Code in the current realm, whose source counts against the heap limit for as long as any of it is in use.
    pub fn from_source(cx: &Context, template: Arc<FunctionTemplate>) -> Completion<Code> {
        let reservation = cx.allocator().reserve_external(template.shared_size() + SOURCE_OVERHEAD)?;
        let code = Code::new(cx, cx.realm(), template);
        code.0.source_reservation.get_or_init(|| reservation);
        code.0.outermost.set(code, Some(code));
        Ok(code)
    }

    #[inline(always)]
    pub fn template(&self) -> &Arc<FunctionTemplate> {
        &self.0.template
    }

    /// As [`Self::template`], but borrowed for as long as `cx` is, instead of for as long as this handle is.
    #[inline(always)]
    pub(crate) fn template_in(self, cx: &Context) -> &Arc<FunctionTemplate> {
        &self.0.borrow_in(&cx.heap).template
    }

    pub fn name(self) -> String {
        Units::from(&self.template().name).to_string_lossy()
    }

    #[inline]
    pub fn name_atom(self, cx: &Context) -> JsString {
        self.0.name.get().unwrap_or_else(|| {
            let name = JsString::intern_units(cx, (&self.template().name).into());
            self.0.name.set(self, Some(name));
            name
        })
    }

    #[inline(always)]
    pub fn realm(self) -> Realm {
        self.0.realm
    }

    #[inline(always)]
    pub fn closure_shape(self) -> Shape {
        self.0.closure_shape
    }

    #[inline(always)]
    pub fn is_constructor(self) -> bool {
        self.0.is_constructor
    }

    #[inline(always)]
    pub fn is_derived_constructor(self) -> bool {
        self.0.kind == FunctionKind::DerivedConstructor
    }

    #[inline(always)]
    pub fn is_builtin(self) -> bool {
        self.0.is_builtin
    }

    #[inline(always)]
    pub fn register_count(self) -> u16 {
        self.0.register_count.get()
    }

    #[inline(always)]
    pub fn parameter_count(self) -> u16 {
        self.0.parameter_count.get()
    }

    #[inline(always)]
    pub(crate) fn first_op(self) -> *const Op {
        self.0.first_op.get()
    }

    #[inline(always)]
    pub fn is_linked(self) -> bool {
        self.0.state.get() != State::Unlinked
    }

    #[inline(always)]
    pub(crate) fn is_interpreted(self) -> bool {
        self.0.state.get() == State::Interpreted
    }

    /// Whether calls enter generated code.
    #[inline(always)]
    pub fn is_compiled(self) -> bool {
        self.0.state.get() == State::Compiled
    }

    /// The code block. It panics unless the code is linked.
    #[inline(always)]
    pub fn code_block(&self) -> &CodeBlock {
        self.0.code_block.get().expect("code is linked before it runs")
    }

    /// As [`Self::code_block`], but borrowed for as long as `cx` is, instead of for as long as this handle is.
    #[inline(always)]
    pub fn code_block_in(self, cx: &Context) -> &CodeBlock {
        self.0.borrow_in(&cx.heap).code_block.get().expect("code is linked before it runs")
    }

    /// Compiles the bytecode if necessary, and creates the [`CodeBlock`]. It does nothing if the code is already
    /// linked.
    #[cold]
    pub(crate) fn link(self, cx: &Context) -> Completion<()> {
        if self.is_linked() {
            return Ok(());
        }
        let body = crate::compile_with_limits(cx, &self.template().source, |limits| self.template().body(limits))?;
        self.0.register_count.set(body.register_count);
        self.0.parameter_count.set(body.parameter_count);
        let code_block = Box::new(CodeBlock::new(cx, self.realm(), body)?);
        self.0.first_op.set(self.0.code_block.get_or_init(|| code_block).ops.as_ptr());
        self.0.state.set(State::Interpreted);
        self.write_barrier();
        Ok(())
    }

    /// The code of an inner function.
    #[inline]
    pub fn get_inner_function(self, cx: &Context, function: FunctionId) -> Code {
        let slot = &self.code_block().functions[function.index()];
        slot.get().unwrap_or_else(|| {
            let inner = Code::new(cx, self.realm(), self.code_block().body.functions[function.index()].clone());
            inner.0.outermost.set(inner, self.0.outermost.get());
            slot.set(self, Some(inner));
            inner
        })
    }

    /// The shape of the object literal with these keys.
    #[inline]
    pub(crate) fn literal_shape(self, cx: &Context, keys: ConstantId) -> Shape {
        self.code_block().constant(keys).downcast().unwrap_or_else(|| {
            let Constant::Keys(texts) = &self.code_block().body.constants[keys.index()] else {
                unreachable!("verified")
            };
            let root = self.realm().literal_shape(cx, texts.len());
            let shape = root.with_keys(cx, texts.iter().map(|text| PropertyKey::from_units(cx, text.into())));
            self.code_block().constants[keys.index()].set(self, shape.into());
            shape
        })
    }

    #[inline(always)]
    pub(crate) fn record_closure(self, cx: &Context) {
        if self.has_single_closure() {
            self.0.closure_count.update(|count| count + 1);
            if !self.0.compiler_data.get().is_undefined() {
                cx.fire_watchpoint(self.address());
            }
        }
    }

    /// Whether at most one closure of this code has been created.
    pub fn has_single_closure(self) -> bool {
        self.0.closure_count.get() < 2
    }

    /// Subtracts `cost` from the tier-up budget, and returns whether the budget is exhausted.
    #[inline(always)]
    pub fn consume_budget(self, cost: i32) -> bool {
        self.0.budget.update(|budget| budget.wrapping_sub(cost));
        self.0.budget.get() < 0
    }

    /// Counts a call, and consumes [`Self::CALL_COST`] as [`Self::consume_budget`] does.
    #[inline(always)]
    pub(crate) fn record_call(self) -> bool {
        self.0.call_count.update(|count| count.saturating_add(1));
        self.consume_budget(Self::CALL_COST)
    }

    /// The number of calls in the interpreter, saturating at 255.
    pub fn call_count(self) -> u8 {
        self.0.call_count.get()
    }

    pub fn set_budget(self, budget: i32) {
        self.0.budget.set(budget);
    }

    /// Makes calls of this linked code go to `entry`, or with `None` to the interpreter again.
    ///
    /// # Safety
    /// `entry` implements this code's bytecode, and stays executable until it is replaced or this code dies.
    pub unsafe fn set_entry(self, entry: Option<Entry>) {
        assert!(self.is_linked());
        self.0.entry.set(entry.unwrap_or(crate::interpreter::interpret));
        self.0.state.set(if entry.is_some() { State::Compiled } else { State::Interpreted });
    }

    /// The value that the compiler has stored for this code, or undefined.
    pub fn compiler_data(self) -> Value {
        self.0.compiler_data.get()
    }

    pub fn set_compiler_data(self, data: Value) {
        self.0.compiler_data.set(self, data);
    }
}
