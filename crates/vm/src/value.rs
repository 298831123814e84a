//! A JavaScript value in 64 bits.
//!
//! ```text
//! 0000 pppp pppp pppp   a cell: string, symbol, BigInt, object, or something internal
//! 0002 .... to fffc ....   a double, plus 2^49
//! fffe 0000 iiii iiii   an int32
//! 0000 0000 0000 00xx   null, undefined, the booleans and the hole: bit 1 is set
//! ```
//! Zero is no value. It is the `Err` of a [`Completion`], which therefore fits a register.

use std::marker::PhantomData;
use std::num::NonZeroU64;

use propfan_bytecode::{Literal, TypeTest};
use propfan_heap::{CellPointer, Gc};

use crate::{Array, BigInt, CellKind, Handle, JsString, Object, Symbol};

/// An exception or a termination is pending in the [`Context`](crate::Context).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Throw;

/// A result, or [`Throw`] if an exception or a termination is pending.
pub type Completion<T = Value> = Result<T, Throw>;

/// `==` compares bits, so it is right only against objects, symbols and the constants.
///
/// Like every pointer to a cell, it is neither `Send` nor `Sync`. `#[derive(Trace)]` relies on that.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(NonZeroU64, PhantomData<*const ()>);

/// A decoded value, for `match`.
#[derive(Clone, Copy)]
pub enum Unpacked {
    Undefined,
    Null,
    Boolean(bool),
    Number(f64),
    String(JsString),
    Symbol(Symbol),
    BigInt(BigInt),
    Object(Object),
}

impl Value {
    pub const NUMBER_TAG: u64 = 0xfffe << 48;
    pub const DOUBLE_OFFSET: u64 = 1 << 49;
    pub const NOT_CELL_MASK: u64 = Self::NUMBER_TAG | 2;
    /// The one bit by which undefined differs from null.
    pub const UNDEFINED_BIT: u64 = 8;

    pub const NULL: Value = Value::immediate(0x02);
    pub const UNDEFINED: Value = Value::immediate(0x0a);
    pub const FALSE: Value = Value::immediate(0x06);
    pub const TRUE: Value = Value::immediate(0x07);
    /// A missing element or an uninitialized binding. No script may see it.
    pub const HOLE: Value = Value::immediate(0x12);
    pub const NAN: Value = Value::pure_double(f64::NAN);

    #[inline(always)]
    const fn immediate(bits: u64) -> Value {
        // SAFETY: every caller passes `bits` with a tag set, so they are not zero and are not read as a cell.
        unsafe { Value::from_bits(bits) }
    }

    /// # Safety
    /// `bits` came from a value, and that value's cell, if any, is alive.
    #[inline(always)]
    pub const unsafe fn from_bits(bits: u64) -> Value {
        // SAFETY: the caller guarantees that `bits` came from a value, and no value is zero.
        Value(unsafe { NonZeroU64::new_unchecked(bits) }, PhantomData)
    }

    #[inline(always)]
    pub const fn bits(self) -> u64 {
        self.0.get()
    }

    #[inline(always)]
    pub const fn int(value: i32) -> Value {
        Value::immediate(Self::NUMBER_TAG | value as u32 as u64)
    }

    #[inline(always)]
    pub const fn boolean(value: bool) -> Value {
        Value::immediate(Self::FALSE.bits() | value as u64)
    }

    /// Any number: an int32 where that is exact, and a NaN without its payload.
    #[inline(always)]
    pub const fn number(value: f64) -> Value {
        let int = value as i32;
        if (int as f64).to_bits() == value.to_bits() { Value::int(int) } else { Value::double(value) }
    }

    /// Any number, kept as a double even if it is whole. A NaN keeps its sign, as it does in compiled code,
    /// because a script can see that by storing it in a typed array.
    #[inline(always)]
    pub const fn double(value: f64) -> Value {
        Value::pure_double(if value.is_nan() { f64::NAN.copysign(value) } else { value })
    }

    /// Boxes `value` without canonicalizing NaN. Arithmetic on values never gives a NaN whose payload could be read as
    /// a tag.
    #[inline(always)]
    pub(crate) const fn pure_double(value: f64) -> Value {
        Value::immediate(value.to_bits().wrapping_add(Self::DOUBLE_OFFSET))
    }

    /// Stores a 48-bit `payload` under the number tag, so that the collector ignores it.
    #[inline(always)]
    pub(crate) const fn raw(payload: u64) -> Value {
        Value::immediate(Self::NUMBER_TAG | payload)
    }

