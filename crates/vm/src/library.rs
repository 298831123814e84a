//! How built-ins are described: static tables, which become objects on first touch.
//!
//! ```text
//! pub static BOOLEAN: Class = Class {
//!     constructor: Some(Builtin::constructor("Boolean", 1, construct)),
//!     members: &[Member::method("valueOf", 0, value_of)],
//!     ..Class::EMPTY
//! };
//! ```

use crate::{
    Args, Attributes, BuiltinFunction, Completion, Context, Entry, Function, Intrinsic, Object, PropertyKey, Realm,
    Value,
};

/// The Rust implementation of a built-in function.
pub type Behavior = fn(&Context, &Args) -> Completion;
type MakePrototype = fn(&Context, Realm, Option<Object>) -> Object;

/// A function written in Rust.
#[repr(C)]
pub struct Builtin {
    pub id: Option<BuiltinId>,
    pub length: u8,
    pub is_constructor: bool,
    /// It has the same offset as in a function's code, so a call loads either alike.
    pub(crate) entry: Entry,
    /// `None` if the behavior is inlined in `entry`.
    pub(crate) behavior: Option<Behavior>,
    /// A name in brackets, such as `[Symbol.iterator]`, stands for that symbol when it is used as a key.
    pub name: &'static str,
}

impl Builtin {
    pub const fn new(name: &'static str, length: u8, behavior: Behavior) -> Builtin {
        Builtin::from_parts(name, length, crate::execution::call::call_builtin, Some(behavior))
    }

    /// A built-in with its own entry, into which `_behavior` is inlined. That saves an indirect call, so use it for
    /// frequently called functions.
    pub const fn with_own_entry<F>(name: &'static str, length: u8, _behavior: F) -> Builtin
    where
        F: Fn(&Context, &Args) -> Completion + Copy,
    {
        Builtin::from_parts(name, length, crate::execution::call::call_inlined_behavior::<F>, None)
    }

    const fn from_parts(name: &'static str, length: u8, entry: Entry, behavior: Option<Behavior>) -> Builtin {
        Builtin { id: None, length, is_constructor: false, entry, behavior, name }
    }

    pub const fn constructor(name: &'static str, length: u8, behavior: Behavior) -> Builtin {
        Builtin::new(name, length, behavior).into_constructor()
    }

    pub const fn into_constructor(self) -> Builtin {
        Builtin { is_constructor: true, ..self }
    }

    /// Replaces the entry, as with generated code.
    ///
    /// # Safety
    /// `entry` implements this built-in's behavior, and records its call in the frame chain as the default entry does.
    pub const unsafe fn with_entry(self, entry: Entry) -> Builtin {
        Builtin { entry, ..self }
    }

    pub const fn with_id(self, id: BuiltinId) -> Builtin {
        Builtin { id: Some(id), ..self }
    }
}

/// Identifies the built-ins that the optimizer and the fast paths recognize. [`Builtin::with_id`] assigns one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum BuiltinId {
    ArrayConstructor,
    ArrayAt,
    ArrayIncludes,
    ArrayIndexOf,
    ArrayIsArray,
    ArrayIterate(crate::IterationKind),
    ArrayPush,
    ArrayPop,
    ArrayBufferIsView,
    BigIntAsIntN,
    BigIntAsUintN,
    BooleanConstructor,
    /// Returns the time value, which is the first double of a date's data.
    DateTime,
    DateField(DateField),
    FunctionCall,
    FunctionApply,
    FunctionBind,
    ReflectApply,
    HasInstance,
    HasOwnProperty,
    ObjectConstructor,
    ObjectCreate,
    ObjectHasOwn,
    ObjectIs,
    NumberConstructor,
    NumberIsInteger,
    NumberIsSafeInteger,
    NumberIsNaN,
    GlobalIsNaN,
    /// The global function or that of `Number`, which agree on numbers.
    IsFinite,
    StringConstructor,
    StringCodePointAt,
    StringCharAt,
    StringCharCodeAt,
    StringEndsWith,
    StringFromCharCode,
    StringStartsWith,
    TypedArrayLength,
    TypedArrayValues,
    /// The length of its argument, which must be a typed array that is not out of bounds.
    ValidTypedLength,
    DataViewGet(crate::ElementType),
    DataViewSet(crate::ElementType),
    Table(crate::table::Width, crate::table::Method),
    MathAbs,
    MathCeil,
    MathClz32,
    MathFloor,
    MathFround,
    MathImul,
    MathMax,
    MathMin,
    MathRound,
    MathSqrt,
    MathTrunc,
    MathSign,
    Math(crate::math::MathFunction),
    Eval,
    PromiseThen,
}

