//! The instruction table. Each row names the registers an instruction reads and writes, so that liveness,
//! printing and every tier agree. An instruction reads all its inputs before it writes, and writes nothing
//! if it throws, so `dst` may be one of the inputs.

use crate::print::Immediate;
use crate::{Body, RuntimeFunction};

/// A slot of a frame. The first four are filled by the call, and the parameters follow; all others start undefined.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Reg(pub u16);

impl Reg {
    /// The running function. Never written.
    pub const CALLEE: Reg = Reg(0);
    /// The receiver as passed (a hole in a derived constructor and in a resumed generator).
    /// Only `CoerceThis` writes it.
    pub const THIS: Reg = Reg(1);
    /// `new.target`. Never written.
    pub const NEW_TARGET: Reg = Reg(2);
    /// The scope that the running function closed over. Never written.
    pub const SCOPE: Reg = Reg(3);
    pub const FIRST_PARAMETER: Reg = Reg(4);

    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// Consecutive registers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Regs {
    pub first: Reg,
    pub count: u16,
}

impl Regs {
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Reg> + ExactSizeIterator {
        (0..self.count).map(move |offset| Reg(self.first.0 + offset))
    }
}

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        pub struct $name(pub u32);

        impl $name {
            #[inline(always)]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices! {
    /// The position of an instruction in its body.
    Pc;
    /// An index into [`Body::constants`](crate::Body::constants).
    ConstantId;
    /// An index into [`Body::functions`](crate::Body::functions).
    FunctionId;
    /// An index into [`Body::switch_tables`](crate::Body::switch_tables).
    TableId;
    /// The index of a variable in a scope.
    ScopeSlot;
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Literal {
    Undefined,
    Null,
    True,
    False,
    /// An uninitialized binding or a missing array element. No script ever sees it.
    Hole,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    StrictEqual,
}

/// A predicate on a value that runs no user code.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum TypeTest {
    Undefined,
    Null,
    /// Also implements `value == null`.
    Nullish,
    Hole,
    /// Any object, callable or not.
    Object,
    /// `typeof value === "function"`.
    Callable,
    /// `typeof value === "object"`.
    TypeofObject,
    Number,
    String,
    Boolean,
    Symbol,
    BigInt,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum StoreMode {
    Sloppy,
    Strict,
    /// CreateDataPropertyOrThrow: literals and class fields.
    Define,
}

/// Which ReferenceError `CheckInitialized` throws.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum HoleError {
    /// The binding's name is the operand.
    Uninitialized,
    ThisBeforeSuper,
}

macro_rules! instructions {
    ($($(#[$doc:meta])* $name:ident($($input:ident),* $(; $list:ident)?) $(-> $output:ident)? $(=> $target:ident)?
        $([$($field:ident: $type:ty),*])?;)*) => {
        #[derive(Clone, Copy, PartialEq, Debug)]
        pub enum Instruction {$(
            $(#[$doc])*
            $name { $($output: Reg,)? $($input: Reg,)* $($list: Regs,)? $($target: Pc,)? $($($field: $type,)*)? },
        )*}

        impl Instruction {
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name { .. } => stringify!($name),)*
                }
            }

            pub(crate) fn immediates(&self, body: &Body) -> Vec<String> {
                match self {
                    $(Self::$name { $($($field,)*)? .. } => vec![$($($field.describe(stringify!($field), body)),*)?],)*
                }
            }

            pub fn for_each_input(&self, mut visit: impl FnMut(Reg)) {
                match *self {$(
                    Self::$name { $($input,)* $($list,)? .. } => {
                        $(visit($input);)*
                        $($list.iter().for_each(&mut visit);)?
                    }
                )*}
            }

            pub fn output(&self) -> Option<Reg> {
                match *self {
                    $(Self::$name { $($output,)? .. } => None$(.or(Some($output)))?,)*
                }
            }

            /// The jump target, if any. The targets of a `Switch` are in its table instead.
            pub(crate) fn target_mut(&mut self) -> Option<&mut Pc> {
                match self {
                    $(Self::$name { $($target,)? .. } => None$(.or(Some($target)))?,)*
                }
            }
        }
    };
}

