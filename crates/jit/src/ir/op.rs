//! The JavaScript operators.
//!
//! Each row of `operators!` gives an operator's parameters, its scheduling [`Kind`], the representation of its result,
//! the alias classes that it reads and writes, and whether it can deoptimize. The row's doc comment starts with the
//! inputs; `state` is a frame state. An input may have any representation: lowering converts the input as its type
//! allows.

use propfan_codegen::graph::{Kind, Operator};
use propfan_codegen::machine::{Alias, AliasSet, Condition, FloatOp, FloatUnaryOp, IntOp};
pub(crate) use propfan_vm::math::MathFunction;
use propfan_vm::table::Width;
use propfan_vm::{BinaryOperator, ElementType, ElementsKind, ShapeId, TypeFeedback};

use super::{
    Field, LayoutId, MemoryRepresentation, ShapeSetId, SiteId, StateId, SwitchId, TupleIndex, TypeBitset, VirtualId,
    class,
};

/// The machine representation of a node's result.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Repr {
    None,
    Tagged,
    Int32,
    Float64,
    /// A boolean, as 0 or 1.
    Bit,
    /// A raw 64-bit word, such as an address.
    Word,
}

impl MemoryRepresentation {
    /// The representation of a value loaded from such memory.
    pub(crate) fn repr(self) -> Repr {
        match self {
            MemoryRepresentation::Tagged => Repr::Tagged,
            MemoryRepresentation::TaggedInt32 | MemoryRepresentation::Int32 | MemoryRepresentation::Byte => Repr::Int32,
            MemoryRepresentation::TaggedDouble | MemoryRepresentation::Float64 => Repr::Float64,
            MemoryRepresentation::Word => Repr::Word,
        }
    }
}

/// The set of elements kinds whose bits under `mask` equal `pattern`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct ElementsKindSet {
    pub mask: u8,
    pub pattern: u8,
}

impl ElementsKindSet {
    pub(crate) fn exactly(kind: ElementsKind) -> ElementsKindSet {
        ElementsKindSet { mask: u8::MAX, pattern: kind.0 }
    }

    pub(crate) fn contains(self, kind: u8) -> bool {
        kind & self.mask == self.pattern
    }

    /// Whether `self` is a subset of `other`.
    pub(crate) fn is_within(self, other: ElementsKindSet) -> bool {
        other.mask & !self.mask == 0 && other.contains(self.pattern)
    }

    /// Whether some kind in the set has `bit` set.
    pub(crate) fn may_have(self, bit: u8) -> bool {
        (self.pattern | !self.mask) & bit != 0
    }

    /// Whether these are kinds of typed arrays.
    pub(crate) fn is_typed(self) -> bool {
        self.pattern & ElementsKind::TYPED != 0
    }

    /// The least bitset that contains all objects with such elements. It is exact for typed arrays.
    pub(crate) fn to_bitset(self) -> TypeBitset {
        if !self.is_typed() {
            return TypeBitset::ARRAY.or(TypeBitset::ORDINARY);
        }
        let admitted = ElementType::ALL.into_iter().filter(|element| self.contains(element.elements_kind().0));
        admitted.fold(TypeBitset::NONE, |bits, element| bits.or(TypeBitset::from_element_type(element)))
    }
}

/// A predicate on a value, for `Test`, `Check` and `TypeGuard`. The last two return an alias of the value, and the data
/// dependency on that alias keeps its uses below the guard.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Guard {
    Type(TypeBitset),
    /// The value is an int32. A tagged double fails even if it is integral.
    Int32,
    /// The value is a number that an int32 can hold, or −0.
    Index,
    Number,
    /// The value is a number, undefined, null or a boolean. The result is its ToNumber.
    NumberOrOddball,
    /// The value is a number. The result is its ToInt32.
    Truncatable,
    /// Like `Truncatable`, but branch-free, for values that alternate unpredictably between int32 and double, such as
    /// unsigned hashes.
    MixedTruncatable,
    /// The cell has one of the shapes in `set`. If they are `stable`, no object transitions away from them.
    Shape {
        set: ShapeSetId,
        stable: bool,
    },
    /// The cell's elements kind is in the set.
    Elements(ElementsKindSet),
    /// The int32 is at least zero and less than the second input, a length.
    Bounds,
    /// The int32 is not negative.
    NonNegative,
    /// The boolean is true.
    True,
    /// A fact that no type expresses, such as that a call did not throw. It is used only with `TypeGuard`, to pin uses
    /// below a branch.
    ControlDependency,
}

