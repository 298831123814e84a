//! Function objects. Every callable cell has, at the same offset, a pointer to something that holds its [`Entry`].

use propfan_bytecode::SuspendKind;
use smallvec::SmallVec;

use super::ObjectCell;
use crate::memory::handle;
use crate::{
    Args, Attributes, Builtin, CellKind, Code, Completion, Context, Entry, Field, Handle, Intrinsic, JsString, Object,
    PropertyKey, Realm, Shape, ShapeFlags, Slots, Trace, Units, Value, names,
};

#[derive(Trace)]
#[repr(C)]
pub struct FunctionCell {
    #[unsafe_untraced("`Object::trace_contents` traces it")]
    object: ObjectCell,
    pub(crate) code: Code,
    pub(crate) scope: Value,
    /// The initial shape of the objects that `new` creates, cached until `prototype` changes.
    pub(crate) instance_shape: Field<Option<Shape>>,
}

handle! {
    /// A closure of JavaScript code.
    Function(FunctionCell) if Function
}

#[derive(Trace)]
#[repr(C)]
pub struct BuiltinFunctionCell {
    #[unsafe_untraced("`Object::trace_contents` traces it")]
    object: ObjectCell,
    builtin: std::cell::Cell<&'static Builtin>,
    pub(crate) data: Field<Value>,
    pub(crate) realm: Realm,
}

handle! {
    /// A function written in Rust, with one value of its own.
    BuiltinFunction(BuiltinFunctionCell) if BuiltinFunction
}

impl Function {
    #[inline]
    pub fn new(cx: &Context, code: Code, scope: Value) -> Function {
        code.record_closure(cx);
        let object = ObjectCell::new(CellKind::Function, code.closure_shape(), 0);
        Function(cx.allocator().allocate(FunctionCell { object, code, scope, instance_shape: Field::new(None) }))
    }

    #[inline(always)]
    pub(crate) fn object(self) -> Object {
        // SAFETY: `Object` accepts cells of kind `Function`.
        unsafe { Object::from_cell_unchecked(self.cell()) }
    }

    #[inline(always)]
    pub fn code(self) -> Code {
        self.0.code
    }

    #[inline(always)]
    pub fn scope(self) -> Value {
        self.0.scope
    }

    #[inline(always)]
    pub fn cached_instance_shape(self) -> Option<Shape> {
        self.0.instance_shape.get()
    }

    /// The initial shape of the objects that `new` creates, if this is a constructor whose `prototype` is an object.
    #[inline]
    pub fn instance_shape(self, cx: &Context) -> Option<Shape> {
        self.cached_instance_shape().or_else(|| {
            let prototype =
                self.code().is_constructor().then(|| self.object().named_property(cx, names::prototype))??;
            let shape = Shape::instance_root(cx, prototype.value.as_object()?);
            self.0.instance_shape.set(self, Some(shape));
            Some(shape)
        })
    }
}

impl Code {
    /// The intrinsic that a closure's lazily created `prototype` inherits from, or `None` if it gets no such property.
    pub fn prototype_parent(self) -> Option<Intrinsic> {
        let template = self.template();
        match template.suspend_kind {
            SuspendKind::Generator => Some(Intrinsic::Generator),
            SuspendKind::AsyncGenerator => Some(Intrinsic::AsyncGenerator),
            _ => (template.is_constructor() && !template.kind.is_class_constructor()).then_some(Intrinsic::Object),
        }
    }

    /// The shape of a closure once it has stored its standard properties.
    pub fn materialized_shape(self, cx: &Context) -> Shape {
        let prototype = self.prototype_parent().map(|_| (names::prototype, Attributes::WRITABLE));
        let properties = [names::length, names::name].map(|key| (key, Attributes::CONFIGURABLE));
        let bare = self.closure_shape().with_flags(cx, ShapeFlags::NONE);
        properties.into_iter().chain(prototype).fold(bare, |shape, (key, it)| shape.with_property(cx, key, it))
    }
}

impl BuiltinFunction {
    /// `data` can be a [`Boxed`](crate::Boxed) record, or [`Slots`]. The function reads it by [`Args::data`].
    pub fn new(cx: &Context, builtin: &'static Builtin, data: Value) -> BuiltinFunction {
        let realm = cx.realm();
        BuiltinFunction::with_shape(cx, realm, realm.function_shape(cx, SuspendKind::Normal), builtin, data)
    }

    pub fn with_prototype(cx: &Context, realm: Realm, prototype: Option<Object>, builtin: &'static Builtin) -> Self {
        let shape = Shape::root_with_flags(cx, prototype, CellKind::Function, 0, ShapeFlags::LAZY);
        BuiltinFunction::with_shape(cx, realm, shape, builtin, Value::UNDEFINED)
    }

