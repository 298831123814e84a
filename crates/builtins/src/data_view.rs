//! `DataView`: <https://tc39.es/ecma262/#sec-dataview-objects>.

use propfan_vm::{
    Args, ArrayBuffer, Builtin, BuiltinId, Class, Completion, Context, DataView, ElementType, Intrinsic, Lanes, Member,
    Native, Value, with_cells,
};

use crate::array_buffer::throw_detached;

macro_rules! members {
    ($($element:ident)*) => {&[
        Member::getter("get buffer", |cx, args| Ok(args.this_as::<DataView>(cx)?.buffer.into())),
        Member::getter("get byteLength", |cx, args| Ok(get_view_bytes(cx, args, &args.this_as(cx)?)?.len().into())),
        Member::getter("get byteOffset", |cx, args| {
            let view = args.this_as(cx)?;
            get_view_bytes(cx, args, &view).map(|_| view.offset.into())
        }),
        $(
            Member::method_with_id(
                BuiltinId::DataViewGet(ElementType::$element),
                concat!("get", stringify!($element)),
                1,
                |cx, args| get_view_value(cx, args, ElementType::$element),
            ),
            Member::method_with_id(
                BuiltinId::DataViewSet(ElementType::$element),
                concat!("set", stringify!($element)),
                2,
                |cx, args| set_view_value(cx, args, ElementType::$element),
            ),
        )*
        Member::ToStringTag("DataView"),
    ]};
}

pub(crate) static DATA_VIEW: Class = Class {
    constructor: Some(Builtin::constructor("DataView", 1, construct)),
    members: members!(Int8 Uint8 Int16 Uint16 Int32 Uint32 Float16 Float32 Float64 BigInt64 BigUint64),
    ..Class::EMPTY
};

fn construct(cx: &Context, args: &Args) -> Completion {
    args.require_new(cx)?;
    let Some(buffer) = args.get(0).downcast::<Native<ArrayBuffer>>() else {
        return cx.throw_type_error("First argument to DataView constructor must be an ArrayBuffer");
    };
    let offset = args.get(1).to_index(cx, "DataView offset")? as usize;
    let check_bounds = |length| match buffer.get_byte_range(offset, length) {
        Some(bytes) => Ok(bytes.len()),
        None if buffer.is_detached() => throw_detached(cx, args),
        None => cx.throw_range_error("The DataView would reach outside the bounds of the buffer"),
    };
    buffer.observe_growth(cx);
    let remaining_length = check_bounds(None)?;
    let length = match args.get(2).defined() {
        Some(length) => Some(length.to_index(cx, "DataView length")? as usize),
        None => buffer.max_byte_length().is_none().then_some(remaining_length),
    };
    if let Some(length) = length.filter(|&length| length > remaining_length) {
        return cx.throw_range_error(format_args!("Invalid DataView length {length}"));
    }
    let prototype = args.prototype_for_new(cx, Intrinsic::DataView)?;
    check_bounds(length).map(|_| Native::new(cx, prototype, DataView::new(buffer, offset, length)).into())
}

/// Returns the bytes that `view` covers. Throws if it is detached or out of bounds.
#[inline(always)]
fn get_view_bytes<'a>(cx: &Context, args: &Args, view: &'a Native<DataView>) -> Completion<Lanes<'a, u8>> {
    view.buffer.observe_growth(cx);
    view.data().bytes().map_or_else(|| throw_detached(cx, args), Ok)
}

#[inline(always)]
fn to_offset(cx: &Context, value: Value) -> Completion<usize> {
    match value.as_int() {
        Some(offset @ 0..) => Ok(offset as usize),
        _ => Ok(value.to_index(cx, "DataView offset")? as usize),
    }
}

#[inline(always)]
fn get_element_bytes<'a>(cx: &Context, bytes: Lanes<'a, u8>, offset: usize, size: usize) -> Completion<Lanes<'a, u8>> {
    let element_bytes = bytes.get(offset..offset + size);
    element_bytes.map_or_else(|| cx.throw_range_error("Offset is outside the bounds of the DataView"), Ok)
}

/// Converts the low `size` bytes of `bits` between little-endian order and the order that `little_endian` requests.
#[inline(always)]
fn convert_byte_order(bits: u64, size: usize, little_endian: Value) -> u64 {
    if little_endian.to_boolean() { bits } else { bits.swap_bytes() >> (64 - size * 8) }
}

/// <https://tc39.es/ecma262/#sec-getviewvalue>
#[inline(always)]
fn get_view_value(cx: &Context, args: &Args, element: ElementType) -> Completion {
    let (view, offset) = (args.this_as(cx)?, to_offset(cx, args.get(0))?);
    let element_bytes = get_element_bytes(cx, get_view_bytes(cx, args, &view)?, offset, element.size())?;
    let bits = with_cells!(element_bytes, cells => {
        u64::from_le_bytes(std::array::from_fn(|index| cells.get(index).map_or(0, |cell| cell.get())))
    });
    element.decode(cx, convert_byte_order(bits, element.size(), args.get(1)))
}

/// <https://tc39.es/ecma262/#sec-setviewvalue>
#[inline(always)]
fn set_view_value(cx: &Context, args: &Args, element: ElementType) -> Completion {
    let (view, offset) = (args.this_as(cx)?, to_offset(cx, args.get(0))?);
    let bits = convert_byte_order(element.encode(cx, args.get(1))?, element.size(), args.get(2));
    get_element_bytes(cx, get_view_bytes(cx, args, &view)?, offset, element.size())?
        .copy_from_slice(&bits.to_le_bytes());
    Ok(Value::UNDEFINED)
}