impl Guard {
    /// The representation of the value that a `Check` or `TypeGuard` returns.
    fn repr(self) -> Repr {
        match self {
            Guard::Type(_) | Guard::Shape { .. } | Guard::Elements(_) | Guard::ControlDependency => Repr::Tagged,
            Guard::Int32
            | Guard::Index
            | Guard::Truncatable
            | Guard::MixedTruncatable
            | Guard::Bounds
            | Guard::NonNegative => Repr::Int32,
            Guard::Number | Guard::NumberOrOddball => Repr::Float64,
            Guard::True => Repr::Bit,
        }
    }

    /// The mutable memory that the guard's outcome depends on, once the guard has held.
    fn reads(self) -> AliasSet {
        match self {
            Guard::Shape { stable: false, .. } => class::SHAPE.into(),
            Guard::Elements(kinds) if !kinds.is_typed() => class::KIND.into(),
            _ => NONE,
        }
    }
}

/// Int32 arithmetic whose exact result may not be an int32.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// A parameter of the calling convention, by position. Position 0 is the context.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Parameter {
    /// The callee, or the interpreter frame in code that is entered by on-stack replacement.
    Callee = 1,
    This,
    Arguments,
    ArgumentCount,
    NewTarget,
}

/// The parameter of every operator that calls out and may throw.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct CallInfo {
    pub site: SiteId,
    /// If set, an exception is returned as the result, for `IsException` to test. Otherwise it takes the deopt exit.
    pub has_catch_edge: bool,
}

/// The speculation of a for-in operator.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum ForInMode {
    /// The feedback shows that the enum cache has always applied. The operator deoptimizes if it does not.
    UseEnumCache,
    /// The operator calls the runtime if the enum cache does not apply, which may run a proxy trap.
    Generic,
}

impl ForInMode {
    fn writes(self) -> AliasSet {
        if self == ForInMode::Generic { ALL } else { NONE }
    }
}

/// How a generic operator passes its inputs, and which fast path it tries before
/// [`execute`](propfan_vm::interpreter::execute).
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum GenericKind {
    /// The inputs are the instruction's operands, at most three, passed in machine registers.
    None,
    /// `object, key`: probes the megamorphic stub cache inline.
    MegamorphicLoad,
    /// Like `MegamorphicLoad`, for a private name, which must be a field.
    MegamorphicPrivateLoad,
    /// `object, key, value`
    MegamorphicStore,
    /// `key, object`
    MegamorphicHas,
    /// The inputs are passed as an array: the instruction's registers, or the arguments and the callee of an inlined
    /// call.
    ValueList,
    /// The inputs are the arguments of a runtime function.
    Runtime,
    /// The inputs are the address and the count of this function's arguments, and the callee.
    OwnArguments,
}

const NONE: AliasSet = AliasSet::NONE;
const ALL: AliasSet = AliasSet::ALL;
const ARRAY_CONTENTS: AliasSet = alias_set(class::ARRAY_STORAGE).with(class::ARRAY_LENGTH).with(class::ELEMENTS);

