//! Finds the instructions at which the top entry of the backtrack stack always has the same label. A failure there
//! compiles to a direct jump.
//!
//! It is a forward data-flow analysis over a lattice of height three, so each instruction is updated at most twice.

use propfan_regexp::native::{Label, Op};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TopEntry {
    Unreached,
    Known(Label),
    Unknown,
}

/// Returns what is known about the top entry before each instruction.
pub(super) fn analyze_top_entries(ops: &[Op]) -> Vec<TopEntry> {
    let mut top_entries = vec![TopEntry::Unreached; ops.len()];
    let mut pending = vec![(Label::ENTRY, TopEntry::Unknown), (Label::BACKTRACK, TopEntry::Unknown)];
    while let Some((label, incoming)) = pending.pop() {
        let current = &mut top_entries[label.index()];
        if *current == incoming || *current == TopEntry::Unknown {
            continue;
        }
        *current = if *current == TopEntry::Unreached { incoming } else { TopEntry::Unknown };
        let (top, next, mut op) = (*current, Label(label.0 + 1), ops[label.index()]);
        // When an entry is popped, the stack is again as it was before the push.
        pending.extend(op.label_mut().map(|target| (*target, top)));
        match op {
            Op::Push { to, .. } | Op::Set { undo: Some(to), .. } => pending.push((next, TopEntry::Known(to))),
            Op::BacktrackSpan { .. } | Op::Cut(_) => pending.push((next, TopEntry::Unknown)),
            Op::Jump(_) | Op::Loop(_) | Op::Backtrack | Op::Restore(_) | Op::Accept | Op::Reject => {}
            _ => pending.push((next, top)),
        }
    }
    top_entries
}
