//! Copies elements into a typed array from a typed array of any element type, or from an array-like.

use propfan_vm::{
    Completion, Context, ElementType, ElementsKind, Lane, Lanes, TypedArray, Value, with_cells, with_lane,
};

use super::TypedArrayObject;
use crate::array::ArrayLike;

use crate::simd::find_index;

/// Elements are converted through a buffer of this many doubles, so each type needs only one read loop and one write
/// loop.
const BATCH_LENGTH: usize = 256;

/// Expands `$body` for each Number element type with a constant `$element_type`, so that conversions are inlined.
macro_rules! specialize {
    ($element:expr, $element_type:ident, $lane:ident => $body:expr) => {
        specialize!($element, $element_type, $lane => $body; Int8 u8, Uint8 u8, Uint8Clamped u8, Int16 u16, Uint16 u16,
            Float16 u16, Int32 u32, Uint32 u32, Float32 u32, Float64 u64)
    };
    ($element:expr, $element_type:ident, $lane:ident => $body:expr; $($name:ident $type:ty),*) => {
        match $element {
            $(ElementType::$name => {
                const $element_type: ElementType = ElementType::$name;
                type $lane = $type;
                $body
            })*
            _ => unreachable!("BigInts are not converted"),
        }
    };
}

fn read_numbers(source: &TypedArray, start: usize, numbers: &mut [f64]) {
    specialize!(source.element_type(), ELEMENT, L => {
        with_cells!(source.lanes::<L>().skip(start), cells => for (number, cell) in numbers.iter_mut().zip(cells) {
            *number = ELEMENT.decode_number(Into::<u64>::into(cell.get()));
        })
    })
}

fn write_numbers(target: &TypedArray, start: usize, numbers: &[f64]) {
    specialize!(target.element_type(), ELEMENT, L => {
        with_cells!(target.lanes::<L>().skip(start), cells => for (cell, &number) in cells.iter().zip(numbers) {
            cell.set(L::from_low_bits(ELEMENT.encode_number(number)));
        })
    })
}

/// Writes `ints`, which must all be int32 values, to `target` from index `start` on.
fn write_ints(target: &TypedArray, start: usize, ints: &[Value]) {
    specialize!(target.element_type(), ELEMENT, L => {
        with_cells!(target.lanes::<L>().skip(start), cells => for (cell, int) in cells.iter().zip(ints) {
            let (int, wraps) = (int.bits() as i32, !ELEMENT.is_float() && ELEMENT != ElementType::Uint8Clamped);
            cell.set(L::from_low_bits(if wraps { int as u64 } else { ELEMENT.encode_number(int.into()) }));
        })
    })
}

/// Throws a `TypeError` unless `a` and `b` both hold BigInts or both hold Numbers.
pub(super) fn check_content_type(cx: &Context, a: TypedArrayObject, b: TypedArrayObject) -> Completion<()> {
    if a.element_type().is_bigint() == b.element_type().is_bigint() {
        return Ok(());
    }
    cx.throw_type_error("Cannot mix BigInt and other types, use explicit conversions")
}

fn ranges_overlap(a: Lanes<u8>, b: Lanes<u8>) -> bool {
    a.as_ptr() < b.as_ptr().wrapping_add(b.len()) && b.as_ptr() < a.as_ptr().wrapping_add(a.len())
}

/// Copies all of `source` to `target` from index `offset` on. The caller has checked that the elements fit.
pub(super) fn copy_from_typed_array(
    cx: &Context,
    target: TypedArrayObject,
    offset: usize,
    mut source: TypedArrayObject,
) -> Completion<()> {
    check_content_type(cx, target, source)?;
    let (from, to) = (source.element_type(), target.element_type());
    let clamps = (from, to) == (ElementType::Int8, ElementType::Uint8Clamped);
    if from == to || from.size() == to.size() && !from.is_float() && !to.is_float() && !clamps {
        target.bytes().skip(offset * to.size()).copy_from(source.bytes());
        return Ok(());
    }
    if ranges_overlap(target.bytes(), source.bytes()) {
        source = clone_typed_array(cx, source)?;
    }
    let mut numbers = [0.0; BATCH_LENGTH];
    (0..source.length()).step_by(BATCH_LENGTH).try_for_each(|start| {
        let numbers = &mut numbers[..BATCH_LENGTH.min(source.length() - start)];
        read_numbers(&source, start, numbers);
        write_numbers(&target, offset + start, numbers);
        cx.poll()
    })
}

/// Copies `items` to `target` from index `offset` on. Leading numbers of an array take a fast path.
pub(super) fn copy_from_array_like(
    cx: &Context,
    target: TypedArrayObject,
    offset: usize,
    items: ArrayLike,
) -> Completion<()> {
    let (length, mut copied) = (items.length as usize, 0);
    let source = if target.element_type().is_bigint() { None } else { items.object.as_array() };
    if let Some(source) = source.filter(|source| source.elements_kind().is_readable() && source.len() == length) {
        let is_hole = |double: &f64| double.to_bits() == ElementsKind::DOUBLE_HOLE;
        let all_ints = |values: &&[Value]| find_index(values, |value| !value.is_int()).is_none();
        if let Some(doubles) = source.doubles().filter(|doubles| find_index(doubles, is_hole).is_none()) {
            write_numbers(&target, offset, doubles);
            return Ok(());
        } else if let Some(ints) = source.values().filter(all_ints) {
            write_ints(&target, offset, ints);
            return Ok(());
        }
    }
    if let Some(source) = source {
        let mut numbers = [0.0; BATCH_LENGTH];
        loop {
            let leading = (copied..length).map_while(|index| source.element(index)?.as_number());
            let count = numbers.iter_mut().zip(leading).map(|(slot, number)| *slot = number).count();
            write_numbers(&target, offset + copied, &numbers[..count]);
            copied += count;
            if count < BATCH_LENGTH {
                break;
            }
        }
    }
    (copied..length).try_for_each(|index| target.set(cx, offset + index, items.get(cx, index as u64)?))
}

/// Sets the elements in `range` to `bits`, ignoring those that are out of bounds.
pub(super) fn fill_range(array: TypedArrayObject, range: std::ops::Range<usize>, bits: u64) {
    with_lane!(array.element_type(), L => {
        let lanes = array.lanes::<L>().get(range.start..range.end.min(array.length())).unwrap_or_default();
        with_cells!(lanes, cells => cells.iter().for_each(|cell| cell.set(L::from_low_bits(bits))));
    })
}

pub(super) fn create_with_element_type(
    cx: &Context,
    element: ElementType,
    length: usize,
) -> Completion<TypedArrayObject> {
    TypedArray::new(cx, cx.prototype(element.intrinsic()), element, length)
}

pub(super) fn clone_typed_array(cx: &Context, array: TypedArrayObject) -> Completion<TypedArrayObject> {
    let copy = create_with_element_type(cx, array.element_type(), array.length())?;
    copy_from_typed_array(cx, copy, 0, array).map(|()| copy)
}