    /// Both kinds of function share their shapes, so that `f.call` is one case of a cache.
    pub(crate) fn with_shape(cx: &Context, realm: Realm, shape: Shape, builtin: &'static Builtin, data: Value) -> Self {
        let object = ObjectCell::new(CellKind::BuiltinFunction, shape, 0);
        BuiltinFunction(cx.allocator().allocate(BuiltinFunctionCell {
            object,
            builtin: builtin.into(),
            data: Field::new(data),
            realm,
        }))
    }

    #[inline(always)]
    pub fn object(self) -> Object {
        // SAFETY: `Object` accepts cells of kind `BuiltinFunction`.
        unsafe { Object::from_cell_unchecked(self.cell()) }
    }

    #[inline(always)]
    pub fn builtin(self) -> &'static Builtin {
        self.0.builtin.get()
    }

    /// Replaces the implementation. `builtin` must behave as the old one, which optimized code may still call.
    pub fn replace_builtin(self, builtin: &'static Builtin) {
        self.0.builtin.set(builtin);
    }

    #[inline(always)]
    pub fn data(self) -> Value {
        self.0.data.get()
    }

    pub(crate) fn set_data(self, data: Value) {
        self.0.data.set(self, data);
    }

    pub fn realm(self) -> Realm {
        self.0.realm
    }
}

/// The slots of a bound function: its target, its `this`, and its arguments.
#[derive(Clone, Copy)]
pub struct BoundFunction(Slots);

static BOUND: Builtin = Builtin::with_own_entry("", 0, call_bound);

impl BoundFunction {
    /// All of <https://tc39.es/ecma262/#sec-function.prototype.bind>.
    pub fn create(cx: &Context, target: Object, this: Value, arguments: &[Value]) -> Completion<Object> {
        let (realm, prototype) = (cx.realm(), target.get_prototype_of(cx)?);
        let slots = Slots::from_slice_padded(cx, &[target.into(), this], arguments.len() + 2, Value::UNDEFINED);
        arguments.iter().enumerate().for_each(|(index, &argument)| slots.set(index + 2, argument));
        let default_shape = realm.function_shape(cx, SuspendKind::Normal);
        let function = match default_shape.prototype() == prototype {
            true => BuiltinFunction::with_shape(cx, realm, default_shape, &BOUND, Value::UNDEFINED),
            false => BuiltinFunction::with_prototype(cx, realm, prototype, &BOUND),
        };
        // For a closure whose properties are still lazy, `lazy_properties` derives `length` and `name` on demand.
        if target.kind() != CellKind::Function || !target.shape().has(ShapeFlags::LAZY) {
            let length = target.has_own_property(cx, names::length)?.then(|| target.get(cx, names::length));
            let length = length.transpose()?.and_then(Value::as_number).map_or(0.0, f64::trunc);
            let length = (length - arguments.len() as f64).max(0.0) + 0.0;
            let name = target.get(cx, names::name)?.as_string().unwrap_or_else(JsString::empty);
            let name = names::bound.static_string().concat(cx, name)?;
            function.object().initialize_property(cx, names::length, length.into(), Attributes::CONFIGURABLE);
            function.object().initialize_property(cx, names::name, name.into(), Attributes::CONFIGURABLE);
        }
        function.set_data(slots.into());
        Ok(function.object())
    }

    /// The address of the [`Builtin`] of every bound function, for generated code that allocates one.
    pub fn builtin_address() -> usize {
        std::ptr::from_ref(&BOUND) as usize
    }

    /// The `length` and `name` of a function whose target had lazy properties when it was bound.
    fn lazy_properties(self) -> Option<(u16, Vec<u16>)> {
        let code = self.target().downcast::<Function>()?.code();
        let template = code.template();
        let name = b"bound ".iter().map(|&unit| unit.into()).chain(Units::from(&template.name).iter()).collect();
        Some((usize::from(template.length).saturating_sub(self.arguments().len()) as u16, name))
    }

    pub fn target(self) -> Object {
        // SAFETY: slot 0 is set to the target, an object, when the function is created, and never changes.
        unsafe { self.0.get(0).downcast_unchecked() }
    }

    pub fn this(self) -> Value {
        self.0.get(1)
    }

    pub fn arguments(&self) -> &[Value] {
        &self.0.values()[2..]
    }
}

fn call_bound(cx: &Context, args: &Args) -> Completion {
    let Some(bound) = args.callee.as_bound_function() else { unreachable!("only a bound function runs this") };
    let joined: SmallVec<[Value; 8]>;
    let arguments = if bound.arguments().is_empty() {
        args.as_slice()
    } else {
        // The caller and the function keep the values alive.
        cx.allocator().ensure_available((bound.arguments().len() + args.len()) * 8)?;
        joined = bound.arguments().iter().chain(args.as_slice()).copied().collect();
        &joined
    };
    match args.new_target.as_object() {
        None => bound.target().call(cx, bound.this(), arguments),
        Some(new_target) => {
            let new_target = if new_target == args.callee { bound.target() } else { new_target };
            bound.target().construct_as(cx, arguments, new_target).map(Value::from)
        }
    }
}