const fn alias_set(class: Alias) -> AliasSet {
    NONE.with(class)
}

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident $(($($field:ident: $type:ty),*))? : $kind:ident -> $repr:expr
        $(, reads $reads:expr)? $(, writes $writes:expr)? $(, deopts $deopts:literal)?;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[allow(clippy::enum_variant_names, reason = "`CheckedInt32Op` names a family of int32 operators")]
        pub(crate) enum Op {
            $($(#[$doc])* $name $(($($type),*))?,)*
        }

        #[allow(unused_variables)]
        impl Op {
            #[inline]
            fn node_kind(self) -> Kind {
                match self {
                    $(Op::$name $(($($field),*))? => Kind::$kind,)*
                }
            }

            #[inline]
            pub(crate) fn repr(self) -> Repr {
                use Repr::*;
                match self {
                    $(Op::$name $(($($field),*))? => $repr,)*
                }
            }

            /// The alias classes that the operator's result or deopt condition depends on.
            #[inline]
            pub(crate) fn reads(self) -> AliasSet {
                match self {
                    $(Op::$name $(($($field),*))? => NONE$(.union($reads))?,)*
                }
            }

            /// The alias classes that the operator may write.
            #[inline]
            pub(crate) fn writes(self) -> AliasSet {
                match self {
                    $(Op::$name $(($($field),*))? => NONE$(.union($writes))?,)*
                }
            }

            /// Whether the operator can deoptimize, in which case its last input is a frame state.
            #[inline]
            pub(crate) fn has_frame_state(self) -> bool {
                match self {
                    $(Op::$name $(($($field),*))? => false $(|| $deopts)?,)*
                }
            }
        }
    };
}

