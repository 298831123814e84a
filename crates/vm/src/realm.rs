//! Realms: a global object and its intrinsics, each of which is created on first use.

use std::cell::{Cell, OnceCell, RefCell};

use propfan_bytecode::SuspendKind;

use crate::{
    Accessor, Attributes, Boxed, Builtin, BuiltinFunction, CellKind, CellPointer, Class, Context, Field, Handle,
    Intrinsic, Managed, Marker, Object, PropertyKey, Shape, ShapeFlags, Trace, Value, names,
};

const INTRINSIC_COUNT: usize = Intrinsic::ALL.len();
/// The root shapes of literals with fewer properties than this are cached.
const LITERAL_SHAPE_COUNT: usize = 17;

/// The global object has space for the standard globals and a few more.
const INITIAL_GLOBAL_CAPACITY: usize = 100;
/// The inline slots of `{}`, which usually gets properties later.
const EMPTY_LITERAL_CAPACITY: usize = 6;

type Lazy<T> = Field<Option<T>>;

#[derive(Trace)]
struct RealmData {
    global: Lazy<Object>,
    lexicals: Lazy<Object>,
    prototypes: [Lazy<Object>; INTRINSIC_COUNT],
    constructors: [Lazy<Object>; INTRINSIC_COUNT],
    instance_shapes: [Lazy<Shape>; INTRINSIC_COUNT],
    literal_shapes: [Lazy<Shape>; LITERAL_SHAPE_COUNT],
    function_shapes: [Lazy<Shape>; 4],
    arguments_shapes: [Lazy<Shape>; 2],
    array_values: Lazy<Value>,
    array_to_string: Lazy<Value>,
    collect: Lazy<Value>,
    restricted_accessor: Lazy<Accessor>,
    stack_accessor: Lazy<Accessor>,
}

impl Managed for RealmData {}

/// A handle to a global object and its intrinsics.
#[derive(Clone, Copy, PartialEq, Eq, Trace)]
#[repr(transparent)]
pub struct Realm(Boxed<RealmData>);

impl Handle for Realm {
    fn cell(self) -> CellPointer {
        self.0.cell()
    }

    fn accepts(cell: CellPointer) -> bool {
        Boxed::<RealmData>::accepts(cell)
    }

    unsafe fn from_cell_unchecked(cell: CellPointer) -> Self {
        // SAFETY: the caller guarantees that `accepts(cell)` holds, so `cell` is a `Boxed<RealmData>`.
        Realm(unsafe { Boxed::from_cell_unchecked(cell) })
    }
}

static THROW_TYPE_ERROR: Builtin = Builtin::new("", 0, |cx, args| {
    // Legacy code reads `arguments.callee.caller`, which other engines allow in sloppy functions. Here it is always
    // undefined.
    let template = args.this.downcast::<crate::Function>().map(|function| function.code().template_in(cx));
    if template.is_some_and(|it| !it.strict && it.is_constructor()) {
        return Ok(Value::UNDEFINED);
    }
    cx.throw_type_error("'caller', 'callee', and 'arguments' properties may not be accessed on strict mode functions")
});

impl Realm {
    fn empty(cx: &Context) -> Realm {
        let data = RealmData {
            global: Lazy::default(),
            lexicals: Lazy::default(),
            prototypes: [const { Field::new(None) }; INTRINSIC_COUNT],
            constructors: [const { Field::new(None) }; INTRINSIC_COUNT],
            instance_shapes: [const { Field::new(None) }; INTRINSIC_COUNT],
            literal_shapes: Default::default(),
            function_shapes: Default::default(),
            arguments_shapes: Default::default(),
            array_values: Lazy::default(),
            collect: Lazy::default(),
            array_to_string: Lazy::default(),
            restricted_accessor: Lazy::default(),
            stack_accessor: Lazy::default(),
        };
        Realm(Boxed::new(cx, data))
    }

