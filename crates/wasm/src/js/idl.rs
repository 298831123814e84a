//! Web IDL support: interface wrappers, dictionary members, and conversions of numbers, enumerations and sequences.

use propfan_vm::{
    Completion, Context, Descriptor, Field, Handle, Intrinsic, Managed, Member, Native, NativeData, Object,
    PropertyKey, Realm, Trace, Value,
};

use crate::types::{Abstract, Limits, RefType, ValType};

/// Makes an interface's operations and attributes enumerable.
pub(crate) fn make_members_enumerable(cx: &Context, realm: Realm, intrinsic: Intrinsic) {
    let Some(class) = super::library(intrinsic) else { return };
    for (object, members) in [
        (realm.prototype(cx, intrinsic), class.members),
        (realm.constructor_or_namespace(cx, intrinsic), class.statics),
    ] {
        for member in members {
            let name = match member {
                Member::Method(method) => method.name,
                Member::Accessor { get, .. } => get.name.trim_start_matches("get "),
                _ => continue,
            };
            let enumerable = Descriptor { enumerable: Some(true), ..Descriptor::default() };
            let _ = object.define_own_property(cx, PropertyKey::new(cx, name), &enumerable);
        }
    }
}

/// The internal slot of the JavaScript wrapper of a `T`.
#[derive(Trace)]
pub struct Slot<T: Trace>(pub T);

impl<T: Wrapped> Managed for Slot<T> {}

impl<T: Wrapped> NativeData for Slot<T> {
    const NAME: &'static str = T::NAME;
}

/// A runtime object that has at most one JavaScript wrapper, cached in `object_field`.
pub trait Wrapped: Handle + Trace {
    const NAME: &'static str;
    const CLASS: Intrinsic;

    fn object_field(&self) -> &Field<Option<Object>>;

    fn wrap(self, cx: &Context, prototype: Object) -> Object {
        let object = Native::new(cx, prototype, Slot(self)).object();
        self.object_field().set(self, Some(object));
        object
    }

    fn to_object(self, cx: &Context) -> Object {
        self.object_field().get().unwrap_or_else(|| self.wrap(cx, cx.prototype(Self::CLASS)))
    }

    fn from_value(value: Value) -> Option<Self> {
        value.downcast::<Native<Slot<Self>>>().map(|object| object.0)
    }

    fn from_this(cx: &Context, args: &propfan_vm::Args) -> Completion<Self> {
        args.this_as::<Slot<Self>>(cx).map(|object| object.0)
    }
}

macro_rules! wrapped {
    ($($type:ident: $class:ident),*) => {$(
        impl Wrapped for crate::runtime::$type {
            const NAME: &'static str = concat!("WebAssembly.", stringify!($type));
            const CLASS: Intrinsic = Intrinsic::$class;

            fn object_field(&self) -> &Field<Option<Object>> {
                &self.object
            }
        }
    )*};
}

wrapped!(Memory: WasmMemory, Table: WasmTable, Global: WasmGlobal, Tag: WasmTag, Exception: WasmException);

/// Reads the member `name` of `dictionary`. Returns `None` if the member is undefined or `dictionary` is nullish.
pub(crate) fn get_member(cx: &Context, dictionary: Value, name: &str) -> Completion<Option<Value>> {
    if dictionary.is_nullish() {
        return Ok(None);
    }
    Ok(dictionary.require_object(cx)?.get(cx, PropertyKey::new(cx, name))?.defined())
}

pub(crate) fn get_required_member(cx: &Context, dictionary: Value, name: &str) -> Completion {
    get_member(cx, dictionary, name)?.map_or_else(|| cx.throw_type_error(format!("the descriptor needs '{name}'")), Ok)
}

/// Converts a size or an index: an `[EnforceRange] unsigned long`, or a BigInt if `is_64_bits`.
pub(crate) fn to_address(cx: &Context, value: Value, is_64_bits: bool) -> Completion<u64> {
    let address = if is_64_bits {
        u64::try_from(value.to_bigint(cx)?.value()).ok()
    } else {
        Some(value.to_number(cx)?.trunc())
            .filter(|number| (0.0..=u32::MAX.into()).contains(number))
            .map(|number| number as u64)
    };
    address.map_or_else(|| cx.throw_type_error(format!("{} is not a valid size or index", value.describe())), Ok)
}

pub(crate) fn address_to_value(cx: &Context, address: u64, is_64_bits: bool) -> Completion {
    if is_64_bits { propfan_vm::BigInt::new(cx, address).map(Value::from) } else { Ok(Value::number(address as f64)) }
}

pub(crate) fn read_is_64_bits(cx: &Context, descriptor: Value) -> Completion<bool> {
    match get_member(cx, descriptor, "address")?
        .map(|name| name.to_js_string(cx))
        .transpose()?
        .map(|name| name.to_string_lossy())
        .as_deref()
    {
        None | Some("i32") => Ok(false),
        Some("i64") => Ok(true),
        Some(other) => cx.throw_type_error(format!("'{other}' is not an address type")),
    }
}

pub(crate) fn read_limits(cx: &Context, descriptor: Value, is_64_bits: bool) -> Completion<Limits> {
    let minimum = to_address(cx, get_required_member(cx, descriptor, "initial")?, is_64_bits)?;
    let maximum =
        get_member(cx, descriptor, "maximum")?.map(|maximum| to_address(cx, maximum, is_64_bits)).transpose()?;
    if maximum.is_some_and(|maximum| maximum < minimum) {
        return cx.throw_range_error("the maximum is less than the initial size");
    }
    Ok(Limits { minimum, maximum, is_64_bits })
}

pub(crate) fn to_value_type(cx: &Context, name: Value) -> Completion<ValType> {
    Ok(match name.to_js_string(cx)?.to_string_lossy().as_str() {
        "i32" => ValType::I32,
        "i64" => ValType::I64,
        "f32" => ValType::F32,
        "f64" => ValType::F64,
        "v128" => ValType::V128,
        "externref" => ValType::Ref(RefType::nullable(Abstract::Extern)),
        "anyfunc" => ValType::Ref(RefType::nullable(Abstract::Func)),
        other => return cx.throw_type_error(format!("'{other}' is not a value type")),
    })
}

/// Collects the items of `iterable`.
pub(crate) fn to_sequence(cx: &Context, iterable: Value) -> Completion<propfan_vm::List> {
    let mut items = propfan_vm::List::new();
    propfan_vm::language::IteratorRecord::from_iterable(cx, iterable)?.for_each(cx, |item| items.push(cx, item))?;
    Ok(items)
}
