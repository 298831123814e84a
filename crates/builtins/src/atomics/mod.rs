//! The `Atomics` namespace: <https://tc39.es/ecma262/#sec-atomics-object>.

pub(crate) mod wait;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use propfan_vm::{Args, Class, Completion, Context, ElementType, Member, Native, TypedArray, Value};

use crate::typed_array::{require_in_bounds, require_typed_array};

pub(crate) static ATOMICS: Class = Class {
    members: &[
        Member::method("load", 2, |cx, args| AtomicElement::validate(cx, args, is_integer)?.update(cx, args, |_| None)),
        Member::method("store", 3, store),
        Member::method("add", 3, |cx, args| read_modify_write(cx, args, u64::wrapping_add)),
        Member::method("sub", 3, |cx, args| read_modify_write(cx, args, u64::wrapping_sub)),
        Member::method("and", 3, |cx, args| read_modify_write(cx, args, |old, operand| old & operand)),
        Member::method("or", 3, |cx, args| read_modify_write(cx, args, |old, operand| old | operand)),
        Member::method("xor", 3, |cx, args| read_modify_write(cx, args, |old, operand| old ^ operand)),
        Member::method("exchange", 3, |cx, args| read_modify_write(cx, args, |_, operand| operand)),
        Member::method("compareExchange", 4, compare_exchange),
        Member::method("isLockFree", 1, |cx, args| {
            Ok([1.0, 2.0, 4.0, 8.0].contains(&args.get(0).to_integer_or_infinity(cx)?).into())
        }),
        Member::method("wait", 4, wait::wait),
        Member::method("waitAsync", 4, wait::wait_async),
        Member::method("notify", 3, wait::notify),
        Member::method("pause", 0, pause),
        Member::ToStringTag("Atomics"),
    ],
    ..Class::EMPTY
};

fn is_integer(array: &TypedArray) -> bool {
    !array.element_type().is_float() && array.element_type() != ElementType::Uint8Clamped
}

/// The typed array element that the first two arguments of an `Atomics` function specify.
#[derive(Clone, Copy)]
struct AtomicElement {
    pub array: Native<TypedArray>,
    index: usize,
}

impl AtomicElement {
    /// Validates the array and the index in `args`. `accepts` is true for the arrays that the caller supports.
    pub fn validate(cx: &Context, args: &Args, accepts: fn(&TypedArray) -> bool) -> Completion<AtomicElement> {
        let array = require_in_bounds(cx, args, require_typed_array(cx, args.get(0))?)?;
        if !accepts(&array) {
            let (name, method) = (array.element_type().array_name(), args.callee.function_name());
            return cx.throw_type_error(format_args!("Atomics.{method} cannot work on this {name}"));
        }
        let (length, index) = (array.length(), args.get(1).to_index(cx, "atomic access index")? as usize);
        if index < length {
            Ok(AtomicElement { array, index })
        } else {
            cx.throw_range_error("Invalid atomic access index")
        }
    }

    /// The element's offset from the start of the buffer.
    pub fn byte_offset(self) -> usize {
        self.array.byte_offset() + self.index * self.array.element_type().size()
    }

    pub fn encode(self, cx: &Context, value: Value) -> Completion<u64> {
        self.array.element_type().encode(cx, value)
    }

    /// Atomically replaces the element's bits with the result of `change`, unless that is `None`. Returns the previous
    /// bits, or `None` if the element is out of bounds.
    #[inline]
    pub fn update_bits(self, change: impl Fn(u64) -> Option<u64>) -> Option<u64> {
        macro_rules! update {
            ($atomic:ty, $lane:ty) => {{
                let lane = self.array.lanes::<$lane>().get(self.index..self.index + 1)?;
                // SAFETY: `lane` points to one in-bounds element of `self.array`. Elements are aligned to their size,
                // which is the alignment of `$atomic`, and no `&mut` reference to an element is ever created.
                let atomic = unsafe { <$atomic>::from_ptr(lane.as_ptr()) };
                let (Ok(old) | Err(old)) = atomic.try_update(SeqCst, SeqCst, |old| Some(change(old.into())? as $lane));
                Some(old.into())
            }};
        }
        match self.array.element_type().size() {
            1 => update!(AtomicU8, u8),
            2 => update!(AtomicU16, u16),
            4 => update!(AtomicU32, u32),
            _ => update!(AtomicU64, u64),
        }
    }

    /// Like [`Self::update_bits`], but throws if the element is out of bounds, and decodes the previous value.
    fn update(self, cx: &Context, args: &Args, change: impl Fn(u64) -> Option<u64>) -> Completion {
        require_in_bounds(cx, args, self.array)?;
        match self.update_bits(change) {
            Some(old) => self.array.element_type().decode(cx, old),
            None => cx.throw_range_error("Invalid atomic access index"),
        }
    }
}

/// <https://tc39.es/ecma262/#sec-atomicreadmodifywrite>
fn read_modify_write(cx: &Context, args: &Args, operation: fn(u64, u64) -> u64) -> Completion {
    let element = AtomicElement::validate(cx, args, is_integer)?;
    let operand = element.encode(cx, args.get(2))?;
    element.update(cx, args, |old| Some(operation(old, operand)))
}

/// <https://tc39.es/ecma262/#sec-atomics.compareexchange>
fn compare_exchange(cx: &Context, args: &Args) -> Completion {
    let element = AtomicElement::validate(cx, args, is_integer)?;
    let (expected, replacement) = (element.encode(cx, args.get(2))?, element.encode(cx, args.get(3))?);
    element.update(cx, args, |old| (old == expected).then_some(replacement))
}

/// <https://tc39.es/ecma262/#sec-atomics.store>
fn store(cx: &Context, args: &Args) -> Completion {
    let element = AtomicElement::validate(cx, args, is_integer)?;
    let value = if element.array.element_type().is_bigint() {
        args.get(2).to_bigint(cx)?.into()
    } else {
        args.get(2).to_integer_or_infinity(cx)?.into()
    };
    let bits = element.encode(cx, value)?;
    element.update(cx, args, |_| Some(bits)).map(|_| value)
}

fn pause(cx: &Context, args: &Args) -> Completion {
    if args.get(0).defined().is_some_and(|count| count.as_number().is_none_or(|count| count.fract() != 0.0)) {
        return cx.throw_type_error("Atomics.pause takes an integer or nothing");
    }
    std::hint::spin_loop();
    Ok(Value::UNDEFINED)
}
