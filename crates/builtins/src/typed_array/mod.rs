//! `%TypedArray%` and the constructor for each element type: <https://tc39.es/ecma262/#sec-typedarray-objects>.

mod convert;
pub(crate) mod create;
mod encoding;
mod methods;
mod order;

use propfan_vm::{
    Args, Attributes, Builtin, BuiltinFunction, BuiltinId, Class, Completion, Context, ElementType, Intrinsic,
    IterationKind, JsString, Member, Native, PropertyKey, Realm, TypedArray, Value, self_hosted,
};

use crate::array::iterator;
use crate::array::{ArrayLike, join, search};
use crate::array_buffer::throw_detached;

type TypedArrayObject = Native<TypedArray>;

pub(crate) static TYPED_ARRAY: Class = Class {
    constructor: Some(Builtin::constructor("TypedArray", 0, |cx, _| {
        cx.throw_type_error("Abstract class TypedArray not directly constructable")
    })),
    statics: &[
        Member::method("of", 0, create::of),
        Member::script("from", self_hosted!("callbacks.js", from)),
        Member::SPECIES,
    ],
    members: &[
        Member::getter("get buffer", |cx, args| Ok(this_typed_array(cx, args)?.buffer(cx).into())),
        Member::getter("get byteLength", |cx, args| Ok(this_typed_array(cx, args)?.bytes().len().into())),
        Member::getter("get byteOffset", |cx, args| {
            this_typed_array(cx, args)
                .map(|array| if array.is_out_of_bounds() { 0 } else { array.byte_offset() }.into())
        }),
        Member::Accessor {
            get: Builtin::new("get length", 0, |cx, args| Ok(this_typed_array(cx, args)?.length().into()))
                .with_id(BuiltinId::TypedArrayLength),
            set: None,
        },
        Member::method("entries", 0, |cx, args| {
            Ok(iterator::create_array_iterator(cx, validate_this(cx, args)?.object(), IterationKind::Entries))
        }),
        Member::method("keys", 0, |cx, args| {
            Ok(iterator::create_array_iterator(cx, validate_this(cx, args)?.object(), IterationKind::Keys))
        }),
        Member::Data {
            name: "values",
            make: |cx, realm| realm.builtin_function(cx, &VALUES).into(),
            attributes: Attributes::NON_ENUMERABLE,
        },
        Member::method("at", 1, |cx, args| search::get_relative_element(cx, args, this_array_like(cx, args)?)),
        Member::method("copyWithin", 2, methods::copy_within),
        Member::script("every", self_hosted!("../array/callbacks.js", every, IS_TYPED = true)),
        Member::method("fill", 1, methods::fill),
        Member::script("find", self_hosted!("../array/callbacks.js", find, IS_TYPED = true)),
        Member::script("findIndex", self_hosted!("../array/callbacks.js", findIndex, IS_TYPED = true)),
        Member::script("findLast", self_hosted!("../array/callbacks.js", findLast, IS_TYPED = true)),
        Member::script("findLastIndex", self_hosted!("../array/callbacks.js", findLastIndex, IS_TYPED = true)),
        Member::method("includes", 1, |cx, args| search::includes(cx, args, this_array_like(cx, args)?)),
        Member::method("indexOf", 1, |cx, args| search::index_of(cx, args, this_array_like(cx, args)?)),
        Member::method("join", 1, |cx, args| join::join(cx, args, this_array_like(cx, args)?)),
        Member::method("lastIndexOf", 1, |cx, args| search::last_index_of(cx, args, this_array_like(cx, args)?)),
        Member::method("reverse", 0, |cx, args| validate_this(cx, args).map(order::reverse)),
        Member::method_with_own_entry("set", 1, methods::set),
        Member::method("slice", 2, methods::slice),
        Member::script("some", self_hosted!("../array/callbacks.js", some, IS_TYPED = true)),
        Member::method("sort", 1, |cx, args| order::sort(cx, args, Ok)),
        Member::method_with_own_entry("subarray", 2, methods::subarray),
        Member::method("toReversed", 0, |cx, args| {
            convert::clone_typed_array(cx, validate_this(cx, args)?).map(order::reverse)
        }),
        Member::method("toSorted", 1, |cx, args| order::sort(cx, args, |array| convert::clone_typed_array(cx, array))),
        Member::method("with", 2, methods::with),
        Member::script("filter", self_hosted!("callbacks.js", filter)),
        Member::script("forEach", self_hosted!("../array/callbacks.js", forEach, IS_TYPED = true)),
        Member::script("map", self_hosted!("callbacks.js", map)),
        Member::script("reduce", self_hosted!("../array/callbacks.js", reduce, IS_TYPED = true)),
        Member::script("reduceRight", self_hosted!("../array/callbacks.js", reduceRight, IS_TYPED = true)),
        Member::method("toLocaleString", 0, |cx, args| join::to_locale_string(cx, this_array_like(cx, args)?)),
        Member::Data {
            name: "toString",
            make: |cx, realm| realm.array_to_string(cx),
            attributes: Attributes::NON_ENUMERABLE,
        },
        Member::getter("get [Symbol.toStringTag]", |cx, args| {
            let name = args.this.downcast().map(|array: TypedArrayObject| array.element_type().array_name());
            Ok(name.map(|name| JsString::new(cx, name).into()).unwrap_or_default())
        }),
        Member::Alias { name: "[Symbol.iterator]", of: "values" },
    ],
    ..Class::EMPTY
};