    /// Creates an additional realm. From then on, finding the current realm needs a stack walk.
    pub fn new(cx: &Context) -> Realm {
        let realm = Realm::empty(cx);
        cx.realms.has_others.set(true);
        // The cached cases for primitives are valid only for the main realm's prototypes.
        cx.stub_cache.clear();
        cx.realms.others.borrow_mut().push(realm);
        realm
    }

    #[inline(always)]
    fn get_or_init<T: Copy>(self, field: &Lazy<T>, make: impl FnOnce() -> T) -> T {
        #[cold]
        #[inline(never)]
        fn fill<T: Copy>(realm: Realm, field: &Lazy<T>, make: impl FnOnce() -> T) -> T {
            let new_value = make();
            // `make` may have initialized `field` recursively. The first value wins.
            let value = field.get().unwrap_or(new_value);
            field.set(realm, Some(value));
            value
        }
        field.get().unwrap_or_else(|| fill(self, field, make))
    }

    #[inline]
    pub fn global(self, cx: &Context) -> Object {
        self.get_or_init(&self.0.global, || self.create_global(cx))
    }

    /// A watched object that holds the global `let`, `const` and `class` bindings, a hole while uninitialized.
    pub fn global_lexicals(self, cx: &Context) -> Object {
        self.get_or_init(&self.0.lexicals, || {
            let lexicals = Object::with_prototype(cx, None);
            lexicals.make_watched(cx);
            lexicals
        })
    }

    fn create_global(self, cx: &Context) -> Object {
        let global = Object::with_prototype(cx, Some(self.prototype(cx, Intrinsic::Object)));
        self.0.global.set(self, Some(global));
        global.make_dictionary(cx, INITIAL_GLOBAL_CAPACITY);
        for (&name, &intrinsic) in Intrinsic::GLOBAL_NAMES.iter().zip(Intrinsic::ALL) {
            if (cx.options.library)(intrinsic).is_some() {
                let attributes = Attributes::NON_ENUMERABLE.with(Attributes::LAZY).with(Attributes::ORIGINAL);
                global.initialize_property(cx, PropertyKey::new(cx, name), intrinsic.to_value(), attributes);
            }
        }
        global.initialize_property(cx, names::globalThis, global.into(), Attributes::NON_ENUMERABLE);
        let constants =
            [(names::undefined, Value::UNDEFINED), (names::NaN, Value::NAN), (names::Infinity, f64::INFINITY.into())];
        constants.into_iter().for_each(|(key, value)| global.initialize_property(cx, key, value, Attributes::NONE));
        let class = (cx.options.library)(Intrinsic::Global);
        self.install_members(cx, global, class.map_or(&[], |class| class.members));
        self.install_members(cx, global, crate::language::GLOBALS);
        if let Some(finish) = class.and_then(|class| class.after_install) {
            finish(cx, self);
        }
        global
    }

    #[inline]
    pub fn prototype(self, cx: &Context, intrinsic: Intrinsic) -> Object {
        self.get_or_init(&self.0.prototypes[intrinsic as usize], || self.create_intrinsic(cx, intrinsic))
    }

    /// The constructor; or the prototype or namespace, if there is none.
    #[inline]
    pub fn constructor_or_namespace(self, cx: &Context, intrinsic: Intrinsic) -> Object {
        let prototype = self.prototype(cx, intrinsic);
        self.existing_constructor(intrinsic).unwrap_or(prototype)
    }

    #[inline]
    pub fn existing_constructor(self, intrinsic: Intrinsic) -> Option<Object> {
        self.0.constructors[intrinsic as usize].get()
    }