impl Object {
    /// # Safety
    /// `self.is_callable()` is true.
    #[inline(always)]
    pub(crate) unsafe fn entry(self) -> Entry {
        // SAFETY: every callable cell has at `FUNCTION_CODE` a pointer to a `CodeCell`, a `Builtin` or a `NativeClass`,
        // and each of those has its `Entry` at `CODE_ENTRY`.
        unsafe {
            let holder = *((self.address() + crate::layout::FUNCTION_CODE) as *const usize);
            *((holder + crate::layout::CODE_ENTRY) as *const Entry)
        }
    }

    #[inline]
    pub fn as_bound_function(self) -> Option<BoundFunction> {
        let function =
            self.downcast::<BuiltinFunction>().filter(|function| std::ptr::eq(function.builtin(), &BOUND))?;
        function.data().downcast().map(BoundFunction)
    }

    #[inline]
    pub fn is_constructor(mut self) -> bool {
        if let Some(function) = self.downcast::<Function>() {
            return function.code().is_constructor();
        }
        while let Some(bound) = self.as_bound_function() {
            self = bound.target();
        }
        match (self.downcast::<BuiltinFunction>(), self.downcast::<Function>()) {
            (Some(function), _) => function.builtin().is_constructor,
            (_, Some(function)) => function.code().is_constructor(),
            _ => self.exotic().is_some_and(|exotic| exotic.is_constructor(self)),
        }
    }

    /// <https://tc39.es/ecma262/#sec-getfunctionrealm>
    pub fn function_realm(mut self, cx: &Context) -> Completion<Realm> {
        while let Some(target) = self.as_bound_function().map(BoundFunction::target).or(self.proxy_target(cx)?) {
            self = target;
        }
        Ok(self.own_realm().unwrap_or_else(|| cx.realm()))
    }

    pub(crate) fn own_realm(self) -> Option<Realm> {
        let of_code = self.downcast::<Function>().map(|function| function.code().realm());
        of_code.or_else(|| Some(self.downcast::<BuiltinFunction>()?.realm()))
    }

    /// The name of a function, for messages. It runs no script.
    pub fn function_name(self) -> String {
        match (self.downcast::<Function>(), self.downcast::<BuiltinFunction>()) {
            _ if !self.shape().has(ShapeFlags::LAZY) => self
                .get_without_side_effects(names::name)
                .and_then(Value::as_string)
                .map_or_else(String::new, JsString::to_string_lossy),
            (Some(function), _) => function.code().name(),
            _ if let Some((_, name)) = self.as_bound_function().and_then(BoundFunction::lazy_properties) => {
                String::from_utf16_lossy(&name)
            }
            (_, function) => function.map_or("", |function| function.builtin().name).into(),
        }
    }

    pub(super) fn invalidate_instance_shape(self, cx: &Context) {
        if let Some(function) = self.downcast::<Function>().filter(|it| it.cached_instance_shape().is_some()) {
            function.0.instance_shape.set(function, None);
            cx.fire_watchpoint(function.address());
        }
    }

    /// Materializes a function's lazy properties, if `key` is one of them.
    #[inline(always)]
    pub(crate) fn materialize_for(self, cx: &Context, key: PropertyKey) {
        if self.is_callable() && (key == names::prototype || key == names::length || key == names::name) {
            self.materialize(cx);
        }
    }

    #[inline(always)]
    pub(crate) fn materialize(self, cx: &Context) {
        if self.shape().has(ShapeFlags::LAZY) {
            self.store_function_properties(cx);
        }
    }

    fn store_function_properties(self, cx: &Context) {
        self.set_shape(cx, self.shape().with_flags(cx, ShapeFlags::NONE));
        let code = self.downcast::<Function>().map(Function::code);
        let (length, name) = match (code, self.downcast::<BuiltinFunction>()) {
            (Some(code), _) => (code.template().length, code.name_atom(cx)),
            (_, Some(function)) => match self.as_bound_function().and_then(BoundFunction::lazy_properties) {
                Some((length, name)) => (length, JsString::from_utf16(cx, &name)),
                None => (function.builtin().length.into(), JsString::new(cx, function.builtin().name)),
            },
            _ => return,
        };
        for (key, value) in [(names::length, Value::int(length.into())), (names::name, name.into())] {
            self.take_transition(cx, self.shape().with_property(cx, key, Attributes::CONFIGURABLE), value);
        }
        let Some(code) = code else { return };
        let Some(parent) = code.prototype_parent() else { return };
        let prototype = Object::with_prototype(cx, Some(code.realm().prototype(cx, parent)));
        if parent == Intrinsic::Object {
            prototype.initialize_property(cx, names::constructor, self.into(), Attributes::NON_ENUMERABLE);
        }
        self.initialize_property(cx, names::prototype, prototype.into(), Attributes::WRITABLE);
    }
}
