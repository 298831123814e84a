//! The bytecode verifier. It checks the invariants of the instruction table, which the interpreter and the compilers
//! rely on without checking.

use crate::{Body, Instruction, Pc, Reg};

impl Body {
    /// On failure, returns the first invalid instruction and the invariant that it violates.
    pub fn verify(&self) -> Result<(), (Pc, &'static str)> {
        let loops = self.innermost_loops()?;
        let is_catch = |pc: Pc| matches!(self.instructions.get(pc.index()), Some(Instruction::Catch { .. }));
        // Loops nest, so an edge enters one past its header exactly if its target's loop starts after its source.
        let is_forward_edge = |from: Pc, to: Pc| to > from && loops.get(to.index()).is_some_and(|&it| it <= Some(from));
        for (instruction, pc) in self.instructions.iter().zip((0..).map(Pc)) {
            let require = |holds: bool, rule| if holds { Ok(()) } else { Err((pc, rule)) };
            let mut in_range = instruction.output().is_none_or(|output| output.0 < self.register_count);
            instruction.for_each_input(|input| in_range &= input.0 < self.register_count);
            require(in_range, "a register is out of range")?;
            let binds_this = matches!(instruction, Instruction::CoerceThis { dst: Reg::THIS, .. });
            require(
                binds_this || instruction.output().is_none_or(|it| it >= Reg::FIRST_PARAMETER),
                "a fixed register is written",
            )?;

            let mut successors = Vec::from_iter(instruction.falls_through().then_some(Pc(pc.0 + 1)));
            successors.extend(instruction.target().filter(|&target| !self.is_back_edge(pc, target)));
            if let Instruction::Switch { table, .. } = instruction {
                successors.extend(&self.switch_tables[table.index()].targets);
            }
            require(
                successors.iter().all(|&to| is_forward_edge(pc, to)),
                "an edge leads back, into a loop, or off the end",
            )?;
            require(!successors.into_iter().any(is_catch), "a handler is reached without a throw")?;
        }
        match self
            .handlers
            .iter()
            .find(|it| !(it.end <= it.catch && is_catch(it.catch) && is_forward_edge(it.start, it.catch)))
        {
            Some(handler) => Err((handler.catch, "a handler is misplaced")),
            None => Ok(()),
        }
    }

    fn is_back_edge(&self, from: Pc, to: Pc) -> bool {
        self.instructions.get(to.index()) == Some(&Instruction::LoopHeader { back_edge: from })
    }

    /// For each instruction, the header of the innermost loop around it. A header counts as outside its own loop.
    fn innermost_loops(&self) -> Result<Vec<Option<Pc>>, (Pc, &'static str)> {
        let (mut open, mut loops) = (Vec::<(Pc, Pc)>::new(), Vec::new());
        for (instruction, pc) in self.instructions.iter().zip((0..).map(Pc)) {
            loops.push(open.last().map(|&(header, _)| header));
            open.pop_if(|(_, end)| *end == pc);
            if let Instruction::LoopHeader { back_edge } = *instruction {
                let closes = self.instructions.get(back_edge.index()) == Some(&Instruction::Jump { target: pc });
                if !closes || back_edge < pc || open.last().is_some_and(|&(_, end)| end < back_edge) {
                    return Err((pc, "a loop is not closed, or not nested"));
                }
                open.push((pc, back_edge));
            }
        }
        Ok(loops)
    }
}