macro_rules! class {
    ($element:ident $(, $statics:expr, $members:expr)?) => {{
        const ELEMENT: ElementType = ElementType::$element;
        let construct = Builtin::constructor(ELEMENT.array_name(), 3, |cx, args| create::construct(cx, args, ELEMENT));
        Class {
            constructor: Some(construct),
            parent: Some(Intrinsic::TypedArray),
            after_install: Some(|cx, realm| add_element_size(cx, realm, ELEMENT)),
            $(statics: $statics, members: $members,)?
            ..Class::EMPTY
        }
    }};
}

/// In the order of [`ElementType::ALL`].
static CLASSES: [Class; 12] = [
    class!(Int8),
    class!(Uint8, encoding::STATICS, encoding::MEMBERS),
    class!(Uint8Clamped),
    class!(Int16),
    class!(Uint16),
    class!(Int32),
    class!(Uint32),
    class!(Float32),
    class!(Float64),
    class!(Float16),
    class!(BigInt64),
    class!(BigUint64),
];

pub(crate) fn get_class(intrinsic: Intrinsic) -> Option<&'static Class> {
    ElementType::ALL.iter().position(|element| element.intrinsic() == intrinsic).map(|index| &CLASSES[index])
}

fn add_element_size(cx: &Context, realm: Realm, element: ElementType) {
    let key = PropertyKey::new(cx, "BYTES_PER_ELEMENT");
    for object in [realm.constructor_or_namespace(cx, element.intrinsic()), realm.prototype(cx, element.intrinsic())] {
        object.initialize_property(cx, key, element.size().into(), Attributes::NONE);
    }
}

/// Downcasts `value` to a typed array or throws. A length-tracking array picks up any growth of its shared buffer.
#[inline]
pub(crate) fn require_typed_array(cx: &Context, value: Value) -> Completion<TypedArrayObject> {
    let Some(array) = value.downcast::<TypedArrayObject>() else {
        return cx.throw_type_error(format_args!("{} is not a typed array", value.describe()));
    };
    if array.fixed_length().is_none() {
        array.buffer(cx).observe_growth(cx);
    }
    Ok(array)
}

#[inline]
fn this_typed_array(cx: &Context, args: &Args) -> Completion<TypedArrayObject> {
    require_typed_array(cx, args.this)
}

#[inline]
pub(crate) fn require_in_bounds(cx: &Context, args: &Args, array: TypedArrayObject) -> Completion<TypedArrayObject> {
    if array.is_out_of_bounds() { throw_detached(cx, args) } else { Ok(array) }
}

/// <https://tc39.es/ecma262/#sec-validatetypedarray>, on the receiver.
#[inline]
fn validate_this(cx: &Context, args: &Args) -> Completion<TypedArrayObject> {
    require_in_bounds(cx, args, this_typed_array(cx, args)?)
}

/// Whether `function` is this realm's original `%TypedArray%.prototype.values`.
pub(crate) fn is_original_values(cx: &Context, function: Value) -> bool {
    function.downcast().is_some_and(|function: BuiltinFunction| {
        std::ptr::eq(function.builtin(), &VALUES) && function.realm() == cx.realm()
    })
}

static VALUES: Builtin = Builtin::new("values", 0, |cx, args| {
    Ok(iterator::create_array_iterator(cx, validate_this(cx, args)?.object(), IterationKind::Values))
})
.with_id(BuiltinId::TypedArrayValues);

fn this_array_like(cx: &Context, args: &Args) -> Completion<ArrayLike> {
    validate_this(cx, args).map(|array| ArrayLike { object: array.object(), length: array.length() as u64 })
}

/// `$typedLength(value)`: validates the typed array `value`, and returns its length.
pub(crate) fn get_length_helper(cx: &Context, args: &Args) -> Completion {
    Ok(require_in_bounds(cx, args, require_typed_array(cx, args.get(0))?)?.length().into())
}
