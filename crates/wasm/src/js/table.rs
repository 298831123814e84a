//! `WebAssembly.Table`.

use propfan_vm::{Args, Builtin, Class, Completion, Context, Intrinsic, Member, Value};

use super::convert::{from_javascript_or_default, require_representable, to_javascript};
use super::idl::{self, Wrapped};
use crate::runtime::{Table, reference_from_raw};
use crate::types::{RefType, TableType, ValType};

pub static CLASS: Class = Class {
    constructor: Some(Builtin::constructor("Table", 1, construct)),
    members: &[
        Member::getter("get length", length),
        Member::method("grow", 1, grow),
        Member::method("get", 1, get),
        Member::method("set", 1, set),
        Member::ToStringTag(Table::NAME),
    ],
    after_install: Some(|cx, realm| idl::make_members_enumerable(cx, realm, Intrinsic::WasmTable)),
    ..Class::EMPTY
};

/// Converts an optional argument to an element of type `ty`.
fn to_element(cx: &Context, ty: RefType, value: Option<Value>) -> Completion {
    // SAFETY: `bits` was converted to the reference type `ty`.
    from_javascript_or_default(cx, ValType::Ref(ty), value).map(|bits| unsafe { reference_from_raw(bits) })
}

fn construct(cx: &Context, args: &Args) -> Completion {
    args.require_new(cx)?;
    let is_64_bits = idl::read_is_64_bits(cx, args.get(0))?;
    let ValType::Ref(ty) = idl::to_value_type(cx, idl::get_required_member(cx, args.get(0), "element")?)? else {
        return cx.throw_type_error("the elements of a table are 'anyfunc' or 'externref'");
    };
    let limits = idl::read_limits(cx, args.get(0), is_64_bits)?;
    let table = Table::new(cx, TableType { element: ty, limits }, to_element(cx, ty, args.get(1).defined())?)?;
    Ok(table.wrap(cx, args.prototype_for_new(cx, Intrinsic::WasmTable)?).into())
}

fn length(cx: &Context, args: &Args) -> Completion {
    let limits = Table::from_this(cx, args)?.ty().limits;
    idl::address_to_value(cx, limits.minimum, limits.is_64_bits)
}

fn table_and_address(cx: &Context, args: &Args) -> Completion<(Table, TableType, u64)> {
    let table = Table::from_this(cx, args)?;
    Ok((table, table.ty(), idl::to_address(cx, args.get(0), table.ty().limits.is_64_bits)?))
}

fn grow(cx: &Context, args: &Args) -> Completion {
    let (table, ty, count) = table_and_address(cx, args)?;
    match table.grow(cx, count, to_element(cx, ty.element, args.get(1).defined())?)? {
        Some(old) => idl::address_to_value(cx, old, ty.limits.is_64_bits),
        None => cx.throw_range_error(format!("the table cannot grow by {count}")),
    }
}

fn throw_out_of_range<T>(cx: &Context, index: u64) -> Completion<T> {
    cx.throw_range_error(format!("index {index} is past the end of the table"))
}

fn get(cx: &Context, args: &Args) -> Completion {
    let (table, ty, index) = table_and_address(cx, args)?;
    require_representable(cx, ValType::Ref(ty.element))?;
    let Some(element) = table.get(index) else { return throw_out_of_range(cx, index) };
    // SAFETY: `element` was read from `table`, whose elements have type `ty.element`.
    unsafe { to_javascript(cx, ValType::Ref(ty.element), element.bits().into()) }
}

fn set(cx: &Context, args: &Args) -> Completion {
    let (table, ty, index) = table_and_address(cx, args)?;
    let value = to_element(cx, ty.element, args.as_slice().get(1).copied())?;
    table.fill(index, value, 1).map_or_else(|_| throw_out_of_range(cx, index), |()| Ok(Value::UNDEFINED))
}