    /// Creates the prototype and constructor of `intrinsic`. One that the library lacks is an empty object, so that the
    /// language works without it.
    fn create_intrinsic(self, cx: &Context, intrinsic: Intrinsic) -> Object {
        static MISSING: Class = Class::EMPTY;
        let class = (cx.options.library)(intrinsic).unwrap_or(&MISSING);
        let parent = if intrinsic == Intrinsic::Object { None } else { class.parent };
        let inherited = parent.map(|parent| self.prototype(cx, parent));
        let slot = &self.0.prototypes[intrinsic as usize];
        if let Some(existing) = slot.get() {
            return existing;
        }
        let prototype = class
            .make_prototype
            .map_or_else(|| Object::with_prototype(cx, inherited), |make| make(cx, self, inherited));
        prototype.make_dictionary(cx, class.members.len() + 1);
        slot.set(self, Some(prototype));
        if let Some(builtin) = &class.constructor {
            let base =
                parent.filter(|&parent| parent != Intrinsic::Object).and_then(|it| self.existing_constructor(it));
            let base = base.unwrap_or_else(|| self.prototype(cx, Intrinsic::Function));
            let constructor = BuiltinFunction::with_prototype(cx, self, Some(base), builtin).object();
            self.0.constructors[intrinsic as usize].set(self, Some(constructor));
            if intrinsic != Intrinsic::Proxy {
                constructor.initialize_property(cx, names::prototype, prototype.into(), Attributes::NONE);
                prototype.initialize_property(
                    cx,
                    names::constructor,
                    constructor.into(),
                    Attributes::NON_ENUMERABLE.with(Attributes::ORIGINAL),
                );
            }
            self.install_members(cx, constructor, class.statics);
        }
        self.install_members(cx, prototype, class.members);
        if intrinsic == Intrinsic::Array {
            self.0.array_values.set(self, prototype.get_without_side_effects(names::values));
            self.0.array_to_string.set(self, prototype.get_without_side_effects(names::toString));
        }
        if let Some(finish) = class.after_install {
            finish(cx, self);
        }
        prototype
    }

    /// The self-hosted helper that collects an iterable into an array when no script could observe the difference, if
    /// the library has it.
    #[inline]
    pub(crate) fn collect_helper(self, cx: &Context) -> Option<Value> {
        self.get_or_init(&self.0.collect, || self.get_helper(cx, names::collect).unwrap_or_default()).defined()
    }

    /// The initial shape of the instances of `class`. On first use, `make` builds it from the prototype.
    #[inline(always)]
    pub(crate) fn instance_shape(self, cx: &Context, class: Intrinsic, make: impl FnOnce(Object) -> Shape) -> Shape {
        self.get_or_init(&self.0.instance_shapes[class as usize], || make(self.prototype(cx, class)))
    }

    pub fn existing_instance_shape(self, class: Intrinsic) -> Option<Shape> {
        self.0.instance_shapes[class as usize].get()
    }

    #[inline(always)]
    pub fn array_shape(self, cx: &Context) -> Shape {
        self.instance_shape(cx, Intrinsic::Array, |prototype| Shape::root(cx, Some(prototype), CellKind::Array, 0))
    }

    #[inline(always)]
    pub(crate) fn promise_shape(self, cx: &Context) -> Shape {
        let make = |prototype| crate::Native::<crate::language::Promise>::root_shape(cx, Some(prototype));
        self.instance_shape(cx, Intrinsic::Promise, make)
    }

    /// The root shape of an object literal with `count` properties.
    #[inline]
    pub fn literal_shape(self, cx: &Context, count: usize) -> Shape {
        let capacity = || Shape::rounded_capacity(if count == 0 { EMPTY_LITERAL_CAPACITY } else { count });
        let make = || Shape::root(cx, Some(self.prototype(cx, Intrinsic::Object)), CellKind::Object, capacity());
        self.0.literal_shapes.get(count).map_or_else(make, |slot| self.get_or_init(slot, make))
    }

    #[inline]
    pub fn function_shape(self, cx: &Context, suspend_kind: SuspendKind) -> Shape {
        self.get_or_init(&self.0.function_shapes[suspend_kind as usize], || {
            let intrinsic = match suspend_kind {
                SuspendKind::Normal => Intrinsic::Function,
                SuspendKind::Generator => Intrinsic::GeneratorFunction,
                SuspendKind::Async => Intrinsic::AsyncFunction,
                SuspendKind::AsyncGenerator => Intrinsic::AsyncGeneratorFunction,
            };
            Shape::root_with_flags(cx, Some(self.prototype(cx, intrinsic)), CellKind::Function, 0, ShapeFlags::LAZY)
        })
    }

