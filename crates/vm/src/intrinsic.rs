//! The list of built-in classes and namespaces. Each is made on first use, from its [`Class`](crate::Class).

use crate::Value;

macro_rules! intrinsics {
    (global: $($global:ident),*; hidden: $($hidden:ident),*) => {
        /// A prototype with its constructor, if it has one; or a namespace object, which counts as the prototype.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[allow(clippy::upper_case_acronyms)]
        pub enum Intrinsic {
            $($global,)*
            $($hidden,)*
        }

        impl Intrinsic {
            pub const ALL: &[Intrinsic] = &[$(Self::$global,)* $(Self::$hidden,)*];
            /// The names of the leading intrinsics in [`Self::ALL`], which are properties of the global object.
            pub(crate) const GLOBAL_NAMES: &[&str] = &[$(stringify!($global)),*];
        }
    };
}

intrinsics! {
    global: Object, Function, Array, Number, Boolean, String, Symbol, BigInt, Date, Promise, RegExp, Error,
        AggregateError, EvalError, RangeError, ReferenceError, SuppressedError, SyntaxError, TypeError, URIError, JSON,
        Math, ArrayBuffer, SharedArrayBuffer, Atomics, Int8Array, Uint8Array, Uint8ClampedArray, Int16Array,
        Uint16Array, Int32Array, Uint32Array, Float16Array, Float32Array, Float64Array, BigInt64Array, BigUint64Array,
        DataView, Map, Set, WeakMap, WeakSet, WeakRef, FinalizationRegistry, Proxy, Reflect, Iterator, DisposableStack,
        AsyncDisposableStack, Temporal, WebAssembly;
    hidden: Global, Helpers, TypedArray, ArrayIterator, StringIterator, MapIterator, SetIterator, RegExpStringIterator,
        IteratorHelper, WrapForValidIterator, AsyncIterator, AsyncFromSyncIterator, GeneratorFunction, Generator,
        AsyncFunction, AsyncGeneratorFunction, AsyncGenerator, CallSite, TemporalNow, TemporalDuration, TemporalInstant,
        TemporalPlainDate, TemporalPlainDateTime, TemporalPlainMonthDay, TemporalPlainTime, TemporalPlainYearMonth,
        TemporalZonedDateTime, WasmModule, WasmInstance, WasmMemory, WasmTable, WasmGlobal, WasmTag, WasmException,
        WasmCompileError, WasmLinkError, WasmRuntimeError
}

impl Intrinsic {
    pub(crate) fn to_value(self) -> Value {
        Value::int(self as i32)
    }

    pub(crate) fn from_value(value: Value) -> Intrinsic {
        Self::ALL[value.as_int().unwrap_or(0) as usize]
    }
}
