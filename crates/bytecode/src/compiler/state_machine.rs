//! Rewrites the bytecode of a function that suspends into a state machine that returns and is called again.
//!
//! Each suspension becomes: store the live registers and a state number in the frame, return, and load them again. A
//! resumed call switches on the state. To keep the control flow reducible it never jumps into a loop: it jumps to the
//! loop's header, where another switch continues the dispatch. After resuming, the state register matches no case.
//!
//! A generator that finishes clears the saved registers, so that it keeps none of their values alive.

use super::assembler::Assembler;
use crate::{CompileError, Instruction, Limits, Liveness, Pc, Reg, ScopeSlot, SwitchTable, TableId, TypeTest, frame};

/// The frame, the sent value and the mode.
pub(super) const RESUME_ARGUMENTS: u16 = 3;
/// Saving many registers at many suspensions multiplies the code.
const MAX_INSTRUCTIONS: usize = 1 << 26;

/// The registers that a function which suspends reserves.
#[derive(Clone, Copy)]
pub(super) struct Coroutine {
    pub frame: Reg,
    /// The generator object or the promise.
    pub owner: Reg,
    pub sent: Reg,
    pub mode: Reg,
    state: Reg,
}

/// The rewritten code, whose jumps still have their old targets.
struct RewrittenCode {
    instructions: Vec<Instruction>,
    positions: Vec<u32>,
    position: u32,
}

impl RewrittenCode {
    fn push(&mut self, instruction: Instruction) {
        self.instructions.push(instruction);
        self.positions.push(self.position);
    }

    fn next_pc(&self) -> Pc {
        Pc(self.instructions.len() as u32)
    }
}

/// The switch at the function's start or at a loop's header, which covers a range of consecutive states.
struct Dispatch {
    table: TableId,
    /// The old position of the loop's back edge.
    end: Pc,
    /// The new position of the loop's header.
    header: Pc,
    targets: Vec<Pc>,
}

impl Coroutine {
    pub fn new(code: &mut Assembler) -> Coroutine {
        let [frame, owner, sent, mode, state] = [(); 5].map(|()| code.allocate_register());
        Coroutine { frame, owner, sent, mode, state }
    }

    /// `suspensions` is sorted, and each is the `Pc` of a `Move` of the returned value to `sent`.
    pub fn build_state_machine(
        &self,
        code: &mut Assembler,
        suspensions: &[Pc],
        undefined: Reg,
        limits: &Limits,
    ) -> Result<(), CompileError> {
        if suspensions.is_empty() {
            return Ok(());
        }
        let analysis_size = Liveness::size_in_bytes(code.instructions.len(), code.register_count);
        if analysis_size > MAX_INSTRUCTIONS * size_of::<Instruction>() {
            return Err(TOO_LARGE);
        }
        limits.poll(analysis_size)?;
        let liveness =
            Liveness::from_instructions(&code.instructions, &code.switch_tables, &code.handlers, code.register_count);
        let is_saved = |register: &Reg| {
            *register >= Reg::FIRST_PARAMETER && ![undefined, self.frame, self.sent, self.mode].contains(register)
        };

        let old_tables = code.switch_tables.len();
        let mut output = RewrittenCode { instructions: Vec::new(), positions: Vec::new(), position: code.positions[0] };
        let mut dispatches = vec![self.new_dispatch(code, 1, Pc(u32::MAX), Pc(0))];
        let new_frame = self.emit_prologue(&mut output, dispatches[0].table);
        let first_old = output.next_pc();

        let (mut new_pcs, mut frame_size) = (Vec::with_capacity(code.instructions.len() + 1), frame::FIRST_REGISTER.0);
        let mut upcoming = suspensions.iter().copied().zip(1..).peekable();
        for index in 0..code.instructions.len() {
            let (pc, instruction) = (Pc(index as u32), code.instructions[index]);
            new_pcs.push(output.next_pc());
            output.position = code.positions[index];
            match (instruction, upcoming.peek().copied()) {
                (Instruction::Move { src, .. }, Some((suspension, state))) if suspension == pc => {
                    upcoming.next();
                    let saved: Vec<Reg> = liveness.live_in(Pc(pc.0 + 1)).iter().filter(is_saved).collect();
                    frame_size = frame_size.max(frame::FIRST_REGISTER.0 + saved.len() as u32);
                    let mut target = self.emit_suspension(&mut output, state, src, &saved);
                    for dispatch in dispatches.iter_mut().rev() {
                        dispatch.targets.push(std::mem::replace(&mut target, dispatch.header));
                    }
                    if output.instructions.len() > MAX_INSTRUCTIONS {
                        return Err(TOO_LARGE);
                    }
                    limits.poll(analysis_size + size_of_val(&output.instructions[..]))?;
                }
                (Instruction::LoopHeader { back_edge }, Some((suspension, state))) if suspension < back_edge => {
                    let dispatch = self.new_dispatch(code, state, back_edge, output.next_pc());
                    output.push(instruction);
                    output.push(Instruction::Switch { value: self.state, table: dispatch.table });
                    dispatches.push(dispatch);
                }
                // The code sets the state only to finish, which follows every suspension.
                (Instruction::StoreScope { scope, depth: 0, slot: frame::STATE, .. }, None) if scope == self.frame => {
                    output.push(instruction);
                    for slot in (frame::FIRST_REGISTER.0..frame_size).map(ScopeSlot) {
                        output.push(Instruction::StoreScope { scope, value: undefined, depth: 0, slot });
                    }
                }
                _ => output.push(instruction),
            }
            if let Some(dispatch) = dispatches.pop_if(|dispatch| dispatch.end == pc) {
                code.switch_tables[dispatch.table.index()].targets = dispatch.targets.into();
            }
        }
        new_pcs.push(output.next_pc());
        for dispatch in dispatches {
            code.switch_tables[dispatch.table.index()].targets = dispatch.targets.into();
        }
        output.instructions[new_frame.index()] =
            Instruction::NewScope { dst: self.frame, parent: Reg::SCOPE, size: frame_size };

        let relocate = |pc: &mut Pc| *pc = new_pcs[pc.index()];
        for instruction in &mut output.instructions[first_old.index()..] {
            match instruction {
                Instruction::LoopHeader { back_edge } => relocate(back_edge),
                _ => {
                    if let Some(target) = instruction.target_mut() {
                        relocate(target);
                    }
                }
            }
        }
        code.switch_tables[..old_tables].iter_mut().flat_map(|table| &mut table.targets).for_each(relocate);
        code.handlers.iter_mut().flat_map(|it| [&mut it.start, &mut it.end, &mut it.catch]).for_each(relocate);
        code.callees.iter_mut().for_each(|(pc, _)| relocate(pc));
        (code.instructions, code.positions) = (output.instructions, output.positions);
        Ok(())
    }

