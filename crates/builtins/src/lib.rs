//! The standard library, with one module for each area. The built-ins that the language itself needs, such as promises
//! and generators, are in `propfan_vm::language`.

mod array;
mod array_buffer;
mod atomics;
mod bigint;
mod boolean;
mod collect;
mod collections;
mod data_view;
mod date;
mod error;
mod function;
mod global;
mod helpers;
mod iterator;
mod json;
mod math;
mod number;
mod object;
mod proxy;
mod reflect;
mod regexp;
mod simd;
mod sort;
mod state;
mod string;
mod symbol;
#[cfg(feature = "temporal")]
mod temporal;
mod time_zone;
mod typed_array;

use propfan_vm::{Class, Intrinsic};

pub use self::atomics::wait::poll_async_waits;
pub use self::json::parse_json;
pub use self::state::enable_regexp_compiler;

/// Returns the static description of `intrinsic`, for [`Options::library`](propfan_vm::Options::library).
pub fn library(intrinsic: Intrinsic) -> Option<&'static Class> {
    if let Some(class) = propfan_vm::language::get_intrinsic_class(intrinsic) {
        return Some(class);
    }
    Some(match intrinsic {
        Intrinsic::AggregateError => &error::AGGREGATE_ERROR,
        Intrinsic::Array => &array::ARRAY,
        Intrinsic::ArrayBuffer => &array_buffer::ARRAY_BUFFER,
        Intrinsic::ArrayIterator => &array::iterator::ARRAY_ITERATOR,
        Intrinsic::Atomics => &atomics::ATOMICS,
        Intrinsic::BigInt => &bigint::BIGINT,
        Intrinsic::Boolean => &boolean::BOOLEAN,
        Intrinsic::CallSite => &error::call_site::CALL_SITE,
        Intrinsic::DataView => &data_view::DATA_VIEW,
        Intrinsic::Date => &date::DATE,
        Intrinsic::Error => &error::ERROR,
        Intrinsic::EvalError => &error::EVAL_ERROR,
        Intrinsic::FinalizationRegistry => &collections::weak_ref::FINALIZATION_REGISTRY,
        Intrinsic::Function => &function::FUNCTION,
        Intrinsic::Global => &global::GLOBAL,
        Intrinsic::Helpers => &helpers::HELPERS,
        Intrinsic::Iterator => &iterator::ITERATOR,
        Intrinsic::IteratorHelper => &iterator::helper::ITERATOR_HELPER,
        Intrinsic::JSON => &json::JSON,
        Intrinsic::Map => &collections::map::MAP,
        Intrinsic::MapIterator => &collections::iteration::MAP_ITERATOR,
        Intrinsic::Math => &math::MATH,
        Intrinsic::Number => &number::NUMBER,
        Intrinsic::Object => &object::OBJECT,
        Intrinsic::Proxy => &proxy::PROXY,
        Intrinsic::RangeError => &error::RANGE_ERROR,
        Intrinsic::ReferenceError => &error::REFERENCE_ERROR,
        Intrinsic::Reflect => &reflect::REFLECT,
        Intrinsic::RegExp => &regexp::REGEXP,
        Intrinsic::RegExpStringIterator => &regexp::REGEXP_STRING_ITERATOR,
        Intrinsic::Set => &collections::set::SET,
        Intrinsic::SetIterator => &collections::iteration::SET_ITERATOR,
        Intrinsic::SharedArrayBuffer => &array_buffer::SHARED_ARRAY_BUFFER,
        Intrinsic::String => &string::STRING,
        Intrinsic::StringIterator => &string::STRING_ITERATOR,
        Intrinsic::SuppressedError => &error::SUPPRESSED_ERROR,
        Intrinsic::Symbol => &symbol::SYMBOL,
        Intrinsic::SyntaxError => &error::SYNTAX_ERROR,
        Intrinsic::TypeError => &error::TYPE_ERROR,
        Intrinsic::TypedArray => &typed_array::TYPED_ARRAY,
        Intrinsic::URIError => &error::URI_ERROR,
        Intrinsic::WeakMap => &collections::weak::WEAK_MAP,
        Intrinsic::WeakRef => &collections::weak_ref::WEAK_REF,
        Intrinsic::WeakSet => &collections::weak::WEAK_SET,
        Intrinsic::WrapForValidIterator => &iterator::WRAP_FOR_VALID_ITERATOR,
        #[cfg(feature = "temporal")]
        Intrinsic::Temporal => &temporal::TEMPORAL,
        #[cfg(feature = "temporal")]
        Intrinsic::TemporalNow => &temporal::NOW,
        #[cfg(feature = "temporal")]
        Intrinsic::TemporalDuration => &temporal::duration::DURATION,
        #[cfg(feature = "temporal")]
        Intrinsic::TemporalInstant => &temporal::exact::INSTANT,
        #[cfg(feature = "temporal")]
        Intrinsic::TemporalPlainDate => &temporal::plain::DATE,
        #[cfg(feature = "temporal")]
        Intrinsic::TemporalPlainDateTime => &temporal::plain::DATE_TIME,
        #[cfg(feature = "temporal")]
        Intrinsic::TemporalPlainMonthDay => &temporal::plain::MONTH_DAY,
        #[cfg(feature = "temporal")]
        Intrinsic::TemporalPlainTime => &temporal::plain::TIME,
        #[cfg(feature = "temporal")]
        Intrinsic::TemporalPlainYearMonth => &temporal::plain::YEAR_MONTH,
        #[cfg(feature = "temporal")]
        Intrinsic::TemporalZonedDateTime => &temporal::exact::ZONED_DATE_TIME,
        _ => return typed_array::get_class(intrinsic),
    })
}
