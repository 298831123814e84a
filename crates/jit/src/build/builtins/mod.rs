//! Inlining of built-in functions. A call site has no feedback about its arguments, so the builder speculates on int32s
//! first, on numbers after one deopt, and emits the call after two.

mod arrays;
mod collections;
mod dates;
mod numbers;
pub(super) mod searches;

use std::any::TypeId;

use propfan_codegen::graph::Node;
use propfan_codegen::machine::IntOp;
use propfan_vm::{
    BuiltinId, ElementType, ElementsKind, JsString, PropertyKey, ShapeFlags, ShapeId, TypeFeedback, Value,
};

use super::allocate;
use super::argument_lists;
use super::arithmetic;
use super::bigints;
use super::call;
use super::element;
use super::for_in;
use super::property;
use super::shapes::{Shapes, shape_of};
use super::{BuildResult, Builder};
use crate::ir::{ElementsKindSet, Guard, Op, TypeBitset};

/// Builds the call of `builtin` inline. Returns `None` if the call must be emitted, in which case only guards have
/// been added.
pub(super) fn inline_builtin(
    builder: &mut Builder,
    builtin: BuiltinId,
    this: Node,
    arguments: &[Node],
) -> Option<BuildResult> {
    let undefined = builder.undefined();
    let argument = |index: usize| arguments.get(index).copied().unwrap_or(undefined);
    let (first, deopt_count) = (argument(0), builder.deopt_count());
    Some(Ok(match builtin {
        BuiltinId::FunctionCall => {
            let callee = call::guard_callable(builder, this)?;
            return Some(call::call_value(builder, callee, first, arguments.get(1..).unwrap_or_default()));
        }
        BuiltinId::FunctionApply if builder.ty(argument(1)).is(TypeBitset::NULLISH) => {
            return inline_builtin(builder, BuiltinId::FunctionCall, this, &[first]);
        }
        BuiltinId::FunctionApply => return argument_lists::inline_apply(builder, this, first, argument(1)),
        BuiltinId::ReflectApply => return argument_lists::inline_apply(builder, first, argument(1), argument(2)),
        BuiltinId::FunctionBind => {
            argument_lists::inline_bind(builder, this, first, arguments.get(1..).unwrap_or_default())?
        }
        BuiltinId::HasOwnProperty => inline_has_own(builder, this, first)?,
        BuiltinId::ObjectHasOwn => inline_has_own(builder, first, argument(1))?,
        BuiltinId::ArrayIsArray if !builder.ty(first).maybe(TypeBitset::OTHER_OBJECT.or(TypeBitset::CALLABLE)) => {
            builder.emit(Op::Test(Guard::Type(TypeBitset::ARRAY)), &[first])
        }
        BuiltinId::ArrayIsArray if deopt_count == 0 => builder.emit(Op::IsArray, &[first]),
        BuiltinId::ArrayPush if arguments.len() == 1 => return arrays::inline_array_push(builder, this, first),
        BuiltinId::DataViewGet(element) if deopt_count == 0 => {
            inline_data_view_access(builder, this, element, first, None, argument(1))?
        }
        BuiltinId::DataViewSet(element) if deopt_count == 0 => {
            inline_data_view_access(builder, this, element, first, Some(argument(1)), argument(2))?
        }
        BuiltinId::Table(width, method) if deopt_count < 2 => {
            return collections::inline_collection_method(builder, width, method, [this, first, argument(1)]);
        }
        BuiltinId::ArrayIterate(kind) if deopt_count == 0 => {
            let start = [builder.guard_type(this, TypeBitset::ARRAY), builder.int(0)];
            allocate::new_iterator(builder, propfan_vm::IterableKind::Array, start, kind)
        }
        BuiltinId::ArrayPop => return arrays::inline_array_pop(builder, this),
        BuiltinId::TypedArrayLength if deopt_count == 0 => {
            let cell = builder.guard_type(this, TypeBitset::CELL);
            let array = builder.guard(Guard::Elements(typed_array_kinds(builder, this)), &[cell]);
            element::load_typed_length(builder, array)
        }
        BuiltinId::ValidTypedLength if deopt_count == 0 => {
            let (cell, zero) = (builder.guard_type(first, TypeBitset::CELL), builder.int(0));
            let array = builder.guard(Guard::Elements(typed_array_kinds(builder, first)), &[cell]);
            let length = element::load_typed_length(builder, array);
            // An out-of-bounds typed array has length zero, so it fails this check.
            builder.guard(Guard::Bounds, &[zero, length]);
            length
        }
        BuiltinId::StringCharCodeAt | BuiltinId::StringCharAt if deopt_count < 2 => {
            let string = builder.guard_type(this, TypeBitset::STRING);
            let index = if arguments.is_empty() { builder.int(0) } else { builder.guard(Guard::Index, &[first]) };
            let (length, returns_string) =
                (property::string_length(builder, string), builtin == BuiltinId::StringCharAt);
            let out_of_bounds_value = (deopt_count > 0)
                .then(|| builder.constant(if returns_string { JsString::empty().into() } else { Value::NAN }));
            return Some(element::build_bounds_checked(builder, [index, length], out_of_bounds_value, |b, index| {
                let code_unit = element::load_code_unit(b, string, index);
                Ok(if returns_string { b.emit(Op::StringFromCodeUnit, &[code_unit]) } else { code_unit })
            }));
        }
        BuiltinId::StringStartsWith | BuiltinId::StringEndsWith if arguments.len() == 1 && deopt_count == 0 => {
            return searches::inline_affix_test(builder, this, first, builtin == BuiltinId::StringEndsWith);
        }
        BuiltinId::StringFromCharCode if arguments.len() == 1 && deopt_count == 0 => {
            let inputs = [builder.guard(Guard::Truncatable, &[first]), builder.int(0xffff)];
            let code_unit = builder.pure(Op::Int32(IntOp::And), &inputs);
            builder.emit(Op::StringFromCodeUnit, &[code_unit])
        }
        BuiltinId::ObjectIs => return Some(arithmetic::build_same_value(builder, [first, argument(1)])),
        BuiltinId::ObjectCreate if arguments.len() == 1 => allocate::create_object(builder, first)?,
        BuiltinId::ArrayBufferIsView => builder.emit(Op::IsView, &[first]),
        BuiltinId::BigIntAsIntN | BuiltinId::BigIntAsUintN if deopt_count == 0 => {
            bigints::inline_bigint_as_n(builder, first, argument(1), builtin == BuiltinId::BigIntAsIntN)?
        }
        BuiltinId::ArrayConstructor => allocate::construct_array(builder, arguments)?,
        BuiltinId::DateTime if deopt_count < 2 => dates::inline_date_time(builder, this)?,
        BuiltinId::DateField(field) if deopt_count < 2 => return dates::inline_date_field(builder, this, field),
        BuiltinId::BooleanConstructor => builder.pure(Op::ToBoolean(TypeFeedback(0)), &[first]),
        BuiltinId::ObjectConstructor if builder.ty(first).is(TypeBitset::OBJECT) => first,
        BuiltinId::StringConstructor if !arguments.is_empty() => {
            arithmetic::try_build_to_string(builder, first, TypeFeedback(0))?
        }
        BuiltinId::ArrayAt if deopt_count < 2 => return arrays::inline_array_at(builder, this, first),
        BuiltinId::StringCodePointAt if deopt_count == 0 => {
            let (string, index) = (builder.guard_type(this, TypeBitset::STRING), builder.guard(Guard::Index, &[first]));
            let length = property::string_length(builder, string);
            let index = builder.guard(Guard::Bounds, &[index, length]);
            let (code_unit, first_surrogate) = (element::load_code_unit(builder, string, index), builder.int(0xd800));
            builder.guard(Guard::Bounds, &[code_unit, first_surrogate])
        }
        BuiltinId::NumberIsInteger if builder.ty(first).is_int32() => builder.constant(true),
        _ if deopt_count < 2
            && !arguments.is_empty()
            && arguments.iter().all(|&it| builder.ty(it).maybe(TypeBitset::NUMBER)) =>
        {
            numbers::inline_numeric_builtin(builder, builtin, arguments)?
        }
        _ => return None,
    }))
}

