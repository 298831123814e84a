//! Collects the instructions, labels, registers and constants of one function into a [`Body`]. Unreachable code is
//! dropped as it is emitted.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{
    Body, Comparison, Constant, ConstantId, FunctionTemplate, Handler, Instruction, Literal, Pc, Reg, Regs, Site,
    Source, Span, SwitchTable, TableId, Text, TypeTest, WellKnownSymbol,
};

/// A forward jump target. Until `resolve_labels`, a jump's `target` holds its label's index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Label(u32);

#[derive(Clone, Copy, Default)]
struct LabelState {
    position: u32,
    used: bool,
}

/// The header of a loop that has no back edge yet, or `None` if the loop is unreachable.
pub(super) struct OpenLoop(Option<Pc>);

#[derive(PartialEq, Eq, Hash)]
enum ConstantKey {
    Number(u64),
    String(Text),
    Symbol(WellKnownSymbol),
}

#[derive(Default)]
pub(super) struct Assembler {
    pub instructions: Vec<Instruction>,
    pub positions: Vec<u32>,
    pub callees: Vec<(Pc, Span)>,
    pub handlers: Vec<Handler>,
    pub switch_tables: Vec<SwitchTable>,
    pub functions: Vec<Arc<FunctionTemplate>>,
    pub sites: Vec<Site>,
    constants: Vec<Constant>,
    constant_cache: FxHashMap<ConstantKey, ConstantId>,
    labels: Vec<LabelState>,
    /// The source offset for the next instruction.
    pub position: u32,
    unreachable: bool,
    /// The latest `Pc` that was handed out. The instructions before it must not be removed.
    pinned: usize,
    /// The first free register. Registers are allocated and freed in stack order.
    pub next_register: u16,
    pub register_count: u16,
    pub out_of_registers: bool,
}

impl Assembler {
    pub fn new(reserved_registers: u16, expected_length: usize) -> Assembler {
        Assembler {
            instructions: Vec::with_capacity(expected_length),
            positions: Vec::with_capacity(expected_length),
            next_register: reserved_registers,
            register_count: reserved_registers,
            ..Assembler::default()
        }
    }

    pub fn size_in_bytes(&self) -> usize {
        self.instructions.len() * (size_of::<Instruction>() + size_of::<u32>())
            + self.constants.len() * 2 * size_of::<Constant>()
            + self.functions.len() * size_of::<FunctionTemplate>()
    }

    /// Allocates `count` consecutive registers. On overflow, sets `out_of_registers` and returns a placeholder.
    pub fn allocate_registers(&mut self, count: usize) -> Regs {
        let Some(end) = u16::try_from(usize::from(self.next_register) + count).ok().filter(|&end| end < u16::MAX)
        else {
            self.out_of_registers = true;
            return Regs { first: Reg(0), count: count.min(1) as u16 };
        };
        let first = Reg(std::mem::replace(&mut self.next_register, end));
        self.register_count = self.register_count.max(end);
        Regs { first, count: count as u16 }
    }

    pub fn allocate_register(&mut self) -> Reg {
        self.allocate_registers(1).first
    }

    pub fn is_reachable(&self) -> bool {
        !self.unreachable
    }

    /// Returns the `Pc` of the next instruction, and keeps it valid by disabling peephole removal before it.
    pub fn pin_position(&mut self) -> Pc {
        self.pinned = self.instructions.len();
        Pc(self.pinned as u32)
    }

    #[inline]
    pub fn emit(&mut self, instruction: Instruction) {
        if !self.unreachable {
            self.instructions.push(instruction);
            self.positions.push(self.position);
            self.unreachable = !instruction.falls_through();
        }
    }

    /// Records the callee expression of the next instruction.
    pub fn record_callee(&mut self, span: Span) {
        if !self.unreachable {
            self.callees.push((Pc(self.instructions.len() as u32), span));
        }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(LabelState::default());
        Label(self.labels.len() as u32 - 1)
    }

    /// Marks `label` as used, and returns the `target` operand for a jump to it that is about to be emitted.
    pub fn use_label(&mut self, label: Label) -> Pc {
        self.labels[label.0 as usize].used |= !self.unreachable;
        Pc(label.0)
    }

    pub fn bind_label(&mut self, label: Label) {
        if !self.labels[label.0 as usize].used {
            return;
        }
        if self.instructions.len() > self.pinned
            && self.instructions.last() == Some(&Instruction::Jump { target: Pc(label.0) })
        {
            self.instructions.pop();
            self.positions.pop();
        }
        self.labels[label.0 as usize].position = self.pin_position().0;
        self.unreachable = false;
    }

    pub fn emit_jump(&mut self, label: Label) {
        let target = self.use_label(label);
        self.emit(Instruction::Jump { target });
    }

    pub fn emit_jump_if(&mut self, value: Reg, expect: bool, label: Label) {
        let target = self.use_label(label);
        self.emit(Instruction::JumpIf { value, target, expect });
    }

    pub fn emit_jump_if_test(&mut self, value: Reg, test: TypeTest, expect: bool, label: Label) {
        let target = self.use_label(label);
        self.emit(Instruction::JumpIfTest { value, target, test, expect });
    }

    pub fn emit_jump_if_fast_array(&mut self, value: Reg, expect: bool, label: Label) {
        let target = self.use_label(label);
        self.emit(Instruction::JumpIfFastArray { value, target, expect });
    }