    #[inline(always)]
    pub(crate) const fn raw_payload(self) -> u64 {
        self.bits() & !Self::NUMBER_TAG
    }

    pub const fn literal(literal: Literal) -> Value {
        match literal {
            Literal::Undefined => Value::UNDEFINED,
            Literal::Null => Value::NULL,
            Literal::True => Value::TRUE,
            Literal::False => Value::FALSE,
            Literal::Hole => Value::HOLE,
        }
    }

    #[inline(always)]
    pub fn is_undefined(self) -> bool {
        self == Value::UNDEFINED
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self == Value::NULL
    }

    #[inline(always)]
    pub fn is_nullish(self) -> bool {
        self.bits() & !Self::UNDEFINED_BIT == Value::NULL.bits()
    }

    #[inline(always)]
    pub fn is_hole(self) -> bool {
        self == Value::HOLE
    }

    /// `None` for undefined, as for an optional argument.
    #[inline(always)]
    pub fn defined(self) -> Option<Value> {
        (!self.is_undefined()).then_some(self)
    }

    /// `None` for the hole.
    #[inline(always)]
    pub fn non_hole(self) -> Option<Value> {
        (!self.is_hole()).then_some(self)
    }

    #[inline(always)]
    pub fn is_int(self) -> bool {
        self.bits() >= Self::NUMBER_TAG
    }

    #[inline(always)]
    pub fn is_number(self) -> bool {
        self.bits() & Self::NUMBER_TAG != 0
    }

    #[inline(always)]
    pub fn is_cell(self) -> bool {
        self.bits() & Self::NOT_CELL_MASK == 0
    }

    #[inline(always)]
    pub fn is_string(self) -> bool {
        self.as_string().is_some()
    }

    #[inline(always)]
    pub fn is_object(self) -> bool {
        self.as_object().is_some()
    }

    #[inline(always)]
    pub fn is_callable(self) -> bool {
        self.as_callable().is_some()
    }

    pub fn is_constructor(self) -> bool {
        self.as_object().is_some_and(Object::is_constructor)
    }

    /// Only for the int32 form: a whole number may also be kept as a double.
    #[inline(always)]
    pub fn as_int(self) -> Option<i32> {
        self.is_int().then_some(self.bits() as i32)
    }

    #[inline(always)]
    pub fn as_number(self) -> Option<f64> {
        match self.as_int() {
            Some(int) => Some(int.into()),
            None => self.is_number().then(|| f64::from_bits(self.bits().wrapping_sub(Self::DOUBLE_OFFSET))),
        }
    }

    #[inline(always)]
    pub fn as_boolean(self) -> Option<bool> {
        (self.bits() & !1 == Value::FALSE.bits()).then_some(self == Value::TRUE)
    }

    #[inline(always)]
    pub fn as_cell(self) -> Option<CellPointer> {
        // SAFETY: a value without a tag is a pointer to a live cell.
        self.is_cell().then(|| unsafe { Gc::from_raw(self.bits() as *const _) })
    }

    /// The cell, if it is of the type that `T` points to.
    #[inline(always)]
    pub fn downcast<T: Handle>(self) -> Option<T> {
        T::from_cell(self.as_cell()?)
    }

    /// As [`Self::downcast`], without the check.
    ///
    /// # Safety
    /// The value is a cell that `T` accepts.
    #[inline(always)]
    pub unsafe fn downcast_unchecked<T: Handle>(self) -> T {
        debug_assert!(self.downcast::<T>().is_some());
        // SAFETY: the caller guarantees that the bits point to a cell that `T` accepts.
        unsafe { T::from_cell_unchecked(Gc::from_raw(self.bits() as *const _)) }
    }

    #[inline(always)]
    pub fn as_string(self) -> Option<JsString> {
        self.downcast()
    }

    #[inline(always)]
    pub fn as_symbol(self) -> Option<Symbol> {
        self.downcast()
    }

    #[inline(always)]
    pub fn as_bigint(self) -> Option<BigInt> {
        self.downcast()
    }

    #[inline(always)]
    pub fn as_object(self) -> Option<Object> {
        self.downcast()
    }

    #[inline(always)]
    pub fn as_callable(self) -> Option<Object> {
        self.as_object().filter(|object| object.is_callable())
    }

    /// A real array: not a proxy of one.
    #[inline(always)]
    pub fn as_array(self) -> Option<Array> {
        self.as_object()?.as_array()
    }

