//! The machine graph: operators close to the hardware, but tied to no instruction set.

mod builder;
mod divide;
mod evaluate;
mod fold;
mod memory;
mod op;
mod print;
mod vector;
mod verify;

pub use self::builder::{Builder, Label, Likelihood};
pub use self::evaluate::evaluate;
pub use self::memory::{Access, Address, Alias, AliasSet, MemType};
pub use self::op::{
    Call, CallSiteId, CheckedOp, Condition, Convention, Conversion, DeoptExitId, DivideOp, FloatOp, FloatUnaryOp,
    IntOp, IntUnaryOp, JumpTable, Op, Repr, StackSlot,
};
pub(crate) use self::print::describe;
pub use self::vector::{
    Lane, Shape, Sign, VectorBinary, VectorConversion, VectorOp, VectorShift, VectorTest, VectorUnary,
};
use crate::graph::{Graph, Node};
use crate::index::Table;

/// A machine graph with the tables that its operators refer to. Build one with a [`Builder`].
#[derive(Clone)]
pub struct Function {
    pub graph: Graph<Op>,
    /// [`Convention::Generated`], or [`Convention::Host`] to be callable from C.
    pub convention: Convention,
    pub parameters: Vec<Repr>,
    /// Sizes in bytes.
    pub(crate) stack_slots: Table<StackSlot, u32>,
    /// For each case of a switch, an index into the switch's successors.
    pub jump_tables: Table<JumpTable, Vec<u32>>,
}

impl Graph<Op> {
    /// The representation of a node that has a value.
    #[inline]
    pub fn repr(&self, node: Node) -> Repr {
        self.op(node).result().unwrap_or_else(|| panic!("{:?} has no value", self.op(node)))
    }

    /// The bits of a scalar constant, zero-extended.
    #[inline]
    pub fn as_constant(&self, node: Node) -> Option<u64> {
        if let Op::Const(_, bits) = self.op(node) { Some(bits) } else { None }
    }

    /// An integer constant, sign-extended.
    #[inline]
    pub(crate) fn as_signed(&self, node: Node) -> Option<i64> {
        if let Op::Const(repr, bits) = self.op(node) { Some(repr.signed(bits)) } else { None }
    }

    /// Finds or creates the scalar constant `bits`, truncated to `repr`.
    pub fn constant(&mut self, repr: Repr, bits: u64) -> Node {
        self.pure(Op::Const(repr, repr.wrap(bits)), &[])
    }

    /// The address of a load or store.
    pub fn address(&self, node: Node) -> Address {
        let (access, first) = match self.op(node) {
            Op::Load(access) | Op::FloatingLoad(access) => (access, 0),
            Op::Store(access) => (access, 1),
            op => panic!("{op:?} has no address"),
        };
        let index = self.inputs(node).nth(first + 1);
        Address { base: self.input(node, first), index, shift: access.shift, offset: access.offset }
    }
}