/// Guards that `object` is a native object whose internal slots have the type `slots`. Returns `None` unless its
/// inferred or constant shapes show that.
pub(super) fn guard_native(builder: &mut Builder, object: Node, slots: TypeId) -> Option<Node> {
    let has_slots = |&id: &ShapeId| shape_of(id).and_then(|shape| shape.native_type()) == Some(slots);
    let constant = builder.as_object(object).map(|known| Shapes::from_slice(&[known.shape_id()]));
    let shapes = builder.inferred_shapes(object).map(|known| known.shapes).or(constant)?;
    shapes.iter().all(has_slots).then(|| builder.guard_shapes(object, &shapes))
}

/// The length of the typed `array`, guarded to be nonzero, which implies that the array is in bounds of its buffer.
pub(super) fn inline_valid_typed_length(builder: &mut Builder, array: Node) -> Option<BuildResult> {
    builder.may_speculate().then(|| inline_builtin(builder, BuiltinId::ValidTypedLength, array, &[array]))?
}

/// Inlines the runtime function `StartTypedIteration`, if the iterator `method` is constant.
pub(super) fn start_typed_iteration(builder: &mut Builder, iterable: Node, method: Node) -> Option<BuildResult> {
    let method = builder.as_constant(method)?;
    if BuiltinId::of(method) != Some(BuiltinId::TypedArrayValues) {
        return Some(Ok(builder.undefined()));
    }
    let is_own = method.downcast::<propfan_vm::BuiltinFunction>()?.realm() == builder.cx.main_realm();
    (is_own && builder.depend_on_protector(propfan_vm::Protector::ArrayIteration))
        .then(|| inline_valid_typed_length(builder, iterable))?
}