    fn new_dispatch(&self, code: &mut Assembler, first: i32, end: Pc, header: Pc) -> Dispatch {
        code.switch_tables.push(SwitchTable { first, targets: Box::default() });
        Dispatch { table: TableId(code.switch_tables.len() as u32 - 1), end, header, targets: Vec::new() }
    }

    /// Returns the `Pc` of the instruction that allocates the frame, whose size is not known yet.
    fn emit_prologue(&self, output: &mut RewrittenCode, table: TableId) -> Pc {
        let Coroutine { frame: scope, state, .. } = *self;
        output.push(Instruction::JumpIfTest { value: Reg::THIS, target: Pc(0), test: TypeTest::Hole, expect: false });
        for (dst, index) in [scope, self.sent, self.mode].into_iter().zip(0..RESUME_ARGUMENTS) {
            output.push(Instruction::Move { dst, src: Reg(Reg::FIRST_PARAMETER.0 + index) });
        }
        output.push(Instruction::LoadScope { dst: state, scope, depth: 0, slot: frame::STATE, fixed: false });
        output.push(Instruction::Switch { value: state, table });
        // Every state has a case, so this only ends the path.
        output.push(Instruction::Throw { value: state });

        let first_call = output.next_pc();
        if let Some(target) = output.instructions[0].target_mut() {
            *target = first_call;
        }
        output.push(Instruction::NewScope { dst: scope, parent: Reg::SCOPE, size: 0 });
        output.push(Instruction::StoreScope { scope, value: Reg::CALLEE, depth: 0, slot: frame::FUNCTION });
        output.push(Instruction::LoadInt { dst: state, value: frame::RUNNING });
        first_call
    }

    /// Returns the `Pc` at which the function resumes.
    fn emit_suspension(&self, output: &mut RewrittenCode, number: i32, result: Reg, saved: &[Reg]) -> Pc {
        let Coroutine { frame: scope, state, .. } = *self;
        let slots = || saved.iter().copied().zip((frame::FIRST_REGISTER.0..).map(ScopeSlot));
        let set_state = |output: &mut RewrittenCode, value| {
            output.push(Instruction::LoadInt { dst: state, value });
            output.push(Instruction::StoreScope { scope, value: state, depth: 0, slot: frame::STATE });
        };
        slots().for_each(|(value, slot)| output.push(Instruction::StoreScope { scope, value, depth: 0, slot }));
        set_state(output, number);
        output.push(Instruction::Return { value: result });
        let resume = output.next_pc();
        set_state(output, frame::RUNNING);
        slots()
            .for_each(|(dst, slot)| output.push(Instruction::LoadScope { dst, scope, depth: 0, slot, fixed: false }));
        resume
    }
}

const TOO_LARGE: CompileError = CompileError::TooLarge("The generator or async function is too large");
