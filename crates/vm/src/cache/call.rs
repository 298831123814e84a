//! Feedback for calls and array literals: the targets of a call site, and the elements kind of an allocation site.

use std::cell::Cell;

use crate::{Array, Code, Context, ElementsKind, Field, Function, Object, Realm, Trace, Value};

/// The callees that a call site has recorded.
#[derive(Clone, Copy, PartialEq)]
pub enum CallTarget {
    None,
    Monomorphic(Object),
    /// Several closures of this code.
    Closures(Code),
    Megamorphic,
}

/// The feedback of one call, `new` or `instanceof` instruction.
#[derive(Trace)]
#[repr(C)]
pub struct CallSite {
    /// A hole before the first call; then the only callee; then the code that all callees share; and a hole again once
    /// the site is megamorphic.
    pub target: Field<Value>,
    /// The function to call when the callee is `target`. A self-hosted built-in is cloned for each site, so that its
    /// feedback describes this caller alone.
    pub substitute: Field<Value>,
    pub count: Cell<u32>,
    /// Whether the site has recorded a second callee.
    pub is_polymorphic: Cell<bool>,
}

impl Default for CallSite {
    fn default() -> Self {
        let (target, substitute) = (Field::new(Value::HOLE), Field::new(Value::HOLE));
        CallSite { target, substitute, count: Cell::new(0), is_polymorphic: Cell::new(false) }
    }
}

impl CallSite {
    pub fn target(&self) -> CallTarget {
        match (self.target.get().as_object(), self.target.get().downcast()) {
            (Some(callee), _) => CallTarget::Monomorphic(callee),
            (_, Some(code)) => CallTarget::Closures(code),
            _ if self.count.get() == 0 => CallTarget::None,
            _ => CallTarget::Megamorphic,
        }
    }

    /// Records a call of `callee` from `caller`, which owns this site, and returns the value to call.
    #[inline(always)]
    pub(crate) fn record_call(&self, cx: &Context, caller: Code, callee: Value) -> Value {
        self.count.update(|count| count.saturating_add(1));
        if self.target.get() == callee {
            self.substitute.get()
        } else if self.is_polymorphic.get() && self.target.get().is_hole() {
            callee
        } else {
            self.record_new_target(cx, caller, callee)
        }
    }

    #[inline(never)]
    fn record_new_target(&self, cx: &Context, caller: Code, callee: Value) -> Value {
        let code_of = |value: Value| value.downcast().map(Function::code).or_else(|| value.downcast());
        let (old, code) = (self.target.get(), code_of(callee));
        if old.is_hole() && callee.is_callable() {
            // A script can tell a constructor from its copy, by its prototype and its parent class.
            let is_copyable = |code: &Code| code.is_builtin() && !code.is_constructor() && !caller.is_builtin();
            let to_clone = code.filter(is_copyable).zip(callee.downcast::<Function>());
            let substitute = to_clone.map_or(callee, |(code, function)| {
                Function::new(cx, Code::new(cx, code.realm(), code.template().clone()), function.scope()).into()
            });
            self.target.set(caller, callee);
            self.substitute.set(caller, substitute);
            return substitute;
        }
        let target = if code_of(old) == code { code.map_or(Value::HOLE, Value::from) } else { Value::HOLE };
        if target != old {
            self.target.set(caller, target);
            self.substitute.set(caller, Value::HOLE);
        }
        self.is_polymorphic.set(true);
        callee
    }
}

/// An allocation site: lets an array literal start with the elements kind that its earlier arrays transitioned to.
pub struct ArraySite {
    kind: Cell<ElementsKind>,
    /// The last array, and the collection count at its allocation. It is not traced, so it is valid only while that
    /// count is current.
    last: Cell<Option<(Array, u64)>>,
}

impl Default for ArraySite {
    fn default() -> Self {
        ArraySite { kind: Cell::new(ElementsKind::INTS), last: Cell::new(None) }
    }
}

impl ArraySite {
    #[inline]
    pub fn kind(&self, cx: &Context) -> ElementsKind {
        let last = self.last.get().filter(|&(_, collections)| collections == cx.heap().collection_count());
        if let Some(kind) = last.map(|(array, _)| array.elements_kind()).filter(|kind| kind.is_writable()) {
            self.kind.update(|recorded| recorded.join(ElementsKind(kind.0 & !ElementsKind::HOLEY)));
        }
        self.kind.get()
    }

    pub fn has_run(&self) -> bool {
        self.last.get().is_some()
    }

    #[inline]
    pub(crate) fn new_array(&self, cx: &Context, realm: Realm, values: &[Value]) -> Array {
        let array = Array::with_shape(cx, realm.array_shape(cx), self.kind(cx));
        array.fill_new(cx, values);
        self.kind.update(|recorded| recorded.join(array.elements_kind()));
        self.last.set(Some((array, cx.heap().collection_count())));
        array
    }
}