/// Inlines a DataView getter, or a setter if `value` is given. `order` is the `littleEndian` argument, which must
/// be constant.
fn inline_data_view_access(
    builder: &mut Builder,
    view: Node,
    element: ElementType,
    offset: Node,
    value: Option<Node>,
    order: Node,
) -> Option<Node> {
    let order = builder.as_constant(order)?;
    if !element.has_fast_path() {
        return None;
    }
    let little_endian = order.to_boolean();
    let view = guard_native(builder, view, TypeId::of::<propfan_vm::DataView>())?;
    let offset = builder.guard(Guard::Index, &[offset]);
    let is_float = matches!(element, ElementType::Float32 | ElementType::Float64);
    let value = value.map(|value| builder.guard(if is_float { Guard::Number } else { Guard::Truncatable }, &[value]));
    let (offset_limit, data) = (
        builder.emit(Op::DataViewOffsetLimit(element.size() as u8), &[view]),
        builder.emit(Op::DataViewAddress, &[view]),
    );
    let offset = builder.guard(Guard::Bounds, &[offset, offset_limit]);
    if let Some(value) = value {
        builder.emit(Op::StoreDataViewElement(element, little_endian), &[data, offset, value, view]);
        return Some(builder.undefined());
    }
    builder.js_graph.may_have_impure_nan |= is_float;
    let raw = builder.emit(Op::LoadDataViewElement(element, little_endian), &[data, offset, view]);
    Some(element::element_value(builder, element, raw))
}

/// The exact elements kind of `array` if its type shows one, and otherwise all typed array kinds.
fn typed_array_kinds(builder: &Builder, array: Node) -> ElementsKindSet {
    let known_element =
        ElementType::ALL.into_iter().find(|&element| builder.ty(array).is(TypeBitset::from_element_type(element)));
    known_element.map_or(ElementsKindSet { mask: ElementsKind::TYPED, pattern: ElementsKind::TYPED }, |element| {
        ElementsKindSet::exactly(element.elements_kind())
    })
}

fn inline_has_own(builder: &mut Builder, object: Node, key: Node) -> Option<Node> {
    if for_in::for_in_proves_own(builder, object, key) {
        return Some(builder.constant(true));
    }
    fold_has_own_by_shape(builder, object, key)
        .or_else(|| (builder.deopt_count() == 0).then(|| builder.emit(Op::HasOwn, &[object, key])))
}

/// Folds HasOwnProperty for a constant `key`, if all inferred shapes of `object` give the same result.
fn fold_has_own_by_shape(builder: &mut Builder, object: Node, key: Node) -> Option<Node> {
    let key = PropertyKey::from_name(builder.as_constant(key)?)?;
    let inferred = builder
        .inferred_shapes(object)
        .filter(|inferred| inferred.checked_object.is_some() || builder.deopt_count() == 0)?;
    let is_ordinary =
        |shape: &propfan_vm::Shape| shape.kind() == propfan_vm::CellKind::Object && !shape.has(ShapeFlags::DICTIONARY);
    let answers: Vec<bool> = inferred
        .shapes
        .iter()
        .map(|&id| Some(shape_of(id).filter(is_ordinary)?.find_field(key).is_some()))
        .collect::<Option<_>>()?;
    let answer = answers[0];
    if answers.iter().any(|&other| other != answer) {
        return None;
    }
    builder.guard_shapes(object, &inferred.shapes);
    Some(builder.constant(answer))
}