    pub(crate) fn arguments_shape(self, cx: &Context, sloppy: bool) -> Shape {
        self.get_or_init(&self.0.arguments_shapes[usize::from(sloppy)], || self.make_arguments_shape(cx, sloppy))
    }

    /// The original `Array.prototype.values`.
    pub fn array_values(self, cx: &Context) -> Value {
        self.prototype(cx, Intrinsic::Array);
        self.0.array_values.get().unwrap_or_default()
    }

    /// The original `Array.prototype.toString`.
    pub fn array_to_string(self, cx: &Context) -> Value {
        self.prototype(cx, Intrinsic::Array);
        self.0.array_to_string.get().unwrap_or_default()
    }

    /// The accessor whose getter and setter are %ThrowTypeError%.
    pub fn restricted_accessor(self, cx: &Context) -> Accessor {
        self.get_or_init(&self.0.restricted_accessor, || {
            let thrower = self.builtin_function(cx, &THROW_TYPE_ERROR);
            thrower.materialize(cx);
            thrower.rebuild_shape(cx, thrower.prototype(), |_, _| Attributes::NONE);
            thrower.add_flags(cx, ShapeFlags::NOT_EXTENSIBLE);
            Accessor::new(cx, thrower.into(), thrower.into())
        })
    }

    pub(crate) fn stack_accessor(self, cx: &Context) -> Accessor {
        let function = |builtin| self.builtin_function(cx, builtin).into();
        let make = || Accessor::new(cx, function(&crate::error::GET_STACK), function(&crate::error::SET_STACK));
        self.get_or_init(&self.0.stack_accessor, make)
    }
}

/// The realms of a runtime. Nearly all runtimes have only the main one.
#[derive(Default, Trace)]
pub(crate) struct Realms {
    main: OnceCell<Realm>,
    #[unsafe_untraced("weak: `clear_dead` removes dead realms after every collection, minor or major")]
    others: RefCell<Vec<Realm>>,
    /// Stays set once a second realm has existed.
    has_others: Cell<bool>,
}

impl Realms {
    #[inline(always)]
    pub fn has_others(&self) -> bool {
        self.has_others.get()
    }

    fn find_realm(&self, predicate: impl Fn(&RealmData) -> bool) -> Option<Realm> {
        self.main.get().into_iter().chain(self.others.borrow().iter()).copied().find(|realm| predicate(&realm.0))
    }

    /// The realm whose global object is `global`.
    pub fn find_by_global(&self, global: Object) -> Option<Realm> {
        self.find_realm(|realm| realm.global.get() == Some(global))
    }

    /// Whether `object` is the `Object.prototype` of a realm, whose own prototype cannot be set.
    pub fn has_immutable_prototype(&self, object: Object) -> bool {
        self.find_realm(|realm| realm.prototypes[Intrinsic::Object as usize].get() == Some(object)).is_some()
    }

    pub fn clear_dead(&self, marker: &Marker) {
        self.others.borrow_mut().retain(|realm| marker.is_marked(realm.cell()));
    }
}

impl Context {
    /// The global object of the current realm.
    pub fn global(&self) -> Object {
        self.realm().global(self)
    }

    /// The realm of the running function.
    #[inline(always)]
    pub fn realm(&self) -> Realm {
        if self.realms.has_others() { self.realm_of_innermost_function() } else { self.main_realm() }
    }

    #[inline(always)]
    pub fn main_realm(&self) -> Realm {
        *self.realms.main.get_or_init(|| Realm::empty(self))
    }

    #[cold]
    fn realm_of_innermost_function(&self) -> Realm {
        self.find_activation(|activation| activation.realm()).unwrap_or_else(|| self.main_realm())
    }

    #[inline]
    pub fn prototype(&self, intrinsic: Intrinsic) -> Object {
        self.realm().prototype(self, intrinsic)
    }

    /// The constructor; or the prototype or namespace, if there is none.
    #[inline]
    pub fn constructor(&self, intrinsic: Intrinsic) -> Object {
        self.realm().constructor_or_namespace(self, intrinsic)
    }
}