instructions! {
    Move(src) -> dst;
    LoadLiteral() -> dst [literal: Literal];
    LoadInt() -> dst [value: i32];
    /// Loads a number, string, BigInt or well-known symbol.
    LoadConstant() -> dst [constant: ConstantId];
    /// Binds `this` in a sloppy function: the global object for nullish, a wrapper for other primitives.
    CoerceThis(src) -> dst;

    /// Creates a scope whose slots all hold holes.
    NewScope(parent) -> dst [size: u32];
    /// Copies a scope for the next iteration of a `for (let ...)` loop.
    CloneScope(scope) -> dst [size: u32];
    /// Reads a variable `depth` parents above `scope`. A `fixed` one never changes again once it holds
    /// anything but a hole or undefined.
    LoadScope(scope) -> dst [depth: u16, slot: ScopeSlot, fixed: bool];
    StoreScope(scope, value) [depth: u16, slot: ScopeSlot];
    /// Reads an imported or exported variable through its module cell.
    LoadCell(cell) -> dst;
    StoreCell(cell, value);
    /// Throws a ReferenceError if `value` is a hole.
    CheckInitialized(value) [name: ConstantId, error: HoleError];
    /// Reads a global lexical binding or a property of the global object.
    GetGlobal() -> dst [name: ConstantId, or_undefined: bool];
    SetGlobal(value) [name: ConstantId, strict: bool];

    Add(lhs, rhs) -> dst;
    Subtract(lhs, rhs) -> dst;
    Multiply(lhs, rhs) -> dst;
    Divide(lhs, rhs) -> dst;
    Remainder(lhs, rhs) -> dst;
    Power(lhs, rhs) -> dst;
    BitAnd(lhs, rhs) -> dst;
    BitOr(lhs, rhs) -> dst;
    BitXor(lhs, rhs) -> dst;
    ShiftLeft(lhs, rhs) -> dst;
    ShiftRight(lhs, rhs) -> dst;
    ShiftRightUnsigned(lhs, rhs) -> dst;
    Negate(src) -> dst;
    BitNot(src) -> dst;
    /// Applies ToNumeric, then adds one.
    Increment(src) -> dst;
    Decrement(src) -> dst;
    ToNumber(src) -> dst;
    ToNumeric(src) -> dst;
    ToString(src) -> dst;
    /// The result is a string, a symbol or an int32.
    ToPropertyKey(src) -> dst;
    ToObject(src) -> dst;
    Not(src) -> dst;
    TypeOf(src) -> dst;
    /// True if the result of `comparison` is `expect`.
    Compare(lhs, rhs) -> dst [comparison: Comparison, expect: bool];
    Test(value) -> dst [test: TypeTest, expect: bool];
    InstanceOf(value, constructor) -> dst;
    In(key, object) -> dst;

    /// `name` is a string that is not an array index, or a well-known symbol.
    GetNamed(object) -> dst [name: ConstantId];
    SetNamed(object, value) [name: ConstantId, mode: StoreMode];
    GetKeyed(object, key) -> dst;
    SetKeyed(object, key, value) [mode: StoreMode];
    /// `super.name`: looks in `object`, and calls a getter on `receiver`.
    GetSuper(object, receiver) -> dst [name: ConstantId];
    /// Reads a private field, whose name is the private symbol `key`; a TypeError if it is absent.
    GetPrivate(object, key) -> dst;
    /// With `define`, adds a private field or brand that must be absent; otherwise it must be present.
    SetPrivate(object, key, value) [define: bool];
    Delete(object, key) -> dst [strict: bool];

    /// Creates an object with the [`Constant::Keys`](crate::Constant::Keys) `keys`, one for each value.
    NewObject(; values) -> dst [keys: ConstantId];
    /// Creates an array of the values, which may be holes.
    NewArray(; values) -> dst;
    /// Appends to an array under construction, which has not escaped to a script. The value may be a hole.
    AppendElement(array, value);
    NewClosure(scope) -> dst [function: FunctionId];
    /// Creates an unmapped arguments object. A `sloppy` one has a data property `callee`.
    NewArguments() -> dst [sloppy: bool];
    /// Creates an array of the arguments from index `skip` on.
    NewRest() -> dst [skip: u16];

    Call(callee, this; arguments) -> dst;
    /// The caller allocates `this` for a base constructor, and uses it unless the result is an object.
    Construct(callee, new_target; arguments) -> dst;
    /// `arguments` is an array that the compiled code built, or a rest array that it never changed.
    CallSpread(callee, this, arguments) -> dst;
    ConstructSpread(callee, new_target, arguments) -> dst;
    /// A rare operation: every tier calls the same Rust function.
    Runtime(; arguments) -> dst [function: RuntimeFunction];

    /// Collects the keys to enumerate. `object` must be an object.
    ForInPrepare(object) -> dst;
    ForInLength(keys) -> dst;
    /// Loads the key at the int32 `index`, or undefined if that property has been deleted.
    ForInNext(object, keys, index) -> dst;
    /// Tests whether `value` is a fast array, and jumps if the result is `expect`. Iterating a fast array only reads
    /// its indices, and has no `return` method to call.
    JumpIfFastArray(value) => target [expect: bool];

    Jump() => target;
    /// Jumps if ToBoolean of `value` is `expect`.
    JumpIf(value) => target [expect: bool];
    JumpIfTest(value) => target [test: TypeTest, expect: bool];
    JumpIfLess(lhs, rhs) => target [expect: bool];
    JumpIfLessOrEqual(lhs, rhs) => target [expect: bool];
    JumpIfGreater(lhs, rhs) => target [expect: bool];
    JumpIfGreaterOrEqual(lhs, rhs) => target [expect: bool];
    JumpIfEqual(lhs, rhs) => target [expect: bool];
    JumpIfStrictEqual(lhs, rhs) => target [expect: bool];
    /// Jumps through the table if `value` is a number that it lists, and otherwise falls through.
    Switch(value) [table: TableId];
    /// Starts a loop that extends to `back_edge`, a `Jump` here and the only backward jump to it. Loops nest, and are
    /// entered only through their headers. Interrupt checks and on-stack replacement happen here.
    LoopHeader() [back_edge: Pc];
    /// Starts an exception handler, and loads the thrown value. Only a throw leads here.
    Catch() -> dst;
    Throw(value);
    Return(value);
}

const _: () = assert!(size_of::<Instruction>() == 12);

impl Instruction {
    pub fn target(mut self) -> Option<Pc> {
        self.target_mut().copied()
    }

    /// For a conditional jump, the result of the condition on which it jumps.
    pub fn jump_condition(self) -> Option<bool> {
        use Instruction::*;
        match self {
            JumpIf { expect, .. }
            | JumpIfTest { expect, .. }
            | JumpIfFastArray { expect, .. }
            | JumpIfLess { expect, .. }
            | JumpIfLessOrEqual { expect, .. }
            | JumpIfGreater { expect, .. }
            | JumpIfGreaterOrEqual { expect, .. }
            | JumpIfEqual { expect, .. }
            | JumpIfStrictEqual { expect, .. } => Some(expect),
            _ => None,
        }
    }

    pub fn falls_through(&self) -> bool {
        !matches!(self, Self::Jump { .. } | Self::Throw { .. } | Self::Return { .. })
    }
}