    pub fn emit_jump_if_compare(&mut self, comparison: Comparison, lhs: Reg, rhs: Reg, expect: bool, label: Label) {
        let target = self.use_label(label);
        self.emit(match comparison {
            Comparison::Less => Instruction::JumpIfLess { lhs, rhs, target, expect },
            Comparison::LessOrEqual => Instruction::JumpIfLessOrEqual { lhs, rhs, target, expect },
            Comparison::Greater => Instruction::JumpIfGreater { lhs, rhs, target, expect },
            Comparison::GreaterOrEqual => Instruction::JumpIfGreaterOrEqual { lhs, rhs, target, expect },
            Comparison::Equal => Instruction::JumpIfEqual { lhs, rhs, target, expect },
            Comparison::StrictEqual => Instruction::JumpIfStrictEqual { lhs, rhs, target, expect },
        });
    }

    pub fn emit_switch(&mut self, value: Reg, first: i32, labels: &[Label]) {
        if !self.unreachable {
            let targets = labels.iter().map(|&label| self.use_label(label)).collect();
            self.emit(Instruction::Switch { value, table: TableId(self.switch_tables.len() as u32) });
            self.switch_tables.push(SwitchTable { first, targets });
        }
    }

    pub fn open_loop(&mut self) -> OpenLoop {
        let header = self.is_reachable().then(|| self.pin_position());
        self.emit(Instruction::LoopHeader { back_edge: Pc(0) });
        self.pin_position();
        OpenLoop(header)
    }

    pub fn close_loop(&mut self, open: OpenLoop) {
        let Some(header) = open.0 else { return };
        let label = self.new_label();
        if self.unreachable {
            // The back edge is unreachable, so the header becomes a jump to the next instruction.
            self.labels[label.0 as usize].position = header.0 + 1;
            self.instructions[header.index()] = Instruction::Jump { target: Pc(label.0) };
        } else {
            self.labels[label.0 as usize].position = header.0;
            self.instructions[header.index()] = Instruction::LoopHeader { back_edge: self.pin_position() };
            self.emit_jump(label);
        }
    }

    /// Starts the exception handler for `start..end`. The preceding code must not fall through.
    pub fn emit_catch(&mut self, start: Pc, end: Pc, dst: Reg) {
        if start < end {
            let catch = self.pin_position();
            self.handlers.push(Handler { start, end, catch });
            self.unreachable = false;
            self.emit(Instruction::Catch { dst });
        }
    }

    pub fn emit_move(&mut self, dst: Reg, src: Reg) {
        if dst != src {
            self.emit(Instruction::Move { dst, src });
        }
    }

    pub fn load_literal(&mut self, dst: Reg, literal: Literal) {
        self.emit(Instruction::LoadLiteral { dst, literal });
    }

    pub fn load_int(&mut self, dst: Reg, value: i32) {
        self.emit(Instruction::LoadInt { dst, value });
    }

    pub fn load_number(&mut self, dst: Reg, number: f64) {
        match as_int32(number) {
            Some(value) => self.load_int(dst, value),
            None => {
                let constant = self.intern_constant(ConstantKey::Number(number.to_bits()));
                self.emit(Instruction::LoadConstant { dst, constant });
            }
        }
    }

    pub fn add_constant(&mut self, constant: Constant) -> ConstantId {
        self.constants.push(constant);
        ConstantId(self.constants.len() as u32 - 1)
    }

    pub fn add_string_constant(&mut self, text: Text) -> ConstantId {
        // Long strings rarely repeat, and are not worth a second copy.
        if text.len() > 32 {
            self.add_constant(Constant::String(text))
        } else {
            self.intern_constant(ConstantKey::String(text))
        }
    }

    pub fn add_symbol_constant(&mut self, symbol: WellKnownSymbol) -> ConstantId {
        self.intern_constant(ConstantKey::Symbol(symbol))
    }

    fn intern_constant(&mut self, key: ConstantKey) -> ConstantId {
        *self.constant_cache.entry(key).or_insert_with_key(|key| {
            self.constants.push(match key {
                ConstantKey::Number(bits) => Constant::Number(f64::from_bits(*bits)),
                ConstantKey::String(text) => Constant::String(text.clone()),
                ConstantKey::Symbol(symbol) => Constant::Symbol(*symbol),
            });
            ConstantId(self.constants.len() as u32 - 1)
        })
    }

    pub fn resolve_labels(&mut self) {
        let jumps = self.instructions.iter_mut().filter_map(Instruction::target_mut);
        for target in jumps.chain(self.switch_tables.iter_mut().flat_map(|table| &mut table.targets)) {
            *target = Pc(self.labels[target.index()].position);
        }
    }

    pub fn into_body(self, source: Arc<Source>, parameter_count: u16) -> Body {
        Body {
            instructions: self.instructions.into(),
            constants: self.constants.into(),
            functions: self.functions.into(),
            switch_tables: self.switch_tables.into(),
            handlers: self.handlers.into(),
            sites: self.sites.into(),
            register_count: self.register_count,
            parameter_count,
            source,
            positions: self.positions.into(),
            callees: self.callees.into(),
        }
    }
}

pub(super) fn as_int32(number: f64) -> Option<i32> {
    Some(number as i32).filter(|&int| f64::from(int).to_bits() == number.to_bits())
}
