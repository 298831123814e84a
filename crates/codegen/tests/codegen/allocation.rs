//! Register allocation: splintering, long live ranges, and the values that deopt exits read.

use propfan_codegen::machine::*;
use propfan_codegen::{Options, Statistics, compile};

use crate::support::{Context, MEMORY_BYTES, install, options};

#[path = "../../examples/splintering/workload.rs"]
mod workload;

#[test]
fn deferred_calls_and_deopts_cause_no_spill_reload_or_move_on_the_hot_path() {
    let statistics =
        |blocks, options: &Options| compile(workload::with_cold_blocks(blocks), options).unwrap().statistics;
    assert_eq!(statistics(40, &options()), Statistics::default());
    let unsplintered = statistics(40, &Options { disabled: vec!["splinter".to_owned()], ..options() });
    assert!(unsplintered.hot_spills > 0, "{unsplintered:?}");
}

/// Loads `values` words, passes `blocks` conditional stores, and returns the sum of the words.
fn with_long_ranges(values: i32, blocks: usize) -> Function {
    let mut b = Builder::new(Convention::Generated, &[Repr::I32]);
    let (pinned, condition) = (b.pinned(), b.parameter(0));
    let words: Vec<_> = (0..values).map(|word| b.load(MemType::U8, (pinned, word % 256), Alias::Any)).collect();
    for _ in 0..blocks {
        let next = b.label(&[]);
        b.jump_if(condition, next, &[], Likelihood::Even);
        b.store(MemType::U8, (pinned, 300), condition, Alias::Any);
        b.jump(next, &[]);
        b.switch_to(next);
    }
    let sum = words.into_iter().reduce(|sum, word| b.add(sum, word));
    b.ret(sum);
    b.finish()
}

#[test]
fn long_ranges_survive_live_set_compaction() {
    let options = Options { baseline: true, verify: false, ..options() };
    let code = install(with_long_ranges(2000, 3000), &options);
    assert_eq!(Context::new([3; MEMORY_BYTES]).run(&code, [0; 6]) as u32, 6000);
}

#[test]
fn a_later_deopt_finds_a_constant_whose_register_a_checked_subtraction_overwrote() {
    const CONSTANT: u64 = 0x12_3456_789a;
    let mut b = Builder::new(Convention::Generated, &[Repr::I64, Repr::I32]);
    let (pinned, amount, must_deopt, constant) = (b.pinned(), b.parameter(0), b.parameter(1), b.u64(CONSTANT));
    let state = b.frame_state(&[constant]);
    b.store(MemType::I64, (pinned, 0), constant, Alias::Any);
    let difference = b.checked(CheckedOp::Sub, constant, amount, DeoptExitId::new(0), state);
    b.deopt_if(must_deopt, DeoptExitId::new(1), state);
    b.store(MemType::I64, (pinned, 8), amount, Alias::Any);
    b.store(MemType::I64, (pinned, 16), difference, Alias::Any);
    b.ret(None);
    let (code, mut context) =
        (install(b.finish(), &Options { verify: false, ..options() }), Context::new([0; MEMORY_BYTES]));
    context.run(&code, [1; 6]);
    assert_eq!(context.deopt, Some((DeoptExitId::new(1), vec![CONSTANT])));
}
