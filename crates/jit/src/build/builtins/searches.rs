//! Inline searches in short arrays and strings, for which a call would cost more than the search.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{Condition, IntOp};
use propfan_vm::{BuiltinId, ElementsKind};

use crate::build::call;
use crate::build::element;
use crate::build::property;
use crate::build::{BuildResult, Builder};
use crate::ir::{ElementsKindSet, Field, Guard, Op, Range, TypeBitset};

/// A longer array is left to the built-in, which searches with SIMD.
const MAX_INLINE_SEARCH_LENGTH: i32 = 32;
const MAX_AFFIX_UNITS: usize = 8;
const COMPARED_BY_IDENTITY: TypeBitset = TypeBitset::OBJECT.or(TypeBitset::SYMBOL);

/// Inlines `indexOf` or `includes` for an object, a symbol or an int32 in a short array. The slow path calls the
/// built-in `callee`.
pub(in crate::build) fn inline_array_search(
    builder: &mut Builder,
    builtin: BuiltinId,
    [callee, array, search_element]: [Node; 3],
) -> Option<BuildResult> {
    let search_type = builder.ty(search_element);
    let array = (search_type.maybe(COMPARED_BY_IDENTITY) || search_type.maybe(Range::INT32))
        .then(|| element::guard_fast_array(builder, array))??;
    let fast_path = |b: &mut Builder| {
        let array = b.guard(Guard::Elements(ElementsKindSet::dense(ElementsKind::DOUBLE, 0)), &[array]);
        let (length, limit) = (b.load(Field::ARRAY_LENGTH, array), b.int(MAX_INLINE_SEARCH_LENGTH + 1));
        let (length, is_int) =
            (b.guard(Guard::Bounds, &[length, limit]), b.emit(Op::Test(Guard::Int32), &[search_element]));
        let (data, absent) = (b.load(Field::ARRAY_DATA, array), b.int(-1));
        let index = b.build_diamond(is_int, None, |b, is_int| {
            let (op, search_element) = if is_int {
                (Op::FindInteger, b.guard(Guard::Int32, &[search_element]))
            } else {
                (Op::FindElement, b.guard_type(search_element, COMPARED_BY_IDENTITY))
            };
            Ok(b.emit(op, &[data, length, search_element, array]))
        })?;
        let is_found = b.pure(Op::Int32Compare(Condition::NotEqual), &[index, absent]);
        Ok(if builtin == BuiltinId::ArrayIncludes { is_found } else { index })
    };
    Some(builder.with_slow_path(fast_path, |b| Ok(call::call_unknown(b, callee, array, &[search_element]))))
}

/// Inlines `startsWith`, or `endsWith` if `at_end`, for a short constant `affix`.
pub(super) fn inline_affix_test(builder: &mut Builder, string: Node, affix: Node, at_end: bool) -> Option<BuildResult> {
    let affix = builder.as_constant(affix)?.as_string().filter(|it| (1..=MAX_AFFIX_UNITS).contains(&it.len()))?;
    let units: Vec<u16> = affix.units(builder.cx).iter().collect();
    let (string, last, no) =
        (builder.guard_type(string, TypeBitset::STRING), builder.int(units.len() as i32 - 1), builder.constant(false));
    let length = property::string_length(builder, string);
    Some(element::build_bounds_checked(builder, [last, length], Some(no), |b, _| {
        let (zero, before_end) = (b.int(0), b.int(-(units.len() as i32)));
        let start = if at_end { b.pure(Op::Int32(IntOp::Add), &[length, before_end]) } else { zero };
        let mut differences = zero;
        for (offset, &code_unit) in units.iter().enumerate() {
            let (offset, code_unit) = (b.int(offset as i32), b.int(code_unit.into()));
            let index = b.pure(Op::Int32(IntOp::Add), &[start, offset]);
            let index = b.append(Op::TypeGuard(Guard::Bounds), &[index]);
            let found = element::load_code_unit(b, string, index);
            let difference = b.pure(Op::Int32(IntOp::Xor), &[found, code_unit]);
            differences = b.pure(Op::Int32(IntOp::Or), &[difference, differences]);
        }
        Ok(b.pure(Op::Int32Compare(Condition::Equal), &[differences, zero]))
    }))
}
