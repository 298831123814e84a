//! A loop that keeps many values in registers and branches to many deferred blocks.

use propfan_codegen::machine::*;

const VALUES: usize = 9;

/// Builds the loop with `count` deferred blocks. Half make a call that clobbers every register, and half deoptimize.
pub fn with_cold_blocks(count: usize) -> Function {
    let mut b = Builder::new(Convention::Generated, &[]);
    let (pinned, callee) = (b.pinned(), b.u64(0x1000));
    let initial: [_; VALUES] = std::array::from_fn(|word| b.load(MemType::I64, (pinned, word as i32 * 8), Alias::Any));
    let (head, done) = (b.label(&[Repr::I64; VALUES]), b.label(&[]));
    b.jump(head, &initial);
    let mut values: [_; VALUES] = b.bind(head);
    for step in 0..count {
        let (changed, other) = (step % VALUES, values[(step + 4) % VALUES]);
        values[changed] = b.xor(values[changed], other);
        let (cold, join) = (b.deferred_label(&[]), b.label(&[Repr::I64]));
        let is_rare = b.compare_immediate(Condition::Equal, values[changed], step as i64 + 1);
        b.jump_if(is_rare, cold, &[], Likelihood::Unlikely);
        b.jump(join, &[values[changed]]);
        b.switch_to(cold);
        if step % 2 == 0 {
            let result = b.call(Call::new(Convention::Generated, Some(Repr::I64)), callee, &[other]);
            b.jump(join, &[result]);
        } else {
            let state = b.frame_state(&values);
            b.deopt(DeoptExitId::new(step), state);
        }
        [values[changed]] = b.bind(join);
    }
    let finished = b.is_zero(values[0]);
    b.jump_if(finished, done, &[], Likelihood::Even);
    b.jump(head, &values);
    b.switch_to(done);
    b.ret(None);
    b.finish()
}