operators! {
    /// A value that is not a number: its NaN-boxed `word` and its type.
    Constant(word: u64, bitset: TypeBitset): Leaf -> Tagged;
    Int(value: i32): Leaf -> Int32;
    /// A float64 constant, by its `bits`.
    Float(bits: u64): Leaf -> Float64;
    /// A raw word constant.
    Address(address: usize): Leaf -> Word;
    Parameter(parameter: Parameter): Leaf -> match parameter {
        self::Parameter::Arguments | self::Parameter::ArgumentCount => Word,
        _ => Tagged,
    };
    /// A declared parameter, or a register of the interpreter frame in code that is entered by on-stack replacement.
    Argument(index: u16): Leaf -> Tagged;
    Phi(repr: Repr): Phi -> repr;

    /// `caller's state?, values...`: the values from which the deoptimizer rebuilds one interpreter frame.
    FrameState(state: StateId): Pure -> None;
    /// `fields...`: in a frame state, a cell whose allocation escape analysis removed.
    VirtualObject(id: VirtualId, layout: LayoutId): Pure -> None;
    /// In a frame state, a second reference to the `VirtualObject` with the same `id`.
    VirtualObjectReference(id: VirtualId): Leaf -> None;

    /// `arguments, count, callee`: in a frame state, the arguments object or rest array that the instruction at `site`
    /// would create, without the first `skip` arguments.
    ArgumentsState(site: SiteId, skip: u16, bitset: TypeBitset): Pure -> Tagged;
    /// `callee, site, scope, arguments state`: in a frame state, an elided arguments object after the instruction at
    /// `site` has mapped it to the parameters.
    MappedArgumentsState(site: SiteId): Pure -> Tagged;
    /// `count`: converts the argument count from a word to an int32.
    ArgumentCount: Pure -> Int32;
    /// `arguments, index`: the actual argument at `skip + index`.
    LoadArgument(skip: u16): Read -> Tagged;

    /// `left, right`. Overflow wraps.
    Int32(op: IntOp): Pure -> Int32;
    /// `dividend, divisor`: the quotient, rounded toward zero. The divisor is a positive constant.
    Int32DivideByConstant: Pure -> Int32;
    Int32Min: Pure -> Int32;
    Int32Max: Pure -> Int32;
    LeadingZeros: Pure -> Int32;
    Int32Compare(condition: Condition): Pure -> Bit;
    Float64(op: FloatOp): Pure -> Float64;
    Float64Unary(op: FloatUnaryOp): Pure -> Float64;
    Float64Compare(condition: Condition): Pure -> Bit;
    /// `left, right`: SameValue of two numbers.
    NumberSameValue: Pure -> Bit;
    /// `operands...`: a call of the pure math `function`.
    Math(function: MathFunction): Pure -> Float64;
    /// `Math.round`.
    Round: Pure -> Float64;
    /// `Math.fround`.
    RoundToFloat32: Pure -> Float64;
    /// `number`: replaces any NaN by the canonical NaN, which cannot be mistaken for the hole of a double array.
    CanonicalizeNaN: Pure -> Float64;
    /// `int32`: the number that its bits represent as a uint32.
    Uint32ToFloat64: Pure -> Float64;
    /// ToInt32 of a number.
    TruncateToInt32: Pure -> Int32;
    /// `number`: the byte that a Uint8ClampedArray stores for it.
    ClampToUint8: Pure -> Int32;
    Not: Pure -> Bit;
    /// `left, right`: whether their tagged words are equal.
    ReferenceEqual: Pure -> Bit;
    /// `left, right`, of any type.
    StrictEqual: Read -> Bit, writes alias_set(class::STRING_FORM);
    /// `left, right`, both strings.
    StringLess: Read -> Bit, writes alias_set(class::STRING_FORM);
    /// `value`: ToBoolean. The `likely` feedback selects which cases are deferred.
    ToBoolean(likely: TypeFeedback): Pure -> Bit;
    /// `double`: whether it has the bits that encode a hole in double elements.
    IsDoubleHole: Pure -> Bit;
    /// `call result`: whether the call threw.
    IsException: Read -> Bit;
    /// `condition, if_true, if_false`
    Select(repr: Repr): Pure -> repr;
    /// `cell`: the address of its first slot.
    SlotsAddress: Pure -> Word;
    /// `length`: a typed array's length as an int32, or −1 if it does not fit.
    LengthToInt32: Pure -> Int32;

    /// `value, length?`: whether `guard` holds. Even a test for stable shapes reads the shape, because an object that
    /// fails the test may later transition to one of them.
    Test(guard: Guard): Read -> Bit,
        reads if matches!(guard, Guard::Shape { .. }) { alias_set(class::SHAPE) } else { guard.reads() };
    /// `value, length?, state`: deoptimizes unless `guard` holds, and returns the value.
    Check(guard: Guard): Effect -> guard.repr(), reads guard.reads(), deopts true;
    /// `value`: asserts that `guard` holds because of the control path. It generates no check, and is never moved.
    TypeGuard(guard: Guard): Read -> guard.repr();
    /// `left, right, state`: deoptimizes unless the result is an int32. If `check_minus_zero` is false, −0 is returned
    /// as 0.
    CheckedInt32Op(op: Arithmetic, check_minus_zero: bool): Effect -> Int32, deopts true;
    /// `left, right`: range analysis has proved that the result is an int32 at this position, or that a division cannot
    /// trap.
    UncheckedInt32Op(op: Arithmetic): Read -> Int32;

    /// `cell`
    Load(field: Field): Read -> field.memory_repr.repr(), reads field.reads();
    /// `property cell`: loads the value of a cell that is unknown at compile time, so any named store may alias it.
    LoadCell: Read -> Tagged, reads ALL;
    /// `cell, value`
    Store(field: Field): Effect -> None, writes alias_set(field.class);
    /// `object`: stores the single shape of `to`, and returns an alias of the object. In an allocation region, `from`
    /// is `ShapeId::NONE`.
    SetShape(from: ShapeId, to: ShapeSetId): Effect -> Tagged,
        writes if from == ShapeId::NONE { NONE } else { alias_set(class::SHAPE) };
    /// `object`: grows its overflow slots to include `index`, and returns them.
    GrowOverflow(index: u32): Effect -> Word, writes alias_set(class::OVERFLOW);
    /// `cell`: the hidden elements array of an ordinary object that has one, and otherwise the cell itself.
    ElementsHolder: Read -> Tagged, reads alias_set(class::RUNTIME);
    /// `data, index`
    LoadElement(memory_repr: MemoryRepresentation, bitset: TypeBitset): Read -> memory_repr.repr(),
        reads alias_set(class::ELEMENTS);
    /// `data, length, value, array`: the first index whose element has the same tagged word as the value, or −1.
    FindElement: Read -> Int32, reads alias_set(class::ELEMENTS);
    /// `data, length, int32, array`: the first index whose element equals the int32, encoded as an int32 or as a
    /// double, or −1.
    FindInteger: Read -> Int32, reads alias_set(class::ELEMENTS);
    /// `data, index, value, array`
    StoreElement(memory_repr: MemoryRepresentation): Effect -> None, writes alias_set(class::ELEMENTS);
    /// `data, index, array`
    LoadTyped(element: ElementType): Read
        -> if element.is_float() { Float64 } else if element.is_bigint() { Word } else { Int32 },
        reads alias_set(class::TYPED_DATA);
    /// `data, index, value, array`
    StoreTyped(element: ElementType): Effect -> None, writes alias_set(class::TYPED_DATA);
    /// `value`: whether it is a typed array or a DataView.
    IsView: Read -> Bit;
    /// `view`: the address of a DataView's bytes.
    DataViewAddress: Read -> Word, reads alias_set(class::RUNTIME);
    /// `view`: the exclusive upper bound of the offsets at which `size` bytes fit in a DataView. It is zero if the
    /// built-in must handle the access, because the view is out of bounds or too long.
    DataViewOffsetLimit(size: u8): Read -> Int32, reads alias_set(class::RUNTIME);
    /// `data, offset, view`
    LoadDataViewElement(element: ElementType, little_endian: bool): Read -> Op::LoadTyped(element).repr(),
        reads alias_set(class::TYPED_DATA);
    /// `data, offset, value, view`
    StoreDataViewElement(element: ElementType, little_endian: bool): Effect -> None,
        writes alias_set(class::TYPED_DATA);
    /// `array, state`: converts writable dense elements to one of `kinds`, or deoptimizes if that is impossible.
    TransitionElementsKind(kinds: ElementsKindSet): Effect -> Tagged,
        reads alias_set(class::KIND), writes alias_set(class::KIND).with(class::ELEMENTS), deopts true;
    /// `array, index, state`: ensures capacity for an element at the index, which is at most the length.
    MaybeGrowElements(memory_repr: MemoryRepresentation): Effect -> Tagged,
        writes alias_set(class::ARRAY_STORAGE), deopts true;
    /// `length, realm, state`: `new Array(length)`, for a length that gives dense elements.
    NewHoleyArray(kind: u8): Effect -> Tagged, deopts true;
    /// `array, value, state`: appends the value, with an elements transition if necessary, and returns the new length.
    /// Deoptimizes unless the elements are dense and writable.
    Push: Effect -> Int32, writes ARRAY_CONTENTS.with(class::KIND), deopts true;
    /// `value, state`: `Array.isArray`. Deoptimizes on an exotic object, which may be a proxy.
    IsArray: Effect -> Bit, deopts true;
    /// `object, key, state`: HasOwnProperty. Deoptimizes if the lookup could run a script or materialize a lazy
    /// property.
    HasOwn: Effect -> Bit, reads ALL, writes alias_set(class::STRING_FORM), deopts true;
    /// `string`: flattens a rope in place, and returns an alias of the string.
    Flatten: Read -> Tagged;
    /// `data, flags, index`
    LoadCodeUnit: Read -> Int32;
    /// `code unit`: the string that consists of it.
    StringFromCodeUnit: Read -> Tagged;
    /// `left, right, state`
    Concatenate: Effect -> Tagged, deopts true;
    NumberToString: Read -> Tagged;
    TypeOf: Read -> Tagged;
    /// `object, prototype, state`. Deoptimizes if the prototype chain has an exotic object.
    HasInPrototypeChain: Effect -> Bit, reads alias_set(class::SHAPE), deopts true;

    /// `left, right, state`, both BigInts. Deoptimizes if the operation throws.
    BigIntBinary(operator: BinaryOperator): Effect -> Tagged, deopts true;
    /// A `BigIntBinary` whose low word is computed separately. It is removed if it has no uses, and with it the check
    /// for a result that is too large.
    RemovableBigIntBinary(operator: BinaryOperator): Read -> Tagged, deopts true;
    /// `word`
    BigIntFromWord(signed: bool): Read -> Tagged;
    /// `left, right`, both words. Overflow wraps.
    Word64(op: IntOp): Pure -> Word;
    /// `left, right`, both BigInts: -1, 0 or 1.
    BigIntCompare: Read -> Int32;

    /// `table, key`: the position of the key among the entries of a Map or a Set, or zero if the key is absent.
    FindEntry(width: Width): Read -> Int32, reads alias_set(class::TABLE);
    /// `table, key, value, state`, for a key that is absent.
    AddEntry(width: Width): Effect -> None, writes ARRAY_CONTENTS.with(class::TABLE), deopts true;
    /// `table, state`: the table's entries array, marked so that an iterator is forwarded to the new array when the
    /// entries move.
    EntriesForIteration(width: Width): Effect -> Tagged, writes alias_set(class::TABLE), deopts true;
    /// `table, key, state`
    RemoveEntry(width: Width): Effect -> Bit, writes ARRAY_CONTENTS.with(class::TABLE), deopts true;

    /// Starts the allocation region of one cell. No call or deopt exit lies between it and its `FinishRegion`.
    BeginRegion: Effect -> None;
    /// An uninitialized cell of `size` bytes.
    Allocate(size: u32, bitset: TypeBitset): Effect -> Tagged;
    /// `cell, value`
    Initialize(field: Field): Effect -> None;
    /// `cell`: ends the allocation region, and returns an alias of the initialized cell.
    FinishRegion: Effect -> Tagged;

    /// `object, state`: a tuple of the keys to enumerate, as an enum cache, and their count.
    ForInPrepare(call: CallInfo, mode: ForInMode): Effect -> Tagged,
        reads alias_set(class::SHAPE), writes mode.writes(), deopts true;
    /// `tuple`
    Projection(index: TupleIndex): Read -> if index == TupleIndex::First { Tagged } else { Int32 };
    /// `object, keys, index, state`: the key at the index, or undefined if the property is gone.
    ForInNext(call: CallInfo, mode: ForInMode): Effect -> Tagged, writes mode.writes(), deopts true;
    /// `object, key, state`: the key, or undefined if the object no longer has the property.
    ForInFilter(call: CallInfo): Effect -> Tagged, reads ALL, writes ALL, deopts true;
    /// `object, state`: the enum cache of the object's shape. Deoptimizes if there is none, or a prototype's
    /// enumerable keys have changed.
    LoadEnumCache: Effect -> Tagged, reads alias_set(class::SHAPE).with(class::RUNTIME), deopts true;
    /// `object`: like `LoadEnumCache`, but it returns undefined instead of deoptimizing.
    TryLoadEnumCache: Read -> Tagged, reads alias_set(class::SHAPE).with(class::RUNTIME);
    /// `object, keys`: whether the object still has the shape of the enum cache `keys`.
    TestEnumCache: Read -> Bit, reads alias_set(class::SHAPE);
    /// `object, keys, state`: deoptimizes unless the object still has the shape of the enum cache `keys`, and returns
    /// the object.
    CheckEnumCache: Effect -> Tagged, reads alias_set(class::SHAPE), deopts true;
    /// `keys, index`
    LoadEnumCacheKey: Read -> Tagged;
    /// `object, keys, index, state`: the value of an enumerated key, by the slot in the enum cache. Deoptimizes on an
    /// accessor.
    LoadFieldByIndex: Effect -> Tagged, reads ALL, deopts true;

    /// `callee, entry holder, this, new target, arguments..., state`
    Call(call: CallInfo): Effect -> Tagged, reads ALL, writes ALL, deopts true;
    /// `callee, entry holder, this, state`: a call with this function's actual arguments, without the first `skip`.
    CallForwarding(call: CallInfo, skip: u16): Effect -> Tagged, reads ALL, writes ALL, deopts true;
    /// `callee, new target, arguments..., state`: `new` with any callee.
    Construct(call: CallInfo): Effect -> Tagged, reads ALL, writes ALL, deopts true;
    /// `callee, new target, state`: like `Construct`, with the arguments of `CallForwarding`.
    ConstructForwarding(call: CallInfo, skip: u16): Effect -> Tagged, reads ALL, writes ALL, deopts true;
    /// `inputs..., state`: the slow path of the instruction at the call's site.
    Generic(call: CallInfo, generic_kind: GenericKind): Effect -> Tagged, reads ALL, writes ALL, deopts true;
    /// `inputs..., state`: like `Generic`, for an instruction that runs no script and modifies no existing object.
    CallRuntimeNoSideEffects(call: CallInfo, generic_kind: GenericKind): Effect -> Tagged,
        reads ALL, writes alias_set(class::STRING_FORM), deopts true;
    /// `new target, state`: allocates the receiver of a construct call. Deoptimizes unless the new target is a function
    /// with a cached instance shape.
    CreateThis: Effect -> Tagged, deopts true;
    /// `exception`
    SetException: Effect -> None;
    /// Clears and returns the pending exception. If the script is being terminated, the function returns instead.
    TakeException: Effect -> Tagged;
    /// Handles pending interrupts.
    InterruptCheck(site: SiteId): Effect -> None;
    /// `state`: the last node before a loop. Checks that are hoisted out of the loop use its frame state.
    LoopEntry: Effect -> None, deopts true;
    /// `state`: deoptimizes at pseudo-random times, for `--stress deopt`.
    ForcedDeopt: Effect -> None, deopts true;

    Jump: Terminator -> None;
    /// `condition`
    Branch: Terminator -> None;
    /// `index`
    Switch(table: SwitchId): Terminator -> None;
    /// `value`
    Return: Terminator -> None;
    /// Returns to the caller with the pending exception.
    Rethrow: Terminator -> None;
    /// `state`: deoptimizes unconditionally, in place of code that has never run.
    Deoptimize: Terminator -> None, deopts true;
}