    /// Internal values count as undefined.
    #[inline]
    pub fn unpack(self) -> Unpacked {
        if let Some(number) = self.as_number() {
            Unpacked::Number(number)
        } else if self.is_cell() {
            if let Some(object) = self.as_object() {
                Unpacked::Object(object)
            } else if let Some(string) = self.as_string() {
                Unpacked::String(string)
            } else if let Some(symbol) = self.as_symbol() {
                Unpacked::Symbol(symbol)
            } else if let Some(bigint) = self.as_bigint() {
                Unpacked::BigInt(bigint)
            } else {
                Unpacked::Undefined
            }
        } else if let Some(boolean) = self.as_boolean() {
            Unpacked::Boolean(boolean)
        } else if self.is_null() {
            Unpacked::Null
        } else {
            Unpacked::Undefined
        }
    }

    #[inline(always)]
    pub(crate) fn passes_type_test(self, test: TypeTest) -> bool {
        match test {
            TypeTest::Undefined => self.is_undefined(),
            TypeTest::Null => self.is_null(),
            TypeTest::Nullish => self.is_nullish(),
            TypeTest::Hole => self.is_hole(),
            TypeTest::Object => self.is_object(),
            TypeTest::Callable => self.is_callable(),
            TypeTest::TypeofObject => self.is_null() || self.as_object().is_some_and(|object| !object.is_callable()),
            TypeTest::Number => self.is_number(),
            TypeTest::String => self.is_string(),
            TypeTest::Boolean => self.as_boolean().is_some(),
            TypeTest::Symbol => self.as_cell().is_some_and(|cell| CellKind::of(cell) == CellKind::Symbol),
            TypeTest::BigInt => self.as_bigint().is_some(),
        }
    }
}

impl Default for Value {
    #[inline(always)]
    fn default() -> Value {
        Value::UNDEFINED
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.describe())
    }
}

impl<T: Handle> From<T> for Value {
    #[inline(always)]
    fn from(handle: T) -> Value {
        // SAFETY: `handle` points to a live cell, and a cell's address is its encoding.
        unsafe { Value::from_bits(handle.cell().address() as u64) }
    }
}

macro_rules! impl_from_primitive {
    ($($type:ty => $convert:expr;)*) => {$(
        impl From<$type> for Value {
            #[inline(always)]
            fn from(value: $type) -> Value {
                $convert(value)
            }
        }
    )*};
}

/// Boxes an integer outside the int32 range. It is out of line, so that the int32 path does not wait for the
/// conversion.
#[cold]
#[inline(never)]
fn box_large_integer(number: f64) -> Value {
    Value::pure_double(number)
}

impl_from_primitive! {
    bool => Value::boolean;
    i32 => Value::int;
    f64 => Value::number;
    u32 => |value| Value::from(i64::from(value));
    i64 => |value| i32::try_from(value).map_or_else(|_| box_large_integer(value as f64), Value::int);
    u64 => |value| i32::try_from(value).map_or_else(|_| box_large_integer(value as f64), Value::int);
    usize => |value| Value::from(value as u64);
}

/// The encodings seen in a field or a variable, as a set.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
#[repr(transparent)]
pub struct Representation(pub u8);

impl Representation {
    pub const INT: Self = Self(1);
    pub const DOUBLE: Self = Self(2);
    pub const NUMBER: Self = Self(3);
    pub const CELL: Self = Self(4);
    /// Null, undefined and the booleans.
    pub const ODDBALL: Self = Self(8);
    pub const ANY: Self = Self(15);

    #[inline(always)]
    pub(crate) fn of(value: Value) -> Self {
        if value.is_number() {
            if value.is_int() { Self::INT } else { Self::DOUBLE }
        } else if value.is_cell() {
            Self::CELL
        } else {
            Self::ODDBALL
        }
    }

    /// Whether this set includes the encoding of `value`.
    #[inline(always)]
    pub(crate) fn admits(self, value: Value) -> bool {
        self.0 & Self::of(value).0 != 0
    }

    /// This set widened to admit `value`. Any set that would not make a load cheaper becomes [`Self::ANY`].
    pub(crate) fn including(self, value: Value) -> Self {
        match Self(self.0 | Self::of(value).0) {
            useful @ (Self::INT | Self::DOUBLE | Self::NUMBER | Self::CELL) => useful,
            _ => Self::ANY,
        }
    }
}
