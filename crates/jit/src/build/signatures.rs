//! The return types of built-in functions. Each row must hold for every receiver and argument list, even if a script
//! has modified other built-ins.

use propfan_vm::{Builtin, BuiltinFunction, Context, ElementType, Intrinsic, Member, Value};

use crate::ir::TypeBitset;

/// Methods that return integers are omitted: feedback shows that their results fit an int32, which a bitset cannot
/// express.
const METHODS: &[(Intrinsic, TypeBitset, &[&str])] = &[
    (
        Intrinsic::String,
        TypeBitset::STRING,
        &["charAt", "concat", "fromCharCode", "fromCodePoint", "padEnd", "padStart"],
    ),
    (Intrinsic::String, TypeBitset::STRING, &["repeat", "slice", "substr", "substring", "toLowerCase", "toUpperCase"]),
    (Intrinsic::String, TypeBitset::STRING, &["normalize", "toString", "trim", "trimEnd", "trimStart"]),
    (Intrinsic::String, TypeBitset::BOOLEAN, &["endsWith", "includes", "startsWith"]),
    (Intrinsic::Array, TypeBitset::STRING, &["join"]),
    (Intrinsic::Array, TypeBitset::BOOLEAN, &["includes", "isArray"]),
    (
        Intrinsic::Math,
        TypeBitset::NUMBER,
        &["acos", "asin", "atan", "cbrt", "hypot", "log10", "log1p", "random", "tanh"],
    ),
    (Intrinsic::Number, TypeBitset::STRING, &["toFixed", "toPrecision", "toString"]),
    (Intrinsic::Number, TypeBitset::BOOLEAN, &["isFinite", "isInteger", "isNaN", "isSafeInteger"]),
    (Intrinsic::Object, TypeBitset::ARRAY, &["entries", "getOwnPropertyNames", "keys", "values"]),
    (Intrinsic::Object, TypeBitset::BOOLEAN, &["hasOwn", "hasOwnProperty", "is", "isFrozen"]),
    (Intrinsic::Object, TypeBitset::STRING, &["toString"]),
    (Intrinsic::RegExp, TypeBitset::BOOLEAN, &["test"]),
    (Intrinsic::WeakMap, TypeBitset::BOOLEAN, &["delete", "has"]),
    (Intrinsic::WeakSet, TypeBitset::BOOLEAN, &["delete", "has"]),
];

const TYPED_ARRAYS: &[(Intrinsic, ElementType)] = &[
    (Intrinsic::Int8Array, ElementType::Int8),
    (Intrinsic::Uint8Array, ElementType::Uint8),
    (Intrinsic::Uint8ClampedArray, ElementType::Uint8Clamped),
    (Intrinsic::Int16Array, ElementType::Int16),
    (Intrinsic::Uint16Array, ElementType::Uint16),
    (Intrinsic::Int32Array, ElementType::Int32),
    (Intrinsic::Uint32Array, ElementType::Uint32),
    (Intrinsic::Float32Array, ElementType::Float32),
    (Intrinsic::Float64Array, ElementType::Float64),
];

/// The type of the result of calling or constructing `function`, if it is a listed built-in.
pub(super) fn builtin_return_type(cx: &Context, function: Value) -> Option<TypeBitset> {
    let builtin = function.downcast::<BuiltinFunction>()?.builtin();
    let (class, is_same_builtin) = (cx.options().library, |other: &Builtin| std::ptr::eq(other, builtin));
    if builtin.is_constructor {
        let is_constructor_of =
            |intrinsic| class(intrinsic).is_some_and(|it| it.constructor.as_ref().is_some_and(is_same_builtin));
        return TYPED_ARRAYS
            .iter()
            .find(|row| is_constructor_of(row.0))
            .map(|row| TypeBitset::from_element_type(row.1));
    }
    let belongs_to = |intrinsic| {
        let mut members = class(intrinsic).into_iter().flat_map(|class| class.members.iter().chain(class.statics));
        members.any(|member| matches!(member, Member::Method(method) if is_same_builtin(method)))
    };
    METHODS.iter().find(|row| row.2.contains(&builtin.name) && belongs_to(row.0)).map(|row| row.1)
}