impl Operator for Op {
    const JUMP: Op = Op::Jump;

    #[inline]
    fn kind(self) -> Kind {
        self.node_kind()
    }

    fn is_free(self) -> bool {
        self.is_state_value()
    }
}

impl Op {
    /// Whether the operator only describes values to the deoptimizer, so that its inputs do not count as uses.
    #[inline]
    pub(crate) fn is_state_value(self) -> bool {
        matches!(self, Op::FrameState(_) | Op::VirtualObject(..) | Op::MappedArgumentsState(_))
    }

    /// Whether the result is an alias of the first input.
    #[inline]
    pub(crate) fn is_identity(self) -> bool {
        match self {
            Op::Check(guard) | Op::TypeGuard(guard) => {
                guard.repr() == Repr::Tagged || matches!(guard, Guard::Bounds | Guard::NonNegative)
            }
            _ => matches!(
                self,
                Op::SetShape(..)
                    | Op::TransitionElementsKind(_)
                    | Op::MaybeGrowElements(_)
                    | Op::Flatten
                    | Op::FinishRegion
                    | Op::CheckEnumCache
            ),
        }
    }

    /// Whether the operator may allocate although it runs no script.
    pub(crate) fn can_allocate(self) -> bool {
        use Op::*;
        let is_string_op =
            matches!(self, Concatenate | NumberToString | StringFromCodeUnit | Flatten | StrictEqual | StringLess);
        let is_collection_op = matches!(self, FindEntry(_) | AddEntry(_) | RemoveEntry(_) | EntriesForIteration(_));
        is_string_op
            || is_collection_op
            || matches!(
                self,
                Allocate(..)
                    | MaybeGrowElements(_)
                    | Push
                    | GrowOverflow(_)
                    | CallRuntimeNoSideEffects(..)
                    | CreateThis
                    | NewHoleyArray(_)
                    | HasOwn
                    | BigIntBinary(_)
                    | RemovableBigIntBinary(_)
                    | BigIntFromWord(_)
            )
    }

    /// Whether a garbage collection may happen during the operator.
    pub(crate) fn can_trigger_gc(self) -> bool {
        self.can_allocate() || self.writes() == ALL || matches!(self, Op::InterruptCheck(_) | Op::TakeException)
    }

    /// Whether a second execution, with the same inputs and memory, has the same result and no further effect. Such a
    /// node can be value-numbered and hoisted.
    pub(crate) fn is_idempotent(self) -> bool {
        use Op::*;
        matches!(
            self,
            Test(_)
                | Check(_)
                | CheckedInt32Op(..)
                | Load(_)
                | LoadElement(..)
                | LoadTyped(_)
                | TransitionElementsKind(_)
                | Flatten
                | LoadCodeUnit
                | DataViewAddress
                | DataViewOffsetLimit(_)
                | ElementsHolder
                | HasInPrototypeChain
                | CheckEnumCache
                | LoadEnumCacheKey
                | LoadFieldByIndex
                | FindEntry(_)
        )
    }
}