/// The location of a cached calendar field in a date's data. The cache is valid unless the int32 at `validity_offset`
/// is zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct DateField {
    /// In bytes, as is `word_offset`, the offset of the int32 that holds the field.
    pub validity_offset: u8,
    pub word_offset: u8,
    /// The index of the field's lowest bit in that int32. `unused_high_bits` counts the bits above the field.
    pub shift: u8,
    pub unused_high_bits: u8,
}

impl DateField {
    /// The mask to apply after shifting. Only a field at the top of its word is signed.
    pub const fn mask(self) -> i32 {
        if self.unused_high_bits == 0 { -1 } else { (u32::MAX >> (self.shift + self.unused_high_bits)) as i32 }
    }
}

impl BuiltinId {
    #[inline]
    pub fn of(function: Value) -> Option<BuiltinId> {
        function.downcast::<BuiltinFunction>()?.builtin().id
    }
}

/// A property of a built-in object.
pub enum Member {
    Method(Builtin),
    /// A method written in JavaScript, so that the optimizer can inline it with its callbacks.
    Script {
        name: &'static str,
        text: &'static str,
    },
    /// The getter is named "get x" and the setter "set x".
    Accessor {
        get: Builtin,
        set: Option<Builtin>,
    },
    Data {
        name: &'static str,
        make: fn(&Context, Realm) -> Value,
        attributes: Attributes,
    },
    /// A number that cannot be changed.
    Constant(&'static str, f64),
    /// A second key for the value of an earlier member.
    Alias {
        name: &'static str,
        of: &'static str,
    },
    /// A non-enumerable property that holds another intrinsic's constructor, or else its namespace.
    Intrinsic(&'static str, Intrinsic),
    ToStringTag(&'static str),
}

impl Member {
    pub const fn method(name: &'static str, length: u8, behavior: Behavior) -> Member {
        Member::Method(Builtin::new(name, length, behavior))
    }

    /// A method that is built by [`Builtin::with_own_entry`].
    pub const fn method_with_own_entry<F>(name: &'static str, length: u8, behavior: F) -> Member
    where
        F: Fn(&Context, &Args) -> Completion + Copy,
    {
        Member::Method(Builtin::with_own_entry(name, length, behavior))
    }

    pub const fn method_with_id<F>(id: BuiltinId, name: &'static str, length: u8, behavior: F) -> Member
    where
        F: Fn(&Context, &Args) -> Completion + Copy,
    {
        Member::Method(Builtin::with_own_entry(name, length, behavior).with_id(id))
    }

    /// `text` is a function expression for [`compile_builtin`](propfan_bytecode::compile_builtin).
    pub const fn script(name: &'static str, text: &'static str) -> Member {
        Member::Script { name, text }
    }

    /// `name` starts with "get ".
    pub const fn getter(name: &'static str, behavior: Behavior) -> Member {
        Member::Accessor { get: Builtin::new(name, 0, behavior), set: None }
    }

    pub const fn getter_with_id(id: BuiltinId, name: &'static str, behavior: Behavior) -> Member {
        Member::Accessor { get: Builtin::new(name, 0, behavior).with_id(id), set: None }
    }

    pub const SPECIES: Member = Member::getter("get [Symbol.species]", |_, args| Ok(args.this));
}

/// The description of an [`Intrinsic`]. That of [`Intrinsic::Global`] lists the global functions as its members.
pub struct Class {
    pub constructor: Option<Builtin>,
    /// The intrinsic whose prototype this one inherits from. If both have a constructor and the parent is not `Object`,
    /// the constructors inherit likewise.
    pub parent: Option<Intrinsic>,
    pub statics: &'static [Member],
    pub members: &'static [Member],
    /// Makes the prototype from its parent, if it is not an ordinary object.
    pub make_prototype: Option<MakePrototype>,
    /// Runs after the tables are installed, for any set-up that they cannot express.
    pub after_install: Option<fn(&Context, Realm)>,
}

impl Class {
    pub const EMPTY: Class = Class {
        constructor: None,
        parent: Some(Intrinsic::Object),
        statics: &[],
        members: &[],
        make_prototype: None,
        after_install: None,
    };
}

fn name_to_key(cx: &Context, name: &str) -> PropertyKey {
    let symbol = name.strip_prefix("[Symbol.").and_then(|rest| rest.strip_suffix(']'));
    let well_known = symbol.and_then(|symbol| crate::symbols::WELL_KNOWN.iter().find(|(name, _)| *name == symbol));
    well_known.map_or_else(|| PropertyKey::new(cx, name), |&(_, key)| key)
}

impl Realm {
    pub fn builtin_function(self, cx: &Context, builtin: &'static Builtin) -> Object {
        let shape = self.function_shape(cx, propfan_bytecode::SuspendKind::Normal);
        BuiltinFunction::with_shape(cx, self, shape, builtin, Value::UNDEFINED).object()
    }

    /// A new closure of a built-in written in JavaScript. Its template is shared by the whole process.
    pub fn script_function(self, cx: &Context, name: &'static str, text: &'static str) -> Object {
        use std::collections::BTreeMap;
        use std::sync::Arc;

        use propfan_bytecode::{FunctionTemplate, Limits, compile_builtin, defer_builtin};

        use propfan_os::ForkSafeMutex;

        static TEMPLATES: ForkSafeMutex<BTreeMap<(usize, usize), Arc<FunctionTemplate>>> =
            ForkSafeMutex::new(BTreeMap::new());
        let compile = || {
            let at_once = || compile_builtin(name, text, &Limits::with_stack(256 << 10));
            defer_builtin(name, text).map_or_else(at_once, Ok).unwrap_or_else(|error| panic!("{name}: {error}"))
        };
        let mut templates = TEMPLATES.lock();
        let template = templates.entry((name.as_ptr().addr(), text.as_ptr().addr())).or_insert_with(compile).clone();
        drop(templates);
        Function::new(cx, crate::Code::new(cx, self, template), Value::UNDEFINED).object()
    }

    /// The function that `%name()` calls in a [`Member::Script`]: a member of [`Intrinsic::Helpers`].
    pub(crate) fn get_helper(self, cx: &Context, name: PropertyKey) -> Option<Value> {
        self.prototype(cx, Intrinsic::Helpers).get_without_side_effects(name)
    }

    /// Defines the members on `object`, which becomes watched.
    pub fn install_members(self, cx: &Context, object: Object, members: &'static [Member]) {
        object.make_dictionary(cx, members.len() + 1);
        object.make_watched(cx);
        for member in members {
            let function = |builtin| Value::from(self.builtin_function(cx, builtin));
            let (name, value, attributes) = match *member {
                Member::Method(ref builtin) => (builtin.name, function(builtin), Attributes::NON_ENUMERABLE),
                Member::Script { name, text } => {
                    (name, self.script_function(cx, name, text).into(), Attributes::NON_ENUMERABLE)
                }
                Member::Accessor { ref get, ref set } => {
                    let accessor =
                        crate::Accessor::new(cx, function(get), set.as_ref().map(function).unwrap_or_default());
                    (&get.name["get ".len()..], accessor.into(), Attributes::CONFIGURABLE.with(Attributes::ACCESSOR))
                }
                Member::Data { name, make, attributes } => (name, make(cx, self), attributes),
                Member::Constant(name, number) => (name, number.into(), Attributes::NONE),
                Member::Alias { name, of } => (
                    name,
                    object.get_without_side_effects(name_to_key(cx, of)).unwrap_or_default(),
                    Attributes::NON_ENUMERABLE,
                ),
                Member::Intrinsic(name, intrinsic) => {
                    (name, self.constructor_or_namespace(cx, intrinsic).into(), Attributes::NON_ENUMERABLE)
                }
                Member::ToStringTag(tag) => {
                    ("[Symbol.toStringTag]", crate::JsString::new(cx, tag).into(), Attributes::CONFIGURABLE)
                }
            };
            object.initialize_property(cx, name_to_key(cx, name), value, attributes.with(Attributes::ORIGINAL));
        }
    }
}
